/*
 * A window as long as the request slides over a pool. Its price is that of the spans that it
 * touches, and falls only as one of them drops out behind. So it need stop only just past the end
 * of each span, and each is priced once. A block of a slab may also be a window by itself.
 */
#include "alloc/capacity/search.h"

#include "alloc/blocks/claim.h"
#include "alloc/blocks/marks.h"
#include "alloc/pools/cap.h"
#include "alloc/pools/trim.h"
#include "alloc/store/checker.h"

#include <stdlib.h>
#include <string.h>

bool may_evict_from(const struct pool *pool)
{
    return pool && atom_load(&pool->published, SEQ_CST) && !pool_is_retired(pool) &&
           pool->kind != POOL_HEADROOM && pool_is_serving(pool);
}

void *list_doubled(void *list, const void *first, size_t bytes)
{
    void *longer = realloc(list == first ? NULL : list, 2 * bytes);
    return longer && list == first ? memcpy(longer, first, bytes) : longer;
}

void search_init(struct search *search, rmh_heap_t *heap, const rmh_eviction_t *request)
{
    memset(search, 0, offsetof(struct search, first_spans));
    search->heap = heap;
    search->request = request_for(&heap->store, request->size, request->alignment);
    search->cost = request->cost;
    search->context = request->context;
    search->spans = search->first_spans;
    search->capacity = FIRST_SPANS;
}

/* Never 0. With the tag in it, a new value at the same address has another key. */
static uint64_t stay_key(const rmh_victim_t *victim)
{
    return ((uintptr_t)victim->address + victim->tag * SCATTER * 2) | 1;
}

/* The slot that has the key, or else the empty one where it belongs. */
static uint64_t *stay_slot(uint64_t *stays, size_t slots, uint64_t key)
{
    size_t slot = (key * SCATTER >> 32) % slots;
    while (stays[slot] != 0 && stays[slot] != key) {
        slot = (slot + 1) % slots;
    }
    return &stays[slot];
}

void search_note_stay(struct search *search, const rmh_victim_t *victim)
{
    if (2 * search->stay_count == search->stay_slots) {
        size_t slots = max_size(2 * search->stay_slots, 16);
        uint64_t *stays = calloc(slots, sizeof *stays);
        search->out_of_memory |= !stays;
        if (!stays) {
            return;
        }
        for (size_t i = 0; i < search->stay_slots; i++) {
            *stay_slot(stays, slots, search->stays[i]) = search->stays[i];
        }
        free(search->stays);
        search->stays = stays;
        search->stay_slots = slots;
    }
    *stay_slot(search->stays, search->stay_slots, stay_key(victim)) = stay_key(victim);
    search->stay_count++;
}

uint64_t search_cost(const struct search *search, const rmh_victim_t *victim)
{
    if (search->stays && *stay_slot(search->stays, search->stay_slots, stay_key(victim)) != 0) {
        return RMH_KEEP;
    }
    if (search->cost) {
        return search->cost(search->context, victim);
    }
    return victim->tag != 0 ? victim->size : RMH_KEEP;
}

bool search_appraise(struct search *search, struct span span, size_t index, rmh_victim_t *victim,
                     uint64_t *cost)
{
    expects(index < span.blocks && !sync_is_locked());
    const struct map *map = &search->heap->store.map;
    uintptr_t address = span_block(span, index);
    size_t size = span_block_size(span);
    uint8_t state = span_state_now(map, address);
    if (state == BLOCK_FREE) {
        return false;
    }
    if (search->is_exclusive) { /* A victim's claim, and the entry that its free will read. */
        map_prefetch_side(map, SIDE_CLAIMS, address, size);
        __builtin_prefetch(map_page(map, span_run(span).end - 1) + 1, 1);
    }
    *victim = (rmh_victim_t){(void *)address, size, tag_of(map, address, size, state)};
    checker_widen(map, address, size);
    /* The span may have been freed and its address reused since it was read, so read it again. */
    struct span now = span_of_block(map, address);
    bool changed = now.base != span.base || span_block_size(now) != size ||
                   (search->minds_claims && claim_exists(map, address, size));
    search->disturbed |= changed;
    *cost = changed || !references_are_one(map, address, size, state) ? RMH_KEEP
                                                                      : search_cost(search, victim);
    return true;
}

