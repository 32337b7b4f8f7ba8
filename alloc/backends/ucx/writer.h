/*
 * The writer of a ring over UCX: one put, or one store where UCX can map the ring.
 *
 * A put or atomic that has completed may still be on its way, by another lane than the word's. So
 * the word is written only when a flush of the endpoint has ended, which is at once if nothing is
 * outstanding. A fence will not do: a store ignores it, and newer UCX may block in it.
 *
 *   The word is a       It waits for a flush   Meanwhile the caller gets
 *   store               yes                    RMH_OK: the caller's own flush ends after ours
 *   put on one socket   no
 *   put elsewhere       yes                    RMH_ERR_AGAIN: a flush now would not cover the put
 *
 * Words that wait share nothing, and may go in any order on whichever thread progresses the worker.
 */
#ifndef ALLOC_WRITER_H
#define ALLOC_WRITER_H

#include "alloc/backends/ucx/key.h"

rmh_status_t writer_open(const struct connection *connection, const struct ring *ring,
                         const struct listed_key *key, struct writer **writer);

#endif
