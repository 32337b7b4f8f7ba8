/* The pool list, on pools of its own: a heap seldom lets two threads grow it at once. */
#include "alloc/store/pool_list.h"
#include "atomics/sync.h"
#include "case.h"

enum {
    POOLS = 5 /* by id, and 0 is unused */
};

static struct map map;
static struct pool pools[POOLS];
static struct pool_list list;
static uint64_t expected; /* a bit for each id */

static void insert(uint64_t id)
{
    pool_list_insert(&list, &pools[id]);
    atom_store(&pools[id].published, 1, SEQ_CST);
    expected |= bit(id);
}

static void unlist(uint64_t id)
{
    pool_list_remove(&list, (struct pool *[]){&pools[id]}, 1);
    expected &= ~bit(id);
    sync_read_begin();
    FOR_EACH_POOL (pool, &list) {
        if (pool == &pools[id]) {
            fault("a new reader reaches a pool that has been removed");
        }
    }
    sync_read_end();
}

/* The finger is left on pool 1. */
static void list_first_and_last(void)
{
    list = (struct pool_list){.map = &map};
    expected = 0;
    if (!map_prepare(&map, LEAF_BYTES, POOLS * PAGE)) {
        fault("no memory for a map");
    }
    for (uint64_t id = 1; id < POOLS; id++) {
        uintptr_t base = LEAF_BYTES + id * PAGE;
        pools[id] = (struct pool){.region = {.base = (void *)base, .length = PAGE, .id = id}};
        map_insert(&map, base, PAGE, &pools[id]);
    }
    insert(4);
    insert(1);
}

static void list_is_whole_and_sorted(void)
{
    uint64_t listed = 0;
    FOR_EACH_POOL (pool, &list) {
        if (listed >= bit(pool->region.id)) {
            fault("the pool list is out of order");
        }
        listed |= bit(pool->region.id);
    }
    if (listed != expected) {
        fault("the pool list has lost a pool, or kept a removed one");
    }
}

static void insert_second(void)
{
    insert(2);
}

static void insert_third(void)
{
    insert(3);
}

static void remove_first(void)
{
    unlist(1);
}

static void remove_last(void)
{
    unlist(4);
}

static const struct sched_case inserts = {
    .name = "list-inserts",
    .summary = "two pools are inserted in one gap of the list",
    .setup = list_first_and_last,
    .actors = {{NULL, insert_second}, {NULL, insert_third}},
    .verify = list_is_whole_and_sorted,
};
SCHED_CASE(inserts)

static const struct sched_case removals = {
    .name = "list-removals",
    .summary = "a pool is inserted between two that are being removed",
    .setup = list_first_and_last,
    .actors = {{NULL, insert_second}, {NULL, remove_first}, {NULL, remove_last}},
    .verify = list_is_whole_and_sorted,
};
SCHED_CASE(removals)
