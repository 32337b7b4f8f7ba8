/*
 * A program for test_checkers.sh. Each function named bug_ makes exactly one bad write, and every
 * other access here is one that the manual allows.
 */
#include <rmaheap.h>
#include <rmaheap_remote.h>

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)
#define RANGE (512 * PAGE)
#define MUST(condition) must(condition, __LINE__)
#define OK(call) MUST((call) == RMH_OK)

static rmh_heap_t *heap;

static void must(int condition, int line)
{
    if (!condition) {
        (void)fprintf(stderr, "line %d failed: %s\n", line, rmh_last_error());
        abort();
    }
}

static char *filled(rmh_block_t block)
{
    return memset(block.address, 1, block.size);
}

static char *small(size_t size)
{
    char *address = rmh_alloc(heap, size);
    MUST(address != NULL);
    return memset(address, 1, size);
}

static char *large(size_t size)
{
    rmh_block_t block;
    OK(rmh_alloc_block(heap, size, 0, RMH_ZERO, &block));
    return filled(block);
}

static void bug_after_free(void)
{
    char *address = small(100);
    OK(rmh_free(heap, address));
    address[0] = 1;
}

static void bug_past_request(void)
{
    small(100)[100] = 1;
}

static void bug_towards_live_neighbour(void)
{
    char *first = small(64);
    small(64);
    first[64] = 1;
}

static void bug_past_usable_size(void)
{
    char *address = small(3000);
    rmh_block_t block;
    OK(rmh_block_of(heap, address, &block));
    filled(block)[block.size] = 1;
}

static void bug_in_batch(void)
{
    void *addresses[3];
    OK(rmh_alloc_batch(heap, 200, 0, 0, 3, addresses));
    memset(addresses[1], 1, 200);
    ((char *)addresses[1])[200] = 1;
}

static void bug_after_explicit_cache(void)
{
    rmh_cache_t *cache;
    rmh_block_t block;
    OK(rmh_cache_create(heap, &cache));
    for (int i = 0; i < 4; i++) {
        OK(rmh_cache_alloc(cache, 500, 0, 0, &block));
        OK(rmh_cache_free(cache, filled(block)));
    }
    *(char *)block.address = 1;
    rmh_cache_destroy(cache);
}

static void bug_after_last_reference(void)
{
    char *address = small(100);
    OK(rmh_retain(heap, address, NULL));
    OK(rmh_free(heap, address));
    address[0] = 1;
    OK(rmh_free_sized(heap, address, 100));
    address[1] = 1;
}

static void bug_after_deferred_free(void)
{
    char *address = small(100);
    OK(rmh_free_deferred(heap, address));
    address[0] = 1;
    OK(rmh_drained(heap, address));
    address[1] = 1;
}

static void bug_after_loan(void)
{
    rmh_peer_t *peer;
    rmh_descriptor_t descriptor;
    char *address = small(100);
    OK(rmh_peer_add(heap, 1, &peer));
    OK(rmh_lend(peer, address, 100, &descriptor));
    rmh_peer_drop(peer);
    address[0] = 1;
}

static void bug_after_shrinking(void)
{
    rmh_block_t block;
    char *address = large(20 * PAGE);
    OK(rmh_resize(heap, address, 40 * PAGE, &block));
    OK(rmh_resize(heap, filled(block), 10 * PAGE, &block));
    filled(block)[30 * PAGE] = 1;
}

static void bug_after_moving(void)
{
    rmh_block_t block;
    char *address = small(100);
    OK(rmh_realloc(heap, address, 1000, 0, RMH_ZERO, &block));
    filled(block);
    address[0] = 1;
}

static void bug_after_vector(void)
{
    char *first = large(200 * PAGE);
    large(100 * PAGE);
    OK(rmh_free(heap, first));
    rmh_block_t pieces[4];
    size_t count;
    OK(rmh_alloc_vector(heap, 400 * PAGE, 0, PAGE, RMH_ZERO, pieces, 4, &count));
    MUST(count == 2);
    filled(pieces[0]);
    OK(rmh_free(heap, filled(pieces[1])));
    *(char *)pieces[1].address = 1;
}

