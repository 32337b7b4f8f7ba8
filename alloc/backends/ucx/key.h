/*
 * Key: one of the owner's remote keys, on a peer's connection.
 *
 * Unpacking keeps only the parts of a key that the endpoint can reach at that moment. So a key that
 * comes before the connection has connected stays packed, and its first use afterwards unpacks it.
 */
#ifndef ALLOC_KEY_H
#define ALLOC_KEY_H

#include "alloc/backends/ucx/connection.h"
#include "alloc/remote/peer/route.h"

/* The packed bytes are untrusted. After a failure the key is zeroed. */
rmh_status_t key_open(struct key *key, const struct connection *connection,
                      const struct listed_key *listed);
void key_close(const struct key *key);

/* Makes `rkey` final, or returns RMH_ERR_AGAIN while the connection connects. */
rmh_status_t key_settle(struct key *key, const struct connection *connection);

/* The same, but meanwhile gives an `rkey` that is only slow, where UCX has such a thing. */
rmh_status_t key_make_usable(struct key *key, const struct connection *connection);

#endif
