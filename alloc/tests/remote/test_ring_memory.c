/* Dropped peers' rings stay harmless and bounded under other providers, and under ulimit -v. */
#include "late.h"
#include "support/fake_registration.h"
#include "support/mappings.h"

#include <sys/resource.h>

static fake_registration_t keys;
static fake_provider_t fake;

static rmh_heap_t *open_without_ucx(uint64_t placement)
{
    rmh_registration_t registration = fake_registration(&keys, RMH_KIND_USER);
    return heap_open_with(CONFIG(.flags = RMH_NO_UCX, .placement = placement,
                                 .registrations = &registration, .registration_count = 1));
}

/* It runs first, while the ring space is empty. These peers' rings add up to over 80 MiB. */
static void peers_keep_coming_under_a_limit_on_addresses(void **state)
{
    (void)state;
    if (RMH_INSTRUMENTED) {
        skip();
    }
    rmh_heap_t *heap = open_without_ucx(0);
    size_t before = process_bytes("VmSize:");
    struct rlimit usual;
    require(getrlimit(RLIMIT_AS, &usual) == 0);
    require(setrlimit(RLIMIT_AS, &(struct rlimit){before + 128 * MIB, usual.rlim_max}) == 0);
    assert_peers_leave_nothing(heap, 6000);
    assert_in_range(process_bytes("VmSize:"), 0, before + 20 * MIB);

    for (size_t i = 0; i < 8; i++) {
        ringed_add(heap, 256 * KIB); /* live rings may take more than the space's share */
    }
    require(setrlimit(RLIMIT_AS, &usual) == 0);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void dropped_rings_lose_their_registrations(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_without_ucx(RMH_PLACE_EXPANDABLE | RMH_PLACE_PREFAULT);
    assert_peers_leave_nothing(heap, 2000);
    assert_int_equal(keys.rings, 0);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void late_frees_between_lasting_rings_are_swept_up(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_without_ucx(0);
    ringed_add(heap, 16);
    ringed_t dropped = ringed_add(heap, 16);
    ringed_add(heap, 16);
    rmh_peer_drop(dropped.peer);
    write_late(dropped.entry);
    come_and_go(heap, 200);
    assert_int_equal(*dropped.entry, 0);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void providers_own_regions_rest_and_serve_again(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    fake.writable = true;
    assert_peers_leave_nothing(heap, 2000);
    assert_int_equal(fake.released, 0);
    assert_in_range(fake.bytes, 0, 4 * MIB);
    heap_close(heap, &fake);
}

static void resting_region_serves_early_if_the_provider_has_no_more(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    fake.writable = true;
    ringed_t first = ringed_add(heap, 16);
    fake.limit_bytes = fake.bytes;
    rmh_peer_t *refused;
    assert_status(rmh_peer_add(heap, 16, &refused), RMH_ERR_REGISTER);
    rmh_peer_drop(first.peer);
    write_late(first.entry);
    assert_int_equal(*ringed_add(heap, 16).entry, 0);
    heap_close(heap, &fake);
}

static size_t adopted;

static rmh_status_t adopt(void *context, rmh_region_t *region)
{
    region->rkey = context;
    region->rkey_length = 1;
    adopted++;
    return RMH_OK;
}

static void release_adopted(void *context, const rmh_region_t *region)
{
    (void)context, (void)region;
    adopted--;
}

static rmh_status_t refuse_to_adopt(void *context, rmh_region_t *region)
{
    (void)context, (void)region;
    return RMH_ERR_UNSUPPORTED;
}

static void provider_that_adopts_keeps_nothing(void **state)
{
    (void)state;
    fake_provider_init(&fake);
    fake.provider.adopt = adopt;
    fake.provider.release = release_adopted;
    rmh_heap_t *heap = heap_open_on(&fake, CONFIG());
    assert_peers_leave_nothing(heap, 1000);
    assert_int_equal(adopted + fake.attempts, 0);
    ringed_t last = ringed_add(heap, 16);
    assert_int_equal(adopted, 1);
    heap_close(heap, &fake);
    write_late(last.entry);
}

static void provider_that_will_not_adopt_a_ring_gives_one(void **state)
{
    (void)state;
    fake_provider_init(&fake);
    fake.provider.adopt = refuse_to_adopt;
    fake.writable = true;
    rmh_heap_t *heap = heap_open_on(&fake, CONFIG());
    ringed_add(heap, 16);
    assert_int_equal(fake.acquired, 1);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peers_keep_coming_under_a_limit_on_addresses),
        cmocka_unit_test(dropped_rings_lose_their_registrations),
        cmocka_unit_test(late_frees_between_lasting_rings_are_swept_up),
        cmocka_unit_test(providers_own_regions_rest_and_serve_again),
        cmocka_unit_test(resting_region_serves_early_if_the_provider_has_no_more),
        cmocka_unit_test(provider_that_adopts_keeps_nothing),
        cmocka_unit_test(provider_that_will_not_adopt_a_ring_gives_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
