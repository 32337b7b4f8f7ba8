/* Work for callgrind to count, in a heap crowded with holes or caches: none may cost more for it.
 */
#include "harness/fail.h"
#include "harness/status.h"
#include "probes.h"
#include "stock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNTED __attribute__((noinline))

enum {
    ROUNDS = 100,
    PAGE = 4 * KIB,
    HOLE = 33 * PAGE,  /* one page above the shortest of its class */
    FIT = HOLE + PAGE, /* in the same class */
    WALL = 31 * PAGE,
    SLAB_BLOCK = 3 * KIB / 2,
    SPARE_UNIT = 11 * PAGE, /* three in a hole, though the class promises only two */
    PIECES = 8
};

typedef struct crowd {
    stock_t stock;
    void *fit;          /* a block of FIT between two walls */
    rmh_cache_t *cache; /* the last to be created */
    uint32_t notices;
} crowd_t;

static void require_full(rmh_status_t status)
{
    if (status != RMH_ERR_FULL) {
        fail("the heap should be full, but answers '%s'", rmh_status_string(status));
    }
}

static void ask_in_vain(const crowd_t *crowd, size_t size, size_t alignment)
{
    rmh_block_t block;
    require_full(rmh_alloc_block(crowd->stock.heap, size, alignment, 0, &block));
}

static void pair(const crowd_t *crowd, size_t size)
{
    require_ok(rmh_free(crowd->stock.heap, must_alloc(crowd->stock.heap, size)));
}

static void refuse_near(crowd_t *crowd)
{
    ask_in_vain(crowd, FIT, 0);
}

static void refuse_far(crowd_t *crowd)
{
    ask_in_vain(crowd, 4 * MIB, 0);
}

static void explain(crowd_t *crowd)
{
    ask_in_vain(crowd, FIT, 0);
    if (!strstr(rmh_last_error(), "longest free run")) {
        fail_with_last_error();
    }
}

/* What one of these learns about the holes is of no use to the next. */
static void refuse_aligned(crowd_t *crowd)
{
    ask_in_vain(crowd, HOLE, 2 * PAGE);
    ask_in_vain(crowd, HOLE - PAGE, 4 * PAGE);
    ask_in_vain(crowd, HOLE - 5 * PAGE, 8 * PAGE);
}

static void refuse_around_a_fit(crowd_t *crowd)
{
    require_ok(rmh_free(crowd->stock.heap, crowd->fit));
    require_ok(rmh_fits(crowd->stock.heap, FIT, 0));
    require_full(rmh_reserve(crowd->stock.heap, FIT, 2));
    crowd->fit = must_alloc(crowd->stock.heap, FIT);
    require_full(rmh_fits(crowd->stock.heap, FIT, 0));
    ask_in_vain(crowd, HOLE - 5 * PAGE, 8 * PAGE);
}

static rmh_status_t try_vector(const crowd_t *crowd, size_t size, size_t alignment)
{
    rmh_block_t pieces[PIECES];
    size_t count;
    rmh_status_t status =
        rmh_alloc_vector(crowd->stock.heap, size, alignment, 0, 0, pieces, PIECES, &count);
    while (count != 0) {
        require_ok(rmh_free(crowd->stock.heap, pieces[--count].address));
    }
    return status;
}

static void take_vectors(crowd_t *crowd)
{
    require_ok(try_vector(crowd, 4 * HOLE, 0));
    require_ok(try_vector(crowd, 4 * HOLE, 8 * PAGE));
    require_full(try_vector(crowd, PIECES * HOLE + PAGE, 0));
}

static void find_victims(crowd_t *crowd)
{
    rmh_eviction_t request = {.struct_size = sizeof request, .size = FIT, .near = crowd->fit};
    rmh_victim_t victims[PIECES];
    size_t count;
    require_ok(rmh_find_victims(crowd->stock.heap, &request, victims, PIECES, &count));
}

/* A request for a notice makes each free look for room, as a call that waits does. */
static void free_beside_a_request(crowd_t *crowd)
{
    require_ok(rmh_notify_room(crowd->stock.heap, FIT));
    pair(crowd, PAGE);
    if (crowd->notices != 0) {
        fail("the heap has told of room that it does not have");
    }
}

static void maintain(crowd_t *crowd)
{
    pair(crowd, 18 * PAGE);
    require_ok(rmh_maintain(crowd->stock.heap));
}

static void replace_cache(crowd_t *crowd)
{
    rmh_cache_destroy(crowd->cache);
    require_ok(rmh_cache_create(crowd->stock.heap, &crowd->cache));
}

static void use_cache(const crowd_t *crowd)
{
    rmh_block_t block;
    require_ok(rmh_cache_alloc(crowd->cache, 64, 0, 0, &block));
    require_ok(rmh_cache_free(crowd->cache, block.address));
}

static void add_cache(crowd_t *crowd)
{
    require_ok(rmh_cache_create(crowd->stock.heap, &crowd->cache));
}

/* It grows the heap, maintains it, drains a cache and trims. */
static void grow_and_trim(crowd_t *crowd)
{
    use_cache(crowd);
    require_ok(rmh_maintain(crowd->stock.heap));
    if (rmh_trim(crowd->stock.heap, 0) == 0) {
        fail("trim has released nothing");
    }
}

