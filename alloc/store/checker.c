#include "alloc/store/checker.h"

#ifdef RMH_MEMORY_CHECKERS

#include <execinfo.h>
#include <stdio.h>
#include <valgrind/memcheck.h>

/* Weak, so that one library serves programs with and without AddressSanitizer. */
#define FROM_ASAN __attribute__((weak, visibility("default")))
FROM_ASAN void __asan_poison_memory_region(const volatile void *address, size_t size);
FROM_ASAN void __asan_unpoison_memory_region(const volatile void *address, size_t size);
FROM_ASAN void __asan_set_error_report_callback(void (*callback)(const char *report));
FROM_ASAN void *__asan_get_report_address(void);
FROM_ASAN void __sanitizer_symbolize_pc(void *pc, const char *format, char *text, size_t size);

/* AddressSanitizer keeps stacks for malloc alone, so the latest allocations and frees are here. */
enum {
    HISTORY_LENGTH = 1 << 16,
    FRAMES_MAX = 16
};
static struct moment {
    uintptr_t address;
    size_t size;
    bool is_free;
    int depth;
    void *frames[FRAMES_MAX];
} history[HISTORY_LENGTH];
static atom_u64 moments;

static void remember(uintptr_t address, size_t size, bool is_free)
{
    if (__asan_poison_memory_region) {
        struct moment *moment = &history[atom_add(&moments, 1) % HISTORY_LENGTH];
        *moment = (struct moment){.address = address, .size = size, .is_free = is_free};
        moment->depth = backtrace(moment->frames, FRAMES_MAX);
    }
}

/* Adds to AddressSanitizer's report the life of the last block that had the bad address. */
static void finish_report(const char *report)
{
    (void)report;
    uintptr_t address = (uintptr_t)__asan_get_report_address();
    uint64_t now = atom_load(&moments, SEQ_CST);
    for (uint64_t age = 1; age <= min_size(now, HISTORY_LENGTH); age++) {
        const struct moment *moment = &history[(now - age) % HISTORY_LENGTH];
        if (address - moment->address >= moment->size) {
            continue;
        }
        (void)fprintf(stderr, "rmaheap: the address is %zu bytes inside a block of %zu, %s at:\n",
                      address - moment->address, moment->size,
                      moment->is_free ? "freed" : "allocated");
        for (int i = 0; i < moment->depth; i++) {
            char text[256];
            __sanitizer_symbolize_pc(moment->frames[i], "%p %F %L", text, sizeof text);
            (void)fprintf(stderr, "    #%d %s\n", i, text);
        }
        if (!moment->is_free) {
            return;
        }
    }
}

bool checker_is_running(void)
{
    return __asan_poison_memory_region || RUNNING_ON_VALGRIND;
}

/* Open bytes count as initialised, since Valgrind does not see what a peer or a NIC writes. */
static void open_bytes(const void *address, size_t size)
{
    (void)VALGRIND_MAKE_MEM_DEFINED(address, size);
    if (__asan_unpoison_memory_region) {
        __asan_unpoison_memory_region(address, size);
    }
}

static void close_bytes(const void *address, size_t size)
{
    (void)VALGRIND_MAKE_MEM_NOACCESS(address, size);
    if (__asan_poison_memory_region) {
        __asan_poison_memory_region(address, size);
    }
}

/* Asks the kernel's list of mappings, because the heap never touches a pool. */
static bool is_writable(uintptr_t start, uintptr_t end)
{
    int cancel_state = sync_cancel_disable();
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t capacity = 0;
    while (maps && start < end && getline(&line, &capacity, maps) > 0) {
        char *rest;
        uintptr_t from = strtoull(line, &rest, 16);
        uintptr_t to = strtoull(rest + 1, &rest, 16);
        if (from <= start && start < to && rest[1] == 'r' && rest[2] == 'w') {
            start = to;
        }
    }
    free(line);
    if (maps) {
        (void)fclose(maps);
    }
    sync_cancel_restore(cancel_state);
    return start >= end;
}

void checker_add_pool(struct pool *pool)
{
    const rmh_region_t *region = &pool->region;
    uintptr_t base = (uintptr_t)region->base;
    if (checker_is_running() && region->memory_type == 0 &&
        is_writable(base, base + region->length)) {
        if (__asan_set_error_report_callback) {
            __asan_set_error_report_callback(finish_report);
        }
        VALGRIND_CREATE_MEMPOOL(pool, 0, true);
        close_bytes(region->base, region->length);
        atom_store(&pool->watched, 1, SEQ_CST);
    }
}

static bool is_watched(const struct pool *pool)
{
    return atom_load(&pool->watched, SEQ_CST);
}

void checker_remove_pool(struct pool *pool)
{
    if (atom_swap(&pool->watched, 0)) {
        VALGRIND_DESTROY_MEMPOOL(pool);
        open_bytes(pool->region.base, pool->region.length);
    }
}

void checker_alloc(const rmh_block_t *block)
{
    if (is_watched((const struct pool *)block->region)) {
        remember((uintptr_t)block->address, block->size, false);
        VALGRIND_MEMPOOL_ALLOC(block->region, block->address, block->size);
        open_bytes(block->address, block->size);
    }
}

void checker_narrow(const rmh_block_t *block, size_t requested)
{
    requested = max_size(requested, 1);
    expects(requested <= block->size);
    if (is_watched((const struct pool *)block->region)) {
        close_bytes((char *)block->address + requested, block->size - requested);
    }
}

void checker_resize(const rmh_block_t *block, size_t usable)
{
    if (is_watched((const struct pool *)block->region)) {
        checker_narrow(block, min_size(usable, block->size));
        VALGRIND_MEMPOOL_CHANGE(block->region, block->address, block->address, usable);
        open_bytes(block->address, usable);
    }
}

void checker_free(const struct map *map, uintptr_t address, size_t usable)
{
    const struct pool *pool = map_pool_of_held(map, address);
    if (is_watched(pool)) {
        remember(address, usable, true);
        VALGRIND_MEMPOOL_FREE(pool, address);
        close_bytes((void *)address, usable);
    }
}

void checker_widen(const struct map *map, uintptr_t address, size_t usable)
{
    if (!checker_is_running()) {
        return;
    }
    sync_read_begin();
    const struct pool *pool = map_pool(map, address);
    if (pool && is_watched(pool) && span_is_live(map, address)) {
        open_bytes((void *)address, usable);
    }
    sync_read_end();
}

#endif
