/* Refusals: the status and the sentence for each verdict, and the counts of failures. */
#include "alloc/base/size_text.h"
#include "alloc/core/miss.h"
#include "alloc/pools/growth.h"
#include "alloc/pools/trim.h"
#include "alloc/store/survey.h"

rmh_status_t count_failure(rmh_heap_t *heap, rmh_status_t status)
{
    if (heap && status != RMH_OK && (unsigned)status < STATUS_COUNT) {
        struct counters *counters =
            cache_set_op(&heap->caches, thread_find_cache(&heap->caches)).counters;
        counters_add(counters, &counters->failures[status]);
    }
    return status;
}

rmh_status_t refuse_size(const rmh_heap_t *heap, size_t size, size_t alignment)
{
    const struct settings *settings = &heap->settings;
    const char *remedy = "raise max_pool_bytes (RMH_MAX_POOL_BYTES)";
    if (size > BLOCK_MAX || alignment > BLOCK_MAX ||
        settings_max_pool_bytes(settings) == BLOCK_MAX) {
        remedy = "ask for less";
    } else if (settings_max_pool_bytes(settings) ==
               round_down(settings->registration_max, settings->pool_unit)) {
        remedy = "that is a registration's limit, so ask for less, or use rmh_alloc_vector";
    } else if (settings_max_pool_bytes(settings) == verdict_most_bytes(heap, (struct terms){0})) {
        remedy = settings->flags & RMH_FIXED ? "create a larger RMH_FIXED heap"
                                             : "raise max_bytes (RMH_MAX_BYTES)";
    }
    return fail(RMH_ERR_TOO_BIG,
                "cannot allocate {size} aligned to {size}: no pool may exceed {size}; {text}", size,
                max_size(alignment, BLOCK_MIN), settings_max_pool_bytes(settings), remedy);
}

rmh_status_t refuse_for_short_pools(const rmh_heap_t *heap, size_t size, size_t longest)
{
    const char *remedy = "set RMH_RECYCLE_POOLS or RMH_FIXED, call rmh_trim once pools are empty";
    if (heap->settings.flags & RMH_FIXED) {
        remedy = "create an RMH_FIXED heap with longer pools";
    } else if (heap->settings.flags & RMH_ADOPTED_ONLY) {
        remedy = "adopt a longer range (rmh_adopt)";
    } else if (heap->settings.flags & RMH_RECYCLE_POOLS) {
        remedy = "raise max_bytes (RMH_MAX_BYTES), max_pools or the provider's limit";
    }
    return fail(RMH_ERR_TOO_BIG,
                "cannot make room for {size} by freeing blocks: the longest pool has {size}, and "
                "no other can be added; {text}, or use rmh_alloc_vector",
                size, longest, remedy);
}

/* How a heap that cannot grow gets more room, or NULL if it can grow. */
static const char *remedy_without_growth(const struct settings *settings)
{
    if (settings->flags & RMH_ADOPTED_ONLY) {
        return "give the RMH_ADOPTED_ONLY heap a range with rmh_adopt";
    }
    return settings->flags & RMH_FIXED ? "create a larger RMH_FIXED heap" : NULL;
}

/* Needs sync_lock(), which keeps the heap from being destroyed. */
static void describe_full(rmh_heap_t *heap, const char *verb, size_t bytes, char *text, size_t room)
{
    expects(sync_is_locked());
    const struct settings *settings = &heap->settings;
    struct store *store = &heap->store;
    size_t registered = atom_load(&heap->pools.registered_bytes, RELAXED);
    size_t used = registered - min_size(registered, survey_unused_bytes(store));
    size_t longest = holes_longest(&store->ordinary.holes, 1, SIZE_MAX) * PAGE_BYTES;

    struct amount both = amount_sum(trim_empty_pools(&heap->pools), cap_lingering(&heap->pools));
    const char *first = used != 0 ? "free blocks, or " : "";
    const char *second = cap_bytes_left(&heap->pools, 0) >= bytes
                             ? "raise max_pools (RMH_MAX_POOLS)"
                             : "raise max_bytes (RMH_MAX_BYTES)";
    if (remedy_without_growth(settings)) {
        second = remedy_without_growth(settings);
    } else if (cap_would_allow(&heap->pools, bytes, both)) {
        first = "release empty pools (rmh_trim, RMH_RECYCLE_POOLS), or ";
    } else if (bytes > pool_list_longest(&store->pools, false) && used != 0) {
        first = "no pool is that long, so free blocks and then call rmh_trim, or ";
    }
    snprintf(
        text, room,
        "cannot %s %s: the heap was full; it has %s in use of %s registered, and the longest free "
        "run is %s; %s%s",
        verb, size_format(bytes).text, size_format(used).text, size_format(registered).text,
        size_format(longest).text, first, second);
}

/* The figures take a walk over every shard and pool, so they are found only for rmh_last_error. */
static bool explain_full(const struct failure *failure, char *text, size_t room)
{
    rmh_heap_t *heap = (rmh_heap_t *)failure->figures[2];
    sync_lock();
    bool exists = threads_have_set(&heap->caches) && heap->id == failure->figures[3];
    if (exists) {
        describe_full(heap, (const char *)failure->figures[0], failure->figures[1], text, room);
    }
    sync_unlock();
    return exists;
}

