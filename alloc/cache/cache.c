#include "alloc/cache/cache.h"

#include "alloc/base/vm.h"

#include <string.h>

#define BIN_BYTES_MAX (8 * MIB)
#define EXCHANGE_BUDGET_MIN (16 * MIB) /* more than all the exchange's trays can hold */
#define SHALLOW_BLOCK_MAX KIB
#define STREAM_BYTES_MAX (4 * MIB)
#define SLAB_RUN_BYTES_MIN (64 * KIB)  /* a shorter run is no better than one slab */
#define SLAB_RUN_BYTES_MAX (256 * KIB) /* whose states fill a page, at which prefetching stops */

enum {
    BIN_BLOCKS_MAX = 32768,
    BIN_BLOCKS_MIN = 16, /* the depth that even the largest classes can reach */
    BIN_GAP = 5, /* entries between bins: one zero, and enough to spread them over cache sets */
    REFUSALS_PER_SHRINK = 32,
    TRIP_SHARE = 8, /* of a bin's capacity */
    TRIP_BLOCKS_MAX = 16,
    /* The bins from this class on, of blocks over about 512 KiB, lend their unused capacity. */
    CLASS_LARGE = 89,
    LARGE_CLASSES = CLASS_END - CLASS_LARGE,
    STREAM_SHARE = 16, /* of the budget */
};

static const struct size_class *class_in(const struct cache *cache, unsigned size_class)
{
    return &cache->store->map.classes.all[size_class];
}

static size_t block_size(const struct cache *cache, unsigned size_class)
{
    return class_in(cache, size_class)->size;
}

/* Whether several blocks have their states in one cache line, which covers a page. */
static bool shares_state_lines(const struct cache *cache, unsigned size_class)
{
    return block_size(cache, size_class) < PAGE_BYTES;
}

static size_t max_capacity(size_t size, size_t budget)
{
    size_t blocks = min_size(max_size(BIN_BYTES_MAX / size, BIN_BLOCKS_MIN), BIN_BLOCKS_MAX);
    return min_size(blocks, budget / size);
}

static void fill_class_table(const struct store *store, uint8_t *table, size_t length, size_t step)
{
    for (size_t index = 0; index < length; index++) {
        table[index] = (uint8_t)request_for(store, index * step, 0).size_class;
    }
}

/* A stream gets no budget if every large block that it could serve has a bin. */
static size_t stream_share(const struct classes *classes, size_t budget)
{
    return classes->bytes_max < STREAM_BYTES_MAX / STREAM_BLOCKS_MIN
               ? min_size(budget / STREAM_SHARE, STREAM_BYTES_MAX)
               : 0;
}

void cache_take_budget(struct cache *cache, struct exchange *exchange, size_t budget)
{
    expects(cache->granted_bytes == 0);
    size_t stream_bytes = stream_share(&cache->store->map.classes, budget);
    cache->stream.limit = stream_bytes / PAGE_BYTES;
    cache->budget = budget - stream_bytes;
    cache->exchange = cache->budget >= EXCHANGE_BUDGET_MIN ? exchange : NULL;
}

struct cache *cache_create(struct store *store, uintptr_t state, size_t budget_max)
{
    const struct classes *classes = &store->map.classes;
    size_t budget = budget_max - stream_share(classes, budget_max);
    size_t floors[CLASS_END + 1] = {BIN_GAP};
    for (unsigned size_class = 0; size_class < CLASS_END; size_class++) {
        size_t size = class_size(classes, size_class);
        floors[size_class + 1] =
            floors[size_class] + (size ? max_capacity(size, budget) : 0) + BIN_GAP;
    }
    size_t bytes = sizeof(struct cache) + floors[CLASS_END] * sizeof(void *);
    struct cache *cache = vm_reserve(bytes);
    if (!cache) {
        return NULL;
    }
    void **entries = (void **)(cache + 1);
    for (unsigned size_class = 0; size_class < CLASS_END; size_class++) {
        cache->floors[size_class] = cache->ceilings[size_class] = entries + floors[size_class];
        atomic_init(&cache->tops[size_class], cache->floors[size_class]);
    }
    fill_class_table(store, cache->small_classes, sizeof cache->small_classes, BLOCK_MIN);
    fill_class_table(store, cache->large_classes, sizeof cache->large_classes, PAGE_BYTES);
    atomic_init(&cache->state, CACHE_QUIET);
    cache->stream.history = 0x5555; /* no streak of either kind */
    cache->open_state = state;
    cache->store = store;
    cache->home = (struct home){store->ordinary.holes.first, store->ordinary.holes.first, 0};
    cache->mapped_bytes = bytes;
    return cache;
}

