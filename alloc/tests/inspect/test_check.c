/* The audit finds each kind of damage and names it; the counters say which slow paths ran. */

#include "alloc/blocks/marks.h"
#include "alloc/core/heap.h"
#include "support/fixture.h"

#include <string.h>

enum {
    SMALL = 64,
    LONG_PAGES = 3
};

/* One pool, with a slab whose blocks are live, cached and free, and a block of several pages. */
struct scene {
    fake_provider_t fake;
    rmh_heap_t *heap;
    struct pool *pool;
    struct cache *cache;
    unsigned size_class;
    uintptr_t live;
    struct span span;
    void **cached; /* the lower of two */
    uintptr_t long_block;
    uintptr_t free_page;
};

static int set_scene(void **state)
{
    struct scene *scene = *state = test_calloc(1, sizeof *scene);
    rmh_heap_t *heap = scene->heap = heap_open(&scene->fake, CONFIG(.max_bytes = 2 * MIB));
    void *blocks[3];
    for (size_t index = 0; index < COUNT_OF(blocks); index++) {
        blocks[index] = rmh_alloc(heap, SMALL);
    }
    rmh_cache_flush(heap);
    assert_ok(rmh_free(heap, blocks[1]));
    assert_ok(rmh_free(heap, blocks[2]));
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, LONG_PAGES * PAGE_BYTES, 2 * PAGE_BYTES, 0, &block));

    scene->pool = pool_list_follow(&heap->store.pools.first);
    scene->cache = thread_find_cache(&heap->caches);
    scene->size_class = standard_class(SMALL);
    scene->live = (uintptr_t)blocks[0];
    scene->span = span_of_block(&heap->store.map, scene->live);
    scene->cached = scene->cache->floors[scene->size_class];
    scene->long_block = (uintptr_t)block.address;
    scene->free_page = (scene->pool->pages.first + 100) * PAGE_BYTES;
    assert_int_equal(cache_count(scene->cache, scene->size_class), 2);
    assert_ok(rmh_check(heap));
    return 0;
}

static int strike_scene(void **state)
{
    struct scene *scene = *state;
    assert_ok(rmh_heap_destroy(scene->heap, RMH_FORCE));
    test_free(scene);
    return 0;
}

static struct leaf *leaf_at(const struct scene *scene, uintptr_t address)
{
    return map_leaf(&scene->heap->store.map, address);
}

static atom_u64 *word_at(const struct scene *scene, uintptr_t address)
{
    return slab_word(&scene->heap->store.map, address);
}

static struct page *page_at(const struct scene *scene, uintptr_t address)
{
    return map_page(&scene->heap->store.map, address / PAGE_BYTES);
}

static block_state *state_at(const struct scene *scene, uintptr_t address)
{
    return leaf_state(leaf_at(scene, address), address);
}

static struct holes *holes_of(const struct scene *scene)
{
    return &scene->heap->store.ordinary.holes;
}

/* The entry of the pool's last page, which names the node of its longest hole. */
static struct page *last_page(const struct scene *scene)
{
    return page_at(scene, (scene->pool->pages.end - 1) * PAGE_BYTES);
}

static struct node *last_node(const struct scene *scene)
{
    return node_at(&holes_of(scene)->shards->nodes, last_page(scene)->node);
}

static uint64_t bit_of(const struct scene *scene, uintptr_t block)
{
    return bit((block - scene->span.base) / SMALL);
}

static void assert_reported(const struct scene *scene, const char *text)
{
    assert_status(rmh_check(scene->heap), RMH_ERR_CORRUPT);
    assert_error_mentions(text);
}

/* The audit must report `text` while `place` holds `value`, and pass once it is restored. */
#define assert_damage(scene, place, value, text)                                                   \
    do {                                                                                           \
        __typeof__(place) sound = (place);                                                         \
        (place) = (value);                                                                         \
        assert_reported(scene, text);                                                              \
        (place) = sound;                                                                           \
        assert_ok(rmh_check((scene)->heap));                                                       \
    } while (0)

static void block_in_no_place_is_found(void **state)
{
    struct scene *scene = *state;
    const char *nowhere = "is not live, not cached and not free";
    assert_damage(scene, *state_at(scene, scene->live), BLOCK_FREE, nowhere);
    assert_damage(scene, *word_at(scene, scene->span.base), 0, nowhere);
    assert_damage(scene, scene->cache->tops[scene->size_class], scene->cached, "not the block on");
    scene->cache->nexts[scene->size_class] = NULL;
    assert_damage(scene, scene->cache->tops[scene->size_class], scene->cached, nowhere);
}

static void block_in_two_places_is_found(void **state)
{
    struct scene *scene = *state;
    atom_u64 *word = word_at(scene, scene->span.base);
    assert_damage(scene, *state_at(scene, (uintptr_t)*scene->cached), BLOCK_UNCACHED,
                  "is live, cached and not free");
    assert_damage(scene, *word, *word | bit_of(scene, scene->live), "is live, not cached and free");
    assert_damage(scene, *word, *word | bit_of(scene, (uintptr_t)*scene->cached),
                  "is not live, cached and free");
}