static void consider(struct search *search, struct window window)
{
    if (!search->found || price_is_lower(window.price, search->best.price)) {
        search->found = true;
        search->best = window;
    }
}

/* False if a block must stay. Those that overlap `alone` are also considered one by one. */
static bool price_span(struct search *search, struct span span, struct window alone,
                       struct price *sum)
{
    bool each_will_do = request_takes_slab_block(&search->request, span_block_size(span));
    bool all_may_go = span.blocks != 0;
    search->disturbed |= !all_may_go;
    *sum = (struct price){0};
    for (size_t index = 0; index < span.blocks && (all_may_go || each_will_do); index++) {
        rmh_victim_t victim;
        uint64_t cost;
        if (!search_appraise(search, span, index, &victim, &cost)) {
            if (search->is_exclusive &&
                !(slab_free_bits(&search->heap->store.map, span) & bit(index))) {
                search->disturbed = true; /* It is in a cache, or in some thread's hand. */
                all_may_go = false;
            }
            continue;
        }
        uintptr_t address = (uintptr_t)victim.address;
        struct window block = {address, address + victim.size, {cost, victim.size}, 0};
        all_may_go &= cost != RMH_KEEP;
        *sum = price_sum(*sum, block.price);
        if (cost != RMH_KEEP && each_will_do && block.from < alone.to && block.to > alone.from) {
            consider(search, block);
        }
    }
    return all_may_go;
}

/*
 * Moves on to the next span that starts before the page `end`. An exclusive search also stops at
 * pages that are in neither a span nor a hole, as if at a span without blocks.
 */
static bool next_span(const struct search *search, struct area area, size_t end,
                      struct piece *piece)
{
    struct run rest = {max_size(piece->run.end, area.pages.first), min_size(end, area.pages.end)};
    for (; rest.first < rest.end; rest.first = piece->run.end) {
        bool found = store_first_piece(&search->heap->store, rest, piece);
        size_t next = found ? piece->run.first : rest.end;
        if (search->is_exclusive && next != rest.first) {
            *piece = (struct piece){.run = {rest.first, next},
                                    .node = found && !piece->span.blocks ? piece->node : 0};
            return true;
        }
        if (!found) {
            break;
        }
        if (piece->span.blocks) {
            return true;
        }
    }
    piece->run.end = max_size(rest.first, rest.end);
    return false;
}

/* Where to go on from, to meet the span around a page next. */
static struct piece piece_before(const struct search *search, size_t page)
{
    struct span span = span_around_page(&search->heap->store.map, page);
    return (struct piece){.run.end = span.blocks ? span.base / PAGE_BYTES : page};
}

static bool push(struct search *search, struct priced span)
{
    if (search->end == search->capacity && search->first > search->capacity / 2) {
        search->end -= search->first;
        memmove(search->spans, search->spans + search->first, search->end * sizeof span);
        search->first = 0;
    } else if (search->end == search->capacity) {
        struct priced *spans =
            list_doubled(search->spans, search->first_spans, search->end * sizeof span);
        search->out_of_memory |= !spans;
        if (!spans) {
            return false;
        }
        search->spans = spans;
        search->capacity *= 2;
    }
    expects(search->end < search->capacity);
    search->spans[search->end++] = span;
    return true;
}

/*
 * Every window that contains a block costs at least as much as the block. So if the one that starts
 * at `address` is long enough, with the holes beside it, no other window need be priced.
 */