static void count_notice(void *crowd, rmh_event_t event, const rmh_region_t *region)
{
    (void)region;
    ((crowd_t *)crowd)->notices += event == RMH_EVENT_ROOM;
}

/* Every hole starts one page after a multiple of eight, so each is as badly aligned as can be. */
static void make_holes(crowd_t *crowd, uint32_t count, rmh_config_t config)
{
    stock_t *stock = &crowd->stock;
    config.initial_bytes = config.max_pool_bytes = (size_t)count * (HOLE + WALL) + 4 * MIB;
    config.flags |= RMH_NO_CACHE;
    config.on_event = count_notice;
    config.event_context = crowd;
    stock_open(stock, config);
    for (uint32_t i = 0; i < count; i++) {
        stock->blocks[i] = must_alloc(stock->heap, HOLE);
        must_alloc(stock->heap, WALL);
    }
    crowd->fit = must_alloc(stock->heap, FIT);
    require_ok(rmh_set_tag(stock->heap, crowd->fit, 1));
    while (rmh_fits(stock->heap, PAGE, 0) == RMH_OK) {
        must_alloc(stock->heap, PAGE);
    }
    require_ok(rmh_free_batch(stock->heap, count, stock->blocks));
}

static void with_holes(crowd_t *crowd, uint32_t count)
{
    make_holes(crowd, count, (rmh_config_t){.flags = RMH_FIXED});
}

/* Slabs in proportion to the holes, each half free. */
static void with_slabs(crowd_t *crowd, uint32_t count)
{
    with_holes(crowd, count);
    for (uint32_t i = 0; i < count; i++) {
        crowd->stock.blocks[i] = must_alloc(crowd->stock.heap, SLAB_BLOCK);
    }
    for (uint32_t i = 0; i < count; i += 2) {
        require_ok(rmh_free(crowd->stock.heap, crowd->stock.blocks[i]));
    }
}

static void with_spare_pages(crowd_t *crowd, uint32_t count)
{
    make_holes(crowd, count, (rmh_config_t){.spare_bytes = (size_t)count * HOLE * 3 / 4});
}

/* A request that rmh_maintain finds waiting becomes the unit of the spare bytes. */
static void with_spare_units(crowd_t *crowd, uint32_t count)
{
    with_spare_pages(crowd, count);
    rmh_heap_t *heap = crowd->stock.heap;
    for (uint32_t i = 0; i < count; i++) {
        crowd->stock.blocks[i] = must_alloc(heap, HOLE);
    }
    rmh_block_t block;
    if (rmh_alloc_block(heap, SPARE_UNIT, 0, RMH_NO_WAIT, &block) != RMH_ERR_AGAIN) {
        fail("the heap should have had to grow");
    }
    require_ok(rmh_free_batch(heap, count, crowd->stock.blocks));
}

static void with_caches(crowd_t *crowd, uint32_t count)
{
    stock_open(&crowd->stock, (rmh_config_t){0});
    for (uint32_t i = 0; i < count; i++) {
        add_cache(crowd);
    }
}

typedef struct work {
    const char *name;
    void (*prepare)(crowd_t *crowd, uint32_t count);
    void (*round)(crowd_t *crowd);
} work_t;

static void look_past_slabs(crowd_t *crowd)
{
    explain(crowd);
    require_ok(rmh_fits(crowd->stock.heap, SLAB_BLOCK, 0));
    require_ok(rmh_reserve(crowd->stock.heap, SLAB_BLOCK, 2));
    require_ok(try_vector(crowd, 4 * HOLE, 0));
}

static const work_t WORKS[] = {
    {"near", with_holes, refuse_near},
    {"far", with_holes, refuse_far},
    {"sentence", with_holes, explain},
    {"aligned", with_holes, refuse_aligned},
    {"fit", with_holes, refuse_around_a_fit},
    {"vector", with_holes, take_vectors},
    {"victims", with_holes, find_victims},
    {"notice", with_holes, free_beside_a_request},
    {"slabs", with_slabs, look_past_slabs},
    {"spare-pages", with_spare_pages, maintain},
    {"spare-units", with_spare_units, maintain},
    {"new-cache", with_caches, add_cache},
    {"reused-cache", with_caches, replace_cache},
    {"trim", with_caches, grow_and_trim},
};

static void run_rounds(crowd_t *crowd, const work_t *work)
{
    for (int i = 0; i < ROUNDS; i++) {
        work->round(crowd);
    }
}

COUNTED static void counted_rounds(crowd_t *crowd, const work_t *work, int *operations)
{
    run_rounds(crowd, work);
    *operations += ROUNDS;
}

void probe_crowded(const char *name, uint32_t count)
{
    const work_t *work = WORKS;
    while (strcmp(work->name, name) != 0) {
        if (++work == WORKS + sizeof WORKS / sizeof *WORKS) {
            fail("there is no work '%s'; bench/probe/crowded.c lists them", name);
        }
    }
    crowd_t crowd = {.stock = stock_create((shape_t){.slots = count})};
    int operations = 0;
    work->prepare(&crowd, count);
    run_rounds(&crowd, work);
    counted_rounds(&crowd, work, &operations);
    printf("operations %d\n", operations);
    stock_destroy(&crowd.stock);
}
