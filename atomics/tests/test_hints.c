/* Hints against an array of flags. */

#include "atomics/bitmap.h"
#include "atomics/hints.h"
#include "support/check.h"
#include "support/random.h"

#include <string.h>

/* Around the edges of a word, a group and a level of the summary. */
static const size_t LENGTHS[] = {1, 63, 64, 65, 511, 512, 513, 8192, 8193, 131073};

static struct hints open_hints(size_t length)
{
    struct hints hints;
    hints_init(&hints, length, test_calloc(bitmap_words_with_summary(length), sizeof(atom_u64)));
    return hints;
}

static size_t lowest_flag(const bool *flags, size_t length)
{
    const bool *lowest = memchr(flags, true, length);
    return lowest ? (size_t)(lowest - flags) : NOT_FOUND;
}

static void churn(random_t *random, size_t length)
{
    struct hints hints = open_hints(length);
    bool *flags = test_calloc(length, sizeof *flags);
    for (int step = 0; step < 1000; step++) {
        size_t lowest = lowest_flag(flags, length);
        assert_int_equal(hints_find(&hints), lowest);

        bool set = random_below(random, 2);
        size_t position = set || lowest == NOT_FOUND ? random_below(random, length) : lowest;
        (set ? hints_set : hints_clear)(&hints, position);
        flags[position] = set;
        assert_int_equal(hints_reachable(&hints, position), set);
    }
    test_free(flags);
    test_free(hints.words);
}

static void search_finds_the_lowest_hint(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    for (size_t index = 0; index < COUNT_OF(LENGTHS); index++) {
        churn(&random, LENGTHS[index]);
    }
}

static void last_position_is_found_again_after_a_search_gave_up_on_it(void **state)
{
    (void)state;
    for (size_t index = 0; index < COUNT_OF(LENGTHS); index++) {
        struct hints hints = open_hints(LENGTHS[index]);
        size_t last = LENGTHS[index] - 1;
        for (int round = 0; round < 2; round++) {
            hints_set(&hints, last);
            assert_int_equal(hints_find(&hints), last);
            hints_clear(&hints, last);
            assert_int_equal(hints_find(&hints), NOT_FOUND);
            assert_int_equal(summary_bound(&hints.summary), 0);
        }
        test_free(hints.words);
    }
}

static void setting_a_hint_finishes_the_work_of_a_frozen_setter(void **state)
{
    (void)state;
    struct hints hints = open_hints(8193);
    atom_or(&hints.words[5000 / WORD_BITS], bit(5000));
    assert_false(hints_reachable(&hints, 5000));
    hints_set(&hints, 5000);
    assert_int_equal(hints_find(&hints), 5000);
    test_free(hints.words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(search_finds_the_lowest_hint),
        cmocka_unit_test(last_position_is_found_again_after_a_search_gave_up_on_it),
        cmocka_unit_test(setting_a_hint_finishes_the_work_of_a_frozen_setter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