static bool search_one_block(struct search *search, struct area area, uintptr_t address)
{
    const struct holes *holes = &search->heap->store.ordinary.holes;
    struct span span = span_at(holes->map, address);
    if (span.blocks == 0 || span_is_slab(span) || span_run(span).end > area.pages.end) {
        return false;
    }
    struct run run = span_run(span);
    /* The entries at both ends and the block's words each miss the cache, so fetch them at once. */
    __builtin_prefetch(map_page(holes->map, run.end - 1) + 1, 1);
    map_prefetch_side(holes->map, SIDE_TAGS, address, span_block_size(span));
    map_prefetch_side(holes->map, SIDE_CLAIMS, address, span_block_size(span));
    size_t length = request_pages(&search->request);
    size_t before =
        run.first == area.pages.first ? 0 : word_room(hole_ending_at(holes, run.first).word, 1);
    size_t around = before + span.pages;
    if (around < length && run.end != area.pages.end) {
        around +=
            word_room(hole_starting_at(holes, run.end, span_cut_from(holes->map, address)).word, 1);
    }
    struct price price;
    if (before >= length || around < length ||
        !price_span(search, span, (struct window){0}, &price)) {
        return false;
    }
    consider(search, (struct window){address, run.end * PAGE_BYTES, price, run.first - before});
    return true;
}

void search_around(struct search *search, struct area area, uintptr_t address, size_t reach)
{
    size_t length = request_pages(&search->request);
    size_t step = divide_up(search->request.alignment, PAGE_BYTES);
    if (round_up(area.pages.first, step) + length > area.pages.end) {
        return;
    }
    search->has_windows = true;
    size_t page = address / PAGE_BYTES;
    expects(page >= area.pages.first && page < area.pages.end);
    if (search->is_exclusive && reach == 0 && step == 1 && search->floor == 0 &&
        address % PAGE_BYTES == 0 && search_one_block(search, area, address)) {
        return;
    }
    size_t lowest = page - min_size(page - area.pages.first, length - 1 + reach);
    size_t highest = min_size(page + reach, area.pages.end - length);
    struct window alone = {reach ? 0 : address, reach ? UINTPTR_MAX : address + 1, {0}, 0};

    size_t start = round_up(max_size(lowest, search->floor), step);
    if (start > highest) {
        return;
    }
    struct piece piece = piece_before(search, start);
    struct price sum = {0};
    search->first = search->end = 0;
    while (start <= highest) {
        for (; search->first != search->end && search->spans[search->first].run.end <= start;
             search->first++) {
            sum.cost -= search->spans[search->first].price.cost;
            sum.bytes -= search->spans[search->first].price.bytes;
        }
        bool clear = true;
        while (clear && next_span(search, area, start + length, &piece)) {
            struct price price = {0};
            clear = piece.run.end <= start || price_span(search, piece.span, alone, &price);
            if (clear && price.bytes != 0) {
                sum = price_sum(sum, price);
                if (!push(search, (struct priced){piece.run, price})) {
                    return;
                }
            }
        }
        if (!clear) {
            start = round_up(piece.run.end, step);
        } else if (search->first == search->end) {
            consider(search, (struct window){.first = start}); /* It is free already. */
            return;
        } else {
            struct run front = search->spans[search->first].run;
            consider(search, (struct window){front.first * PAGE_BYTES,
                                             search->spans[search->end - 1].run.end * PAGE_BYTES,
                                             sum, start});
            start = round_up(front.end, step);
        }
    }
}

/* The price of every block in a pool. False if one must stay. */
static bool search_price_all(struct search *search, struct area area, struct price *price)
{
    *price = (struct price){0};
    for (struct piece piece = {0}; next_span(search, area, SIZE_MAX, &piece);) {
        struct price of_span;
        if (!price_span(search, piece.span, (struct window){0}, &of_span)) {
            return false;
        }
        *price = price_sum(*price, of_span);
    }
    return true;
}

