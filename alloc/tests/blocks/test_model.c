/*
 * Random calls, checked against a model that is only a list of the live blocks and the provider's
 * list of regions. RMH_TEST_SEED chooses the sequence.
 */

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

enum {
    STEPS = 20000,
    STEPS_PER_TIDE = 2500,
    MAX_SIZE_BITS = 22
};

typedef struct model {
    rmh_config_t config;
    rmh_heap_t *heap;
    fake_provider_t fake;
    random_t random;
    blocks_t live;
    char *last_freed;
} model_t;

static const rmh_block_t *block_around(const model_t *model, const void *address)
{
    for (size_t i = 0; i < model->live.count; i++) {
        const rmh_block_t *block = &model->live.items[i];
        if (range_contains(block->address, block->size, address)) {
            return block;
        }
    }
    return NULL;
}

static const fake_mapping_t *mapping_around(const model_t *model, const void *address)
{
    const fake_mapping_t *mapping = model->fake.mappings;
    while (mapping != NULL && !range_contains(mapping->base, mapping->length, address)) {
        mapping = mapping->next;
    }
    return mapping;
}

/* The longest stretch of any pool with no live block in it. */
static size_t longest_gap(model_t *model)
{
    require(blocks_sort_and_check_disjoint(&model->live));
    size_t longest = 0;
    for (const fake_mapping_t *mapping = model->fake.mappings; mapping != NULL;
         mapping = mapping->next) {
        const char *start = mapping->base;
        for (size_t i = 0; i <= model->live.count; i++) {
            bool last = i == model->live.count;
            const char *end = last ? mapping->base + mapping->length : model->live.items[i].address;
            if (last || range_contains(mapping->base, mapping->length, end)) {
                longest = (size_t)(end - start) > longest ? (size_t)(end - start) : longest;
                start = last ? end : end + model->live.items[i].size;
            }
        }
    }
    return longest;
}

static void step_alloc(model_t *model)
{
    random_t *random = &model->random;
    size_t size = random_size(random, MAX_SIZE_BITS) - 1;
    size_t alignment = random_below(random, 8) == 0 ? (size_t)1 << random_below(random, 21) : 0;
    unsigned flags = random_below(random, 8) == 0 ? RMH_NO_WAIT : 0;
    size_t attempts = model->fake.attempts;
    rmh_status_t status = blocks_alloc(&model->live, model->heap, size, alignment, flags);
    assert_true(flags == 0 || model->fake.attempts == attempts);

    if (status == RMH_OK) {
        const rmh_block_t *block = &model->live.items[model->live.count - 1];
        assert_ptr_equal(block->region->cookie, mapping_around(model, block->address));
        for (const rmh_block_t *other = model->live.items; other != block; other++) {
            require(!range_contains(other->address, other->size, block->address) &&
                    !range_contains(block->address, block->size, other->address));
        }
    } else if (flags == 0 || status != RMH_ERR_AGAIN) {
        /* Full must be true, give or take rounding and the slabs at both ends of a gap. */
        assert_status(status, RMH_ERR_FULL);
        size_t ample = 2 * size + alignment + 4 * MIB;
        assert_in_range(model->config.max_bytes, 1, model->fake.bytes + ample);
        assert_in_range(longest_gap(model), 0, ample);
    }
}

static void step_free(model_t *model)
{
    if (model->live.count > 0) {
        size_t index = random_below(&model->random, model->live.count);
        model->last_freed = model->live.items[index].address;
        blocks_free_at(&model->live, model->heap, index);
    }
}

/* An address in or near a live block, or one that has been freed. */
static char *some_address(model_t *model)
{
    random_t *random = &model->random;
    if (model->live.count == 0 || random_below(random, 4) == 0) {
        return model->last_freed;
    }
    const rmh_block_t *block = &model->live.items[random_below(random, model->live.count)];
    uintptr_t address =
        (uintptr_t)block->address - block->size + random_below(random, 3 * block->size);
    return (char *)(random_below(random, 2) == 0 ? address : address - address % 64);
}

