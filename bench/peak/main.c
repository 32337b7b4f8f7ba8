/*
 * rmh-peak: registered memory through a peak of demand and then a lowered cap, a line for each
 * step.
 *
 * Every allocator gets the same requests. Nothing is timed, and the memory is only address space.
 */
#include "harness/fail.h"
#include "harness/script.h"
#include "harness/source.h"
#include "peak.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_BLOCKS = 3000,
    PEAK_BLOCKS = 4 * USUAL_BLOCKS,
    BLOCKS_PER_STEP = USUAL_BLOCKS / 2, /* are replaced, and as many may be added or freed */
    PEAK_STARTS = 10,
    PEAK_ENDS = 25,
    CAP_STARTS = 60,
    STEPS = 100,
    CAP_BYTES = 320 * MIB,
};

static const shape_t SIZES = {.least = 16 * KIB, .most = 256 * KIB, .log_uniform = true};

static const shrinker_t *allocator;
static struct {
    void *block; /* NULL if it was refused */
    uint32_t size;
} slots[PEAK_BLOCKS];
static uint32_t used;
static uint64_t state = 1, refusals;
static size_t requested_bytes;

static void add_block(void)
{
    const uint32_t size = random_size(&state, SIZES);
    void *block = allocator->alloc(size);
    slots[used].block = block;
    slots[used++].size = size;
    requested_bytes += block != NULL ? size : 0;
    refusals += block == NULL;
}

static void free_random_block(void)
{
    const uint32_t slot = random_between(&state, 0, --used);
    if (slots[slot].block != NULL) {
        allocator->free(slots[slot].block);
        requested_bytes -= slots[slot].size;
    }
    slots[slot] = slots[used];
}

static void work_towards(uint32_t blocks)
{
    for (unsigned i = 0; i < BLOCKS_PER_STEP; i++) {
        free_random_block();
        add_block();
        if (used < blocks) {
            add_block();
        } else if (used > blocks) {
            free_random_block();
        }
    }
}

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    allocator = strcmp(name, shrinker_rmaheap.name) == 0 ? &shrinker_rmaheap : &shrinker_jemalloc;
    if (strcmp(name, allocator->name) != 0) {
        fputs("Usage: rmh-peak rmaheap|jemalloc-ucx\n", stderr);
        return EXIT_USAGE;
    }
    allocator->open(source_open(&(source_settings_t){.unbacked = true}));
    while (used < USUAL_BLOCKS) {
        add_block();
    }
    puts("registered_bytes requested_bytes cap_bytes registrations refusals");
    for (unsigned step = 0; step < STEPS; step++) {
        work_towards(step >= PEAK_STARTS && step < PEAK_ENDS ? PEAK_BLOCKS : USUAL_BLOCKS);
        const size_t cap = step >= CAP_STARTS ? CAP_BYTES : 0;
        allocator->shrink(cap);
        printf("%zu %zu %zu %" PRIu64 " %" PRIu64 "\n", source_registered_bytes(), requested_bytes,
               cap, source_registrations(), refusals);
    }
    return EXIT_SUCCESS;
}
