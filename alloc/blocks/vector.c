/*
 * Allocating in pieces: the longest that can be had, again and again, until the rest fits in one.
 * Each piece is an ordinary allocation, and a failure frees those before it. If the pieces are not
 * there, the vector states what it lacks as an ordinary need, and the miss path decides.
 */
#include "alloc/blocks/block.h"
#include "alloc/core/miss.h"
#include "alloc/memory/provider.h"
#include "alloc/pools/cap.h"
#include "alloc/pools/growth.h"
#include "alloc/pools/shrink.h"
#include "alloc/pools/trim.h"
#include "alloc/store/survey.h"

enum {
    REFUSALS_MAX = 64, /* pieces in a row that others may take first, or the provider refuse */
    LOOKS_MAX = 8,     /* while other threads keep the longest holes changing */
    NEEDS_MAX = 3,     /* to serve in turn: the provider's refusal, the longest pieces, the last */
};

struct vector {
    struct slow slow;
    size_t size;
    size_t alignment;
    size_t least; /* of any piece but the last */
    unsigned flags;
    struct terms terms;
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

/* The longest piece that a new pool might give under the caps, at most half of any size refused. */
static size_t longest_by_growth(const struct vector *vector)
{
    const rmh_heap_t *heap = vector->slow.heap;
    size_t refused = growth_refusal(&heap->pools).bytes;
    size_t length =
        min_size(cap_bytes_left(&heap->pools, 0), settings_max_pool_bytes(&heap->settings));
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
    return max_size(longest, vector->terms.may & MAY_GROW ? longest_by_growth(vector) : 0);
}

/* False only if the holes and `new_bytes` of new pools cannot hold the pieces. It takes nothing. */
static bool may_fit(struct vector *vector, size_t new_bytes)
{
    rmh_heap_t *heap = vector->slow.heap;
    size_t size = vector->size;
    size_t most = survey_most_bytes(&heap->store.ordinary, vector->capacity, vector->least);
    if (vector->flags & RMH_USE_HEADROOM) {
        most += survey_most_bytes(&heap->store.headroom, vector->capacity, vector->least);
    }
    return most + new_bytes >= size;
}

/* The most that new pools could add to the vector, without recycling. */
static size_t bytes_by_growth(const struct vector *vector)
{
    size_t longest = longest_by_growth(vector);
    size_t left = cap_bytes_left(&vector->slow.heap->pools, 0);
    return longest != 0 && left / longest < vector->capacity ? left : longest * vector->capacity;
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

/* Takes all the pieces or none. The caller records the sentence for RMH_ERR_FULL. */
static rmh_status_t take_pieces(struct vector *vector)
{
    rmh_status_t refusal = RMH_ERR_FULL;
    struct terms terms = terms_without(vector->terms, MAY_BACKLOG);
    size_t enough = vector->size;
    expects(vector->count == 0);
    for (size_t left = vector->size, refusals = 0; left != 0;) {
        flush(vector);
        size_t longest = longest_piece(vector, min_size(left, enough));
        size_t wanted = longest >= left ? left : round_down(longest, vector->alignment);
        if (refusals == REFUSALS_MAX ||
            (wanted < left && (wanted < vector->least || vector->count + 1 == vector->capacity))) {
            give_back(vector);
            return refusal;
        }
        expects(vector->count < vector->capacity);
        rmh_block_t *piece = &vector->pieces[vector->count];
        rmh_status_t status = block_try_alloc(vector->slow.heap, wanted, vector->alignment,
                                              vector->flags & ~(unsigned)RMH_ZERO, piece, &terms);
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

/*
 * A survey can miss a hole that is being joined, so RMH_ERR_FULL stands only if the holes of
 * `pages` or more did not change. Any pieces that suffice include one of that length.
 */
static rmh_status_t take_surely(struct vector *vector)
{
    struct holes *ordinary = &vector->slow.heap->store.ordinary.holes;
    struct holes *headroom = &vector->slow.heap->store.headroom.holes;
    size_t pages = divide_up(divide_up(vector->size, vector->capacity), PAGE_BYTES);
    struct pools *pools = &vector->slow.heap->pools;
    for (unsigned looks = 0; looks < LOOKS_MAX; looks++) {
        while (shrink_wake(pools, 0, &vector->slow.op)) {
        }
        uint64_t watches[] = {holes_watch(ordinary, pages), holes_watch(headroom, pages)};
        bool calm = all_stayed(vector, watches, pages);
        size_t new_bytes = vector->terms.may & MAY_GROW ? bytes_by_growth(vector) : 0;
        rmh_status_t status = may_fit(vector, new_bytes) ? take_pieces(vector) : RMH_ERR_FULL;
        if (status != RMH_ERR_FULL ||
            (calm && !shrink_may_rest(pools) && all_stayed(vector, watches, pages))) {
            return status;
        }
    }
    return fail(RMH_ERR_AGAIN,
                "cannot allocate {size} in pieces: other threads are moving memory; try again",
                vector->size);
}

/* No less than the vector could have of today's pools, if they were empty. */
static size_t most_in_pools(const struct vector *vector)
{
    size_t sum = 0;     /* of the pieces that could come before the last, one from each pool */
    size_t longest = 0; /* of those */
    size_t extra = 0;   /* the most that a pool gives beyond that, if it has the last piece */
    size_t last = 0;    /* the longest last piece */
    sync_read_begin();
    FOR_EACH_POOL (pool, &vector->slow.heap->store.pools) {
        size_t end = pool->pages.end * PAGE_BYTES;
        size_t start = round_up(pool->pages.first * PAGE_BYTES, vector->alignment);
        if (start < end && (pool->kind != POOL_HEADROOM || vector->flags & RMH_USE_HEADROOM)) {
            size_t piece = round_down(end - start, vector->alignment);
            piece = piece >= vector->least ? piece : 0;
            sum += piece;
            last = max_size(last, end - start);
            longest = max_size(longest, piece);
            extra = max_size(extra, end - start - piece);
        }
    }
    sync_read_end();
    bool has_more_pools = longest != 0 && sum / longest >= vector->capacity;
    return has_more_pools ? longest * (vector->capacity - 1) + last : sum + extra;
}

/* RMH_ERR_TOO_BIG if no freeing and no growth is sure to serve the vector. */
static rmh_status_t check_possible(const struct vector *vector)
{
    const struct settings *settings = &vector->slow.heap->settings;
    size_t all = verdict_most_bytes(vector->slow.heap, vector->terms);
    if (vector->size > all) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot allocate {size} in pieces: the heap may not exceed {size}; ask for "
                    "less, or raise max_bytes (RMH_MAX_BYTES)",
                    vector->size, all);
    }
    size_t last = piece_in_pool(vector, settings_max_pool_bytes(settings));
    size_t other = round_down(last, vector->alignment);
    size_t pools = vector->flags & RMH_USE_HEADROOM && settings->max_pools != 0
                       ? settings->max_pools
                       : verdict_most_pools(vector->slow.heap);
    size_t most = min_size(vector->capacity, pools);
    bool too_big = verdict_has_all_its_pools(vector->slow.heap)
                       ? vector->size > most_in_pools(vector)
                       : vector->size > last && (other == 0 || other < vector->least ||
                                                 divide_up(vector->size - last, other) >= most);
    if (too_big && settings->flags & RMH_ADOPTED_ONLY) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot allocate {size} in {count} pieces of at least {size}: even when empty, "
                    "the adopted ranges lack the room; allow more or smaller pieces, or adopt more",
                    vector->size, most, vector->least);
    }
    if (too_big) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot allocate {size} in {count} pieces of at least {size}: no pool may "
                    "exceed {size}; allow more or smaller pieces, less alignment, or larger pools",
                    vector->size, most, vector->least, settings_max_pool_bytes(settings));
    }
    return RMH_OK;
}