rmh_status_t refuse_as_full(rmh_heap_t *heap, const char *verb, size_t bytes)
{
    error_set((struct failure){"cannot {text} {size}: the heap was full",
                               {(uintptr_t)verb, bytes, (uintptr_t)heap, heap->id},
                               explain_full,
                               0});
    return RMH_ERR_FULL;
}

static rmh_status_t refuse_for_now(const char *verb, const struct need *need, const char *cause)
{
    size_t size = need->request.size;
    return need->count == 1
               ? fail(RMH_ERR_AGAIN, "cannot {text} {size} now: {text}", verb, size, cause)
               : fail(RMH_ERR_AGAIN, "cannot {text} {count} blocks of {size} now: {text}", verb,
                      need->count, size, cause);
}

/* One such block may well fit, so the sentence names their number. */
static rmh_status_t refuse_many_as_full(const rmh_heap_t *heap, const char *verb,
                                        const struct need *need)
{
    return fail(RMH_ERR_FULL,
                "cannot {text} {count} blocks of {size}: the heap was too full for them all; ask "
                "for fewer, free blocks, or {text}",
                verb, need->count, need->request.size,
                remedy_without_growth(&heap->settings)
                    ? remedy_without_growth(&heap->settings)
                    : "call rmh_trim, or raise max_bytes (RMH_MAX_BYTES) or max_pools");
}

static rmh_status_t refuse_as_never(const rmh_heap_t *heap, const char *verb,
                                    const struct need *need)
{
    const struct request *request = &need->request;
    if (request->size <= settings_max_pool_bytes(&heap->settings) &&
        heap->settings.flags & RMH_ADOPTED_ONLY) {
        return fail(
            RMH_ERR_TOO_BIG,
            "cannot {text} {count} of {size} aligned to {size}: even when empty, the adopted "
            "ranges lack the room; ask for less, or add a range with rmh_adopt",
            verb, need->count, request->size, max_size(request->alignment, BLOCK_MIN));
    }
    if (request->size <= settings_max_pool_bytes(&heap->settings) &&
        request->alignment > PAGE_BYTES && heap->settings.flags & RMH_FIXED) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot {text} {count} of {size} aligned to {size}: even when empty, the pools "
                    "lack the room at that alignment; lower it, or create a larger RMH_FIXED heap",
                    verb, need->count, request->size, request->alignment);
    }
    if (need->count == 1 || request->size > settings_max_pool_bytes(&heap->settings)) {
        return refuse_size(heap, request->size, request->alignment);
    }
    return fail(RMH_ERR_TOO_BIG,
                "cannot {text} {count} blocks of {size}: the heap may not exceed {size}; ask for "
                "fewer or raise max_bytes (RMH_MAX_BYTES)",
                verb, need->count, request->size, verdict_most_bytes(heap, need->terms));
}

rmh_status_t refuse(rmh_heap_t *heap, const char *verb, const struct need *need,
                    enum verdict verdict)
{
    expects(verdict != VERDICT_FITS);
    const struct request *request = &need->request;
    size_t bytes = need->count * request->size;
    switch (verdict) {
    case VERDICT_FULL:
        if (request_pool_bytes(request) > settings_max_pool_bytes(&heap->settings) &&
            !remedy_without_growth(&heap->settings)) {
            return fail(RMH_ERR_FULL,
                        "cannot {text} {count} of {size} aligned to {size}: the pools were full, "
                        "and no new one is sure to give that alignment; free blocks, or raise "
                        "max_pool_bytes (RMH_MAX_POOL_BYTES)",
                        verb, need->count, request->size, request->alignment);
        }
        return need->count == 1 ? refuse_as_full(heap, verb, bytes)
                                : refuse_many_as_full(heap, verb, need);
    case VERDICT_NEVER:
        return refuse_as_never(heap, verb, need);
    case VERDICT_PROVIDER_LIMIT: {
        struct refusal refusal = growth_refusal(&heap->pools);
        if (refusal.bytes == 0) {
            return refuse_for_now(verb, need, "a pool has just been released; try again");
        }
        return fail(refusal.status,
                    "cannot {text} {size}: the provider would not register {size} for rmh_maintain "
                    "({text}); free blocks, or raise its limit",
                    verb, bytes, refusal.bytes, rmh_status_string(refusal.status));
    }
    case VERDICT_CAN_GROW:
    case VERDICT_CAN_RECYCLE:
        return refuse_for_now(verb, need,
                              "the heap must grow, which RMH_NO_WAIT, RMH_MAINTAINED and rmh_fits "
                              "do not; call rmh_maintain or rmh_reserve");
    case VERDICT_POOL_PENDING:
        return refuse_for_now(verb, need,
                              "another thread is still registering or releasing a pool; try again");
    case VERDICT_PEER_PENDING:
        return refuse_for_now(verb, need,
                              "retired pools wait for peers; send the news (rmh_peer_news) and "
                              "take their acknowledgements, or drop them");
    default:
        return refuse_for_now(
            verb, need,
            "the heap is at its cap, and other threads have memory in flight; try again");
    }
}
