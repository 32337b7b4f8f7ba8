#include "atomics/runs.h"

#include "atomics/bitmap.h"
#include "atomics/sync.h"

struct run_query {
    struct summary_query base;
    struct runs *runs;
    size_t count;
    size_t alignment;
    size_t origin;
    size_t cursor; /* no start below this can fit, so a long stretch is walked only once */
};

static size_t group_end(const struct runs *runs, size_t group)
{
    return min_size((group + 1) * GROUP_BITS, runs->length);
}

static unsigned bound_for(size_t length, size_t reach)
{
    return length < reach ? (unsigned)length : SUMMARY_MAX;
}

/* Tells the summary that [start, end) is clear, for the groups that begin below `limit`. */
static void announce(struct runs *runs, size_t start, size_t end, size_t limit, size_t reach)
{
    for (; start < limit; start = round_down(start, GROUP_BITS) + GROUP_BITS) {
        summary_raise(&runs->summary, start / GROUP_BITS, bound_for(end - start, reach));
    }
}

void runs_init(struct runs *runs, size_t length, atom_u64 *memory)
{
    runs->words = memory;
    runs->length = length;
    atomic_init(&runs->reach, RUNS_REACH_MIN);
    summary_init(&runs->summary, length, memory + bitmap_words(length));
    announce(runs, 0, length, length, RUNS_REACH_MIN);
}

/* The longest clear stretch from any bit of a group, counted no further than `reach`. */
static size_t longest_from_group(const struct runs *runs, size_t group, size_t reach)
{
    size_t limit = group_end(runs, group);
    size_t longest = 0;
    size_t start = bitmap_next(runs->words, false, group * GROUP_BITS, limit);
    while (start < limit) {
        size_t end =
            bitmap_next(runs->words, true, start + 1, min_size(start + reach, runs->length));
        longest = max_size(longest, end - start);
        start = bitmap_next(runs->words, false, end, limit);
    }
    return longest;
}

static unsigned measure_group(struct summary_query *base, size_t group)
{
    const struct run_query *query = (struct run_query *)base;
    size_t reach = RUNS_REACH_MIN;
    if (query->count > reach && query->count <= RUNS_REACH_MAX) {
        reach = query->count;
        /* A release that misses this has cleared its bits already, and we measure them. */
        atom_raise(&query->runs->reach, reach);
    }
    return bound_for(longest_from_group(query->runs, group, reach), reach);
}

static size_t find_in_group(struct summary_query *base, size_t group)
{
    struct run_query *query = (struct run_query *)base;
    const struct runs *runs = query->runs;
    size_t limit = group_end(runs, group);
    for (;;) {
        size_t from = max_size(query->cursor, group * GROUP_BITS);
        size_t start = bitmap_next(runs->words, false, from, limit);
        start += -(query->origin + start) & (query->alignment - 1);
        size_t end = start + query->count;
        if (start >= limit || end > runs->length) {
            return NOT_FOUND;
        }
        query->cursor = bitmap_next(runs->words, true, start, end);
        if (query->cursor == end) {
            return start;
        }
    }
}

size_t runs_find(struct runs *runs, size_t count, size_t alignment, size_t origin)
{
    if (count > runs->length) {
        return NOT_FOUND;
    }
    struct run_query query = {
        .base = {(unsigned)min_size(count, SUMMARY_MAX), find_in_group, measure_group},
        .runs = runs,
        .count = count,
        .alignment = alignment,
        .origin = origin,
    };
    return summary_search(&runs->summary, &query.base);
}

/* The part of [at, end) that lies in the word of `at`. */
static uint64_t word_mask(size_t at, size_t end)
{
    return low_bits(min_size(end - at, WORD_BITS)) << at % WORD_BITS;
}

static size_t next_word(size_t at)
{
    return (at | (WORD_BITS - 1)) + 1;
}

static bool claim_word(atom_u64 *word, uint64_t mask)
{
    uint64_t old = atom_load(word, RELAXED);
    while (!(old & mask)) {
        if (atom_cas(word, &old, old | mask)) {
            return true;
        }
    }
    return false;
}

bool runs_claim(struct runs *runs, size_t start, size_t count)
{
    size_t end = start + count;
    for (size_t at = start; at < end; at = next_word(at)) {
        if (!claim_word(&runs->words[at / WORD_BITS], word_mask(at, end))) {
            if (at > start) {
                runs_release(runs, start, at - start);
            }
            return false;
        }
    }
    return true;
}

void runs_release(struct runs *runs, size_t start, size_t count)
{
    size_t end = start + count;
    size_t last = (end - 1) / WORD_BITS;
    size_t word = start / WORD_BITS;
    atom_and(&runs->words[word], ~word_mask(start, end));
    if (word != last) {
        bool any_between = ++word != last;
        for (; word != last; word++) {
            /* Nobody else writes a word that is wholly ours. Release: pairs with claim_word(). */
            atom_store(&runs->words[word], 0, RELEASE);
        }
        if (any_between) {
            sync_fence(); /* Orders those stores like the read-modify-writes. */
        }
        atom_and(&runs->words[last], ~word_mask(last * WORD_BITS, end));
    }

    /* Of two neighbours that are released at once, at least one sees the other here. */
    size_t reach = atom_load(&runs->reach, SEQ_CST);
    size_t first = bitmap_clear_since(runs->words, start, start - min_size(start, reach));
    size_t horizon = end + RUNS_REACH_MIN;
    size_t after = bitmap_next(runs->words, true, end, min_size(horizon, runs->length));
    announce(runs, first, after == horizon ? SIZE_MAX : after, end, reach);
}

size_t runs_next_taken(const struct runs *runs, size_t from)
{
    return bitmap_next(runs->words, true, from, runs->length);
}

size_t runs_next_clear(const struct runs *runs, size_t from)
{
    return bitmap_next(runs->words, false, from, runs->length);
}

bool runs_next_stretch(const struct runs *runs, struct stretch *stretch)
{
    size_t start = runs_next_clear(runs, stretch->start + stretch->length);
    if (start == runs->length) {
        return false;
    }
    *stretch = (struct stretch){start, runs_next_taken(runs, start + 1) - start};
    return true;
}

bool runs_reachable(const struct runs *runs)
{
    for (struct stretch clear = {0}; runs_next_stretch(runs, &clear);) {
        size_t end = clear.start + clear.length;
        for (size_t at = clear.start; at < end; at = group_end(runs, at / GROUP_BITS)) {
            if (summary_reach(&runs->summary, at / GROUP_BITS) < min_size(end - at, SUMMARY_MAX)) {
                return false;
            }
        }
    }
    return true;
}