/* The need for one more block of `size` than the holes have room for. */
static struct need need_one_more(const struct vector *vector, size_t size, size_t alignment,
                                 unsigned may_not)
{
    rmh_heap_t *heap = vector->slow.heap;
    expects(size != 0);
    struct need need = need_for(heap, size, alignment, 1,
                                terms_without(vector->terms, may_not | MAY_USE_HEADROOM));
    need.count += survey_blocks(&heap->store.ordinary, &need.request, SIZE_MAX, true);
    return need;
}

/* The need for `bytes` in the fewest pieces: the longest ones, or once those fit, the last. */
static struct need need_fewest_pieces(const struct vector *vector, size_t bytes, size_t most)
{
    rmh_heap_t *heap = vector->slow.heap;
    expects(bytes != 0 && most != 0);
    size_t longest = min_size(bytes, most);
    /* NOLINTBEGIN(clang-analyzer-core.DivideZero): make_room() has ruled out 0. */
    struct need need = need_for(heap, longest, vector->alignment, bytes / longest,
                                terms_without(vector->terms, MAY_USE_HEADROOM));
    need.request.size_class = CLASS_NONE;
    if (bytes % longest != 0 &&
        survey_blocks(&heap->store.ordinary, &need.request, need.count, true) == need.count) {
        need.request.size = bytes % longest;
        need.count = need.count * request_blocks_in(&need.request, longest / PAGE_BYTES) + 1;
    }
    /* NOLINTEND(clang-analyzer-core.DivideZero) */
    return need;
}

