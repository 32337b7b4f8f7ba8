/* Seeing inside a heap: statistics, reports, the walk and the leak report. */

#include "support/blocks.h"
#include "support/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define assert_contains(text, part) assert_non_null(strstr(text, part))

static char *report_of(const rmh_heap_t *heap, rmh_format_t format)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    assert_ok(rmh_heap_report(heap, out, format));
    fclose(out);
    return text;
}

/* Two pools of 2 MiB. The first holds one block of 1 MiB, and the second is full. */
static rmh_heap_t *open_scene(fake_provider_t *fake, blocks_t *blocks)
{
    rmh_heap_t *heap =
        heap_open(fake, CONFIG(.initial_bytes = 2 * MIB, .max_bytes = 4 * MIB,
                               .max_pool_bytes = 2 * MIB, .flags = RMH_NO_CACHE | RMH_TRACK));
    blocks_add(blocks, heap, MIB - 100, 1);
    blocks_add(blocks, heap, 2 * MIB, 1);
    assert_status(try_alloc(heap, 2 * MIB, 0, 0), RMH_ERR_FULL);
    return heap;
}

static void stats_give_peaks_limits_and_failures(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = open_scene(&fake, &blocks);
    blocks_free_at(&blocks, heap, 1);
    assert_int_equal(rmh_trim(heap, 0), 2 * MIB);
    rmh_stats_t stats = stats_of(heap);
    assert_int_equal(stats.registered_bytes, 2 * MIB);
    assert_int_equal(stats.peak_registered_bytes, 4 * MIB);
    assert_int_equal(stats.requested_bytes, MIB - 100);
    assert_int_equal(stats.peak_requested_bytes, 3 * MIB - 100);
    assert_int_equal(stats.peak_live_bytes, 3 * MIB);
    assert_int_equal(stats.max_bytes, 4 * MIB);
    assert_int_equal(stats.failures[RMH_ERR_FULL], 1);
    assert_true(stats.registering_ns > 0);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void a_heap_without_caps_reports_none(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_stats_t stats = stats_of(heap);
    assert_int_equal(stats.max_bytes + stats.max_pool_bytes + stats.max_pools, 0);
    assert_int_equal(stats.placement_obtained, 0);
    heap_close(heap, &fake);
}

static void the_largest_fit_fits_and_one_byte_more_does_not(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = heap_open(
        &fake, CONFIG(.initial_bytes = 4 * MIB, .max_bytes = 4 * MIB, .flags = RMH_NO_CACHE));
    for (size_t largest, turn = 1; (largest = stats_of(heap).largest_fit_bytes) != 0; turn++) {
        assert_int_not_equal(try_alloc(heap, largest + 1, 0, 0), RMH_OK);
        assert_ok(try_alloc(heap, largest, 0, 0));
        blocks_add(&blocks, heap, largest / (turn % 5 + 2), 1);
    }
    assert_status(try_alloc(heap, 1, 0, 0), RMH_ERR_FULL);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void headroom_is_counted_apart(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 4 * MIB, .headroom_bytes = 2 * MIB));
    assert_status(blocks_fill(&blocks, heap, MIB), RMH_ERR_FULL);
    assert_ok(blocks_alloc(&blocks, heap, MIB, 0, RMH_USE_HEADROOM));
    assert_int_equal(stats_of(heap).headroom_live_bytes, MIB);
    assert_int_equal(stats_of(heap).largest_fit_bytes, 0);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void pools_and_classes_add_up_to_the_heap(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (size_t size = 50; size < 20 * MIB; size *= 3) {
        blocks_add(&blocks, heap, size, 3);
    }
    rmh_stats_t left = stats_of(heap);
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    size_t live_in_pools = 0;
    while (rmh_heap_pool_stats(heap, pool.id, &pool) == RMH_OK) {
        assert_int_equal(rmh_region_of(heap, pool.base)->id, pool.id);
        live_in_pools += pool.live_bytes;
        left.registered_bytes -= pool.free_bytes;
    }
    assert_int_equal(live_in_pools, left.live_bytes);
    rmh_class_stats_t row = {.struct_size = sizeof row};
    do {
        assert_ok(rmh_heap_class_stats(heap, row.block_size + 1, &row));
        left.registered_bytes -= row.slab_bytes;
        left.live_bytes -= row.live_bytes;
        left.cached_bytes -= row.cached_blocks * row.block_size;
    } while (row.block_size != 0);
    assert_int_equal(left.registered_bytes | left.live_bytes | left.cached_bytes, 0);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void text_pictures_each_pool(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = open_scene(&fake, &blocks);
    char *text = report_of(heap, RMH_FORMAT_TEXT);
    assert_contains(text, "[################################................................]");
    assert_contains(text, "[################################################################]");
    assert_contains(text, "full 1\n");
    assert_contains(text, "0.749 (peak requested");
    free(text);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

/* Cuts out the values of a key that differs from run to run. */
static void drop_values(char *json, const char *key)
{
    for (char *value = json; (value = strstr(value, key));) {
        value += strlen(key);
        const char *rest = value + strcspn(value, ",");
        memmove(value, rest, strlen(rest) + 1);
    }
}

static void read_and_close(FILE *file, char *text, size_t room)
{
    assert_non_null(file);
    rewind(file);
    text[fread(text, 1, room - 1, file)] = '\0';
    fclose(file);
}

static void json_matches_the_kept_sample(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = open_scene(&fake, &blocks);
    char *json = report_of(heap, RMH_FORMAT_JSON);
    char sample[4096];
    read_and_close(fopen(REPORT_SAMPLE, "r"), sample, sizeof sample);
    /* The sample stays as it was saved, so keys that the format has gained since are cut out. */
    const char *gained = ", \"is_draining\": 0";
    assert_contains(json, gained);
    for (char *key; (key = strstr(json, gained));) {
        memmove(key, key + strlen(gained), strlen(key + strlen(gained)) + 1);
    }
    const char *varying[] = {"\"base\":", "\"metadata_bytes\":", "\"registering_ns\":"};
    for (size_t i = 0; i < COUNT_OF(varying); i++) {
        drop_values(json, varying[i]);
        drop_values(sample, varying[i]);
    }
    /* Classes may differ between releases, so only the names of their first row must match. */
    const char *of_class[] = {
        "\"block_size\":", "\"slabs\":", "\"slab_bytes\":", "\"live_bytes\":", "\"live_blocks\":"};
    char *texts[] = {json, sample};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char *classes = strstr(texts[i], "\"classes\"");
        assert_non_null(classes);
        *strchr(classes, '}') = '\0';
        for (size_t j = 0; j < COUNT_OF(of_class); j++) {
            drop_values(classes, of_class[j]);
        }
    }
    assert_string_equal(json, sample);
    free(json);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void reports_show_a_draining_pool(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = open_scene(&fake, &blocks);
    assert_status(rmh_drain_pool(heap, 1), RMH_ERR_BUSY);
    char *json = report_of(heap, RMH_FORMAT_JSON);
    char *text = report_of(heap, RMH_FORMAT_TEXT);
    assert_contains(json, "\"is_draining\": 1},\n  {\"id\": 2");
    assert_contains(json, "\"is_draining\": 0}]");
    assert_contains(text, ", draining;");
    free(json);
    free(text);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void failed_writes_and_bad_arguments_are_errors(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (int buffered = 0; buffered < 2; buffered++) {
        FILE *full = fopen("/dev/full", "w");
        assert_non_null(full);
        setvbuf(full, NULL, buffered ? _IOFBF : _IONBF, 0);
        assert_status(rmh_heap_report(heap, full, RMH_FORMAT_JSON), RMH_ERR_IO);
        assert_error_mentions("no space");
        fclose(full);
    }
    assert_status(rmh_heap_report(heap, NULL, RMH_FORMAT_TEXT), RMH_ERR_INVALID);
    assert_status(rmh_heap_report(heap, stdout, (rmh_format_t)7), RMH_ERR_INVALID);
    assert_status(rmh_walk(heap, NULL, NULL), RMH_ERR_INVALID);
    assert_status(rmh_heap_class_stats(heap, 1, &(rmh_class_stats_t){0}), RMH_ERR_INVALID);
    heap_close(heap, &fake);
}

typedef struct tally {
    rmh_heap_t *heap;
    size_t blocks;
    size_t stop_at;
    size_t only_size;
} tally_t;

static int count_block(void *context, const rmh_block_t *block)
{
    tally_t *tally = context;
    tally->blocks += !tally->only_size || block->size == tally->only_size;
    return tally->stop_at && tally->blocks == tally->stop_at;
}

static int free_and_trim(void *context, const rmh_block_t *block)
{
    tally_t *tally = context;
    rmh_block_t found;
    assert_ok(rmh_block_of(tally->heap, block->address, &found));
    assert_int_equal(found.size, block->size);
    assert_int_equal(found.region->id, block->region->id);
    assert_ok(rmh_free(tally->heap, block->address));
    rmh_trim(tally->heap, 0);
    return count_block(context, block);
}

static void a_visitor_may_stop_or_free_and_trim(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_pool_bytes = 2 * MIB));
    for (size_t i = 0; i < 1000; i++) {
        assert_non_null(rmh_alloc(heap, i % 100 ? 64 : MIB));
    }
    tally_t some = {.stop_at = 300};
    assert_ok(rmh_walk(heap, count_block, &some));
    assert_int_equal(some.blocks, 300);
    tally_t all = {.heap = heap};
    assert_ok(rmh_walk(heap, free_and_trim, &all));
    assert_int_equal(all.blocks, 1000);
    assert_int_equal(stats_of(heap).pools, 0);
    heap_close(heap, &fake);
}

static atomic_bool churned;

static void *churn(void *heap)
{
    for (size_t round = 0; round < 200; round++) {
        void *large = rmh_alloc(heap, 3 * MIB + round * 4 * KIB);
        void *small = rmh_alloc(heap, 64 * KIB + round * KIB);
        require(large && small);
        require(rmh_free(heap, large) == RMH_OK && rmh_free(heap, small) == RMH_OK);
        rmh_trim(heap, 0);
    }
    churned = true;
    return NULL;
}

static void inspection_is_safe_while_pools_come_and_go(void **state)
{
    (void)state;
    fake_provider_t fake;
    blocks_t blocks = {0};
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    blocks_add(&blocks, heap, 128, 700);
    pthread_t thread = thread_start(churn, heap);
    do {
        tally_t tally = {.only_size = 128};
        assert_ok(rmh_walk(heap, count_block, &tally));
        assert_int_equal(tally.blocks, 700);
        free(report_of(heap, RMH_FORMAT_TEXT));
    } while (!churned);
    thread_join(thread);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static rmh_status_t destroy_and_listen(rmh_heap_t *heap, unsigned flags, char *said, size_t room)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    int saved = dup(STDERR_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    rmh_status_t status = rmh_heap_destroy(heap, flags);
    dup2(saved, STDERR_FILENO);
    close(saved);
    read_and_close(file, said, room);
    return status;
}

static void leaks_are_listed_briefly_and_only_on_request(void **state)
{
    (void)state;
    fake_provider_t fake;
    char said[8192];
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_ok(destroy_and_listen(heap, RMH_REPORT_LEAKS, said, sizeof said));
    assert_string_equal(said, "");

    heap = heap_open(&fake, CONFIG());
    for (size_t i = 0; i < 2048; i++) {
        assert_non_null(rmh_alloc(heap, KIB));
    }
    assert_status(destroy_and_listen(heap, 0, said, sizeof said), RMH_ERR_BUSY);
    assert_string_equal(said, "");
    assert_status(destroy_and_listen(heap, RMH_REPORT_LEAKS, said, sizeof said), RMH_ERR_BUSY);
    assert_contains(said, "live block of 1 KiB at 0x");
    assert_ok(destroy_and_listen(heap, RMH_REPORT_LEAKS | RMH_FORCE, said, sizeof said));
    assert_contains(said, "2048 live at destroy, 2 MiB in all; 32 listed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stats_give_peaks_limits_and_failures),
        cmocka_unit_test(a_heap_without_caps_reports_none),
        cmocka_unit_test(the_largest_fit_fits_and_one_byte_more_does_not),
        cmocka_unit_test(headroom_is_counted_apart),
        cmocka_unit_test(pools_and_classes_add_up_to_the_heap),
        cmocka_unit_test(text_pictures_each_pool),
        cmocka_unit_test(json_matches_the_kept_sample),
        cmocka_unit_test(reports_show_a_draining_pool),
        cmocka_unit_test(failed_writes_and_bad_arguments_are_errors),
        cmocka_unit_test(a_visitor_may_stop_or_free_and_trim),
        cmocka_unit_test(inspection_is_safe_while_pools_come_and_go),
        cmocka_unit_test(leaks_are_listed_briefly_and_only_on_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
