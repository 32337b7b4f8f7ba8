/*
 * Allocating in pieces: the longest that can be had, again and again, until the rest fits in one.
 * Each piece is an ordinary allocation, and a failure frees those before it.
 */
#include "alloc/blocks/block.h"
#include "alloc/core/miss.h"
#include "alloc/memory/provider.h"
#include "alloc/pools/cap.h"
#include "alloc/pools/growth.h"
#include "alloc/store/survey.h"

enum {
    REFUSALS_MAX = 64, /* pieces in a row that others may take first, or the provider refuse */
    LOOKS_MAX = 8,     /* while other threads keep the longest holes changing */
};

struct vector {
    struct slow slow;
    size_t size;
    size_t alignment;
    size_t least; /* of any piece but the last */
    unsigned flags;
    rmh_block_t *pieces;
    size_t capacity;
    size_t count;
};

/* The longest piece that a pool of that length is sure to hold. */
static size_t piece_in_pool(const struct vector *vector, size_t length)
{
    size_t slack = max_size(vector->alignment, PAGE_BYTES) - PAGE_BYTES;
    return length - min_size(length, slack);
}

/* The longest piece that one new pool might give: half of what the provider has refused. */
static size_t longest_by_growth(const struct vector *vector)
{
    const rmh_heap_t *heap = vector->slow.heap;
    size_t refused = growth_refusal(&heap->pools).bytes;
    size_t length = min_size(cap_bytes_left(&heap->pools, 0), heap->settings.max_pool_bytes);
    length = round_down(min_size(length, refused ? refused / 2 : length), heap->settings.pool_unit);
    bool allowed = length != 0 && cap_outlook(&heap->pools, length) == OUTLOOK_ROOM;
    return allowed ? piece_in_pool(vector, length) : 0;
}

static size_t longest_piece(struct vector *vector, size_t enough)
{
    rmh_heap_t *heap = vector->slow.heap;
    size_t longest = survey_longest(&heap->store.ordinary, vector->alignment, enough);
    if (vector->flags & RMH_USE_HEADROOM) {
        longest =
            max_size(longest, survey_longest(&heap->store.headroom, vector->alignment, enough));
    }
    return max_size(longest, block_may_grow(heap, vector->flags) ? longest_by_growth(vector) : 0);
}

/* False only if the pieces cannot be had, which spares taking some and giving them back. */
static bool may_fit(struct vector *vector, bool growing)
{
    rmh_heap_t *heap = vector->slow.heap;
    size_t size = vector->size;
    size_t most = survey_most_bytes(&heap->store.ordinary, vector->capacity, vector->least);
    if (vector->flags & RMH_USE_HEADROOM) {
        most += survey_most_bytes(&heap->store.headroom, vector->capacity, vector->least);
    }
    bool grows = growing && longest_by_growth(vector) != 0;
    return most + (grows ? cap_bytes_left(&heap->pools, 0) : 0) >= size;
}

static void give_back(struct vector *vector)
{
    for (; vector->count != 0; vector->count--) {
        rmh_free(vector->slow.heap, vector->pieces[vector->count - 1].address);
    }
}

/* A cache would hide the neighbours of a piece from the search for the next. */
static void flush(const struct vector *vector)
{
    struct cache *cache = thread_find_cache(&vector->slow.heap->caches);
    if (cache) {
        cache_flush(cache);
    }
}

/* RMH_ERR_FULL has no sentence yet. */
static rmh_status_t take_pieces(struct vector *vector)
{
    rmh_status_t refusal = RMH_ERR_FULL;
    size_t enough = vector->size;
    for (size_t left = vector->size, refusals = 0; left != 0;) {
        flush(vector);
        size_t longest = longest_piece(vector, min_size(left, enough));
        size_t wanted = longest >= left ? left : round_down(longest, vector->alignment);
        if (refusals == REFUSALS_MAX ||
            (wanted < left && (wanted < vector->least || vector->count + 1 == vector->capacity))) {
            give_back(vector);
            return refusal;
        }
        rmh_block_t *piece = &vector->pieces[vector->count];
        rmh_status_t status = block_try_alloc(vector->slow.heap, wanted, vector->alignment,
                                              vector->flags & ~(unsigned)RMH_ZERO, piece, NULL);
        if (status != RMH_OK) {
            refusal = status;
            refusals = status == RMH_ERR_AGAIN ? REFUSALS_MAX : refusals + 1;
            continue;
        }
        vector->count++;
        refusals = 0;
        enough = longest; /* The next is no longer, so one as long ends the search. */
        left -= min_size(left, piece->size);
    }
    return RMH_OK;
}

static bool all_stayed(const struct vector *vector, const uint64_t watches[2], size_t pages)
{
    const struct store *store = &vector->slow.heap->store;
    return holes_stayed(&store->ordinary.holes, watches[0], pages) &&
           (!(vector->flags & RMH_USE_HEADROOM) ||
            holes_stayed(&store->headroom.holes, watches[1], pages));
}

/* A survey can miss a hole that is being joined. Pieces that suffice include one of `pages`. */
static rmh_status_t take_surely(struct vector *vector, bool may_grow)
{
    struct holes *ordinary = &vector->slow.heap->store.ordinary.holes;
    struct holes *headroom = &vector->slow.heap->store.headroom.holes;
    size_t pages = divide_up(divide_up(vector->size, vector->capacity), PAGE_BYTES);
    for (unsigned looks = 0; looks < LOOKS_MAX; looks++) {
        uint64_t watches[] = {holes_watch(ordinary, pages), holes_watch(headroom, pages)};
        bool calm = all_stayed(vector, watches, pages);
        rmh_status_t status = may_fit(vector, may_grow) ? take_pieces(vector) : RMH_ERR_FULL;
        if (status != RMH_ERR_FULL || (calm && all_stayed(vector, watches, pages))) {
            return status;
        }
    }
    return fail(RMH_ERR_AGAIN,
                "cannot allocate {size} in pieces: other threads are moving memory; try again",
                vector->size);
}

