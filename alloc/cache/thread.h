/*
 * Threads: which cache is the calling thread's for each heap, and who frees it.
 *
 * Each cache set has a slot number, and each thread a table of caches by slot. A cache is destroyed
 * by whichever lets go of it last, its heap or its thread. sync_lock() orders attaching, thread
 * exit and the end of a heap; an attached thread never takes it to allocate or free.
 */
#ifndef ALLOC_THREAD_H
#define ALLOC_THREAD_H

#include "alloc/cache/drain.h"

/* The cache that this thread used last, or a closed one. Never NULL. */
extern _Thread_local struct cache *thread_recent_cache __attribute__((tls_model("initial-exec")));

/* Gives a new set its slot. */
void threads_add_set(struct cache_set *set);

/* Takes a set's caches away from their threads. Needs sync_lock(). */
void threads_remove_set(struct cache_set *set);

/* Whether a set still exists. Needs sync_lock(). */
bool threads_have_set(const struct cache_set *set);

/* This thread's cache in a set, or NULL if it has not attached. */
struct cache *thread_find_cache(const struct cache_set *set);

/* This thread's cache, attached now if need be. NULL if that fails, or the thread is ending. */
struct cache *thread_attach(struct cache_set *set);

/* Like thread_attach(), but after a failure it tries to attach only now and then. */
struct cache *thread_cache_slow(struct cache_set *set);

static inline struct cache *thread_cache(struct cache_set *set)
{
    struct cache *cache = thread_recent_cache;
    return likely(cache->set == set && !cache_state_is(cache, CACHE_CLOSED))
               ? cache
               : thread_cache_slow(set);
}

/* Whether this thread has given up its caches because it is ending. */
bool thread_is_ending(void);

#endif