static void bug_beside_placed_block(void)
{
    char *base = large(RANGE);
    OK(rmh_free(heap, base));
    rmh_block_t block;
    OK(rmh_alloc_at(heap, base + PAGE, PAGE, &block));
    filled(block)[-1] = 1;
}

static uint64_t any_cost(void *context, const rmh_victim_t *victim)
{
    (void)context;
    return victim->size;
}

static void evict(void *context, const rmh_victim_t *victim)
{
    (void)context;
    OK(rmh_free(heap, memset(victim->address, 1, victim->size)));
}

static void bug_after_eviction(void)
{
    char *victim = small(RANGE - 100);
    rmh_eviction_t request = {.struct_size = sizeof request, .size = 20 * PAGE, .cost = any_cost};
    rmh_block_t block;
    OK(rmh_alloc_evicting(heap, &request, evict, 0, &block));
    filled(block);
    victim[RANGE / 2] = 1;
}

static void bug_after_trim(void)
{
    char *base = large(RANGE);
    uint64_t id = rmh_region_of(heap, base)->id;
    OK(rmh_free(heap, base));
    OK(rmh_drain_pool(heap, id));
    memset(base, 1, RANGE);
    OK(rmh_adopt(heap, &(rmh_region_t){.base = base, .length = RANGE}, 0));
    base[0] = 1;
}

static void leak_a_block(void)
{
    small(700); /* The pool's own record points to its first block. */
    small(700);
    small(700);
}

static char *map_range(int protection)
{
    return mmap(NULL, RANGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static rmh_status_t attach(const rmh_registration_t *registration, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    (void)registration, (void)region, (void)keys;
    return RMH_OK;
}

static void detach(const rmh_registration_t *registration, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)registration, (void)region, (void)keys;
}

static char *start(void)
{
    rmh_registration_t for_peers = {.kind = RMH_KIND_USER, .attach = attach, .detach = detach};
    char *range = map_range(PROT_READ | PROT_WRITE);
    rmh_config_t config = {.struct_size = sizeof config,
                           .flags = RMH_NO_UCX | RMH_ADOPTED_ONLY,
                           .registrations = &for_peers,
                           .registration_count = 1};
    OK(rmh_heap_create(&config, &heap));
    OK(rmh_adopt(heap, &(rmh_region_t){.base = range, .length = RANGE}, 0));
    return range;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    MUST(length == RANGE);
    *region = *(const rmh_region_t *)context;
    return RMH_OK;
}

static void release(void *context, const rmh_region_t *region)
{
    (void)context;
    MUST(munmap(region->base, region->length) == 0);
}

/* A checker that watched this pool would report the write. */
static void leave_alone(int protection, uint64_t memory_type)
{
    rmh_region_t region = {
        .base = map_range(protection), .length = RANGE, .memory_type = memory_type};
    rmh_provider_t provider = {
        .struct_size = sizeof provider, .context = &region, .acquire = acquire, .release = release};
    rmh_config_t config = {
        .struct_size = sizeof config, .provider = &provider, .initial_bytes = RANGE};
    OK(rmh_heap_create(&config, &heap));
    MUST(mprotect(region.base, RANGE, PROT_READ | PROT_WRITE) == 0);
    OK(rmh_free(heap, small(100)));
    memset(region.base, 1, RANGE);
    OK(rmh_heap_destroy(heap, 0));
}

int main(void)
{
    void (*const bugs[])(void) = {
        bug_after_free,
        bug_past_request,
        bug_towards_live_neighbour,
        bug_past_usable_size,
        bug_in_batch,
        bug_after_explicit_cache,
        bug_after_last_reference,
        bug_after_shrinking,
        bug_after_moving,
        bug_after_vector,
        bug_beside_placed_block,
        bug_after_eviction,
        bug_after_trim,
        bug_after_loan,
        bug_after_deferred_free,
    };
    for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++) {
        char *range = start();
        bugs[i]();
        OK(rmh_heap_destroy(heap, RMH_FORCE));
        memset(range, 0, RANGE);
    }
    leave_alone(PROT_NONE, 0);
    leave_alone(PROT_READ | PROT_WRITE, 1);
    start();
    leak_a_block();
    return 0;
}
