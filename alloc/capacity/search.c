/*
 * A window as long as the request slides over a pool. Its price is that of the spans that it
 * touches, and falls only as one of them drops out behind. So it need stop only just past the end
 * of each span, and each is priced once. A block of a slab may also be a place by itself.
 */
#include "alloc/capacity/search.h"

#include "alloc/blocks/marks.h"

#include <stdlib.h>
#include <string.h>

struct priced {
    struct run run;
    struct price price;
};

/* Returns whether the block is live. If so, it is described and has a cost. */
static bool appraise(struct search *search, struct span span, size_t index, rmh_victim_t *victim,
                     uint64_t *cost)
{
    const struct map *map = &search->heap->store.map;
    uintptr_t address = span_block(span, index);
    size_t size = span_block_size(span);
    uint8_t state = span_state_now(map, address);
    if (state == BLOCK_FREE) {
        return false;
    }
    *victim = (rmh_victim_t){(void *)address, size, tag_of(map, address, size, state)};
    /* The span may have been another's, which had a block at the same address. */
    struct span now = span_of_block(map, address);
    bool changed = now.base != span.base || span_block_size(now) != size;
    search->disturbed |= changed;
    if (changed || !references_are_one(map, address, size, state)) {
        *cost = RMH_KEEP;
    } else if (search->cost) {
        *cost = search->cost(search->context, victim);
    } else {
        *cost = victim->tag != 0 ? size : RMH_KEEP;
    }
    return true;
}

static void consider(struct search *search, struct place place)
{
    if (!search->found || price_is_lower(place.price, search->best.price)) {
        search->found = true;
        search->best = place;
    }
}

/* False if a block must stay. Those that overlap `alone` are also considered one by one. */
static bool price_span(struct search *search, struct span span, struct place alone,
                       struct price *sum)
{
    bool each_will_do = request_takes_slab_block(&search->request, span_block_size(span));
    bool all_may_go = true;
    *sum = (struct price){0};
    for (size_t index = 0; index < span.blocks && (all_may_go || each_will_do); index++) {
        rmh_victim_t victim;
        uint64_t cost;
        if (!appraise(search, span, index, &victim, &cost)) {
            continue;
        }
        uintptr_t address = (uintptr_t)victim.address;
        struct place block = {address, address + victim.size, {cost, victim.size}};
        all_may_go &= cost != RMH_KEEP;
        *sum = price_sum(*sum, block.price);
        if (cost != RMH_KEEP && each_will_do && block.from < alone.to && block.to > alone.from) {
            consider(search, block);
        }
    }
    return all_may_go;
}

/* Moves on to the next span that starts before the page `end`. */
static bool next_span(const struct search *search, struct area area, size_t end,
                      struct piece *piece)
{
    struct run rest = {max_size(piece->run.end, area.pages.first), min_size(end, area.pages.end)};
    while (store_first_piece(&search->heap->store, rest, piece)) {
        if (piece->span.blocks) {
            return true;
        }
        rest.first = piece->run.end;
    }
    piece->run.end = max_size(rest.first, rest.end);
    return false;
}

/* Where to go on from, to meet the span around a page next. */
static struct piece piece_before(const struct search *search, size_t page)
{
    struct span span = span_around(&search->heap->store.map, page * PAGE_BYTES);
    return (struct piece){.run.end = span.blocks ? span.base / PAGE_BYTES : page};
}

static bool push(struct search *search, struct priced span)
{
    if (search->end == search->capacity && search->first > search->capacity / 2) {
        search->end -= search->first;
        memmove(search->spans, search->spans + search->first, search->end * sizeof span);
        search->first = 0;
    } else if (search->end == search->capacity) {
        size_t capacity = max_size(2 * search->capacity, 16);
        struct priced *spans = realloc(search->spans, capacity * sizeof span);
        search->out_of_memory |= !spans;
        if (!spans) {
            return false;
        }
        search->spans = spans;
        search->capacity = capacity;
    }
    search->spans[search->end++] = span;
    return true;
}

void search_around(struct search *search, struct area area, uintptr_t address, size_t reach)
{
    size_t length = request_pages(&search->request);
    size_t step = divide_up(search->request.alignment, PAGE_BYTES);
    if (round_up(area.pages.first, step) + length > area.pages.end) {
        return;
    }
    search->has_places = true;
    size_t page = address / PAGE_BYTES;
    size_t lowest = page - min_size(page - area.pages.first, length - 1 + reach);
    size_t highest = min_size(page + reach, area.pages.end - length);
    struct place alone = {reach ? 0 : address, reach ? UINTPTR_MAX : address + 1, {0}};

    size_t start = round_up(lowest, step);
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
            consider(search, (struct place){0}); /* It is free already. */
            return;
        } else {
            struct run front = search->spans[search->first].run;
            consider(search,
                     (struct place){front.first * PAGE_BYTES,
                                    search->spans[search->end - 1].run.end * PAGE_BYTES, sum});
            start = round_up(front.end, step);
        }
    }
}

bool search_price_all(struct search *search, struct area area, struct price *price)
{
    *price = (struct price){0};
    for (struct piece piece = {0}; next_span(search, area, SIZE_MAX, &piece);) {
        struct price of_span;
        if (!price_span(search, piece.span, (struct place){0}, &of_span)) {
            return false;
        }
        *price = price_sum(*price, of_span);
    }
    return true;
}

bool search_name(struct search *search, struct place place, struct victims *victims)
{
    struct piece piece = piece_before(search, place.from / PAGE_BYTES);
    struct area area = {{piece.run.end, divide_up(place.to, PAGE_BYTES)}, POOL_ORDINARY};
    while (victims->count < victims->capacity && next_span(search, area, SIZE_MAX, &piece)) {
        for (size_t i = 0; i < piece.span.blocks && victims->count < victims->capacity; i++) {
            uintptr_t address = span_block(piece.span, i);
            rmh_victim_t victim;
            uint64_t cost;
            if (address < place.to && address + span_block_size(piece.span) > place.from &&
                appraise(search, piece.span, i, &victim, &cost)) {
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
    free(search->spans);
}