void cache_destroy(struct cache *cache)
{
    vm_release(cache, cache->mapped_bytes);
}

void cache_close(struct cache *cache)
{
    atom_store(&cache->state, CACHE_CLOSED, SEQ_CST);
    vm_discard(cache + 1, cache->mapped_bytes - sizeof *cache);
}

static size_t capacity_of(const struct cache *cache, unsigned size_class)
{
    return (size_t)(cache->ceilings[size_class] - cache->floors[size_class]);
}

static void **top_of(const struct cache *cache, unsigned size_class)
{
    return atom_load(&cache->tops[size_class], RELAXED);
}

void cache_discard(struct cache *cache)
{
    expects(!cache_state_is(cache, cache->open_state));
    /* A push or pop that began long ago may still touch the entries next to a top. */
    void **from = cache->floors[CLASS_NONE];
    for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
        if (capacity_of(cache, size_class) != 0) {
            void **top = top_of(cache, size_class);
            vm_discard(from, (size_t)(top - 2 - from) * sizeof *top);
            from = top + 2;
        }
    }
    vm_discard(from, cache->mapped_bytes - (size_t)((char *)from - (char *)cache));
}

static void set_top(struct cache *cache, unsigned size_class, void **top)
{
    expects(top >= cache->floors[size_class]);
    cache->nexts[size_class] = top[-1];
    atom_store(&cache->tops[size_class], top, RELEASE);
}

static void set_capacity(struct cache *cache, unsigned size_class, size_t capacity)
{
    expects(size_class != CLASS_NONE && size_class < CLASS_END);
    size_t change = (capacity - capacity_of(cache, size_class)) * block_size(cache, size_class);
    cache->large_capacity += size_class >= CLASS_LARGE ? change : 0;
    cache->granted_bytes += change;
    expects(cache->granted_bytes <= cache->budget);
    cache->ceilings[size_class] = cache->floors[size_class] + capacity;
}

static bool has_trays(const struct cache *cache, unsigned size_class)
{
    return cache->exchange && block_size(cache, size_class) <= EXCHANGE_BLOCK_MAX;
}

static void empty_trays(struct cache *cache, unsigned size_class, struct op *op)
{
    void *entries[SLAB_BLOCKS_MAX];
    for (size_t i = 0; has_trays(cache, size_class) && i < EXCHANGE_TRAYS; i++) {
        size_t count = exchange_take(cache->exchange, size_class, entries, SLAB_BLOCKS_MAX);
        if (count != 0) {
            store_release_blocks(cache->store, size_class, entries, count, op);
        }
    }
}

/* Releases the top `count` blocks of a bin. */
static void spill(struct cache *cache, unsigned size_class, size_t count, struct op *op)
{
    expects(op->in_cache);
    if (count != 0) {
        void **top = top_of(cache, size_class) - count;
        set_top(cache, size_class, top);
        store_release_blocks(cache->store, size_class, top, count, op);
    }
}

void cache_drain(struct cache *cache, struct op *op)
{
    expects(op->in_cache);
    stream_empty(&cache->stream, op);
    for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
        if (capacity_of(cache, size_class) == 0) {
            continue;
        }
        empty_trays(cache, size_class, op);
        size_t count = cache_count(cache, size_class);
        if (count != 0) {
            uint32_t drained = atom_load(&cache->drained[size_class], RELAXED);
            atom_store(&cache->drained[size_class], drained + (uint32_t)count, RELAXED);
            store_release_blocks(cache->store, size_class, cache->floors[size_class] + drained,
                                 count, op);
        }
    }
}