static void block_cached_twice_is_found(void **state)
{
    struct scene *scene = *state;
    scene->cached[2] = scene->cached[1];
    assert_damage(scene, scene->cache->tops[scene->size_class], scene->cached + 3,
                  "3 entries for 2 blocks");
}

static void stray_cache_entry_is_found(void **state)
{
    struct scene *scene = *state;
    const char *stray = "does not belong in a cache's bin";
    assert_damage(scene, *scene->cached, scene, stray);
    assert_damage(scene, *scene->cached, (void *)scene->long_block, stray);
    assert_damage(scene, scene->cache->nexts[scene->size_class], *scene->cached,
                  "not the block on top");
    assert_damage(scene, scene->cache->ceilings[scene->size_class], scene->cached + 1, stray);
    assert_damage(scene, scene->cache->state, CACHE_QUIET, "counts as empty");
}

static void cache_beyond_its_budget_is_found(void **state)
{
    struct scene *scene = *state;
    struct cache *cache = scene->cache;
    assert_damage(scene, cache->granted_bytes, cache->granted_bytes + SMALL, "on a budget of");
    assert_damage(scene, cache->budget, SMALL, "on a budget of");
}

static void impossible_slab_word_is_found(void **state)
{
    struct scene *scene = *state;
    assert_damage(scene, *word_at(scene, scene->span.base), low_bits(scene->span.blocks),
                  "and the free bits");
}

static void free_memory_that_no_search_reaches_is_found(void **state)
{
    struct scene *scene = *state;
    struct index *slabs = &scene->heap->store.ordinary.slabs.index;
    const char *unreached = "no list or entry leads";
    assert_damage(scene, *index_row(slabs, scene->size_class, 0), 0, "no hint leads");
    assert_damage(scene, last_node(scene)->listed_class, 0, unreached);
    assert_damage(scene, last_node(scene)->shard, scene->heap->store.headroom.holes.first->number,
                  unreached);
    assert_damage(scene, last_page(scene)->node, 0, unreached);
    assert_damage(scene, page_at(scene, scene->long_block)->node, 0, unreached);
}

static void shard_that_disagrees_with_its_holes_is_found(void **state)
{
    struct scene *scene = *state;
    const char *unsound = "its lists do not agree";
    struct shard *shard = holes_of(scene)->first;
    struct node *node = last_node(scene);
    unsigned in_class = node->listed_class;
    assert_damage(scene, shard->editor, shard->editor | EDITOR_BUSY, "has an editor");
    assert_damage(scene, shard->lists[in_class].head, 0, unsound);
    assert_damage(scene, shard->lists[in_class].count, 2, unsound);
    assert_damage(scene, shard->lists[in_class + 1].head, last_page(scene)->node, unsound);
    assert_damage(scene, shard->filled[in_class / WORD_BITS], 0, unsound);
    assert_damage(scene, shard->tally, shard->tally + 1, unsound);
    assert_damage(scene, shard->longest, node->listed_pages - 1, unsound);
    assert_damage(scene, node->next, last_page(scene)->node, unsound);
    assert_damage(scene, node->previous, 1, unsound);
    assert_damage(scene, node->listed_pages, node->listed_pages - 1, unsound);
    assert_damage(scene, node->listed_class, node->listed_class + 1, unsound);
    assert_damage(scene, node->ceiling, node->listed_pages, unsound);
}

static void wrong_address_map_is_found(void **state)
{
    struct scene *scene = *state;
    struct leaf *leaf = leaf_at(scene, scene->live);
    assert_damage(scene, leaf->classes[leaf_page(scene->live)], 2, "in the wrong slab");
    assert_damage(scene, *state_at(scene, scene->live), BLOCK_UNCACHED, "with the wrong class");
    size_t page = span_midpoint(span_run(span_at(&scene->heap->store.map, scene->long_block)));
    assert_damage(scene, *span_midpoint_entry(leaf_at(scene, page * PAGE_BYTES), page), 7,
                  "in the wrong slab");
    leaf = leaf_at(scene, scene->free_page);
    assert_damage(scene, leaf->page_pools[leaf_page(scene->free_page)], NULL, "is not in pool");
}

static void page_in_the_wrong_state_is_found(void **state)
{
    struct scene *scene = *state;
    struct page *entry = page_at(scene, scene->long_block);
    assert_damage(scene, entry->shape, 0, "in no span and no hole");
    struct run run = word_run(last_node(scene)->run);
    assert_damage(scene, last_node(scene)->run, run_word((struct run){run.first + 1, run.end}),
                  "in no span and no hole");
}

/* The audit asks mincore which entries were written, and an emulator answers in its host's pages.
 */
static void need_true_residency(void)
{
    if (RMH_EMULATED && page_size() != 4 * KIB) {
        skip();
    }
}

