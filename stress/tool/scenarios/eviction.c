/* A cache server: puts evict what the heap names, while readers hold values. */
#include "../subject.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum {
    ENTRIES = 1024,
    MAX_VICTIMS = 64,
    MAX_TRIES = 64,
    PIN_TAG = 1
};

typedef struct entry {
    pthread_mutex_t lock;
    held_t held;
    uint64_t tag; /* the entry's index, plus ENTRIES for each value that it has had */
} entry_t;

typedef struct table {
    entry_t entries[ENTRIES];
    held_t untagged, retained; /* in some rounds; they must never be named */
} table_t;

static void configure(round_t *round, uint64_t *random)
{
    rmh_config_t *config = &round->config;
    round->max_size = 16 * KIB << random_below(random, 5);
    config->max_bytes = 32 * round->max_size;
    config->flags = random_below(random, 4) ? 0 : RMH_NO_CACHE;
    uint64_t dice = random_below(random, 3);
    if (dice == 0) {
        config->flags |= RMH_FIXED;
    } else if (dice == 1) {
        config->max_pool_bytes = config->max_bytes / 4;
    } else { /* The first pools are too short for the longest values. */
        config->flags |= RMH_RECYCLE_POOLS;
        config->max_bytes = 12 * MIB;
        round->max_size = 6 * MIB;
    }
}

static void setup(worker_t *worker)
{
    rmh_heap_t *heap = worker->round->heap;
    table_t *table = worker->round->state = must_calloc(1, sizeof *table);
    for (size_t i = 0; i < ENTRIES; i++) {
        pthread_mutex_init(&table->entries[i].lock, NULL);
        table->entries[i].tag = i;
    }
    if (random_below(&worker->random, 2) &&
        checked_alloc(worker, KIB, 0, 0, &table->untagged) == RMH_OK &&
        checked_alloc(worker, 8 * KIB, 0, 0, &table->retained) == RMH_OK) {
        void *address = table->retained.block.address;
        expect_status("rmh_set_tag", rmh_set_tag(heap, address, PIN_TAG), RMH_OK);
        expect_status("rmh_retain", rmh_retain(heap, address, NULL), RMH_OK);
    }
}

static entry_t *lock_entry(const worker_t *worker, uint64_t number)
{
    table_t *table = worker->round->state;
    entry_t *entry = &table->entries[number % ENTRIES];
    pthread_mutex_lock(&entry->lock);
    return entry;
}

static void expect_tag(worker_t *worker, const rmh_block_t *block, uint64_t wanted)
{
    char *inside = (char *)block->address + random_below(&worker->random, block->size);
    uint64_t tag;
    expect_status("rmh_get_tag", rmh_get_tag(worker->round->heap, inside, &tag), RMH_OK);
    if (tag != wanted) {
        fault("the block at %p has the tag %llu instead of %llu", block->address,
              (unsigned long long)tag, (unsigned long long)wanted);
    }
}

/* The value may be evicted meanwhile, and must outlive that. */
static void get(worker_t *worker)
{
    rmh_heap_t *heap = worker->round->heap;
    entry_t *entry = lock_entry(worker, random_next(&worker->random));
    held_t held = entry->held;
    uint64_t tag = entry->tag;
    if (held.block.address) {
        expect_status("rmh_retain", rmh_retain(heap, held.block.address, NULL), RMH_OK);
    }
    pthread_mutex_unlock(&entry->lock);
    if (held.block.address) {
        if (random_below(&worker->random, 8) == 0) {
            sched_yield();
        }
        check_stamps(&held);
        expect_tag(worker, &held.block, tag);
        expect_status("a reader's free", rmh_free(heap, held.block.address), RMH_OK);
    }
}

static void evict(worker_t *worker, const rmh_victim_t *victim)
{
    if (victim->tag < ENTRIES) {
        fault("the block at %p is named as a victim, but is %s", victim->address,
              victim->tag == PIN_TAG ? "retained" : "untagged");
    }
    entry_t *entry = lock_entry(worker, victim->tag);
    const rmh_block_t *block = &entry->held.block;
    if (entry->tag == victim->tag && block->address) {
        if (block->address != victim->address || block->size != victim->size) {
            fault("the victim at %p has the tag of the block at %p", victim->address,
                  block->address);
        }
        checked_free(worker, &entry->held);
    } else if (worker->round->threads == 1) {
        fault("the victim at %p is not a live block with that tag", victim->address);
    }
    pthread_mutex_unlock(&entry->lock);
}

static uint64_t cost_by_age(void *context, const rmh_victim_t *candidate)
{
    (void)context;
    return candidate->tag != 0 ? candidate->tag / ENTRIES : RMH_KEEP;
}