static void shrink(struct cache *cache, unsigned size_class, size_t capacity, struct op *op)
{
    size_t count = cache_count(cache, size_class);
    spill(cache, size_class, count - min_size(count, capacity), op);
    set_capacity(cache, size_class, capacity);
    empty_trays(cache, size_class, op);
}

static size_t spare_bytes(const struct cache *cache)
{
    return cache->budget - cache->granted_bytes;
}

/* The next bin in turn that has any capacity, or `except` if no other has. */
static unsigned next_victim(struct cache *cache, unsigned except)
{
    for (unsigned tried = 0; tried < CLASS_END; tried++) {
        cache->victim = cache->victim == 0 ? CLASS_END - 1 : cache->victim - 1;
        if (cache->victim != except && capacity_of(cache, cache->victim) != 0) {
            return cache->victim;
        }
    }
    return except;
}

/*
 * Halves the next bin in turn, to free budget for `for_class`. A smaller class saves more trips to
 * the store with each byte, so its bin is spared if it has blocks and has been used since its last
 * turn. Each turn clears the bin's entry in `nexts`, and any use sets it again.
 */
static void halve_next_bin(struct cache *cache, unsigned for_class, struct op *op)
{
    unsigned victim = next_victim(cache, for_class);
    if (victim < for_class && cache->nexts[victim]) {
        cache->nexts[victim] = NULL;
    } else if (victim != for_class) {
        shrink(cache, victim, capacity_of(cache, victim) / 2, op);
        cache->nexts[victim] = NULL;
        op_count(op, COUNT_BIN_SHRUNK);
    }
}

/*
 * Frees budget for one more block of a class. Capacity that a large class is not using costs
 * nothing to take. Once in a while a bin is halved too, so the budget follows a changing workload.
 */
static void find_budget(struct cache *cache, unsigned size_class, struct op *op)
{
    size_t size = block_size(cache, size_class);
    unsigned lenders = cache->large_capacity != 0 ? LARGE_CLASSES : 0;
    for (unsigned tried = 0; tried < lenders && spare_bytes(cache) < size; tried++) {
        unsigned lender = CLASS_END - 1 - cache->lender++ % LARGE_CLASSES;
        if (cache_count(cache, lender) < capacity_of(cache, lender) && lender != size_class) {
            set_capacity(cache, lender, capacity_of(cache, lender) - 1);
        }
    }
    if (spare_bytes(cache) < size && ++cache->refusals % REFUSALS_PER_SHRINK == 0) {
        halve_next_bin(cache, size_class, op);
    }
}

/*
 * Whether a bin of small blocks that has run out at both ends holds less than two batches. Churn
 * can fill such a bin twice in a row. If another thread took what it spilled, the two would write
 * to the same lines of states for as long as both reuse those blocks.
 */
static bool is_shallow(const struct cache *cache, unsigned size_class)
{
    const struct size_class *of = class_in(cache, size_class);
    size_t capacity = capacity_of(cache, size_class);
    return of->size <= SHALLOW_BLOCK_MAX && capacity > of->batch_blocks &&
           capacity < 2 * (size_t)of->batch_blocks;
}

/*
 * The capacity for a bin that has run empty or full. It doubles until it holds one batch,
 * which is all that a thread needs if it only allocates or only frees. Beyond that it grows only
 * when it has run out at both ends in turn, since then a deeper bin would have saved both trips,
 * or when it is full and shallow.
 */
static size_t target_capacity(const struct cache *cache, unsigned size_class, enum bin_end end)
{
    size_t capacity = capacity_of(cache, size_class);
    size_t slab_blocks = class_in(cache, size_class)->batch_blocks;
    if (capacity < slab_blocks) {
        capacity =
            min_size(max_size(2 * capacity, class_in(cache, size_class)->unit_blocks), slab_blocks);
    } else if (cache->last_ends[size_class] != end ||
               (end == BIN_RAN_FULL && is_shallow(cache, size_class))) {
        capacity += capacity / 2 + 1;
    } else {
        return capacity;
    }
    return min_size(capacity, max_capacity(block_size(cache, size_class), cache->budget));
}

