/* Placement: a region claims what the kernel confirms, and what is missing has a fallback. */

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <ucp/api/ucp.h>

#include "support/fake_registration.h"
#include "support/fixture.h"
#include "support/mappings.h"

#define ABSENT_NODE (UINT64_C(1) << 63)

static void assert_refused(rmh_config_t config, rmh_status_t status, const char *cause)
{
    rmh_heap_t *heap;
    assert_status(rmh_heap_create(&config, &heap), status);
    assert_error_mentions(cause);
}

static void assert_falls_back_unless_strict(rmh_config_t config, rmh_status_t status,
                                            const char *cause)
{
    config.placement |= RMH_PLACE_NO_DUMP;
    rmh_heap_t *heap = heap_open_with(config);
    rmh_block_t block = must_alloc_block(heap, 64 * KIB);
    memset(block.address, 1, block.size);
    assert_int_equal(block.region->placement, RMH_PLACE_NO_DUMP);
    assert_int_equal(block.region->memory_type, UCS_MEMORY_TYPE_HOST);
    assert_int_equal(stats_of(heap).placement_obtained, RMH_PLACE_NO_DUMP);
    bool wanted_device = config.memory_type || config.placement & RMH_PLACE_NIC;
    assert_int_equal(stats_of(heap).fallback_bytes, wanted_device ? block.region->length : 0);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    config.placement |= RMH_PLACE_STRICT;
    assert_refused(config, status, cause);
}

static void missing_node_falls_back_or_is_refused(void **state)
{
    (void)state;
    assert_falls_back_unless_strict(CONFIG(.numa_nodes = ABSENT_NODE), RMH_ERR_UNSUPPORTED, "NUMA");
}

static void missing_huge_pages_fall_back_or_are_refused(void **state)
{
    (void)state;
    assert_falls_back_unless_strict(CONFIG(.placement = RMH_PLACE_HUGE, .max_bytes = MIB),
                                    RMH_ERR_NO_MEMORY, "nr_hugepages");
    assert_int_equal(prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL), 0);
    assert_falls_back_unless_strict(CONFIG(.placement = RMH_PLACE_TRANSPARENT_HUGE),
                                    RMH_ERR_NO_MEMORY, "transparent_hugepage");
    assert_int_equal(prctl(PR_SET_THP_DISABLE, 0UL, 0UL, 0UL, 0UL), 0);
}

/* The tests' UCX_TLS leaves out every NIC and GPU. */
static void missing_devices_fall_back_or_are_refused(void **state)
{
    (void)state;
    assert_falls_back_unless_strict(CONFIG(.placement = RMH_PLACE_NIC), RMH_ERR_UNSUPPORTED, "NIC");
    assert_falls_back_unless_strict(
        CONFIG(.memory_type = UCS_MEMORY_TYPE_ROCM, .flags = RMH_HOST_FALLBACK),
        RMH_ERR_UNSUPPORTED, "rocm");
}

static void missing_gpu_is_refused_at_creation(void **state)
{
    (void)state;
    for (uint64_t flags = 0; flags <= RMH_NO_UCX; flags += RMH_NO_UCX) {
        assert_refused(CONFIG(.memory_type = UCS_MEMORY_TYPE_ROCM, .flags = flags),
                       RMH_ERR_UNSUPPORTED, "RMH_HOST_FALLBACK");
    }
}

static rmh_region_t own_range(int protection, uint64_t memory_type)
{
    void *base = mmap(NULL, MIB, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(base != MAP_FAILED);
    return (rmh_region_t){.base = base, .length = MIB, .memory_type = memory_type};
}

/* Pages that the CPU cannot touch stand for a device's. */
static void adopted_device_range_never_passes_for_the_hosts(void **state)
{
    (void)state;
    for (unsigned flags = 0; flags <= RMH_REGISTERED; flags += RMH_REGISTERED) {
        fake_registration_t fake = {0};
        rmh_registration_t nic = fake_registration(&fake, RMH_KIND_USER);
        rmh_heap_t *heap = heap_open_with(
            CONFIG(.flags = RMH_NO_UCX, .registrations = &nic, .registration_count = 1));
        rmh_region_t range = own_range(PROT_NONE, 0);
        assert_status(rmh_adopt(heap, &range, flags), RMH_ERR_INVALID);
        assert_error_mentions("set memory_type");
        range.memory_type = 1000;
        assert_status(rmh_adopt(heap, &range, flags), RMH_ERR_INVALID);
        assert_int_equal(fake.regions, 0);
        range.memory_type = UCS_MEMORY_TYPE_ROCM;
        assert_ok(rmh_adopt(heap, &range, flags));
        assert_int_equal(rmh_region_of(heap, range.base)->memory_type, UCS_MEMORY_TYPE_ROCM);
        assert_ok(rmh_heap_destroy(heap, 0));

        heap = heap_open_with(CONFIG()); /* whose UCX takes the range for the host's */
        assert_status(rmh_adopt(heap, &range, 0), RMH_ERR_INVALID);
        assert_ok(rmh_heap_destroy(heap, 0));
        munmap(range.base, range.length);
    }
}

static void adopted_range_is_left_out_of_dumps_or_refused(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = RMH_PLACE_NO_DUMP));
    rmh_region_t host = own_range(PROT_READ | PROT_WRITE, 0);
    assert_ok(rmh_adopt(heap, &host, 0));
    assert_true(mapping_has_flag(host.base, "dd"));
    assert_int_equal(rmh_region_of(heap, host.base)->placement, RMH_PLACE_NO_DUMP);
    rmh_region_t device = own_range(PROT_NONE, UCS_MEMORY_TYPE_ROCM);
    assert_status(rmh_adopt(heap, &device, RMH_REGISTERED), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("RMH_PLACE_NO_DUMP");
    assert_ok(rmh_heap_destroy(heap, 0));
    munmap(host.base, host.length);
    munmap(device.base, device.length);
}

