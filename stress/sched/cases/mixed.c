/* Everything at once, drawn from the seed: too large to exhaust. */
#include "atomics/atomic.h"
#include "case.h"

enum {
    SLOTS = 5,
    OPERATIONS = 8
};

/* Blocks change hands here, so any thread frees any block. */
static _Atomic(void *) slots[SLOTS];

static void clear_slots(void)
{
    for (size_t i = 0; i < SLOTS; i++) {
        slots[i] = NULL;
    }
}

static void churn(unsigned tolerated)
{
    static const size_t SIZES[] = {KIB, KIB, 2 * KIB, 2 * KIB, 3 * KIB, PAGE, 2 * PAGE, 3 * PAGE};
    for (size_t i = 0; i < OPERATIONS; i++) {
        size_t size = SIZES[case_random(sizeof SIZES / sizeof *SIZES)];
        size_t alignment = case_random(8) == 0 ? 2 * PAGE : 0;
        void *block = case_random(4) == 0 ? NULL : take_with(size, alignment, 0, tolerated);
        give(atom_swap(&slots[case_random(SLOTS)], block));
    }
}

static void churn_with_room(void)
{
    churn(MUST_SUCCEED);
}

static void churn_at_the_cap(void)
{
    churn(MAY_BE_FULL);
}

static void trim_twice(void)
{
    rmh_trim(heap, case_random(2) * 4 * PAGE);
    rmh_trim(heap, 0);
}

static const struct sched_case roomy = {
    .name = "mixed-room",
    .summary = "three threads churn in a heap with room to spare, so every call succeeds",
    .config = {.initial_bytes = 192 * PAGE, .max_bytes = 192 * PAGE, .cache_bytes = 2 * PAGE},
    .large = true,
    .setup = clear_slots,
    .actors = {{attach, churn_with_room}, {attach, churn_with_room}, {attach, churn_with_room}},
};
SCHED_CASE(roomy)

static const struct sched_case growing = {
    .name = "mixed-growth",
    .summary = "two threads churn in a growing heap while a third trims",
    .config = {.max_pool_bytes = 4 * PAGE, .cache_bytes = 2 * PAGE},
    .large = true,
    .setup = clear_slots,
    .actors = {{attach, churn_with_room}, {attach, churn_with_room}, {attach, trim_twice, true}},
};
SCHED_CASE(growing)

static const struct sched_case capped = {
    .name = "mixed-cap",
    .summary = "three threads churn at the cap, recycling pools, while a fourth attaches and trims",
    .config = {.max_bytes = 9 * PAGE,
               .max_pool_bytes = 4 * PAGE,
               .cache_bytes = 2 * PAGE,
               .flags = RMH_RECYCLE_POOLS},
    .large = true,
    .setup = clear_slots,
    .actors = {{attach, churn_at_the_cap},
               {attach, churn_at_the_cap},
               {attach, churn_at_the_cap},
               {NULL, trim_twice, true}},
};
SCHED_CASE(capped)
