/*
 * Stream: one run of free pages in a cache, for new slabs and for blocks too large to have a class.
 *
 * A thread that only allocates cuts its large blocks from the run, one after another, and a thread
 * that only frees adds them to it. So blocks that pass from a producer to a consumer in order reach
 * the store many at a time. A thread that does both gets the best fit for each large block instead.
 *
 * A busy thread cuts its slabs of small blocks from the run, so that their states lie together. A
 * core prefetches the lines next to those that it uses, and would take them from other cores.
 */
#ifndef ALLOC_STREAM_H
#define ALLOC_STREAM_H

#include "alloc/store/store.h"

enum {
    STREAM_BLOCKS_MIN = 8, /* a block uses the run only if `limit` holds this many of it */
};

struct stream {
    size_t limit;     /* in pages */
    uint16_t history; /* a bit for each of the thread's last calls, set for an allocation */
    const struct pool *pool;
    size_t first;
    uint32_t cut_from; /* holes.h */
    atom_u64 pages;    /* any thread may read it */
};

static inline size_t stream_bytes(const struct stream *stream)
{
    return atom_load(&stream->pages, RELAXED) * PAGE_BYTES;
}

/*
 * Records an allocation (`direction` 1) or a free (-1) of `pages`. Returns whether it should use
 * the run: it must be at least the 16th of its kind in a row, and small enough.
 */
static inline bool stream_follows(struct stream *stream, size_t pages, int direction)
{
    stream->history = (uint16_t)(stream->history << 1 | (direction > 0));
    uint16_t streak = direction > 0 ? UINT16_MAX : 0;
    return stream->history == streak && pages * STREAM_BLOCKS_MIN <= stream->limit;
}

/* The functions from here on are for whoever is inside the cache. */

/* Cuts a block of CLASS_NONE from the run, which it replaces if need be. */
bool stream_take(struct stream *stream, struct store *store, size_t pages, struct batch *batch,
                 struct op *op);

/* Cuts a slab from the run. A run that is too short is replaced by one of up to `pages`. */
bool stream_take_slab(struct stream *stream, struct store *store, const struct request *request,
                      size_t pages, struct batch *batch, struct op *op);

/* Takes in the pages of a block whose span is gone. */
void stream_give(struct stream *stream, struct store *store, const struct pool *pool,
                 struct cut freed, struct op *op);

void stream_empty(struct stream *stream, struct op *op);

#endif
