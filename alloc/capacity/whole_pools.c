#include "alloc/capacity/whole_pools.h"

#include "alloc/pools/cap.h"

#include <stdlib.h>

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

size_t whole_pools_choose(struct search *search, struct candidate *pools, size_t count,
                          bool at_provider)
{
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
    search->has_places |= is_met(&goal, all);
    qsort(pools, usable, sizeof *pools, compare_candidates);
    return choose(&goal, pools, usable);
}
