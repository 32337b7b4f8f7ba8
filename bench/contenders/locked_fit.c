/*
 * Locked fit: a model of two-level segregated fit under one mutex, the design of Mooncake Store's
 * default allocator. It does not measure that project.
 *
 * Modelled: one fixed range, in units of 4 KiB. Each free run is on the list of the largest class
 * that it covers, with eight classes to a doubling. A request takes the low end of the first run in
 * the least class that is sure to fit, which two levels of bitmap find. Runs link to their
 * neighbours, so a split and a merge take constant time.
 *
 * In its favour: where the workload has no use for addresses, the caller keeps the run's node and
 * nothing is looked up. Elsewhere the lookup is one load, outside the mutex.
 */
#include "contender.h"
#include "metadata.h"

#include <pthread.h>

enum {
    UNIT_BYTES = 4096,
    STEP_BITS = 3,
    STEPS = 1 << STEP_BITS, /* classes in a doubling */
    DOUBLINGS = 32,
    LEAST_RANGE_BYTES = 1 << 20,
    MOST_UNITS = 1 << 30,
    NONE = 0 /* a node that is never free, and that absorbs writes to a missing neighbour */
};

typedef struct run {
    _Alignas(32) uint32_t start;
    uint32_t units;
    uint32_t next; /* in its class if free, or among the spare nodes */
    uint32_t previous;
    uint32_t low; /* its neighbours by address */
    uint32_t high;
    uint8_t size_class;
    bool is_free;
} run_t;

static rmh_region_t range;
static uint32_t range_units;
static run_t *runs;
static uint32_t *run_at; /* by first unit; NULL where the caller keeps the node */

static struct {
    _Alignas(64) pthread_mutex_t lock;
    uint32_t spare;
    uint32_t nodes_used;
    uint32_t doublings; /* a bit for each entry of `steps` that is not 0 */
    uint8_t steps[DOUBLINGS];
    uint32_t heads[DOUBLINGS * STEPS];
} store = {.lock = PTHREAD_MUTEX_INITIALIZER, .nodes_used = 1};

/* The logarithm of the distance between the classes around `units`. */
static unsigned spacing_bits(uint32_t units)
{
    return 31 - STEP_BITS - (unsigned)__builtin_clz(units | STEPS);
}

static unsigned class_below(uint32_t units)
{
    unsigned bits = spacing_bits(units);
    return bits * STEPS + (units >> bits);
}

static unsigned class_above(uint32_t units)
{
    return class_below(units - 1) + 1;
}

static inline void list_push(uint32_t node)
{
    run_t *run = &runs[node];
    unsigned size_class = class_below(run->units);
    run->size_class = (uint8_t)size_class;
    run->is_free = true;
    run->previous = NONE;
    run->next = store.heads[size_class];
    runs[run->next].previous = node;
    store.heads[size_class] = node;
    store.steps[size_class / STEPS] |= 1U << size_class % STEPS;
    store.doublings |= 1U << size_class / STEPS;
}

static inline void list_remove(const run_t *run)
{
    runs[run->next].previous = run->previous;
    if (run->previous != NONE) {
        runs[run->previous].next = run->next;
        return;
    }
    unsigned size_class = run->size_class;
    store.heads[size_class] = run->next;
    if (run->next == NONE) {
        store.steps[size_class / STEPS] &= ~(1U << size_class % STEPS);
        store.doublings &=
            ~((uint32_t)(store.steps[size_class / STEPS] == 0) << size_class / STEPS);
    }
}

/* The first run in the least class from `size_class` up that has one, or NONE. */
static inline uint32_t find_run(unsigned size_class)
{
    unsigned doubling = size_class / STEPS;
    unsigned steps = store.steps[doubling] & ~0U << size_class % STEPS;
    if (steps == 0) {
        uint32_t above = store.doublings & ~1U << doubling;
        if (above == 0) {
            return NONE;
        }
        doubling = (unsigned)__builtin_ctz(above);
        steps = store.steps[doubling];
    }
    return store.heads[doubling * STEPS + (unsigned)__builtin_ctz(steps)];
}

static inline uint32_t new_node(void)
{
    uint32_t node = store.spare;
    if (node == NONE) {
        return store.nodes_used++;
    }
    store.spare = runs[node].next;
    return node;
}