static rmh_status_t check_possible(const struct vector *vector)
{
    const struct settings *settings = &vector->slow.heap->settings;
    size_t last = piece_in_pool(vector, settings->max_pool_bytes);
    size_t other = round_down(last, vector->alignment);
    size_t all =
        settings->max_bytes - (vector->flags & RMH_USE_HEADROOM ? 0 : settings->headroom_bytes);
    if (vector->size > all) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot allocate {size} in pieces: the heap may not exceed {size}; ask for "
                    "less, or raise max_bytes (RMH_MAX_BYTES)",
                    vector->size, all);
    }
    size_t most = min_size(vector->capacity,
                           settings->max_pools ? max_size(settings->max_pools, 1) : SIZE_MAX);
    if (vector->size > last &&
        (other == 0 || other < vector->least || divide_up(vector->size - last, other) >= most)) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot allocate {size} in {count} pieces of at least {size}: no pool may "
                    "exceed {size}; allow more or smaller pieces, or larger pools",
                    vector->size, most, vector->least, settings->max_pool_bytes);
    }
    return RMH_OK;
}

/* For a caller that may not grow the heap: leaves rmh_maintain the need for one more long piece. */
static rmh_status_t ask_for_growth(struct vector *vector)
{
    rmh_heap_t *heap = vector->slow.heap;
    struct need need =
        need_for(heap, min_size(longest_by_growth(vector), vector->size), vector->alignment, 1);
    need.count += survey_blocks(&heap->store.ordinary, &need.request, SIZE_MAX, true);
    miss_backlog(heap, &need);
    need = (struct need){.request.size = vector->size, .count = 1};
    return refuse(heap, "allocate", &need, VERDICT_CAN_GROW);
}

/* `whole` is why one block was refused. */
static rmh_status_t allocate_pieces(struct vector *vector, rmh_status_t whole)
{
    rmh_heap_t *heap = vector->slow.heap;
    struct failure why = error_get();
    rmh_status_t status = check_possible(vector);
    if (status != RMH_OK) {
        return status;
    }
    bool may_grow = block_may_grow(heap, vector->flags);
    if (whole == RMH_ERR_TOO_BIG) { /* Any other refusal has drained the caches. */
        cache_set_drain(&heap->caches, vector->slow.cache, 0, &vector->slow.op);
    }
    vector->slow.nesting->batches++;
    status = take_surely(vector, may_grow);
    vector->slow.nesting->batches--;
    if (status != RMH_ERR_FULL) {
        return status;
    }
    if (whole != RMH_ERR_FULL && whole != RMH_ERR_TOO_BIG) {
        error_set(why);
        return whole;
    }
    if (!may_grow && longest_by_growth(vector) >= vector->least && may_fit(vector, true)) {
        return ask_for_growth(vector);
    }
    return fail(RMH_ERR_FULL,
                "cannot allocate {size} in {count} pieces of at least {size}: the heap is full; "
                "free blocks, or allow more or smaller pieces",
                vector->size, vector->capacity, vector->least);
}

static rmh_status_t zero_pieces(struct vector *vector)
{
    rmh_status_t status = RMH_OK;
    for (size_t i = 0; i < vector->count && status == RMH_OK; i++) {
        const rmh_block_t *piece = &vector->pieces[i];
        status = provider_zero(&vector->slow.heap->settings.provider, piece, 0, piece->size);
    }
    if (status != RMH_OK) {
        give_back(vector);
    }
    return status;
}

rmh_status_t rmh_alloc_vector(rmh_heap_t *heap, size_t size, size_t alignment, size_t min_piece,
                              unsigned flags, rmh_block_t *pieces, size_t capacity, size_t *count)
{
    if (!count || !pieces) {
        if (count) {
            *count = 0;
        }
        return count_failure(heap, fail_null("rmh_alloc_vector", count ? "pieces" : "count"));
    }
    *count = 0;
    rmh_status_t status = block_check_request(heap, 0, alignment, flags, pieces);
    if (status == RMH_OK && capacity == 0) {
        status = fail(RMH_ERR_INVALID, "cannot allocate in 0 pieces: give a capacity of 1 or more");
    }
    if (status != RMH_OK) {
        return count_failure(heap, status);
    }
    if (block_alloc_cached(heap, thread_recent_cache, size, alignment, flags, pieces)) {
        *count = 1;
        return RMH_OK;
    }
    struct vector vector = {.size = size,
                            .alignment = max_size(alignment, 1),
                            .least = max_size(min_piece, 1),
                            .flags = flags,
                            .pieces = pieces,
                            .capacity = capacity};
    /* One call around them all, so that no notice tells of room that is only half given back. */
    slow_begin(&vector.slow, heap, thread_find_cache(&heap->caches));
    slow_lengthen(&vector.slow);
    status = block_try_alloc(heap, size, alignment, flags & ~(unsigned)RMH_ZERO, pieces, NULL);
    vector.count = status == RMH_OK;
    if (capacity > 1 && min_piece < size &&
        (status == RMH_ERR_TOO_BIG || status_is_lack_of_room(status))) {
        slow_collect(&vector.slow, NULL);
        status = allocate_pieces(&vector, status);
    }
    if (status == RMH_OK && flags & RMH_ZERO) {
        status = zero_pieces(&vector);
    }
    *count = vector.count;
    return slow_end(&vector.slow, count_failure(heap, status));
}
