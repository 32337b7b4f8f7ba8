/*
 * Shadow array: a model of a design, after the UCX segment of Open MPI's OpenSHMEM. It does not
 * measure that project.
 *
 * Modelled: one fixed segment, and beside it an array with an entry for each 8-byte unit.
 * Allocation is first fit, hopping over every block from the start; a free merges with both
 * neighbours. The design has no lock, so the model adds one mutex.
 *
 * Left out: the symmetric address, lazy registration, NIC memory and realloc. There is never a
 * second segment, so the pool size means nothing here.
 *
 * In its favour: the segment is sized for the workload in advance, only a block's first and last
 * entries are written, and only the array's resident pages count as metadata.
 */
#include "contender.h"
#include "metadata.h"

#include <pthread.h>

/* The first and last entry of a block both hold its length in units, doubled, plus LIVE. */
typedef uint32_t entry_t;

enum {
    UNIT = 8,
    LIVE = 1,
    LEAST_SLACK_BYTES = 1 << 20,
    DEFAULT_SEGMENT_BYTES = 1 << 30
};

static const size_t most_segment_bytes = (size_t)(UINT32_MAX / 2) * UNIT;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rmh_region_t segment;
static entry_t *shadow;
static size_t segment_units; /* 0 if the segment could not be registered */

static size_t units_of(entry_t entry)
{
    return entry / 2;
}

static void mark(size_t first, size_t units, entry_t live)
{
    shadow[first] = shadow[first + units - 1] = (entry_t)(units * 2) | live;
}

static void *take_first_fit(size_t units)
{
    for (size_t at = 0; at < segment_units; at += units_of(shadow[at])) {
        size_t found = units_of(shadow[at]);
        /* One branch, which is seldom taken; live and free blocks alternate at random. */
        size_t usable = found & ((size_t)(shadow[at] & LIVE) - 1);
        if (usable >= units) {
            mark(at, units, LIVE);
            if (found > units) {
                mark(at + units, found - units, 0);
            }
            return (char *)segment.base + at * UNIT;
        }
    }
    return NULL;
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    pthread_mutex_lock(&lock);
    void *block = take_first_fit((size + UNIT - 1) / UNIT);
    pthread_mutex_unlock(&lock);
    return block;
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    size_t first = (size_t)((char *)block - (char *)segment.base) / UNIT;
    pthread_mutex_lock(&lock);
    size_t end = first + units_of(shadow[first]);
    if (end < segment_units && !(shadow[end] & LIVE)) {
        end += units_of(shadow[end]);
    }
    if (first > 0 && !(shadow[first - 1] & LIVE)) {
        first -= units_of(shadow[first - 1]);
    }
    mark(first, end - first, 0);
    pthread_mutex_unlock(&lock);
}

static const rmh_region_t *region_of(void *local, const void *address)
{
    (void)local;
    return (uintptr_t)address - (uintptr_t)segment.base < segment.length ? &segment : NULL;
}

/* A segment cannot grow, so it has half as much again as the workload expects, for the holes. */
static size_t segment_bytes(const source_settings_t *memory)
{
    size_t bytes = DEFAULT_SEGMENT_BYTES;
    if (memory->fixed_bytes != 0) {
        bytes = memory->fixed_bytes;
    } else if (memory->expected_bytes != 0) {
        bytes = memory->expected_bytes / 2 * 3 + memory->most_size + LEAST_SLACK_BYTES;
    }
    if (memory->max_bytes != 0 && bytes > memory->max_bytes) {
        bytes = memory->max_bytes;
    }
    return bytes < most_segment_bytes ? bytes : most_segment_bytes;
}

static void open_segment(const source_settings_t *memory)
{
    const rmh_provider_t *source = source_open(memory);
    size_t bytes = segment_bytes(memory);
    bytes -= bytes % source->granularity;
    if (bytes != 0 && source->acquire(source->context, bytes, &segment) == RMH_OK) {
        segment_units = bytes / UNIT;
        shadow = table_map(segment_units * sizeof *shadow);
        mark(0, segment_units, 0);
    }
}

/* With every block freed, the segment must have merged back into one. */
static void close_segment(void)
{
    if (shadow != NULL && shadow[0] != segment_units * 2) {
        fail("shadow-array did not get all of its segment back");
    }
}

static contender_usage_t usage(void)
{
    return (contender_usage_t){
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
        .metadata_bytes =
            shadow != NULL ? table_resident_bytes(shadow, segment_units * sizeof *shadow) : 0,
    };
}

static const contender_t shadow_array = {
    .name = "shadow-array",
    .summary = "a model of the design in Open MPI's OpenSHMEM, not a measurement of it: first fit "
               "in one fixed segment, under one mutex",
    .kind = CONTENDER_REGISTERED,
    .open = open_segment,
    .close = close_segment,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(shadow_array)
