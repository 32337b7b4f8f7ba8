/* Caches: draining another thread's, and thread exit. */
#include "case.h"

/* Leaves both blocks of the heap's only slab in this thread's cache. */
static void cache_everything(void)
{
    give(take(2 * KIB, MUST_SUCCEED));
}

/* There is one block for each thread, so the heap is never full. */
static void take_one(void)
{
    take(2 * KIB, MAY_BE_AGAIN);
}

static void pop_push_pop(void)
{
    give(take_with(2 * KIB, 0, RMH_NO_WAIT, MAY_BE_AGAIN));
    take_with(2 * KIB, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static const struct sched_case drain = {
    .name = "cache-drain",
    .summary = "a thread drains a cache while its owner pops and pushes",
    .config = ONE_PAGE_HEAP(),
    .lengthy = true,
    .actors = {{cache_everything, pop_push_pop}, {attach, take_one}},
    .paths = {"cache_drained"},
};
SCHED_CASE(drain)

static const struct sched_case drain_fenced = {
    .name = "cache-drain-fenced",
    .summary = "the same where the kernel refuses membarrier",
    .config = ONE_PAGE_HEAP(),
    .no_membarrier = true,
    .lengthy = true,
    .actors = {{cache_everything, pop_push_pop}, {attach, take_one}},
    .paths = {"cache_drained", "cache_busy"},
};
SCHED_CASE(drain_fenced)

static void take_the_page(void)
{
    take(PAGE, MAY_BE_AGAIN);
}

static void do_nothing(void)
{
}

static const struct sched_case strand = {
    .name = "cache-strand",
    .summary = "cached blocks of one class make way for another, while their thread ends",
    .config = ONE_PAGE_HEAP(),
    .actors = {{cache_everything, do_nothing}, {attach, take_the_page}},
    .paths = {"cache_drained", "slab_retired"},
};
SCHED_CASE(strand)

static const struct sched_case two_drainers = {
    .name = "cache-two-drainers",
    .summary = "two threads drain the main thread's cache at once",
    .config = ONE_PAGE_HEAP(),
    .setup = cache_everything,
    .actors = {{attach, take_one}, {attach, take_one}},
    .paths = {"cache_drained"},
    .lengthy = true,
};
SCHED_CASE(two_drainers)

static const struct sched_case exit_destroy = {
    .name = "exit-destroy",
    .summary = "a thread that holds a cache ends while its heap is destroyed",
    .config = ONE_PAGE_HEAP(),
    .lengthy = true,
    .actors = {{cache_everything, do_nothing}, {NULL, destroy_heap, true}},
};
SCHED_CASE(exit_destroy)
