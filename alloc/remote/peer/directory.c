#include "alloc/remote/peer/table.h"

#include "atomics/sync.h"

#include <stdlib.h>

static int compare_with_retired(const void *id, const void *record)
{
    uint64_t sought = *(const uint64_t *)id;
    return (sought > wire_get64(record)) - (sought < wire_get64(record));
}

/* Copies the pools that `next` must still know, and returns how many are live. Retired pools beyond
 * DIRECTORY_POOLS_MAX are dropped, so their descriptors give RMH_ERR_AGAIN instead of RMH_ERR_STALE
 * until the watermark passes them. */
static size_t copy_old(const struct directory *old, const struct news *news, struct directory *next)
{
    expects(next->count == 0 && next->size >= 2 * old->count);
    size_t retired = 0;
    for (size_t i = 0; i < old->size; i++) {
        struct known_pool pool = old->slots[i];
        if (pool.length == 0 || bsearch(&pool.id, news->retired, news->retired_count,
                                        NEWS_RETIRED_BYTES, compare_with_retired)) {
            if (pool.id <= next->watermark || retired == DIRECTORY_POOLS_MAX) {
                continue;
            }
            pool = (struct known_pool){.id = pool.id};
            retired++;
        }
        *directory_slot(next, pool.id) = pool;
        next->count++;
    }
    return next->count - retired;
}

static rmh_status_t add_new(const struct directory *old, const struct news *news,
                            struct directory *next)
{
    expects(2 * (next->count + news->added_count) <= next->size);
    const unsigned char *cursor = news->added;
    for (size_t i = 0; i < news->added_count; i++) {
        struct news_pool pool = news_next_added(&cursor);
        struct known_pool *slot = directory_slot(next, pool.id);
        if (pool.id <= old->watermark || slot->id != 0 ||
            (old->size != 0 && directory_slot(old, pool.id)->id != 0)) {
            return fail(RMH_ERR_INVALID, "the news adds pool {count}, which is known or gone",
                        pool.id);
        }
        *slot = (struct known_pool){.id = pool.id, .length = pool.length};
        next->count++;
    }
    return RMH_OK;
}

rmh_status_t directory_follow(const struct directory *old, const struct news *news,
                              struct directory *next)
{
    expects(next != old);
    if (news->watermark < old->watermark) {
        return fail(RMH_ERR_INVALID, "the news moves the watermark back from {count} to {count}",
                    old->watermark, news->watermark);
    }
    for (size_t i = 0; i < news->retired_count; i++) {
        uint64_t id = news_retired(news, i);
        if (old->size == 0 || directory_slot(old, id)->length == 0) {
            return fail(RMH_ERR_INVALID, "the news retires pool {count}, which is not in use", id);
        }
    }
    *next = (struct directory){.size = 8, .watermark = news->watermark};
    while (next->size < 2 * (old->count + news->added_count)) {
        next->size *= 2;
    }
    next->slots = calloc(next->size, sizeof *next->slots);
    if (!next->slots) {
        return fail(RMH_ERR_NO_MEMORY, "cannot enlarge the table of pools: free memory");
    }
    rmh_status_t status;
    if (copy_old(old, news, next) + news->added_count > DIRECTORY_POOLS_MAX) {
        status = fail(RMH_ERR_INVALID,
                      "the news takes the table past {count} pools: set max_pools on the owner",
                      DIRECTORY_POOLS_MAX);
    } else {
        status = add_new(old, news, next);
    }
    if (status != RMH_OK) {
        directory_destroy(next);
    }
    return status;
}

void directory_destroy(struct directory *directory)
{
    free(directory->slots);
    *directory = (struct directory){0};
}
