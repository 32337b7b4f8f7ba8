/* A pool is pinned, and its key is good, for exactly as long as the heap holds it. */
#include "device.h"
#include "peer.h"
#include "support/fixture.h"

static void assert_put_lands(struct peer *peer, uint64_t word, void *address, ucp_rkey_h key)
{
    assert_int_equal(peer_put(peer, word, address, key), UCS_OK);
    assert_int_equal(*(volatile uint64_t *)address, word);
}

static void kernel_pins_exactly_the_registered_bytes(void **state)
{
    (void)state;
    size_t at_start = pinned_bytes();
    rmh_heap_t *heap = ucx_heap_open(NULL);
    size_t empty = pinned_bytes();
    const size_t sizes[] = {1, 100 * KIB, 3 * MIB + 1, 17 * MIB, 40 * MIB + 4 * KIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        must_alloc_block(heap, sizes[i]);
        assert_true(pinned_bytes() - empty >= sizes[i]);
        assert_int_equal(pinned_bytes() - empty, stats_of(heap).registered_bytes);
    }
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_int_equal(pinned_bytes(), at_start);
}

/* UCX would round this cap up to a whole huge page. */
static void cap_bounds_the_pinned_bytes(void **state)
{
    (void)state;
    const size_t cap = 7 * MIB + 512 * KIB;
    rmh_heap_t *heap;
    assert_ok(rmh_heap_create(&CONFIG(.max_bytes = cap, .flags = RMH_IGNORE_ENV), &heap));
    size_t empty = pinned_bytes();
    while (rmh_alloc(heap, 64 * KIB)) {
        assert_in_range(pinned_bytes() - empty, 64 * KIB, cap);
    }
    assert_int_equal(pinned_bytes() - empty, cap);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_int_equal(pinned_bytes(), empty);
}

static void trim_unpins_what_it_releases(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    size_t empty = pinned_bytes();
    rmh_block_t kept = must_alloc_block(heap, 64);
    rmh_block_t freed = must_alloc_block(heap, kept.region->length + MIB);
    size_t freed_pool = freed.region->length;
    size_t full = pinned_bytes();

    assert_ok(rmh_free(heap, freed.address));
    assert_int_equal(pinned_bytes(), full);
    assert_int_equal(rmh_trim(heap, 0), freed_pool);
    assert_int_equal(pinned_bytes(), full - freed_pool);

    assert_ok(rmh_free(heap, kept.address));
    rmh_trim(heap, 0);
    assert_int_equal(pinned_bytes(), empty);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void trim_revokes_only_the_keys_of_released_pools(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    struct peer peer;
    peer_open(&peer, heap);
    rmh_block_t kept = must_alloc_block(heap, 64);
    rmh_block_t freed = must_alloc_block(heap, kept.region->length + MIB);
    ucp_rkey_h kept_key = peer_unpack(&peer, kept.region);
    ucp_rkey_h revoked_key = peer_unpack(&peer, freed.region);
    assert_put_lands(&peer, 1, kept.address, kept_key);
    assert_put_lands(&peer, 2, freed.address, revoked_key);

    assert_ok(rmh_free(heap, freed.address));
    assert_true(rmh_trim(heap, 0) >= freed.size);
    assert_put_lands(&peer, 3, kept.address, kept_key);
    assert_int_not_equal(peer_put(&peer, 4, freed.address, revoked_key), UCS_OK);

    ucp_rkey_destroy(kept_key);
    ucp_rkey_destroy(revoked_key);
    peer_close(&peer);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

int main(void)
{
    skip_without_verbs();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_pins_exactly_the_registered_bytes),
        cmocka_unit_test(cap_bounds_the_pinned_bytes),
        cmocka_unit_test(trim_unpins_what_it_releases),
        cmocka_unit_test(trim_revokes_only_the_keys_of_released_pools),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
