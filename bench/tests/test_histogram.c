/* The histogram behind the latency figures. */
#include "harness/histogram.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void percentiles_of_small_values_are_exact(void **state)
{
    (void)state;
    histogram_t histogram = {0};
    assert_int_equal(histogram_percentile(&histogram, 500000), 0);
    for (uint64_t value = 1; value <= 100; value++) {
        histogram_add(&histogram, value);
    }
    assert_int_equal(histogram_percentile(&histogram, 0), 1);
    assert_int_equal(histogram_percentile(&histogram, 500000), 50);
    assert_int_equal(histogram_percentile(&histogram, 990000), 99);
    assert_int_equal(histogram_percentile(&histogram, 990001), 100);
}

static void error_is_small_and_upward_at_every_scale(void **state)
{
    (void)state;
    for (unsigned bit = 0; bit < 64; bit++) {
        uint64_t power = UINT64_C(1) << bit;
        const uint64_t values[] = {power - 1, power, power + power / 3};
        for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
            histogram_t histogram = {0};
            histogram_add(&histogram, values[i]);
            histogram_add(&histogram, UINT64_MAX);
            assert_in_range(histogram_percentile(&histogram, 500000), values[i],
                            values[i] + values[i] / 64);
            assert_int_equal(histogram_percentile(&histogram, 1000000), UINT64_MAX);
        }
    }
}

static void backlog_is_the_same_as_adding_and_merging_each_call(void **state)
{
    (void)state;
    const int64_t stall = 1000003;
    for (int64_t interval = 1; interval < 10 * stall; interval *= 7) {
        histogram_t at_once = {0};
        histogram_t halves[2] = {{0}};
        histogram_add_backlog(&at_once, (uint64_t)stall, (uint64_t)interval);
        for (int64_t value = stall; value > 0; value -= interval) {
            histogram_add(&halves[value % 2], (uint64_t)value);
        }
        histogram_merge(&halves[0], &halves[1]);
        assert_memory_equal(&at_once, &halves[0], sizeof at_once);
    }
}

static void one_blocked_call_reaches_the_tail_through_its_backlog(void **state)
{
    (void)state;
    histogram_t histogram = {0};
    for (int i = 0; i < 100000; i++) {
        histogram_add(&histogram, 50);
    }
    histogram_add(&histogram, 1000000);
    assert_int_equal(histogram_percentile(&histogram, 999900), 50);
    histogram_add_backlog(&histogram, 1000000, 100);
    assert_in_range(histogram_percentile(&histogram, 999900), 990000, 1000000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_of_small_values_are_exact),
        cmocka_unit_test(error_is_small_and_upward_at_every_scale),
        cmocka_unit_test(backlog_is_the_same_as_adding_and_merging_each_call),
        cmocka_unit_test(one_blocked_call_reaches_the_tail_through_its_backlog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
