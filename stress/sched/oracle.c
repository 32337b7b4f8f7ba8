#include "oracle.h"

#include "atomics/sync.h"
#include "case.h"

#include <string.h>

#define FIRST_REGION ((uintptr_t)1 << 44)
#define REGION_SPACING (16 * MIB)

enum {
    MAX_REGIONS = 256,
    MAX_BLOCKS = 1024
};

static struct {
    size_t max_bytes;
    size_t bytes;
    size_t regions[MAX_REGIONS]; /* lengths; 0 where there is none */
    size_t block_count;
} oracle;

static rmh_block_t blocks[MAX_BLOCKS];

static size_t slot_of(const void *address)
{
    return ((uintptr_t)address - FIRST_REGION) / REGION_SPACING;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    sync_fence(); /* A registration is a system call, and a place to be preempted. */
    size_t slot = 0;
    while (slot < MAX_REGIONS && oracle.regions[slot] != 0) {
        slot++;
    }
    oracle.bytes += length;
    if (oracle.max_bytes && oracle.bytes > oracle.max_bytes) {
        fault("%zu bytes are registered under a cap of %zu", oracle.bytes, oracle.max_bytes);
    }
    if (slot == MAX_REGIONS || length > REGION_SPACING) {
        fault("the case needs more or larger pools than the oracle has");
    }
    oracle.regions[slot] = length;
    region->base = (void *)(FIRST_REGION + slot * REGION_SPACING);
    region->length = length;
    return RMH_OK;
}

static void release(void *context, const rmh_region_t *region)
{
    (void)context;
    sync_fence();
    size_t slot = slot_of(region->base);
    for (size_t i = 0; i < oracle.block_count; i++) {
        if (slot_of(blocks[i].address) == slot) {
            fault("a pool is released under the live block at %p", blocks[i].address);
        }
    }
    if (oracle.regions[slot] != region->length) {
        fault("the pool at %p is released twice", region->base);
    }
    oracle.regions[slot] = 0;
    oracle.bytes -= region->length;
}

const rmh_provider_t *oracle_reset(size_t max_bytes)
{
    static const rmh_provider_t PROVIDER = {sizeof PROVIDER, NULL, acquire, release, 0};
    memset(&oracle, 0, sizeof oracle);
    oracle.max_bytes = max_bytes;
    return &PROVIDER;
}

void record_block(rmh_block_t block)
{
    uintptr_t start = (uintptr_t)block.address;
    size_t slot = slot_of(block.address);
    if (slot >= MAX_REGIONS || start % REGION_SPACING + block.size > oracle.regions[slot] ||
        !block.region || slot_of(block.region->base) != slot) {
        fault("the block at %p is not inside its region, or that is not registered", block.address);
    }
    for (size_t i = 0; i < oracle.block_count; i++) {
        uintptr_t other = (uintptr_t)blocks[i].address;
        if (start < other + blocks[i].size && other < start + block.size) {
            fault("overlap: %zu bytes at %p, and %zu at %p", block.size, block.address,
                  blocks[i].size, blocks[i].address);
        }
    }
    if (oracle.block_count == MAX_BLOCKS) {
        fault("the case holds more blocks than the oracle can record");
    }
    blocks[oracle.block_count++] = block;
}

void forget_block(const void *address)
{
    for (size_t i = 0; i < oracle.block_count; i++) {
        if (blocks[i].address == address) {
            blocks[i] = blocks[--oracle.block_count];
            return;
        }
    }
    fault("the case frees %p, which it does not hold", address);
}

size_t oracle_live_blocks(void)
{
    return oracle.block_count;
}

void *oracle_any_block(void)
{
    return blocks[0].address;
}

void oracle_require_no_regions(void)
{
    if (oracle.bytes != 0) {
        fault("%zu bytes stay registered after the heap is destroyed", oracle.bytes);
    }
}
