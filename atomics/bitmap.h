/* Bitmap: scans over an array of atomic words. Each word is read atomically, the array is not. */
#ifndef ATOMICS_BITMAP_H
#define ATOMICS_BITMAP_H

#include "atomics/bits.h"
#include "atomics/summary.h"

/* The words for a bitmap and, behind it, its summary. Each takes whole cache lines. */
static inline size_t bitmap_words(size_t bits)
{
    return round_up(bits, GROUP_BITS) / WORD_BITS;
}

static inline size_t bitmap_words_with_summary(size_t bits)
{
    return bitmap_words(bits) + round_up(summary_words(bits), CACHE_LINE / sizeof(atom_u64));
}

static inline bool bitmap_test(const atom_u64 *words, size_t index)
{
    return atom_load(&words[index / WORD_BITS], SEQ_CST) & bit(index);
}

/* The first bit in [from, limit) that equals `value`, or `limit`. */
static inline size_t bitmap_next(const atom_u64 *words, bool value, size_t from, size_t limit)
{
    if (from >= limit) {
        return limit;
    }
    uint64_t flip = value ? 0 : UINT64_MAX;
    size_t index = from / WORD_BITS;
    size_t last = (limit - 1) / WORD_BITS;
    uint64_t word = (atom_load(&words[index], SEQ_CST) ^ flip) & UINT64_MAX << from % WORD_BITS;
    while (!word && index != last) {
        word = atom_load(&words[++index], SEQ_CST) ^ flip;
    }
    return word ? min_size(index * WORD_BITS + first_bit(word), limit) : limit;
}

/* Where the stretch of clear bits that ends at `end` begins, looking back as far as `limit`. */
static inline size_t bitmap_clear_since(const atom_u64 *words, size_t end, size_t limit)
{
    while (end > limit) {
        size_t word_start = round_down(end - 1, WORD_BITS);
        uint64_t word = atom_load(&words[word_start / WORD_BITS], SEQ_CST);
        word &= low_bits(end - word_start);
        if (word) {
            return max_size(word_start + last_bit(word) + 1, limit);
        }
        end = word_start;
    }
    return limit;
}

#endif
