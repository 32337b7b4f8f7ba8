/* Runs against an array of flags that is searched one bit at a time. */

#include "atomics/bitmap.h"
#include "atomics/runs.h"
#include "support/check.h"
#include "support/random.h"

#include <string.h>

/* Around the edges of a word, a group, the measured length and a level of the summary. */
static const size_t LENGTHS[] = {1, 63, 64, 65, 511, 512, 513, 1023, 1025, 3000, 8193, 40000};

enum {
    CLAIMS_MAX = 48
};

struct claim {
    size_t start;
    size_t count; /* 0 while the slot is unused */
};

struct model {
    struct runs runs;
    bool *taken;
    size_t length;
};

static struct runs open_runs(size_t length)
{
    struct runs runs;
    runs_init(&runs, length, test_calloc(bitmap_words_with_summary(length), sizeof(atom_u64)));
    return runs;
}

static size_t first_fit(const struct model *model, size_t count, size_t alignment, size_t origin)
{
    for (size_t end = 1, clear = 0; end <= model->length; end++) {
        clear = model->taken[end - 1] ? 0 : clear + 1;
        if (clear >= count && (origin + end - count) % alignment == 0) {
            return end - count;
        }
    }
    return NOT_FOUND;
}

static size_t next_flag(const struct model *model, size_t from, bool taken)
{
    const bool *next = memchr(model->taken + from, taken, model->length - from);
    return next ? (size_t)(next - model->taken) : model->length;
}

static void assert_same_bits(const struct model *model)
{
    for (size_t at = 0; at < model->length; at = next_flag(model, at, !model->taken[at])) {
        assert_int_equal(runs_next_taken(&model->runs, at), next_flag(model, at, true));
        assert_int_equal(runs_next_clear(&model->runs, at), next_flag(model, at, false));
    }
    assert_true(runs_reachable(&model->runs));
}

static struct claim try_claim(struct model *model, size_t start, size_t count)
{
    bool fits = next_flag(model, start, true) >= start + count;
    assert_int_equal(runs_claim(&model->runs, start, count), fits);
    struct claim claim = {start, fits ? count : 0};
    memset(model->taken + start, true, claim.count);
    return claim;
}

static struct claim claim_first_fit(struct model *model, random_t *random)
{
    size_t count = random_size(random, last_bit(model->length) + 1);
    size_t alignment = random_below(random, 2) ? 1 : (size_t)1 << random_below(random, 12);
    size_t origin = random_below(random, 1 << 20);
    size_t start = runs_find(&model->runs, count, alignment, origin);
    assert_int_equal(start, first_fit(model, count, alignment, origin));
    return start == NOT_FOUND ? (struct claim){0} : try_claim(model, start, count);
}

static struct claim claim_anywhere(struct model *model, random_t *random)
{
    size_t start = random_below(random, model->length);
    return try_claim(model, start, min_size(random_size(random, 11), model->length - start));
}

static void churn(random_t *random, size_t length, struct claim (*add)(struct model *, random_t *))
{
    struct model model = {open_runs(length), test_calloc(length, sizeof(bool)), length};
    struct claim claims[CLAIMS_MAX] = {0};
    for (int step = 0; step < 600; step++) {
        struct claim *claim = &claims[random_below(random, CLAIMS_MAX)];
        if (claim->count == 0) {
            *claim = add(&model, random);
        } else {
            runs_release(&model.runs, claim->start, claim->count);
            memset(model.taken + claim->start, false, claim->count);
            claim->count = 0;
        }
        assert_same_bits(&model);
    }
    test_free(model.taken);
    test_free(model.runs.words);
}

static void search_finds_the_first_aligned_fit(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    for (size_t index = 0; index < COUNT_OF(LENGTHS); index++) {
        churn(&random, LENGTHS[index], claim_first_fit);
    }
}

static void claim_takes_all_or_nothing(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    for (size_t index = 0; index < COUNT_OF(LENGTHS); index++) {
        churn(&random, LENGTHS[index], claim_anywhere);
    }
}

static void run_never_passes_a_ragged_end(void **state)
{
    (void)state;
    for (size_t index = 0; index < COUNT_OF(LENGTHS); index++) {
        size_t length = LENGTHS[index];
        struct runs runs = open_runs(length);
        assert_int_equal(runs_find(&runs, length + 1, 1, 0), NOT_FOUND);
        assert_int_equal(runs_find(&runs, length, 2, 1), NOT_FOUND);
        assert_int_equal(runs_find(&runs, length, 1, 0), 0);
        assert_true(runs_claim(&runs, 0, length));
        assert_int_equal(runs_find(&runs, 1, 1, 0), NOT_FOUND);
        runs_release(&runs, length - 1, 1);
        assert_int_equal(runs_find(&runs, 2, 1, 0), NOT_FOUND);
        assert_int_equal(runs_find(&runs, 1, 1, 0), length - 1);
        test_free(runs.words);
    }
}

static void one_bit_joins_stretches_longer_than_the_summary_counts(void **state)
{
    (void)state;
    enum {
        START = 700,
        HALF = 3 * RUNS_REACH_MIN,
        LENGTH = 140000
    };
    struct runs runs = open_runs(LENGTH);
    assert_true(runs_claim(&runs, 0, LENGTH));
    assert_int_equal(runs_find(&runs, 1, 1, 0), NOT_FOUND);
    assert_int_equal(summary_bound(&runs.summary), 0);

    runs_release(&runs, START, HALF);
    runs_release(&runs, START + HALF + 1, HALF);
    assert_int_equal(runs_find(&runs, HALF + 1, 1, 0), NOT_FOUND);
    runs_release(&runs, START + HALF, 1);
    assert_int_equal(runs_find(&runs, 2 * HALF + 2, 1, 0), NOT_FOUND);
    assert_int_equal(runs_find(&runs, 2 * HALF + 1, 1, 0), START);
    test_free(runs.words);
}

static void long_stretch_that_is_too_short_is_passed_over_until_it_grows(void **state)
{
    (void)state;
    enum {
        START = 700,
        HOLE = 5 * RUNS_REACH_MIN,
        LENGTH = 140000
    };
    struct runs runs = open_runs(LENGTH);
    assert_true(runs_claim(&runs, 0, LENGTH));
    runs_release(&runs, START, HOLE);
    assert_true(runs_may_fit(&runs, HOLE + 1));
    assert_int_equal(runs_find(&runs, HOLE + 1, 1, 0), NOT_FOUND);
    assert_false(runs_may_fit(&runs, HOLE + 1));
    assert_int_equal(summary_bound(&runs.summary), HOLE);

    runs_release(&runs, START + HOLE, 1);
    assert_true(runs_reachable(&runs));
    assert_int_equal(runs_find(&runs, HOLE + 1, 1, 0), START);

    runs_release(&runs, START + HOLE + 1, LENGTH - (START + HOLE + 1));
    assert_true(runs_may_fit(&runs, LENGTH - START));
    assert_int_equal(runs_find(&runs, LENGTH - START, 1, 0), START);
    test_free(runs.words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(search_finds_the_first_aligned_fit),
        cmocka_unit_test(claim_takes_all_or_nothing),
        cmocka_unit_test(run_never_passes_a_ragged_end),
        cmocka_unit_test(one_bit_joins_stretches_longer_than_the_summary_counts),
        cmocka_unit_test(long_stretch_that_is_too_short_is_passed_over_until_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
