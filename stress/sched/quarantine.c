#include "quarantine.h"

#include "alloc/base/vm.h"
#include "alloc/store/pool.h"
#include "engine.h"
#include "fault.h"
#include "mappings.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_RANGES = 4096
};

void __wrap_vm_release(void *start, size_t length);
void __wrap_pool_destroy(struct pool *pool);
void *__wrap_calloc(size_t count, size_t size);
size_t __wrap_vm_page_size(void);

static struct range {
    char *start;
    size_t length;
    bool mapped;
    int freer; /* one of the case's threads, or NO_THREAD */
} ranges[MAX_RANGES];
static size_t range_count;

static void hold(struct range range)
{
    if (quarantine_holds(range.start) || range_count == MAX_RANGES) {
        fault("metadata is freed twice, or more than %d times in one run", MAX_RANGES);
    }
    range.freer = engine_self();
    ranges[range_count++] = range;
}

void __wrap_vm_release(void *start, size_t length)
{
    hold((struct range){start, length, true});
}

void __wrap_pool_destroy(struct pool *pool)
{
    hold((struct range){(char *)pool, sizeof *pool, false});
}

/* Page-aligned, so that an offset in a page names the same field in every run. */
void *__wrap_calloc(size_t count, size_t size)
{
    void *memory = aligned_alloc(PAGE_BYTES, round_up(count * size, PAGE_BYTES));
    return memory ? memset(memory, 0, count * size) : NULL;
}

/* The cases count in the heap's own pages, on any system. */
size_t __wrap_vm_page_size(void)
{
    return PAGE_BYTES;
}

static const struct range *range_of(const void *address)
{
    for (size_t i = 0; i < range_count; i++) {
        if ((uintptr_t)address - (uintptr_t)ranges[i].start < ranges[i].length) {
            return &ranges[i];
        }
    }
    return NULL;
}

bool quarantine_holds(const void *address)
{
    return range_of(address);
}

bool quarantine_freed_by_another(const void *address, int thread)
{
    const struct range *range = range_of(address);
    return range && range->freer != NO_THREAD && range->freer != thread;
}

void quarantine_clear(void)
{
    while (range_count > 0) {
        struct range range = ranges[--range_count];
        if (range.mapped) {
            mappings_keep(range.start, range.length);
        } else {
            free(range.start);
        }
    }
}
