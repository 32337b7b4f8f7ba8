/*
 * A contender: one allocator, behind the calls that every workload makes.
 *
 * A process runs one contender, opens it once and exits when it has measured,
 * so a contender may keep its state in statics. To add one, put a file in this
 * directory that ends in CONTENDER(its_struct).
 */
#ifndef BENCH_CONTENDER_H
#define BENCH_CONTENDER_H

#include "harness/registry.h"
#include "harness/source.h"

#include <rmaheap.h>

enum {
    MAX_THREADS = 256
};

/* Each kind can run every workload that the kinds before it can. */
typedef enum contender_kind {
    CONTENDER_IDLE,       /* hands out no real blocks */
    CONTENDER_PLAIN,      /* ordinary memory */
    CONTENDER_REGISTERED, /* registered memory: has `region_of` and `usage` */
} contender_kind_t;

typedef struct contender_usage {
    size_t registered_bytes;
    size_t metadata_bytes;
    uint64_t registrations;
} contender_usage_t;

/* The `usage` of a contender whose metadata is all in its registered memory. */
static inline contender_usage_t usage_of_source(void)
{
    return (contender_usage_t){
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
    };
}

typedef struct contender {
    const char *name;
    const char *summary;
    contender_kind_t kind;
    bool runs_servers; /* can run the server workloads: it never touches a block */
    bool one_size;     /* sits out the workloads that mix sizes */
    size_t unit;       /* if not 0, it sits out the other workloads whose blocks are all smaller */

    const char *absent; /* if not NULL, why this build cannot run it */

    /* Optional: a library to preload, and a variable that must be set before it starts. */
    const char *library;
    const char *variable;
    const char *value;

    bool sizes_cache; /* heeds `cache_bytes` */
    /* Optional. Replaces `value` when `cache_bytes` is set. */
    const char *(*value_for_cache)(const source_settings_t *memory);

    /* Optional. Calls fail() unless the intended allocator, as tuned, is the one serving. */
    void (*open)(const source_settings_t *memory);
    /* Optional. Runs last, when the workload has freed every block. */
    void (*close)(void);

    /*
     * Runs on each thread before its first block, and returns the `local` of its later calls.
     * Live threads have distinct indexes below MAX_THREADS. Optional, as is `detach`.
     */
    void *(*attach)(unsigned index);
    void (*detach)(void *local);

    /*
     * The timed calls. `alloc` returns NULL when it is out of room. Any thread may free a block,
     * giving the size that was asked for.
     */
    void *(*alloc)(void *local, size_t size);
    void (*free)(void *local, void *block, size_t size);
    const rmh_region_t *(*region_of)(void *local, const void *address);

    /* Optional, as a pair. Without them, a replay pads each block that must be aligned. */
    void *(*alloc_aligned)(void *local, size_t size, size_t alignment);
    void (*free_aligned)(void *local, void *block, size_t size);

    /* Optional. Takes back at once the blocks that other threads have freed. */
    void (*collect)(void *local);

    contender_usage_t (*usage)(void);
} contender_t;

#define CONTENDER(definition) ENROL(contenders, definition)

#endif