static void huge_pages_are_reported_as_the_kernel_sees_them(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = RMH_PLACE_HUGE));
    const rmh_region_t *region = must_alloc_block(heap, 3 * MIB).region;
    memset(region->base, 1, region->length);
    assert_int_equal(region->length % (2 * MIB), 0);
    assert_int_equal(!!(region->placement & RMH_PLACE_HUGE), mapping_has_flag(region->base, "ht"));
    assert_int_equal(!!(region->placement & RMH_PLACE_TRANSPARENT_HUGE),
                     mapping_bytes(region->base, "AnonHugePages:") >= region->length);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void prefaulted_pool_is_resident_and_left_out_of_dumps(void **state)
{
    (void)state;
    uint64_t wanted = RMH_PLACE_PREFAULT | RMH_PLACE_NO_DUMP;
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = wanted | RMH_PLACE_LAZY));
    const rmh_region_t *region = must_alloc_block(heap, 4 * MIB).region;
    assert_int_equal(region->placement, wanted);
    assert_true(mapping_bytes(region->base, "Rss:") >= region->length);
    assert_true(mapping_has_flag(region->base, "dd"));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void lazy_pool_is_not_resident(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = RMH_PLACE_LAZY | RMH_PLACE_STRICT));
    const rmh_region_t *region = must_alloc_block(heap, 8 * MIB).region;
    assert_int_equal(region->placement, RMH_PLACE_LAZY);
    assert_true(mapping_bytes(region->base, "Rss:") < region->length);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void expandable_heap_keeps_and_reuses_its_addresses(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(CONFIG(.placement = RMH_PLACE_EXPANDABLE | RMH_PLACE_STRICT));
    rmh_block_t first = must_alloc_block(heap, 4 * MIB);
    rmh_block_t second = must_alloc_block(heap, first.region->length + 2 * MIB);
    char *base = second.region->base;
    size_t length = second.region->length;
    assert_ptr_equal(base, (char *)first.region->base + first.region->length);
    assert_int_equal(second.region->placement, RMH_PLACE_EXPANDABLE);
    memset(second.address, 1, second.size);

    assert_ok(rmh_free(heap, second.address));
    assert_int_equal(rmh_trim(heap, 0), length);
    assert_int_equal(mapping_bytes(base, "Rss:"), 0);
    assert_false(mapping_has_flag(base, "wr"));
    assert_ptr_equal(must_alloc_block(heap, length).region->base, base);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static rmh_status_t never_acquire(void *context, size_t length, rmh_region_t *region)
{
    (void)context, (void)length, (void)region;
    return RMH_ERR_NO_MEMORY;
}

static void never_release(void *context, const rmh_region_t *region)
{
    (void)context, (void)region;
}

static void wrong_placement_is_invalid(void **state)
{
    (void)state;
    assert_refused(CONFIG(.placement = 1 << 15), RMH_ERR_INVALID, "unknown flags");
    assert_refused(CONFIG(.memory_type = 1000), RMH_ERR_INVALID, "memory_type");
    assert_refused(CONFIG(.placement = RMH_PLACE_NIC, .memory_type = 1), RMH_ERR_INVALID, "choose");
    rmh_provider_t own = {
        .struct_size = sizeof own, .acquire = never_acquire, .release = never_release};
    assert_refused(CONFIG(.provider = &own, .numa_nodes = 1), RMH_ERR_INVALID, "for UCX");
}

static void environment_sets_the_placement(void **state)
{
    (void)state;
    setenv("RMH_PLACEMENT", "no_dump,strict", 1);
    setenv("RMH_NUMA_NODES", "62,63", 1);
    assert_refused(CONFIG(), RMH_ERR_UNSUPPORTED, "NUMA");
    setenv("RMH_NUMA_NODES", "64", 1);
    assert_refused(CONFIG(), RMH_ERR_INVALID, "RMH_NUMA_NODES");
    setenv("RMH_PLACEMENT", "huge,", 1);
    assert_refused(CONFIG(), RMH_ERR_INVALID, "RMH_PLACEMENT");
    unsetenv("RMH_PLACEMENT");
    unsetenv("RMH_NUMA_NODES");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_node_falls_back_or_is_refused),
        cmocka_unit_test(missing_huge_pages_fall_back_or_are_refused),
        cmocka_unit_test(missing_devices_fall_back_or_are_refused),
        cmocka_unit_test(missing_gpu_is_refused_at_creation),
        cmocka_unit_test(adopted_device_range_never_passes_for_the_hosts),
        cmocka_unit_test(adopted_range_is_left_out_of_dumps_or_refused),
        cmocka_unit_test(huge_pages_are_reported_as_the_kernel_sees_them),
        cmocka_unit_test(prefaulted_pool_is_resident_and_left_out_of_dumps),
        cmocka_unit_test(lazy_pool_is_not_resident),
        cmocka_unit_test(expandable_heap_keeps_and_reuses_its_addresses),
        cmocka_unit_test(wrong_placement_is_invalid),
        cmocka_unit_test(environment_sets_the_placement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
