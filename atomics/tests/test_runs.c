/* Runs against an array of flags that is searched one bit at a time. */

#include "atomics/bits.h"
#include "atomics/runs.h"
#include "support/check.h"
#include "support/random.h"

#include <string.h>

enum {
    CLAIMS = 48,
    LENGTH_MAX = 3000
};

static size_t first_fit(const bool *taken, size_t length, size_t count, size_t alignment)
{
    for (size_t start = 0; start + count <= length; start += alignment) {
        if (!memchr(taken + start, true, count)) {
            return start;
        }
    }
    return NOT_FOUND;
}

static void churn(size_t length, struct random *random)
{
    atom_u64 words[LENGTH_MAX / WORD_BITS + 1] = {0};
    bool taken[LENGTH_MAX] = {0};
    size_t starts[CLAIMS] = {0};
    size_t counts[CLAIMS] = {0};
    struct runs runs = {words, length};
    for (int step = 0; step < 3000; step++) {
        size_t slot = random_below(random, CLAIMS);
        runs_release(&runs, starts[slot], counts[slot]);
        memset(taken + starts[slot], false, counts[slot]);

        size_t count = 1 + random_below(random, length / 8 + 1);
        size_t alignment = bit(random_below(random, 7));
        size_t start = runs_claim(&runs, count, alignment);
        assert_int_equal(start, first_fit(taken, length, count, alignment));
        starts[slot] = start == NOT_FOUND ? 0 : start;
        counts[slot] = start == NOT_FOUND ? 0 : count;
        memset(taken + starts[slot], true, counts[slot]);
    }
}

static void claims_go_by_first_fit_and_failures_leave_nothing(void **state)
{
    (void)state;
    static const size_t LENGTHS[] = {1, 63, 64, 65, 513, LENGTH_MAX};
    struct random random = random_from_environment();
    for (size_t i = 0; i < COUNT_OF(LENGTHS); i++) {
        churn(LENGTHS[i], &random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(claims_go_by_first_fit_and_failures_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