/* The need stands for only a part of the vector, so RMH_ERR_TOO_BIG says nothing of the whole. */
static rmh_status_t serve(struct vector *vector, struct need need)
{
    rmh_status_t status = miss_serve(&vector->slow, "allocate", &need, NULL).status;
    return status == RMH_ERR_TOO_BIG ? RMH_ERR_FULL : status;
}

static rmh_status_t refuse_whole(const struct vector *vector, enum verdict verdict)
{
    const struct need whole = {.request.size = vector->size, .count = 1};
    return refuse(vector->slow.heap, "allocate", &whole, verdict);
}

/* False if max_pools allows no further pool, and the `released` ones are as long as any can be. */
static bool trade_may_help(const struct vector *vector, struct amount released)
{
    const struct pools *pools = &vector->slow.heap->pools;
    return cap_lingering(pools).pools != 0 ||
           cap_would_allow(pools, PAGE_BYTES, (struct amount){0}) ||
           released.bytes / released.pools < settings_max_pool_bytes(pools->settings);
}

/* Passes what the vector lacks to the miss path. RMH_ERR_FULL: no new pool would help. */
static rmh_status_t make_room(struct vector *vector)
{
    struct pools *pools = &vector->slow.heap->pools;
    rmh_status_t status = RMH_ERR_FULL;

    /*
     * 1. One more piece, unless the caller has grown the heap itself. It may not recycle, so each
     * round of rmh_maintain adds a pool or halves the next piece, and the rounds come to an end.
     */
    size_t piece = min_size(longest_by_growth(vector), vector->size);
    if (!(vector->terms.may & MAY_GROW) && piece != 0 && may_fit(vector, bytes_by_growth(vector))) {
        status = serve(vector, need_one_more(vector, piece, vector->alignment, MAY_RECYCLE));
        if (status == RMH_OK || status == RMH_ERR_AGAIN) {
            return status;
        }
        status = RMH_ERR_FULL;
    }

    /* 2. The longest pieces, in exchange for pools that are empty or wait for peers. */
    struct amount released = cap_lingering(pools);
    if (pools->settings->flags & RMH_RECYCLE_POOLS) {
        released = amount_sum(released, trim_empty_pools(pools));
    }
    size_t left = cap_bytes_left(pools, released.bytes);
    size_t most = piece_in_pool(vector, min_size(left, settings_max_pool_bytes(pools->settings)));
    if (most == 0 || !may_fit(vector, left)) {
        return status;
    }
    size_t refused = growth_refusal(pools).bytes;
    /*
     * The provider's limit or an alignment can make a trade fall short. With both, or with either
     * and peers, each try would trade the pools that step 1 has added, for ever.
     */
    if (pools->settings->flags & RMH_RECYCLE_POOLS && !(vector->terms.may & MAY_GROW) &&
        (heap_extension(vector->slow.heap) || (refused != 0 && vector->alignment > PAGE_BYTES))) {
        if (refused != 0) {
            status = serve(vector, need_one_more(vector, refused, 0, MAY_RECYCLE));
            return status == RMH_ERR_AGAIN ? refuse_whole(vector, VERDICT_PROVIDER_LIMIT) : status;
        }
        if (vector->alignment > PAGE_BYTES) {
            return RMH_ERR_FULL;
        }
    }
    size_t bytes = min_size(piece_in_pool(vector, left), vector->size);
    if (released.pools != 0 && trade_may_help(vector, released)) {
        status = serve(vector, need_fewest_pieces(vector, bytes, most));
    }

    /* 3. The pool that the provider refused, which shows whether it has recovered. */
    refused = growth_refusal(pools).bytes;
    if (refused != 0 && (status == RMH_OK || status == RMH_ERR_FULL)) {
        status = serve(vector, need_one_more(vector, refused, 0, 0));
    }
    return status;
}

