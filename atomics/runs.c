#include "atomics/runs.h"

#include "atomics/sync.h"

#include "atomics/bits.h"

static size_t next_word(size_t at)
{
    return round_down(at, WORD_BITS) + WORD_BITS;
}

/* The bits of [at, end) that lie in the word of `at`. */
static uint64_t word_mask(size_t at, size_t end)
{
    return low_bits(min_size(end, next_word(at)) - at) << at % WORD_BITS;
}

void runs_release(struct runs *runs, size_t start, size_t count)
{
    expects(start + count <= runs->length);
    for (size_t at = start; at < start + count; at = next_word(at)) {
        atom_and(&runs->words[at / WORD_BITS], ~word_mask(at, start + count));
    }
}

/* Claims [start, end) and returns 0. Or else returns where to try next: after a bit that is set. */
static size_t claim_or_skip(struct runs *runs, size_t start, size_t end)
{
    for (size_t at = start; at < end; at = next_word(at)) {
        atom_u64 *word = &runs->words[at / WORD_BITS];
        uint64_t mask = word_mask(at, end);
        uint64_t old = atom_load(word, RELAXED);
        while (!(old & mask) && !atom_cas(word, &old, old | mask)) {
        }
        if (old & mask) {
            runs_release(runs, start, at - start);
            return round_down(at, WORD_BITS) + last_bit(old & mask) + 1;
        }
    }
    return 0;
}

size_t runs_claim(struct runs *runs, size_t count, size_t alignment)
{
    expects(alignment != 0);
    for (size_t start = 0; start + count <= runs->length;) {
        size_t next = claim_or_skip(runs, start, start + count);
        if (next == 0) {
            return start;
        }
        start = round_up(next, alignment);
    }
    return NOT_FOUND;
}