bool search_name(struct search *search, struct window window, struct victims *victims)
{
    struct piece piece = piece_before(search, window.from / PAGE_BYTES);
    struct area area = {{piece.run.end, divide_up(window.to, PAGE_BYTES)}, POOL_ORDINARY};
    while (victims->count < victims->capacity && next_span(search, area, SIZE_MAX, &piece)) {
        for (size_t i = 0; i < piece.span.blocks && victims->count < victims->capacity; i++) {
            uintptr_t address = span_block(piece.span, i);
            rmh_victim_t victim;
            uint64_t cost;
            if (address < window.to && address + span_block_size(piece.span) > window.from &&
                search_appraise(search, piece.span, i, &victim, &cost)) {
                if (cost == RMH_KEEP) {
                    return false;
                }
                victims->list[victims->count++] = victim;
            }
        }
    }
    return true;
}

void search_end(struct search *search)
{
    if (search->spans != search->first_spans) {
        free(search->spans);
    }
    free(search->stays);
}

/* What emptying whole pools must achieve: room under the caps for a pool of `bytes`. */
struct goal {
    const struct pools *pools;
    size_t bytes;
    bool at_provider;
};

static struct amount with_pool(struct amount amount, const struct candidate *pool)
{
    return amount_sum(amount, (struct amount){run_length(pool->area.pages) * PAGE_BYTES, 1});
}

/* The provider does not say how much it needs back, so it is offered as much as is asked of it. */
static bool is_met(const struct goal *goal, struct amount released)
{
    return (!goal->at_provider || released.bytes >= goal->bytes) &&
           cap_would_allow(goal->pools, goal->bytes, released);
}

/* The pool with `near` first, and then by what a byte of room costs. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->is_near != b->is_near) {
        return a->is_near ? -1 : 1;
    }
    double per_a = (double)a->price.cost / (double)run_length(a->area.pages);
    double per_b = (double)b->price.cost / (double)run_length(b->area.pages);
    return (per_a > per_b) - (per_a < per_b);
}

/* Tries each number of the first pools, together with the cheapest other that completes them. */
static size_t choose(const struct goal *goal, struct candidate *pools, size_t count)
{
    size_t best_count = 0;
    size_t best_last = 0;
    struct price best = {0};
    struct price price = {0};
    struct amount released = cap_lingering(goal->pools);
    for (size_t first = 0; first < count && (first == 0 || !is_met(goal, released)); first++) {
        size_t end = pools[first].is_near ? first + 1 : count;
        for (size_t last = first; last < end; last++) {
            struct price total = price_sum(price, pools[last].price);
            if (is_met(goal, with_pool(released, &pools[last])) &&
                (best_count == 0 || price_is_lower(total, best))) {
                best = total;
                best_count = first + 1;
                best_last = last;
            }
        }
        price = price_sum(price, pools[first].price);
        released = with_pool(released, &pools[first]);
    }
    if (best_count != 0) {
        pools[best_count - 1] = pools[best_last];
    }
    return best_count;
}

size_t search_whole_pools(struct search *search, struct candidate *pools, size_t count,
                          bool at_provider)
{
    expects(!search->found && search->heap->settings.flags & RMH_RECYCLE_POOLS);
    const struct pools *of_heap = &search->heap->pools;
    size_t bytes = round_up(request_pool_bytes(&search->request), of_heap->settings->pool_unit);
    struct goal goal = {of_heap, bytes, at_provider};
    struct amount all = cap_lingering(of_heap);
    size_t usable = 0;
    for (size_t i = 0; i < count; i++) {
        struct candidate pool = pools[i];
        if (pool.area.kind != POOL_ORDINARY) {
            continue;
        }
        all = with_pool(all, &pool);
        if (!search_price_all(search, pool.area, &pool.price)) {
            continue;
        }
        pools[usable++] = pool;
        if (pool.is_near && is_met(&goal, with_pool(cap_lingering(of_heap), &pool))) {
            break;
        }
    }
    search->has_windows |= is_met(&goal, all);
    qsort(pools, usable, sizeof *pools, compare_candidates);
    return choose(&goal, pools, usable);
}
