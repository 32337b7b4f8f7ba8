#include "policy.h"
#include "contenders/contender.h"
#include "harness/script.h"
#include "harness/status.h"

enum {
    MIN_PIECE_BYTES = 64 * KIB,
    VICTIMS_MAX = 256
};

static const contender_t *model; /* NULL on rmaheap */
static rmh_heap_t *heap;

static void evict(lru_t *lru, value_t *value)
{
    lru_remove(lru, value);
    if (model != NULL) {
        model->free(NULL, value->blocks[0], value->size);
    } else {
        for (size_t i = 0; i < value->pieces; i++) {
            require_ok(rmh_free(heap, value->blocks[i]));
        }
    }
    value->pieces = 0;
}

static value_t *oldest(const lru_t *lru)
{
    value_t *value = lru_oldest(lru);
    if (value == NULL) {
        fail("the heap is empty, and still refuses a value");
    }
    return value;
}

static void evict_all(lru_t *lru)
{
    for (value_t *value; (value = lru_oldest(lru)) != NULL;) {
        evict(lru, value);
    }
}

static void open_model(const source_settings_t *memory)
{
    model = registry_find(&contenders, "locked-fit");
    model->open(memory);
}

static void close_model(lru_t *lru)
{
    evict_all(lru);
    model->close();
}

static void open_heap(const source_settings_t *memory)
{
    rmh_config_t config = {
        .struct_size = sizeof config,
        .provider = source_open(memory),
        .max_bytes = memory->fixed_bytes,
        .flags = RMH_FIXED | RMH_IGNORE_ENV,
    };
    require_ok(rmh_heap_create(&config, &heap));
}

static void close_heap(lru_t *lru)
{
    evict_all(lru);
    require_ok(rmh_heap_destroy(heap, 0));
}

static bool try_whole(value_t *value)
{
    value->blocks[0] =
        model != NULL ? model->alloc(NULL, value->size) : rmh_alloc(heap, value->size);
    value->pieces = value->blocks[0] != NULL;
    return value->pieces != 0;
}

static void put_blind(lru_t *lru, value_t *value)
{
    while (!try_whole(value)) {
        evict(lru, oldest(lru));
    }
}

static void put_vector(lru_t *lru, value_t *value)
{
    rmh_block_t pieces[PIECES_MAX];
    size_t count;
    rmh_status_t status;
    while ((status = rmh_alloc_vector(heap, value->size, 0, MIN_PIECE_BYTES, 0, pieces, PIECES_MAX,
                                      &count)) == RMH_ERR_FULL) {
        evict(lru, oldest(lru));
    }
    require_ok(status);
    for (size_t i = 0; i < count; i++) {
        value->blocks[i] = pieces[i].address;
    }
    value->pieces = (uint32_t)count;
}

static value_t *value_of(const rmh_victim_t *victim)
{
    return (value_t *)(uintptr_t)victim->tag;
}

/* How much later than the oldest value it was last used. Size has no part: a miss is a miss. */
static uint64_t cost_by_recency(void *context, const rmh_victim_t *candidate)
{
    return value_of(candidate)->used_at - oldest(context)->used_at;
}

static void put_near_oldest(lru_t *lru, value_t *value, rmh_cost_fn *cost)
{
    while (!try_whole(value)) {
        rmh_eviction_t request = {.struct_size = sizeof request,
                                  .size = value->size,
                                  .near = oldest(lru)->blocks[0],
                                  .cost = cost,
                                  .context = lru};
        rmh_victim_t victims[VICTIMS_MAX];
        size_t count;
        require_ok(rmh_find_victims(heap, &request, victims, VICTIMS_MAX, &count));
        for (size_t i = 0; i < count; i++) {
            evict(lru, value_of(&victims[i]));
        }
    }
    require_ok(rmh_set_tag(heap, value->blocks[0], (uintptr_t)value));
}

static void put_guided(lru_t *lru, value_t *value)
{
    put_near_oldest(lru, value, NULL);
}

static void put_recency(lru_t *lru, value_t *value)
{
    put_near_oldest(lru, value, cost_by_recency);
}

static void evict_victim(void *lru, const rmh_victim_t *victim)
{
    evict(lru, value_of(victim));
}

static void put_evicting(lru_t *lru, value_t *value)
{
    const value_t *near = lru_oldest(lru);
    rmh_eviction_t request = {.struct_size = sizeof request,
                              .size = value->size,
                              .near = near != NULL ? near->blocks[0] : NULL,
                              .context = lru};
    rmh_block_t block;
    require_ok(rmh_alloc_evicting(heap, &request, evict_victim, 0, &block));
    value->blocks[0] = block.address;
    value->pieces = 1;
    require_ok(rmh_set_tag(heap, block.address, (uintptr_t)value));
}

const policy_t policies[POLICIES] = {
    {"locked-fit", "the model, evicting the oldest value until the new one fits", open_model,
     put_blind, close_model},
    {"blind", "rmaheap, evicting the oldest value until the new one fits", open_heap, put_blind,
     close_heap},
    {"guided",
     "rmaheap, evicting what rmh_find_victims names near the oldest value, at the default cost",
     open_heap, put_guided, close_heap},
    {"guided-recency",
     "as guided, but a value costs the time of its last use less that of the oldest value",
     open_heap, put_recency, close_heap},
    {"evicting", "as guided, but in one call of rmh_alloc_evicting", open_heap, put_evicting,
     close_heap},
    {"vectors", "as blind, but with rmh_alloc_vector: up to 16 pieces, and a min_piece of 64 KiB",
     open_heap, put_vector, close_heap},
};