static const void *some_value(worker_t *worker)
{
    entry_t *entry = lock_entry(worker, random_next(&worker->random));
    const void *address = entry->held.block.address;
    pthread_mutex_unlock(&entry->lock);
    return address;
}

static bool may_find_none(const worker_t *worker, rmh_status_t status)
{
    const table_t *table = worker->round->state;
    bool alone = worker->round->threads == 1;
    switch (status) {
    case RMH_ERR_AGAIN:
        return !alone;
    case RMH_ERR_BUSY:
        return !alone || table->untagged.block.address;
    case RMH_ERR_TOO_BIG: /* Pools that are too short may be there to stay. */
        return !(worker->subject->config.flags & RMH_RECYCLE_POOLS);
    default:
        return false;
    }
}

/* Returns whether the request now has room, unless other threads take it. */
static bool make_room(worker_t *worker, size_t size, size_t alignment)
{
    rmh_eviction_t request = {
        .struct_size = sizeof request,
        .size = size,
        .alignment = alignment,
        .near = some_value(worker),
        .cost = random_below(&worker->random, 2) ? cost_by_age : NULL,
    };
    rmh_victim_t victims[MAX_VICTIMS];
    size_t capacity = 1 + random_below(&worker->random, MAX_VICTIMS);
    size_t count;
    rmh_status_t status =
        rmh_find_victims(worker->round->heap, &request, victims, capacity, &count);
    if (!may_find_none(worker, status)) {
        expect_status("rmh_find_victims", status, RMH_OK);
    }
    if (count > (status == RMH_OK ? capacity : 0)) {
        fault("rmh_find_victims names %zu victims (%s)", count, rmh_status_string(status));
    }
    for (size_t i = 0; i < count; i++) {
        evict(worker, &victims[i]);
    }
    return status == RMH_OK && count < capacity;
}

static void insert(worker_t *worker, const held_t *held)
{
    expect_tag(worker, &held->block, 0);
    entry_t *entry = lock_entry(worker, random_next(&worker->random));
    checked_free(worker, &entry->held);
    entry->held = *held;
    entry->tag += ENTRIES;
    expect_status("rmh_set_tag", rmh_set_tag(worker->round->heap, held->block.address, entry->tag),
                  RMH_OK);
    pthread_mutex_unlock(&entry->lock);
}

static void evict_for(void *worker, const rmh_victim_t *victim)
{
    evict(worker, victim);
}

static void put_evicting(worker_t *worker, size_t size, size_t alignment)
{
    rmh_eviction_t request = {
        .struct_size = sizeof request,
        .size = size,
        .alignment = alignment,
        .near = random_below(&worker->random, 4) ? some_value(worker) : NULL,
        .cost = random_below(&worker->random, 2) ? cost_by_age : NULL,
        .context = worker,
    };
    held_t held;
    rmh_status_t status =
        rmh_alloc_evicting(worker->round->heap, &request, evict_for, 0, &held.block);
    if (status == RMH_ERR_AGAIN || !may_find_none(worker, status)) {
        expect_status("rmh_alloc_evicting", status, RMH_OK);
        book_in(worker, status, size, alignment, 0, &held);
        insert(worker, &held);
    }
}

static void put(worker_t *worker)
{
    size_t size = random_size(worker);
    size_t alignment =
        random_below(&worker->random, 8) ? 0 : (size_t)128 << random_below(&worker->random, 8);
    if (random_below(&worker->random, 2)) {
        put_evicting(worker, size, alignment);
        return;
    }
    bool has_room = false;
    for (unsigned tries = 0; tries < MAX_TRIES; tries++) {
        held_t held;
        rmh_status_t status = checked_alloc(worker, size, alignment, 0, &held);
        if (status == RMH_OK) {
            insert(worker, &held);
        }
        if (status == RMH_OK || status == RMH_ERR_TOO_BIG) {
            return;
        }
        if (has_room && worker->round->threads == 1) {
            fault("the victims are freed, but %zu bytes aligned to %zu do not fit: %s", size,
                  alignment, rmh_last_error());
        }
        has_room = make_room(worker, size, alignment);
    }
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        put(worker);
        get(worker);
        get(worker);
    }
}

static void teardown(worker_t *worker)
{
    table_t *table = worker->round->state;
    for (size_t i = 0; i < ENTRIES; i++) {
        checked_free(worker, &table->entries[i].held);
        pthread_mutex_destroy(&table->entries[i].lock);
    }
    expect_status("the free of a reference",
                  rmh_free(worker->round->heap, table->retained.block.address), RMH_OK);
    checked_free(worker, &table->retained);
    checked_free(worker, &table->untagged);
    free(table);
}

static const scenario_t SCENARIO = {
    .name = "eviction",
    .summary = "Puts on a full heap evict the victims that it names, while readers hold values",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
