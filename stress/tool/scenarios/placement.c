/* Pools come and go under a random set of placement flags. */
#include "../shelf.h"

#include <inttypes.h>

/* RMH_PLACE_NIC is left out, because the tool must be able to write its stamps. */
static const uint64_t CHOICES = RMH_PLACE_PREFAULT | RMH_PLACE_NUMA | RMH_PLACE_TRANSPARENT_HUGE |
                                RMH_PLACE_HUGE | RMH_PLACE_LAZY | RMH_PLACE_EXPANDABLE |
                                RMH_PLACE_NO_DUMP;
static const uint64_t ALWAYS_TO_BE_HAD = RMH_PLACE_EXPANDABLE | RMH_PLACE_NO_DUMP;

static void configure(round_t *round, uint64_t *random)
{
    round->takes_events = true;
    round->max_size = 4 * KIB << random_below(random, 8);
    round->config.placement = random_next(random) & CHOICES;
    round->config.max_pool_bytes = 2 * MIB << random_below(random, 3);
    round->config.max_bytes = random_below(random, 2) ? 32 * MIB : 0;
}

static void check_placement(uint64_t asked, const rmh_region_t *region)
{
    uint64_t allowed = asked | (asked & RMH_PLACE_HUGE ? RMH_PLACE_TRANSPARENT_HUGE : 0);
    if ((region->placement & ~allowed) || (asked & ALWAYS_TO_BE_HAD & ~region->placement)) {
        fault("asked for placement %#" PRIx64 ", but the pool at %p has %#" PRIx64, asked,
              region->base, region->placement);
    }
}

static void work(worker_t *worker)
{
    shelf_t *shelf = shelf_of(worker);
    while (keep_going(worker)) {
        shelf_churn(worker, shelf, 64);
        for (size_t i = 0; i < SHELF_SLOTS; i++) {
            if (shelf->slots[i].block.address) {
                check_placement(worker->round->config.placement, shelf->slots[i].block.region);
            }
        }
        if (random_below(&worker->random, 4) == 0) {
            shelf_empty(worker, shelf);
            rmh_trim(worker->round->heap, 0);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "placement",
    .summary = "Pools come and go under a random set of placement flags",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
    .needs_ucx = true,
};
REGISTER_SCENARIO(SCENARIO)
