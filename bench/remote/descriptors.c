/* Making and resolving descriptors, for blocks in several pools and in a scattered order. */
#include "costs.h"
#include "harness/fail.h"
#include "harness/status.h"
#include "harness/stopwatch.h"
#include "pairing.h"

enum {
    BLOCKS = 1024,
    STRIDE = 389, /* shares no factor with BLOCKS */
    BLOCK_BYTES = 16 << 10,
    POOL_BYTES = 2 << 20
};

static pairing_t pairing;
static rmh_block_t blocks[BLOCKS];
static rmh_descriptor_t descriptors[BLOCKS];

static void describe_all(void)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        require_ok(rmh_describe(pairing.heap, blocks[i].address, BLOCK_BYTES, &descriptors[i]));
    }
}

static void resolve_all(void)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        rmh_target_t target;
        require_ok(rmh_resolve(pairing.remote, &descriptors[i], 0, BLOCK_BYTES, &target));
        if (target.address != (uintptr_t)blocks[i].address) {
            fail("a descriptor resolved to another block");
        }
    }
}

static void unpack_all(void)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        ucp_rkey_h key;
        require_ucx(ucp_ep_rkey_unpack(pairing.endpoint, blocks[i].region->rkey, &key),
                    "unpack a key");
        ucp_rkey_destroy(key);
    }
}

static double ns_per_block(void (*visit_all)(void), double seconds)
{
    visit_all();
    uint64_t start = stopwatch_ns();
    double elapsed;
    size_t visits = 0;
    do {
        visit_all();
        visits += BLOCKS;
        elapsed = (double)(stopwatch_ns() - start);
    } while (elapsed < seconds * 1e9);
    return elapsed / (double)visits;
}

descriptor_costs_t measure_descriptors(double seconds)
{
    pairing_open(&pairing, POOL_BYTES, 0);
    for (size_t i = 0; i < BLOCKS; i++) {
        require_ok(rmh_alloc_block(pairing.heap, BLOCK_BYTES, 0, 0, &blocks[i * STRIDE % BLOCKS]));
    }
    pairing_tell_news(&pairing);
    descriptor_costs_t costs;
    costs.describe_ns = ns_per_block(describe_all, seconds);
    costs.resolve_ns = ns_per_block(resolve_all, seconds);
    costs.unpack_ns = ns_per_block(unpack_all, seconds);
    pairing_close(&pairing, BLOCKS);
    return costs;
}
