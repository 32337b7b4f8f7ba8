/* The contract between a heap and the caller's own provider. */

#include "support/blocks.h"
#include "support/fixture.h"

#include <rmaheap_remote.h>

static void region_carries_what_the_provider_put_in_it(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_null(rmh_heap_ucp_context(heap));
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 64, 0, 0, &block));
    const fake_mapping_t *mapping = fake.mappings;
    assert_ptr_equal(block.region->base, mapping->base);
    assert_int_equal(block.region->length, mapping->length);
    assert_ptr_equal(block.region->memh, mapping);
    assert_ptr_equal(block.region->rkey, mapping);
    assert_int_equal(block.region->rkey_length, sizeof *mapping);
    assert_ptr_equal(block.region->cookie, mapping);
    assert_ok(rmh_free(heap, block.address));
    heap_close(heap, &fake);
}

/* The provider itself checks each length. */
static void every_length_is_a_multiple_of_the_granularity(void **state)
{
    (void)state;
    const size_t granularities[] = {64 * KIB, 3 * page_size(), 3 * MIB, 16 * MIB};
    const size_t cap = 50 * MIB + 1;
    for (size_t i = 0; i < COUNT_OF(granularities); i++) {
        fake_provider_t fake;
        fake_provider_init(&fake);
        fake.provider.granularity = granularities[i];
        rmh_heap_t *heap = heap_open_on(
            &fake, CONFIG(.initial_bytes = 1, .max_bytes = cap, .max_pool_bytes = 17 * MIB));
        assert_ok(try_alloc(heap, 5 * MIB + 1, 0, 0));

        blocks_t blocks = {0};
        fake.limit_bytes = fake.bytes + granularities[i];
        assert_status(blocks_fill(&blocks, heap, page_size()), RMH_ERR_REGISTER);
        fake.limit_bytes = SIZE_MAX;
        assert_status(blocks_fill(&blocks, heap, page_size()), RMH_ERR_FULL);
        assert_int_equal(blocks.count * page_size(), cap - cap % granularities[i]);
        assert_in_range(fake.largest_request, 0, 17 * MIB);
        blocks_free_all(&blocks, heap);
        heap_close(heap, &fake);
    }
}

static void status_of_the_provider_reaches_the_caller(void **state)
{
    (void)state;
    static const rmh_status_t refusals[] = {RMH_ERR_REGISTER, RMH_ERR_NO_MEMORY,
                                            RMH_ERR_UNSUPPORTED, RMH_ERR_FULL, RMH_ERR_AGAIN};
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    fake.limit_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        fake.refusal = refusals[i];
        assert_status(try_alloc(heap, 64, 0, 0), refusals[i]);
        assert_status(try_alloc(heap, 8 * MIB, 0, 0), refusals[i]);
    }
    heap_close(heap, &fake);
}

static void drop_the_base(rmh_region_t *region)
{
    region->base = NULL;
}

static void misalign_the_base(rmh_region_t *region)
{
    region->base = (char *)region->base + 64;
}

static void wrap_around_the_address_space(rmh_region_t *region)
{
    region->base = (void *)(UINTPTR_MAX - page_size() + 1);
}

static void shorten(rmh_region_t *region)
{
    region->length -= page_size();
}

static void lengthen(rmh_region_t *region)
{
    region->length += page_size();
}

/* The cookie is a mapping, and the next mapping is the pool registered before it. */
static void overlap_an_older_pool(rmh_region_t *region)
{
    const fake_mapping_t *mapping = region->cookie;
    region->base = mapping->next->base;
}

static void bad_region_is_refused_and_given_back(void **state)
{
    (void)state;
    static void (*const faults[])(rmh_region_t *) = {
        drop_the_base, misalign_the_base, wrap_around_the_address_space,
        shorten,       lengthen,          overlap_an_older_pool,
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap =
            heap_open(&fake, CONFIG(.max_bytes = 8 * MIB, .max_pool_bytes = 2 * MIB));
        void *held = rmh_alloc(heap, 2 * MIB);
        fake.spoil = faults[i];
        if (try_alloc(heap, 2 * MIB, 0, 0) == RMH_OK) {
            fail_msg("the region with fault %zu was accepted", i);
        }
        assert_error_mentions("provider");
        assert_int_equal(fake.bytes, 2 * MIB);

        fake.spoil = NULL;
        assert_ok(rmh_free(heap, held));
        assert_int_equal(count_that_fit(heap, MIB), 8);
        heap_close(heap, &fake);
    }
}

static void surround_an_older_pool(rmh_region_t *region)
{
    const fake_mapping_t *mapping = region->cookie;
    region->base = mapping->next->base - page_size();
}

static void region_that_surrounds_a_pool_is_refused(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 2 * MIB));
    fake.spoil = surround_an_older_pool;
    assert_status(try_alloc(heap, 8 * MIB, 0, 0), RMH_ERR_INVALID);
    assert_error_mentions("overlaps");
    assert_int_equal(fake.bytes, 2 * MIB);
    heap_close(heap, &fake);
}

static void provider_needs_both_of_its_calls(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    rmh_provider_t provider = fake.provider;
    rmh_heap_t *heap = NULL;
    provider.acquire = NULL;
    assert_status(rmh_heap_create(&CONFIG(.provider = &provider), &heap), RMH_ERR_INVALID);
    assert_error_mentions("acquire");

    provider = fake.provider;
    provider.release = NULL;
    assert_status(rmh_heap_create(&CONFIG(.provider = &provider), &heap), RMH_ERR_INVALID);
    assert_error_mentions("release");
}

static void untouchable_memory_has_peers_but_no_loans(void **state)
{
    (void)state;
    fake_provider_t provider;
    rmh_heap_t *heap = heap_open(&provider, CONFIG());
    rmh_peer_t *peer;
    assert_status(rmh_peer_add(heap, 4, &peer), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("max_loans 0");
    assert_int_equal(provider.bytes, 0);
    assert_ok(rmh_peer_add(heap, 0, &peer));

    provider.writable = true;
    assert_ok(rmh_peer_add(heap, 4, &peer));
    rmh_peer_drop(peer);
    heap_close(heap, &provider);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untouchable_memory_has_peers_but_no_loans),
        cmocka_unit_test(region_carries_what_the_provider_put_in_it),
        cmocka_unit_test(every_length_is_a_multiple_of_the_granularity),
        cmocka_unit_test(status_of_the_provider_reaches_the_caller),
        cmocka_unit_test(bad_region_is_refused_and_given_back),
        cmocka_unit_test(region_that_surrounds_a_pool_is_refused),
        cmocka_unit_test(provider_needs_both_of_its_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