static inline void keep_low_end(uint32_t node, uint32_t units)
{
    run_t *run = &runs[node];
    uint32_t rest = new_node();
    runs[rest].start = run->start + units;
    runs[rest].units = run->units - units;
    runs[rest].low = node;
    runs[rest].high = run->high;
    runs[run->high].low = rest;
    run->high = rest;
    run->units = units;
    list_push(rest);
}

static inline void absorb_high(uint32_t node)
{
    run_t *run = &runs[node];
    uint32_t high = run->high;
    run->units += runs[high].units;
    run->high = runs[high].high;
    runs[run->high].low = node;
    runs[high].next = store.spare;
    store.spare = high;
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    if (size - 1 >= range.length) {
        return NULL;
    }
    const uint32_t units = (uint32_t)((size + UNIT_BYTES - 1) / UNIT_BYTES);
    const unsigned size_class = class_above(units);
    pthread_mutex_lock(&store.lock);
    const uint32_t node = find_run(size_class);
    if (node == NONE) {
        pthread_mutex_unlock(&store.lock);
        return NULL;
    }
    run_t *run = &runs[node];
    list_remove(run);
    run->is_free = false;
    if (run->units > units) {
        keep_low_end(node, units);
    }
    pthread_mutex_unlock(&store.lock);
    if (run_at == NULL) {
        return run;
    }
    run_at[run->start] = node;
    return (char *)range.base + (size_t)run->start * UNIT_BYTES;
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    uint32_t node = run_at == NULL ? (uint32_t)((run_t *)block - runs)
                                   : run_at[((char *)block - (char *)range.base) / UNIT_BYTES];
    pthread_mutex_lock(&store.lock);
    if (runs[runs[node].high].is_free) {
        list_remove(&runs[runs[node].high]);
        absorb_high(node);
    }
    if (runs[runs[node].low].is_free) {
        node = runs[node].low;
        list_remove(&runs[node]);
        absorb_high(node);
    }
    list_push(node);
    pthread_mutex_unlock(&store.lock);
}

static const rmh_region_t *region_of(void *local, const void *address)
{
    (void)local;
    return (uintptr_t)address - (uintptr_t)range.base < range.length ? &range : NULL;
}

/* The cap, or else twice what is expected. Blocks that are all under a unit take one each. */
static size_t range_bytes(const source_settings_t *memory)
{
    size_t waste = memory->most_size < UNIT_BYTES ? UNIT_BYTES / memory->most_size : 1;
    size_t ample = 2 * waste * memory->expected_bytes + LEAST_RANGE_BYTES;
    bool fills_cap = memory->fixed_bytes != 0 || memory->expected_bytes == 0;
    size_t bytes = memory->max_bytes != 0 && (fills_cap || memory->max_bytes < ample)
                       ? memory->max_bytes
                       : ample;
    return bytes / UNIT_BYTES < MOST_UNITS ? bytes : (size_t)MOST_UNITS * UNIT_BYTES;
}

static void open_model(const source_settings_t *memory)
{
    const rmh_provider_t *source = source_open(memory);
    size_t bytes = range_bytes(memory) / source->granularity * source->granularity;
    if (bytes == 0 || source->acquire(source->context, bytes, &range) != RMH_OK) {
        fail("locked-fit cannot register a range of %zu bytes", bytes);
    }
    range_units = (uint32_t)(bytes / UNIT_BYTES);
    /* No two free runs adjoin, so there is at most one more of them than there are blocks. */
    size_t most_blocks = range_units / ((memory->least_size + UNIT_BYTES - 1) / UNIT_BYTES);
    runs = table_map((2 * most_blocks + 2) * sizeof *runs);
    run_at = memory->opaque ? NULL : table_map(range_units * sizeof *run_at);
    uint32_t whole = new_node();
    runs[whole].units = range_units;
    list_push(whole);
}

static void close_model(void)
{
    if (runs[find_run(0)].units != range_units) {
        fail("locked-fit did not merge its range back into one run");
    }
}

static contender_usage_t usage(void)
{
    pthread_mutex_lock(&store.lock);
    size_t nodes = store.nodes_used;
    pthread_mutex_unlock(&store.lock);
    return (contender_usage_t){
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
        .metadata_bytes = sizeof store + nodes * sizeof *runs,
    };
}

static const contender_t locked_fit = {
    .name = "locked-fit",
    .summary = "a model of the design in Mooncake, not a measurement of it: two-level segregated "
               "fit in one fixed range, under one mutex",
    .kind = CONTENDER_REGISTERED,
    .runs_servers = true,
    .unit = UNIT_BYTES,
    .open = open_model,
    .close = close_model,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(locked_fit)
