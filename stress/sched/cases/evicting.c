/* rmh_alloc_evicting, while other threads free its victims, want its room, or evict too. */
#include "layout.h"

enum {
    VALUES = 2
};

static void *values[VALUES]; /* the index; each value's tag is its place plus 1 */
static bool is_served;

/* Threads take turns, and this has no step before the free, so it needs no lock. */
static void drop(size_t place)
{
    void *address = values[place];
    values[place] = NULL;
    if (address) {
        give(address);
    }
}

static void evict(void *context, const rmh_victim_t *victim)
{
    (void)context;
    if (values[victim->tag - 1] == victim->address) {
        drop(victim->tag - 1);
    }
}

static bool put(size_t size, const void *near)
{
    rmh_eviction_t request = {.struct_size = sizeof request, .size = size, .near = near};
    rmh_block_t block;
    rmh_status_t status = rmh_alloc_evicting(heap, &request, evict, RMH_NO_WAIT, &block);
    if (status == RMH_OK) {
        record_block(block);
    } else if (status != RMH_ERR_BUSY) {
        fault("an evicting call is refused (%s): %s", rmh_status_string(status), rmh_last_error());
    }
    return status == RMH_OK;
}

static void fill(size_t count, size_t size)
{
    is_served = false;
    for (size_t i = 0; i < VALUES; i++) {
        values[i] = i < count ? take(size, MUST_SUCCEED) : NULL;
        if (values[i]) {
            set_tag(values[i], i + 1);
        }
    }
}

static void fill_two_pages(void)
{
    fill(2, PAGE);
}

static void put_two_pages(void)
{
    is_served = put(2 * PAGE, values[0]);
}

static void take_a_page(void)
{
    if (take_pages(1, MAY_BE_FULL)) {
        fault("another thread has taken the room that an eviction cleared");
    }
}

static void require_served(void)
{
    if (!is_served) {
        fault("an evicting call is refused, though no block must stay");
    }
}

static const struct sched_case against_alloc = {
    .name = "evicting-alloc",
    .summary = "another thread allocates while a call clears the whole heap",
    .config = UNCACHED_HEAP(2),
    .lengthy = true,
    .setup = fill_two_pages,
    .actors = {{attach, put_two_pages, true}, {attach, take_a_page}},
    .verify = require_served,
};
SCHED_CASE(against_alloc)

static void drop_last(void)
{
    drop(1);
}

static const struct sched_case against_free = {
    .name = "evicting-free",
    .summary = "another thread frees a victim, before or after the claim on it",
    .config = UNCACHED_HEAP(2),
    .lengthy = true,
    .setup = fill_two_pages,
    .actors = {{attach, put_two_pages, true}, {attach, drop_last}},
};
SCHED_CASE(against_free)

static void fill_part_of_a_slab(void)
{
    fill(2, PAGE / 4);
}

static void put_a_page(void)
{
    put(PAGE, values[0]);
}

static void put_a_slab_block(void)
{
    put(PAGE / 2, values[1]);
}

static const struct sched_case against_eviction = {
    .name = "evicting-twice",
    .summary = "two calls want the page of one slab, which has live blocks and free ones",
    .config = UNCACHED_HEAP(1),
    .large = true,
    .setup = fill_part_of_a_slab,
    .actors = {{attach, put_a_page, true}, {attach, put_a_slab_block, true}},
};
SCHED_CASE(against_eviction)
