/*
 * mimalloc on UCX-registered arenas, with a heap per thread: mi_heap_malloc and mi_free.
 *
 * The library is opened privately and may take no blocks from the system, so the arenas serve
 * these heaps alone and the process keeps its malloc. That stands in for mimalloc's `exclusive`
 * flag, which ties a heap to one arena and so would keep it from growing.
 *
 * A refused thread adds an arena of whole segments, whatever the workload's pool size. mimalloc
 * writes in its blocks, so it cannot run the server workloads. Its metadata is in the arenas.
 */
#include "contender.h"
#include "harness/fail.h"
#include "harness/keymap.h"
#include "harness/skip.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEGMENT_BYTES = 32 << 20,  /* an arena's least size, and its alignment */
    HEADER_BYTES = 1 << 20,    /* at most, of a segment */
    HUGE_STEP_BYTES = 4 << 20, /* at most, by which a block is rounded */
    /* mimalloc takes only 64 arenas, so those after this many each add a quarter. */
    SMALLEST_ARENAS = 48
};

static struct {
    void *(*heap_malloc)(void *heap, size_t size);
    void *(*heap_malloc_aligned)(void *heap, size_t size, size_t alignment);
    void (*free)(void *block);
    void *(*heap_get_default)(void);
    bool (*manage_os_memory)(void *start, size_t size, bool committed, bool pinned, bool zeroed,
                             int numa_node);
} calls;

static bool is_fixed;
static atomic_uint arenas;

static void bind_call(void *library, const char *symbol, void *function)
{
    void *address = dlsym(library, symbol);
    if (address == NULL) {
        fail("mimalloc has no %s", symbol);
    }
    memcpy(function, &address, sizeof address);
}

/* Options go by name, since their numbers differ between versions. */
static void load(void)
{
    static const char *const options[][2] = {
        {"MIMALLOC_LIMIT_OS_ALLOC", "1"},
        {"MIMALLOC_ARENA_RESERVE", "0"},
        {"MIMALLOC_ALLOW_DECOMMIT", "0"},
        {"MIMALLOC_EAGER_COMMIT_DELAY", "0"}, /* or a thread's first segment shuns pinned arenas */
    };
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++) {
        setenv(options[i][0], options[i][1], 1);
    }
    void *library = dlopen("libmimalloc.so.2", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        skip_sample("its library is not installed");
    }
    bind_call(library, "mi_heap_malloc", &calls.heap_malloc);
    bind_call(library, "mi_heap_malloc_aligned", &calls.heap_malloc_aligned);
    bind_call(library, "mi_free", &calls.free);
    bind_call(library, "mi_heap_get_default", &calls.heap_get_default);
    bind_call(library, "mi_manage_os_memory", &calls.manage_os_memory);
    if (calls.heap_malloc(calls.heap_get_default(), 1) != NULL) {
        skip_sample("this mimalloc hands out memory from outside its arenas");
    }
}

static bool add_arena(size_t bytes)
{
    rmh_region_t region = {0};
    if (bytes == 0 || source_acquire_aligned(bytes, SEGMENT_BYTES, &region) != RMH_OK) {
        return false;
    }
    keymap_add(&region);
    if (!calls.manage_os_memory(region.base, bytes, true, true, true, -1)) {
        fail("mimalloc refused an arena of %zu bytes, after %u others", bytes,
             atomic_load(&arenas));
    }
    atomic_fetch_add(&arenas, 1);
    return true;
}

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static size_t next_arena_bytes(size_t size)
{
    size_t step = size < SEGMENT_BYTES ? HEADER_BYTES : HUGE_STEP_BYTES;
    size_t needed = round_up(size, step) + HEADER_BYTES;
    size_t least = atomic_load(&arenas) < SMALLEST_ARENAS ? 0 : source_registered_bytes() / 4;
    return round_up(needed > least ? needed : least, SEGMENT_BYTES);
}

/* A segment has one owner, so threads that are refused together each need an arena. */
__attribute__((cold, noinline)) static void *grow_and_alloc(void *heap, size_t size)
{
    void *block = NULL;
    while (block == NULL && !is_fixed && add_arena(next_arena_bytes(size))) {
        block = calls.heap_malloc(heap, size);
    }
    return block;
}

static void open_arenas(const source_settings_t *memory)
{
    load();
    source_open(memory);
    is_fixed = memory->fixed_bytes != 0;
    if (is_fixed && !add_arena(memory->fixed_bytes / SEGMENT_BYTES * SEGMENT_BYTES)) {
        skip_sample("it cannot register a fixed heap of this size in segments of 32 MiB");
    }
}

static void *attach(unsigned index)
{
    (void)index;
    return calls.heap_get_default();
}

static void *alloc_block(void *local, size_t size)
{
    void *block = calls.heap_malloc(local, size);
    return block != NULL ? block : grow_and_alloc(local, size);
}

static void *alloc_aligned(void *local, size_t size, size_t alignment)
{
    void *block = calls.heap_malloc_aligned(local, size, alignment);
    if (block == NULL && !is_fixed && add_arena(next_arena_bytes(size + alignment))) {
        block = calls.heap_malloc_aligned(local, size, alignment);
    }
    return block;
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    calls.free(block);
}

static const contender_t mimalloc_ucx = {
    .name = "mimalloc-ucx",
    .summary = "mimalloc with a heap per thread, confined to UCX-registered arenas that are added "
               "32 MiB at a time",
    .kind = CONTENDER_REGISTERED,
#ifdef BENCH_SANITIZED
    .absent = "a sanitizer cannot follow mimalloc in this build",
#endif
    .open = open_arenas,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
    .alloc_aligned = alloc_aligned,
    .free_aligned = free_block,
    .region_of = keymap_region_of,
    .usage = usage_of_source,
};
CONTENDER(mimalloc_ucx)