static void slab_words_where_no_slab_starts_are_found(void **state)
{
    need_true_residency();
    struct scene *scene = *state;
    uintptr_t inside = scene->long_block + PAGE_BYTES;
    assert_damage(scene, page_at(scene, inside)->shape, SHAPE_BARE, "a second slab");
    assert_damage(scene, *word_at(scene, inside), 1, "a second slab");
    assert_damage(scene, *word_at(scene, scene->long_block), 2, "a second slab");
    assert_damage(scene, *word_at(scene, scene->free_page), 1, "a second slab");
}

static void wrong_totals_are_found(void **state)
{
    struct scene *scene = *state;
    rmh_heap_t *heap = scene->heap;
    assert_damage(scene, heap->pools.registered_bytes, MIB, "charged to the cap");
    assert_damage(scene, heap->pools.charged_bytes, MIB, "charged to the cap");
    assert_damage(scene, heap->settings.max_bytes, MIB, "charged to the cap");
}

static void unfinished_work_is_found(void **state)
{
    struct scene *scene = *state;
    assert_damage(scene, scene->heap->pools.permits, 1, "growth permit");
    struct cache_set *set = &scene->heap->caches;
    for (size_t i = 0; i < IN_FLIGHT_WORDS; i++) {
        atom_u64 *word = &set->in_flight.by_size[i].word;
        assert_damage(scene, *word, *word + 1, "in flight");
    }
}

static void every_event_has_a_counter_with_a_name_of_its_own(void **state)
{
    struct scene *scene = *state;
    for (size_t index = 0; index < COUNTERS; index++) {
        scene->cache->counters.counts[index] = index;
        scene->heap->caches.shared_counters.counts[index] = 1000;
    }
    uint64_t count;
    for (size_t index = 0; index < COUNTERS; index++) {
        const char *name = rmh_heap_counter(scene->heap, index, &count);
        assert_non_null(name);
        assert_int_equal(counter_of(scene->heap, name), 1000 + index);
    }
    assert_null(rmh_heap_counter(scene->heap, COUNTERS, &count));
    assert_null(rmh_heap_counter(scene->heap, SIZE_MAX, &count));
}

static void counters_follow_the_life_of_a_pool(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_int_equal(counter_of(heap, "pool_added"), 0);
    assert_ok(try_alloc(heap, 8 * MIB, 0, 0));
    assert_true(rmh_trim(heap, 0) > 0);
    const char *once[] = {"pool_added", "uncached_alloc", "uncached_free", "pool_retired"};
    for (size_t index = 0; index < COUNT_OF(once); index++) {
        assert_int_equal(counter_of(heap, once[index]), 1);
    }
    assert_int_equal(counter_of(heap, "refill"), 0);
    heap_close(heap, &fake);
}

static void null_arguments_are_refused(void **state)
{
    struct scene *scene = *state;
    uint64_t count;
    assert_status(rmh_check(NULL), RMH_ERR_INVALID);
    assert_null(rmh_heap_counter(scene->heap, 0, NULL));
    assert_error_mentions("rmh_heap_counter");
    assert_null(rmh_heap_counter(NULL, 0, &count));
}

static void live_mark_where_no_block_starts_is_found(void **state)
{
    need_true_residency();
    struct scene *scene = *state;
    *state_at(scene, scene->free_page + SMALL) = BLOCK_UNCACHED;
    assert_status(rmh_check(scene->heap), RMH_ERR_CORRUPT);
    assert_error_mentions("where no block starts");
}

#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_scene, strike_scene)

static void references_stop_before_their_count_wraps(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    void *address = rmh_alloc(heap, 64);
    atom_u64 *others = references_open(heap, (uintptr_t)address);
    atom_store(others, ONE_DEFERRED / 2 - 1, SEQ_CST);
    assert_ok(rmh_retain(heap, address, NULL));
    assert_status(rmh_retain(heap, address, NULL), RMH_ERR_BUSY);
    assert_int_equal(atom_load(others, SEQ_CST), ONE_DEFERRED / 2);
    atom_store(others, 0, SEQ_CST);
    assert_ok(rmh_free(heap, address));
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scene_test(block_in_no_place_is_found),
        scene_test(block_in_two_places_is_found),
        scene_test(block_cached_twice_is_found),
        scene_test(stray_cache_entry_is_found),
        scene_test(cache_beyond_its_budget_is_found),
        scene_test(impossible_slab_word_is_found),
        scene_test(free_memory_that_no_search_reaches_is_found),
        scene_test(shard_that_disagrees_with_its_holes_is_found),
        scene_test(wrong_address_map_is_found),
        scene_test(page_in_the_wrong_state_is_found),
        scene_test(slab_words_where_no_slab_starts_are_found),
        scene_test(live_mark_where_no_block_starts_is_found),
        scene_test(wrong_totals_are_found),
        scene_test(unfinished_work_is_found),
        scene_test(every_event_has_a_counter_with_a_name_of_its_own),
        cmocka_unit_test(counters_follow_the_life_of_a_pool),
        scene_test(null_arguments_are_refused),
        cmocka_unit_test(references_stop_before_their_count_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
