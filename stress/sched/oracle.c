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

struct range {
    uintptr_t start;
    size_t length;
};

static struct {
    size_t max_bytes;
    bool adjacent;
    size_t bytes;
    size_t registrations;
    struct range regions[MAX_REGIONS];
    size_t region_count;
    size_t block_count;
} oracle;

static rmh_block_t blocks[MAX_BLOCKS];

/* A region that shares a byte with the range, or NULL. */
static struct range *region_at(uintptr_t start, size_t length)
{
    for (struct range *region = oracle.regions; region < oracle.regions + oracle.region_count;
         region++) {
        if (start < region->start + region->length && region->start < start + length) {
            return region;
        }
    }
    return NULL;
}

static uintptr_t place(size_t length)
{
    uintptr_t start = FIRST_REGION + (oracle.adjacent && oracle.registrations == 0 ? PAGE : 0);
    while (region_at(start, length)) {
        start += oracle.adjacent ? PAGE : REGION_SPACING;
    }
    return start;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    sync_fence(); /* A registration is a system call, and a place to be preempted. */
    oracle.bytes += length;
    if (oracle.max_bytes && oracle.bytes > oracle.max_bytes) {
        fault("%zu bytes are registered under a cap of %zu", oracle.bytes, oracle.max_bytes);
    }
    if (oracle.region_count == MAX_REGIONS) {
        fault("the case needs more pools than the oracle has");
    }
    uintptr_t start = place(length);
    oracle.regions[oracle.region_count++] = (struct range){start, length};
    oracle.registrations++;
    region->base = (void *)start;
    region->length = length;
    return RMH_OK;
}

static void release(void *context, const rmh_region_t *region)
{
    (void)context;
    sync_fence();
    for (size_t i = 0; i < oracle.block_count; i++) {
        if ((uintptr_t)blocks[i].address - (uintptr_t)region->base < region->length) {
            fault("a pool is released under the live block at %p", blocks[i].address);
        }
    }
    struct range *known = region_at((uintptr_t)region->base, 1);
    if (!known || known->start != (uintptr_t)region->base || known->length != region->length) {
        fault("the pool at %p is released twice", region->base);
    }
    *known = oracle.regions[--oracle.region_count];
    oracle.bytes -= region->length;
}

const rmh_provider_t *oracle_reset(size_t max_bytes, bool adjacent)
{
    static const rmh_provider_t PROVIDER = {sizeof PROVIDER, NULL, acquire, release, 0};
    memset(&oracle, 0, sizeof oracle);
    oracle.max_bytes = max_bytes;
    oracle.adjacent = adjacent;
    return &PROVIDER;
}

size_t oracle_registrations(void)
{
    return oracle.registrations;
}

void record_block(rmh_block_t block)
{
    uintptr_t start = (uintptr_t)block.address;
    const struct range *region = region_at(start, 1);
    if (!region || start + block.size > region->start + region->length || !block.region ||
        (uintptr_t)block.region->base != region->start) {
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