/* Names what keeps the pieces from being had: peers, the provider, or else the caps. */
static rmh_status_t refuse_pieces(struct vector *vector)
{
    struct pools *pools = &vector->slow.heap->pools;
    struct amount lingering = cap_lingering(pools);
    if (lingering.pools != 0 && may_fit(vector, cap_bytes_left(pools, lingering.bytes))) {
        return refuse_whole(vector, VERDICT_PEER_PENDING);
    }
    if (growth_refusal(pools).bytes != 0 &&
        cap_outlook(pools, growth_refusal(pools).bytes) == OUTLOOK_ROOM &&
        may_fit(vector, cap_bytes_left(pools, 0))) {
        return refuse_whole(vector, VERDICT_PROVIDER_LIMIT);
    }
    return fail(RMH_ERR_FULL,
                "cannot allocate {size} in {count} pieces of at least {size}: the heap is full; "
                "free blocks, or allow more or smaller pieces",
                vector->size, vector->capacity, vector->least);
}

/* `whole` is why one block was refused. */
static rmh_status_t allocate_pieces(struct vector *vector, rmh_status_t whole)
{
    rmh_heap_t *heap = vector->slow.heap;
    struct failure why = error_get();
    bool possible = check_possible(vector) == RMH_OK;
    if (!possible && vector->alignment <= PAGE_BYTES) {
        return RMH_ERR_TOO_BIG;
    }
    if (whole == RMH_ERR_TOO_BIG) { /* Any other refusal has drained the caches. */
        cache_set_drain(&heap->caches, vector->slow.cache, 0, &vector->slow.op);
    }
    if (!possible) {
        /* No new pool is sure to be aligned well enough, but those that are here may be. */
        vector->terms = terms_without(vector->terms, MAY_GROW);
        if (vector->size > most_in_pools(vector)) {
            return RMH_ERR_TOO_BIG;
        }
    }
    bool may_make_room = possible;
    if (whole == RMH_ERR_AGAIN && vector->terms.may & MAY_GROW &&
        cap_lingering(&heap->pools).pools != 0) {
        /* Pools added while others wait for peers would be recycled in turn by the next try. */
        vector->terms = terms_without(vector->terms, MAY_GROW);
        may_make_room = false;
    }
    rmh_status_t status = take_surely(vector);
    for (unsigned round = 0; may_make_room && round < NEEDS_MAX; round++) {
        if (status == RMH_ERR_AGAIN || !status_is_lack_of_room(status)) {
            break;
        }
        struct failure earlier = error_get();
        uint64_t publications = atom_load(&heap->pools.publications, SEQ_CST);
        rmh_status_t room = make_room(vector);
        if (room == RMH_ERR_REGISTER || room == RMH_ERR_NO_MEMORY) {
            whole = room; /* The provider's refusal stands if its pools do not suffice. */
            why = error_get();
        }
        if (room == RMH_OK || publications != atom_load(&heap->pools.publications, SEQ_CST)) {
            status = take_surely(vector);
        } else if (room != RMH_ERR_FULL) {
            return room;
        } else {
            error_set(earlier);
            break;
        }
    }
    if (status != RMH_ERR_FULL) {
        return status;
    }
    if (whole == RMH_ERR_AGAIN) {
        /* Only now is the one block left for rmh_maintain, whose answer ends the caller's tries. */
        status = serve(vector, need_for(heap, vector->size, vector->alignment, 1, vector->terms));
        status = status == RMH_OK ? take_surely(vector) : status;
    } else if (whole != RMH_ERR_FULL && whole != RMH_ERR_TOO_BIG) {
        error_set(why);
        return whole;
    }
    return status == RMH_ERR_FULL ? refuse_pieces(vector) : status;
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
                            .terms = terms_for(heap, flags),
                            .pieces = pieces,
                            .capacity = capacity};
    /* One call around them all, so that no notice tells of room that is only half given back. */
    slow_begin(&vector.slow, heap, thread_find_cache(&heap->caches));
    slow_lengthen(&vector.slow);
    bool may_split = capacity > 1 && min_piece < size;
    struct terms terms = terms_without(vector.terms, may_split ? MAY_BACKLOG : 0);
    status = block_try_alloc(heap, size, alignment, flags & ~(unsigned)RMH_ZERO, pieces, &terms);
    vector.count = status == RMH_OK;
    if (may_split && (status == RMH_ERR_TOO_BIG || status_is_lack_of_room(status))) {
        slow_collect(&vector.slow, NULL);
        status = allocate_pieces(&vector, status);
    }
    if (status == RMH_OK && flags & RMH_ZERO) {
        status = zero_pieces(&vector);
    }
    *count = vector.count;
    return slow_end(&vector.slow, count_failure(heap, status));
}
