/* rmh_find_victims, while the blocks and pools that it looks at go and come. */
#include "layout.h"

#include <inttypes.h>

enum {
    CAPACITY = 4
};

static void *leaving;
static void *retained;

/* Each block's tag is its size, so a victim that mixes two lives of an address shows. */
static void *take_tagged(size_t pages)
{
    void *address = take_pages(pages, MAY_BE_AGAIN);
    if (address) {
        set_tag(address, pages * PAGE);
    }
    return address;
}

static void find(const void *near, unsigned tolerated)
{
    rmh_eviction_t request = {.struct_size = sizeof request, .size = 2 * PAGE, .near = near};
    rmh_victim_t victims[CAPACITY];
    size_t count;
    rmh_status_t status = rmh_find_victims(heap, &request, victims, CAPACITY, &count);
    if (status != RMH_OK && !(tolerated & 1U << status)) {
        fault("no victims, though none must stay (%s): %s", rmh_status_string(status),
              rmh_last_error());
    }
    for (const rmh_victim_t *victim = victims; victim < victims + count; victim++) {
        if (victim->address == retained) {
            fault("a retained block is named as a victim");
        }
        if (victim->tag != victim->size) {
            fault("a victim of %zu bytes has the tag of one of %" PRIu64, victim->size,
                  victim->tag);
        }
    }
}

static void find_anywhere(void)
{
    find(NULL, MAY_BE_AGAIN);
}

static void fill_with_two(void)
{
    retained = NULL;
    leaving = take_tagged(1);
    take_tagged(1);
}

static void free_one(void)
{
    give(leaving);
}

static const struct sched_case against_free = {
    .name = "victims-free",
    .summary = "a block of the only place is freed during the search",
    .config = UNCACHED_HEAP(2),
    .setup = fill_with_two,
    .actors = {{attach, find_anywhere, true}, {attach, free_one}},
};
SCHED_CASE(against_free)

/* Blocks of two and of three pages keep their tags in the same word. */
static void fill_beside_a_retained_block(void)
{
    retained = take_tagged(1);
    rmh_retain(heap, retained, NULL);
    leaving = take_tagged(3);
}

static void replace_with_shorter(void)
{
    free_one();
    take_tagged(2);
}

/* The new block must stay until it has its tag. */
static void find_unless_busy(void)
{
    find(leaving, MAY_BE_AGAIN | 1U << RMH_ERR_BUSY);
}

static void release_retained(void)
{
    rmh_free(heap, retained);
}

static const struct sched_case against_alloc = {
    .name = "victims-reuse",
    .summary = "a shorter block replaces a candidate during the search, beside a retained one",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .setup = fill_beside_a_retained_block,
    .actors = {{attach, find_unless_busy, true}, {attach, replace_with_shorter}},
    .verify = release_retained,
};
SCHED_CASE(against_alloc)

static void fill_with_one(void)
{
    retained = NULL;
    leaving = take_tagged(2);
}

static void free_and_trim(void)
{
    free_one();
    rmh_trim(heap, 0);
}

static const struct sched_case against_trim = {
    .name = "victims-trim",
    .summary = "the only pool is emptied and trimmed during the search",
    .config = UNCACHED_HEAP(2),
    .lengthy = true,
    .setup = fill_with_one,
    .actors = {{attach, find_anywhere, true}, {attach, free_and_trim, true}},
    .paths = {"pool_retired"},
};
SCHED_CASE(against_trim)