static void step_probe(model_t *model)
{
    char *address = some_address(model);
    const fake_mapping_t *mapping = mapping_around(model, address);
    const rmh_block_t *expected = block_around(model, address);
    rmh_status_t refusal = mapping != NULL ? RMH_ERR_NOT_LIVE : RMH_ERR_NOT_FOUND;

    const rmh_region_t *region = rmh_region_of(model->heap, address);
    assert_ptr_equal(region != NULL ? region->cookie : NULL, mapping);

    rmh_block_t found;
    assert_status(rmh_block_of(model->heap, address, &found), expected != NULL ? RMH_OK : refusal);
    if (expected != NULL) {
        assert_memory_equal(&found, expected, sizeof found);
    }
    if (address != NULL && (expected == NULL || expected->address != address)) {
        assert_status(rmh_free(model->heap, address), refusal);
    }
}

static void step_stats(const model_t *model)
{
    size_t live_bytes = 0;
    for (size_t i = 0; i < model->live.count; i++) {
        live_bytes += model->live.items[i].size;
    }
    rmh_stats_t stats = stats_of(model->heap);
    assert_int_equal(stats.live_blocks, model->live.count);
    assert_int_equal(stats.live_bytes, live_bytes);
    assert_int_equal(stats.registered_bytes, model->fake.bytes);
    assert_int_equal(stats.pools, model->fake.acquired - model->fake.released);
    assert_int_equal(stats.registrations, model->fake.acquired);
    assert_in_range(stats.cached_bytes, 0, stats.registered_bytes - live_bytes);
}

static bool holds_a_live_block(const model_t *model, const fake_mapping_t *mapping)
{
    for (size_t i = 0; i < model->live.count; i++) {
        if (range_contains(mapping->base, mapping->length, model->live.items[i].address)) {
            return true;
        }
    }
    return false;
}

static void step_trim(model_t *model)
{
    size_t before = model->fake.bytes;
    size_t keep = random_below(&model->random, 2) * random_below(&model->random, before + 1);
    size_t released = rmh_trim(model->heap, keep);
    assert_int_equal(released, before - model->fake.bytes);
    assert_in_range(model->fake.bytes, keep, before);
    assert_int_equal(stats_of(model->heap).cached_bytes, 0);
    for (size_t i = 0; i < model->live.count; i++) {
        assert_non_null(mapping_around(model, model->live.items[i].address));
    }
    for (const fake_mapping_t *mapping = model->fake.mappings; mapping != NULL;
         mapping = mapping->next) {
        assert_true(holds_a_live_block(model, mapping) ||
                    model->fake.bytes - mapping->length < keep);
    }
}

/* The number of live blocks rises and falls like a tide, so pools fill and drain. */
static void step(model_t *model, bool rising)
{
    size_t roll = random_below(&model->random, 1000);
    if (roll < 700) {
        (roll < (rising ? 450U : 230U) ? step_alloc : step_free)(model);
    } else if (roll < 970) {
        step_probe(model);
    } else if (roll < 990) {
        step_stats(model);
    } else if (roll < 995) {
        rmh_cache_flush(model->heap);
    } else {
        step_trim(model);
    }
}

static void run_model(rmh_config_t config)
{
    model_t model = {.config = config, .random = random_from_environment()};
    model.heap = heap_open(&model.fake, config);
    for (size_t i = 0; i < STEPS; i++) {
        step(&model, i / STEPS_PER_TIDE % 2 == 0);
    }
    assert_true(config.max_bytes == 0 || model.fake.peak_bytes <= config.max_bytes);
    blocks_free_all(&model.live, model.heap);
    rmh_trim(model.heap, 0);
    assert_int_equal(model.fake.bytes, 0);
    heap_close(model.heap, &model.fake);
}

static void default_heap_agrees_with_the_model(void **state)
{
    (void)state;
    run_model(CONFIG());
}

static void uncached_heap_agrees_with_the_model(void **state)
{
    (void)state;
    run_model(CONFIG(.flags = RMH_NO_CACHE));
}

static void capped_heap_agrees_with_the_model(void **state)
{
    (void)state;
    run_model(CONFIG(.max_bytes = 32 * MIB, .cache_bytes = MIB));
}

static void recycling_heap_agrees_with_the_model(void **state)
{
    (void)state;
    run_model(CONFIG(.max_bytes = 24 * MIB, .max_pool_bytes = 8 * MIB, .flags = RMH_RECYCLE_POOLS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(default_heap_agrees_with_the_model),
        cmocka_unit_test(uncached_heap_agrees_with_the_model),
        cmocka_unit_test(capped_heap_agrees_with_the_model),
        cmocka_unit_test(recycling_heap_agrees_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