/* Deepens a bin towards `target`, as far as the budget allows. */
static void grow_bin(struct cache *cache, unsigned size_class, size_t target, struct op *op)
{
    size_t capacity = capacity_of(cache, size_class);
    if (target <= capacity) {
        return;
    }
    if (spare_bytes(cache) < block_size(cache, size_class)) {
        find_budget(cache, size_class, op);
    }
    size_t affordable = capacity + spare_bytes(cache) / block_size(cache, size_class);
    set_capacity(cache, size_class, min_size(target, affordable));
}

/* Stacks blocks in a bin, so that the lowest comes out first. */
static void fill_bin(struct cache *cache, struct batch batch)
{
    void **top = top_of(cache, batch.size_class) + count_bits(batch.bits);
    for (void **entry = top; batch.bits; batch.bits &= batch.bits - 1) {
        *--entry = (void *)(batch.base + first_bit(batch.bits) * batch.size);
    }
    expects(top <= cache->ceilings[batch.size_class]);
    set_top(cache, batch.size_class, top);
}

static struct batch pop(struct cache *cache, unsigned size_class)
{
    void **top = top_of(cache, size_class) - 1;
    set_top(cache, size_class, top);
    return (struct batch){(uintptr_t)*top, block_size(cache, size_class), 1, size_class};
}

/*
 * The fewest blocks that are worth a trip to the store. A slab or a short hole may hold only one or
 * two. Only a bin that has been full is deeper than a batch, so a growing heap takes no more ahead.
 */
static size_t trip_blocks(const struct cache *cache, unsigned size_class)
{
    size_t most = block_size(cache, size_class) <= SLAB_BLOCK_MAX ? TRIP_BLOCKS_MAX : 0;
    return min_size(capacity_of(cache, size_class) / TRIP_SHARE, most);
}

/* Like store_take(). Small blocks get new slabs from a run, no longer than the thread has used. */
static bool take_blocks(struct cache *cache, const struct request *request, struct batch *batch,
                        struct op *op)
{
    struct arena *arena = &cache->store->ordinary;
    if (!shares_state_lines(cache, request->size_class)) {
        return store_take(arena, request, batch, op) == FOUND;
    }
    size_t pages =
        min_size(min_size(cache->slab_bytes, SLAB_RUN_BYTES_MAX) / PAGE_BYTES, cache->stream.limit);
    bool taken = pages * PAGE_BYTES >= SLAB_RUN_BYTES_MIN &&
                 (store_take_from_slab(arena, request, batch, op) ||
                  stream_take_slab(&cache->stream, cache->store, request, pages, batch, op));
    if (!taken && store_take(arena, request, batch, op) != FOUND) {
        return false;
    }
    cache->slab_bytes += count_bits(batch->bits) * batch->size;
    return true;
}

/* Adds blocks from the store to a bin until it has trip_blocks(), or the store has none. */
static void top_up(struct cache *cache, struct request *request, struct op *op)
{
    unsigned size_class = request->size_class;
    for (size_t count; (count = cache_count(cache, size_class)) < trip_blocks(cache, size_class);) {
        struct batch batch;
        request->keep = capacity_of(cache, size_class) - count;
        if (!take_blocks(cache, request, &batch, op)) {
            return;
        }
        if (batch.size_class == CLASS_NONE) {
            store_release(cache->store, span_at(&cache->store->map, batch.base), batch.bits, op);
            return;
        }
        fill_bin(cache, batch);
    }
}

