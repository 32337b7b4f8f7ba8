/* The heap: the layers put together. It lives in reserved address space, and starts zeroed. */
#ifndef ALLOC_HEAP_H
#define ALLOC_HEAP_H

#include "alloc/cache/thread.h"
#include "alloc/memory/fork.h"
#include "alloc/memory/source.h"
#include "alloc/pools/pools.h"
#include "alloc/store/survey.h"
#include "atomics/sync.h"

/* The remote layer's part in a heap. It begins that layer's own state, made for the first peer. */
struct extension {
    /* Frees what peers have freed, into `cache` unless that is NULL. Lock-free. */
    size_t (*collect)(rmh_heap_t *heap, struct cache *cache);
    bool (*has_loans)(rmh_heap_t *heap);
    void (*drop_peers)(rmh_heap_t *heap);
    void (*destroy)(rmh_heap_t *heap);
};

enum {
    SIZE_DOUBLINGS = 48
};

/* Needs of similar size have an entry for each of these, so that none hides one of another slot. */
enum backlog_slot {
    BACKLOG_BATCH,   /* the latest need for several blocks */
    BACKLOG_BLOCK,   /* the largest single block */
    BACKLOG_PIECE,   /* the latest need that may not recycle: one more piece for a vector */
    BACKLOG_REFUSED, /* the latest single block that the provider has refused */
    BACKLOG_SLOTS
};

/* core/backlog.c */
struct backlog {
    atom_u64 doublings; /* a bit for each row of entries that may hold a need */
    struct backlog_entry {
        atom_u64 size;   /* with the alignment */
        atom_u64 count;  /* 0 once rmh_maintain has taken the need */
        atom_u64 status; /* why rmh_maintain gave up, plus STATUS_COUNT times the need's bytes */
    } entries[SIZE_DOUBLINGS][BACKLOG_SLOTS]; /* the row is the top bit of the size */
};

/* Who may be waiting for room: the first call in each queue of waits, and the event callback. */
enum waiter_kind {
    WAITER_QUEUE,
    WAITER_HEADROOM_QUEUE,
    WAITER_EVENT,
    WAITER_KINDS,
    QUEUES = WAITER_EVENT
};

/* notice.h */
struct notices {
    atom_u64 pending; /* at least the number of requests */
    atom_u64 requests[WAITER_KINDS];
    bell bells[QUEUES];
    atom_u64 wants_loans[QUEUES];
    atom_u64 has_refused; /* some request that growth could not serve */
};

/* capacity/wait.c. The list is guarded by sync_lock(). */
struct queue {
    _Atomic(struct waiter *) first;
    struct waiter *last;
    atom_u64 refusal; /* the status that the first was last given */
};

/* capacity/maintain.c */
struct maintenance {
    atom_u64 busy;        /* one thread maintains at a time, and owns the fields below */
    size_t spare_unit;    /* the largest block that spare_bytes is known to be needed for */
    uint64_t spare_at;    /* the activity at which spare_bytes was last there */
    uint64_t retry_time;  /* after a failure or recycling, spare_bytes waits until then */
    uint64_t retirements; /* of the pools', those that it has seen */
    struct survey_memory spare_survey;
    bool watching;
    uint64_t watch_time;
    uint64_t watch_activity;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off the fast paths. */
struct rmh_heap {
    struct settings settings;
    struct source source;
    struct fork_watch fork;
    uint64_t id;             /* random, and never 0 */
    long process;            /* that created the heap */
    struct tracker *tracker; /* NULL without RMH_TRACK */
    _Atomic(struct extension *) extension;
    struct notices notices;
    struct cache_set caches;
    _Alignas(CACHE_LINE) struct pools pools;
    _Alignas(CACHE_LINE) struct backlog backlog;
    struct maintenance maintenance;
    struct queue queues[QUEUES];
    atom_u64 waits_stopped;
    atom_u64 hands; /* threads that have begun to evict without `near` */
    struct store store;
};

static inline struct extension *heap_extension(const rmh_heap_t *heap)
{
    return atom_load(&heap->extension, SEQ_CST);
}

#endif
