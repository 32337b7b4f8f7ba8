/* Slabs: refill, release and retire, without caches so that every call reaches the slab's word. */
#include "case.h"

static void *held[3];

/* Three of a slab's four blocks. */
static void hold_three_quarters(void)
{
    for (size_t i = 0; i < 3; i++) {
        held[i] = take(KIB, MUST_SUCCEED);
    }
}

static void free_first(void)
{
    give(held[0]);
}

static void take_quarter(void)
{
    take(KIB, MUST_SUCCEED);
}

static const struct sched_case refill = {
    .name = "slab-refill",
    .summary = "one thread takes a slab's free blocks while another frees into it",
    .config = UNCACHED_HEAP(4),
    .setup = hold_three_quarters,
    .actors = {{attach, take_quarter}, {attach, free_first}},
    .paths = {"slab_reused"},
};
SCHED_CASE(refill)

/* One of a slab's two blocks, so the slab is hinted. */
static void hold_half(void)
{
    held[0] = take(2 * KIB, MUST_SUCCEED);
}

static void retire_and_reuse(void)
{
    give(held[0]);
    take(KIB, MUST_SUCCEED);
}

static void take_half(void)
{
    take(2 * KIB, MUST_SUCCEED);
}

static const struct sched_case successor = {
    .name = "slab-successor",
    .summary = "a hinted slab is retired, and its page reused for another class, during a refill",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .setup = hold_half,
    .actors = {{attach, take_half}, {attach, retire_and_reuse}},
    .paths = {"stale_hint", "wrong_class"},
};
SCHED_CASE(successor)

static void cycle_half_then_take_quarter(void)
{
    give(take(2 * KIB, MUST_SUCCEED));
    take(KIB, MUST_SUCCEED);
}

static const struct sched_case retire = {
    .name = "slab-retire",
    .summary = "a slab's last block is freed while another thread uses the slab and its successor",
    .config = UNCACHED_HEAP(4),
    .setup = hold_half,
    .actors = {{attach, free_first}, {attach, cycle_half_then_take_quarter}},
    .paths = {"slab_retired"},
    .lengthy = true,
};
SCHED_CASE(retire)

/* The successor ends with the word that the first slab had when it was wholly free. */
static void cycle_half_then_mimic_it(void)
{
    give(take(2 * KIB, MUST_SUCCEED));
    void *first = take(KIB, MUST_SUCCEED);
    void *second = take(KIB, MUST_SUCCEED);
    take(KIB, MUST_SUCCEED);
    take(KIB, MUST_SUCCEED);
    give(first);
    give(second);
}

static const struct sched_case same_word = {
    .name = "slab-same-word",
    .summary = "a slab's last block is freed while its word comes to mean a half-used successor",
    .config = UNCACHED_HEAP(4),
    .setup = hold_half,
    .actors = {{attach, free_first}, {attach, cycle_half_then_mimic_it}},
    .paths = {"slab_retired"},
    .lengthy = true,
};
SCHED_CASE(same_word)