/* Takes blocks from the exchange or the store. The caller gets one, and the empty bin the rest. */
static bool refill(struct cache *cache, struct request request, struct batch *batch, struct op *op)
{
    expects(request.size_class != CLASS_NONE);
    unsigned size_class = request.size_class;
    size_t target = target_capacity(cache, size_class, BIN_RAN_EMPTY);
    size_t affordable =
        capacity_of(cache, size_class) + spare_bytes(cache) / block_size(cache, size_class);
    size_t room = min_size(target, affordable);

    void **floor = cache->floors[size_class];
    size_t handed =
        has_trays(cache, size_class) ? exchange_take(cache->exchange, size_class, floor, room) : 0;
    request.keep = room + 1;
    request.slab_blocks = min_size(room, class_in(cache, size_class)->batch_blocks);
    if (handed == 0 && !take_blocks(cache, &request, batch, op)) {
        return false;
    }
    grow_bin(cache, size_class, target, op);
    cache->last_ends[size_class] = BIN_RAN_EMPTY;
    if (handed != 0) {
        set_top(cache, size_class, floor + handed);
        *batch = pop(cache, size_class);
    } else if (batch->size_class == size_class) {
        fill_bin(cache, (struct batch){batch->base, batch->size, batch->bits & (batch->bits - 1),
                                       size_class});
        top_up(cache, &request, op);
    }
    op_count(op, COUNT_REFILL);
    return true;
}

bool cache_take(struct cache *cache, const struct request *request, struct batch *batch,
                struct op *op)
{
    expects(op->in_cache);
    unsigned size_class = request->size_class;
    if (cache_count(cache, size_class) == 0) {
        return refill(cache, *request, batch, op);
    }
    *batch = pop(cache, size_class);
    return true;
}

/* Passes up to `most` blocks from the top of a bin to a tray or the store. */
static void pass_on(struct cache *cache, unsigned size_class, size_t most, bool only_freeing,
                    struct op *op)
{
    size_t batch = min_size(most, class_in(cache, size_class)->batch_blocks);
    void **top = top_of(cache, size_class) - batch;
    /* A tray gets at most a batch, which is all that a bin that only allocates can take. */
    if (only_freeing && has_trays(cache, size_class) &&
        exchange_put(cache->exchange, size_class, top, batch)) {
        set_top(cache, size_class, top);
        op_count(op, COUNT_BATCH_HANDED);
    } else {
        spill(cache, size_class, max_size(batch, min_size(most, trip_blocks(cache, size_class))),
              op);
    }
}

/* How many blocks at the top of a full bin lie in `span`, or 0 if all of them do. */
static size_t count_top_in(const struct cache *cache, struct span span)
{
    void *const *top = top_of(cache, span.size_class);
    size_t count = 0;
    while (count < span.blocks && span_contains(span, (uintptr_t)top[-1])) {
        top--;
        count++;
    }
    return count == capacity_of(cache, span.size_class) ? 0 : count;
}

void cache_make_room(struct cache *cache, struct span span, struct op *op)
{
    expects(op->in_cache);
    unsigned size_class = span.size_class;
    size_t count = capacity_of(cache, size_class);
    bool only_freeing = cache->last_ends[size_class] == BIN_RAN_FULL;
    grow_bin(cache, size_class, target_capacity(cache, size_class, BIN_RAN_FULL), op);
    cache->last_ends[size_class] = BIN_RAN_FULL;
    if (capacity_of(cache, size_class) != count || count == 0) {
        return;
    }
    /*
     * The slab that is being freed stays, so that blocks freed in order leave as whole slabs. Two
     * threads that got parts of one slab would write to the same line of states from then on.
     */
    void *staying[SLAB_BLOCKS_MAX];
    size_t stay = shares_state_lines(cache, size_class) ? count_top_in(cache, span) : 0;
    set_top(cache, size_class, top_of(cache, size_class) - stay);
    memcpy(staying, top_of(cache, size_class), stay * sizeof *staying);
    pass_on(cache, size_class, min_size(count - stay, only_freeing ? count : divide_up(count, 2)),
            only_freeing, op);
    memcpy(top_of(cache, size_class), staying, stay * sizeof *staying);
    set_top(cache, size_class, top_of(cache, size_class) + stay);
}

void cache_empty(struct cache *cache, struct op *op)
{
    expects(op->in_cache);
    stream_empty(&cache->stream, op);
    cache->slab_bytes = 0;
    for (unsigned size_class = 1; cache->granted_bytes != 0; size_class++) {
        if (capacity_of(cache, size_class) != 0) {
            shrink(cache, size_class, 0, op);
            set_top(cache, size_class, cache->floors[size_class]);
            atom_store(&cache->drained[size_class], 0, RELAXED);
        }
    }
}
