/* What an allocation at the cap takes when its usual sources have failed. */
#include "case.h"

static void *page;

static void hold_the_page(void)
{
    page = take(PAGE, MUST_SUCCEED);
}

static void free_the_page(void)
{
    give(page);
}

static void take_half_a_page(void)
{
    rmh_block_t block;
    void *address = take_with(2 * KIB, 0, RMH_NO_WAIT, MAY_BE_FULL);
    if (address && (rmh_block_of(heap, address, &block) != RMH_OK || block.size != 2 * KIB)) {
        fault("a block of 2 KiB has taken a whole page");
    }
}

static const struct sched_case late_page = {
    .name = "last-resort",
    .summary = "a page that comes free late in a search still becomes a slab",
    .config = {.initial_bytes = PAGE, .max_bytes = PAGE, .flags = RMH_NO_CACHE},
    .setup = hold_the_page,
    .actors = {{attach, take_half_a_page}, {attach, free_the_page}},
    .paths = {"slab_created", "uncached_free"},
};
SCHED_CASE(late_page)
