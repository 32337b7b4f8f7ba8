#include "atomics/hints.h"

#include "atomics/bitmap.h"

struct hint_query {
    struct summary_query base;
    const atom_u64 *words;
};

void hints_init(struct hints *hints, size_t length, atom_u64 *memory)
{
    hints->words = memory;
    summary_init(&hints->summary, length, memory + bitmap_words(length));
}

void hints_set(struct hints *hints, size_t position)
{
    if (!bitmap_test(hints->words, position)) {
        atom_or(&hints->words[position / WORD_BITS], bit(position));
    }
    summary_raise(&hints->summary, position / GROUP_BITS, 1);
}

static size_t find_in_group(struct summary_query *base, size_t group)
{
    const struct hint_query *query = (struct hint_query *)base;
    size_t end = (group + 1) * GROUP_BITS;
    size_t position = bitmap_next(query->words, true, group * GROUP_BITS, end);
    return position < end ? position : NOT_FOUND;
}

static unsigned measure_group(struct summary_query *base, size_t group)
{
    return find_in_group(base, group) != NOT_FOUND;
}

size_t hints_find(struct hints *hints)
{
    struct hint_query query = {{1, find_in_group, measure_group}, hints->words};
    return summary_search(&hints->summary, &query.base);
}

void hints_clear(struct hints *hints, size_t position)
{
    atom_and(&hints->words[position / WORD_BITS], ~bit(position));
}

bool hints_reachable(const struct hints *hints, size_t position)
{
    return bitmap_test(hints->words, position) &&
           summary_reach(&hints->summary, position / GROUP_BITS) != 0;
}
