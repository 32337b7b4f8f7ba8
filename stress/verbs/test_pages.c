/*
 * Pinned pools lie on the node and in the pages that were asked for. It needs the guest of
 * ci/verbs: two nodes, with 128 MiB of huge pages each. An argument selects tests by name.
 */
#include "device.h"
#include "peer.h"
#include "support/fixture.h"
#include "support/mappings.h"

#include <sched.h>

static rmh_heap_t *open_placed(uint64_t placement, uint64_t nodes)
{
    return heap_open_with(CONFIG(.placement = placement, .numa_nodes = nodes));
}

/* The put shows that the NIC and the CPU still mean the same pages. */
static const rmh_region_t *pool_on_node(rmh_heap_t *heap, size_t size, int node)
{
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, size, 0, 0, &block));
    for (size_t offset = 0; offset < block.region->length; offset += 256 * KIB) {
        assert_int_equal(node_of((char *)block.region->base + offset), node);
    }
    struct peer peer;
    peer_open(&peer, heap);
    ucp_rkey_h key = peer_unpack(&peer, block.region);
    assert_int_equal(peer_put(&peer, 7, block.address, key), UCS_OK);
    assert_int_equal(*(volatile uint64_t *)block.address, 7);
    ucp_rkey_destroy(key);
    peer_close(&peer);
    return block.region;
}

static void run_on_node(int node)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(node, &cpus);
    assert_int_equal(sched_setaffinity(0, sizeof cpus, &cpus), 0);
}

static void assert_placed(uint64_t placement, uint64_t nodes, int node)
{
    rmh_heap_t *heap = open_placed(placement | RMH_PLACE_STRICT, nodes);
    const rmh_region_t *region = pool_on_node(heap, 4 * MIB, node);
    assert_int_equal(region->placement, placement);
    if (placement & RMH_PLACE_HUGE) {
        assert_int_equal(mapping_bytes(region->base, "KernelPageSize:"), 2 * MIB);
    }
    if (placement & RMH_PLACE_TRANSPARENT_HUGE) {
        assert_true(mapping_bytes(region->base, "AnonHugePages:") >= region->length);
    }
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void numa_binds_to_the_named_node_or_else_the_local_one(void **state)
{
    (void)state;
    run_on_node(0);
    assert_placed(RMH_PLACE_NUMA, 1 << 1, 1);
    assert_placed(RMH_PLACE_NUMA | RMH_PLACE_EXPANDABLE, 1 << 1, 1);
    run_on_node(1);
    assert_placed(RMH_PLACE_NUMA, 0, 1);
}

static void huge_pages_come_from_the_named_node(void **state)
{
    (void)state;
    run_on_node(0);
    assert_placed(RMH_PLACE_NUMA | RMH_PLACE_HUGE, 1 << 1, 1);
    assert_placed(RMH_PLACE_NUMA | RMH_PLACE_TRANSPARENT_HUGE, 1 << 1, 1);
}

/* The two nodes together have enough, so the mapping succeeds and a touch would raise SIGBUS. */
static void huge_pages_that_the_node_lacks_fall_back_or_are_refused(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_placed(RMH_PLACE_HUGE, 1 << 1);
    assert_int_equal(pool_on_node(heap, 130 * MIB, 1)->placement,
                     RMH_PLACE_NUMA | RMH_PLACE_TRANSPARENT_HUGE);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));

    heap = open_placed(RMH_PLACE_HUGE | RMH_PLACE_STRICT, 1 << 1);
    assert_status(try_alloc(heap, 130 * MIB, 0, 0), RMH_ERR_NO_MEMORY);
    assert_error_mentions("nr_hugepages");
    assert_ok(rmh_heap_destroy(heap, 0));
}

int main(int argc, char **argv)
{
    skip_without_verbs();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numa_binds_to_the_named_node_or_else_the_local_one),
        cmocka_unit_test(huge_pages_come_from_the_named_node),
        cmocka_unit_test(huge_pages_that_the_node_lacks_fall_back_or_are_refused),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
