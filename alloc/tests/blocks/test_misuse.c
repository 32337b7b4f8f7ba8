/* Bad calls: each gets its own status and a sentence, and changes nothing. */

#include <stdio.h>
#include <string.h>

#include "support/blocks.h"
#include "support/fixture.h"

/* A block from each path: the smallest class, an odd class, a large class, a page run. */
static const size_t sizes[] = {64, 300, 100 * KIB, 3 * MIB};

static void assert_unchanged(const rmh_heap_t *heap, const rmh_stats_t *before)
{
    rmh_stats_t after = stats_of(heap);
    assert_int_equal(after.live_blocks, before->live_blocks);
    assert_int_equal(after.live_bytes, before->live_bytes);
    assert_int_equal(after.cached_bytes, before->cached_bytes);
    assert_int_equal(after.registered_bytes, before->registered_bytes);
}

static void assert_free_is_refused(rmh_heap_t *heap, void *address, rmh_status_t expected)
{
    rmh_stats_t before = stats_of(heap);
    assert_status(rmh_free(heap, address), expected);
    char printed[32];
    snprintf(printed, sizeof printed, "%p", address);
    assert_error_mentions(printed);
    assert_unchanged(heap, &before);
}

static void double_free_is_refused_wherever_the_block_has_gone(void **state)
{
    (void)state;
    static const uint64_t modes[] = {0, RMH_NO_CACHE};
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = modes[mode]));
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            void *block = rmh_alloc(heap, sizes[i]);
            assert_ok(rmh_free(heap, block));
            assert_free_is_refused(heap, block, RMH_ERR_NOT_LIVE);
            rmh_cache_flush(heap);
            assert_free_is_refused(heap, block, RMH_ERR_NOT_LIVE);

            blocks_t next = {0};
            blocks_add(&next, heap, sizes[i], 100);
            assert_true(blocks_sort_and_check_disjoint(&next));
            blocks_free_all(&next, heap);
        }
        heap_close(heap, &fake);
    }
}

static void interior_and_misaligned_pointers_are_refused(void **state)
{
    (void)state;
    static const size_t offsets[] = {1, 8, 63, 64, 256, 4 * KIB, 64 * KIB, 2 * MIB};
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *block = rmh_alloc(heap, sizes[i]);
        for (size_t o = 0; o < COUNT_OF(offsets) && offsets[o] < sizes[i]; o++) {
            assert_free_is_refused(heap, block + offsets[o], RMH_ERR_NOT_LIVE);
        }
        assert_ok(rmh_free(heap, block));
    }
    heap_close(heap, &fake);
}

static void addresses_never_handed_out_are_refused(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 64, 0, 0, &block));
    for (size_t offset = 0; offset < block.region->length; offset += 64) {
        char *address = (char *)block.region->base + offset;
        if (address != block.address) {
            assert_status(rmh_free(heap, address), RMH_ERR_NOT_LIVE);
        }
    }
    assert_ok(rmh_free(heap, block.address));
    heap_close(heap, &fake);
}

static void assert_is_foreign(rmh_heap_t *heap, void *address)
{
    rmh_block_t block;
    assert_free_is_refused(heap, address, RMH_ERR_NOT_FOUND);
    assert_status(rmh_block_of(heap, address, &block), RMH_ERR_NOT_FOUND);
    assert_null(rmh_region_of(heap, address));
}

static void wild_pointers_are_not_found(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_is_foreign(heap, &fake);
    void *block = rmh_alloc(heap, 64);
    assert_is_foreign(heap, &fake);
    assert_is_foreign(heap, (void *)(uintptr_t)1);
    assert_is_foreign(heap, (void *)UINTPTR_MAX);
    assert_null(rmh_region_of(heap, NULL));
    /* A map that dropped the high bits would take these for the live block. */
    for (unsigned bit = 32; bit < 64; bit++) {
        assert_is_foreign(heap, (void *)((uintptr_t)block ^ (uintptr_t)1 << bit));
    }
    assert_ok(rmh_free(heap, block));
    heap_close(heap, &fake);
}

static void block_of_another_heap_is_not_found(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_t other_fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_heap_t *other = heap_open(&other_fake, CONFIG());
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(try_alloc(heap, sizes[i], 0, 0));
        void *block = rmh_alloc(other, sizes[i]);
        assert_is_foreign(heap, block);
        assert_ok(rmh_free(other, block));
    }
    heap_close(other, &other_fake);
    heap_close(heap, &fake);
}

static void impossible_requests_are_refused_without_asking_the_provider(void **state)
{
    (void)state;
    static const size_t huge[] = {SIZE_MAX, SIZE_MAX - 63, SIZE_MAX - 4 * KIB, SIZE_MAX - 2 * MIB,
                                  SIZE_MAX / 2 + 1};
    static const size_t bad_alignments[] = {3, 48, 4097, SIZE_MAX};
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_ok(try_alloc(heap, 64, 0, 0));
    rmh_stats_t before = stats_of(heap);
    size_t attempts = fake.attempts;

    for (size_t i = 0; i < COUNT_OF(huge); i++) {
        assert_null(rmh_alloc(heap, huge[i]));
        assert_status(try_alloc(heap, huge[i], 0, 0), RMH_ERR_TOO_BIG);
        assert_status(try_alloc(heap, huge[i], 4 * MIB, RMH_NO_WAIT), RMH_ERR_TOO_BIG);
        assert_status(rmh_reserve(heap, huge[i], 1), RMH_ERR_TOO_BIG);
    }
    assert_status(try_alloc(heap, 64, SIZE_MAX / 2 + 1, 0), RMH_ERR_TOO_BIG);
    for (size_t i = 0; i < COUNT_OF(bad_alignments); i++) {
        assert_status(try_alloc(heap, 64, bad_alignments[i], 0), RMH_ERR_INVALID);
        assert_error_mentions("alignment");
    }
    assert_unchanged(heap, &before);
    assert_int_equal(fake.attempts, attempts);
    heap_close(heap, &fake);
}

static void flags_meant_for_another_call_are_refused(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_status(try_alloc(heap, 64, 0, RMH_FORCE), RMH_ERR_INVALID);
    assert_error_mentions("flag");
    assert_status(try_alloc(heap, 64, 0, RMH_NO_WAIT | 1U << 31), RMH_ERR_INVALID);
    assert_status(rmh_heap_destroy(heap, RMH_NO_WAIT), RMH_ERR_INVALID);
    assert_error_mentions("flag");
    assert_status(rmh_heap_destroy(heap, RMH_FORCE | 1U << 31), RMH_ERR_INVALID);
    heap_close(heap, &fake);
}

static void null_arguments_are_refused(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    void *held = rmh_alloc(heap, 64);
    assert_ok(rmh_free(heap, NULL));
    assert_status(rmh_heap_create(NULL, NULL), RMH_ERR_INVALID);
    assert_status(rmh_alloc_block(heap, 64, 0, 0, NULL), RMH_ERR_INVALID);
    assert_status(rmh_block_of(heap, held, NULL), RMH_ERR_INVALID);
    assert_status(rmh_heap_stats(heap, NULL), RMH_ERR_INVALID);

    rmh_block_t block;
    rmh_stats_t stats = {.struct_size = sizeof stats};
    assert_null(rmh_alloc(NULL, 64));
    assert_status(rmh_alloc_block(NULL, 64, 0, 0, &block), RMH_ERR_INVALID);
    assert_status(rmh_free(NULL, held), RMH_ERR_INVALID);
    assert_status(rmh_block_of(NULL, held, &block), RMH_ERR_INVALID);
    assert_status(rmh_heap_stats(NULL, &stats), RMH_ERR_INVALID);
    assert_status(rmh_reserve(NULL, 64, 1), RMH_ERR_INVALID);
    assert_status(rmh_thread_attach(NULL), RMH_ERR_INVALID);
    assert_status(rmh_heap_destroy(NULL, 0), RMH_ERR_INVALID);
    assert_null(rmh_region_of(NULL, held));
    assert_null(rmh_heap_ucp_context(NULL));
    assert_int_equal(rmh_trim(NULL, 0), 0);
    rmh_cache_flush(NULL);

    assert_ok(rmh_free(heap, held));
    heap_close(heap, &fake);
}

static void every_status_has_a_name_of_its_own(void **state)
{
    (void)state;
    const char *unknown = rmh_status_string((rmh_status_t)1000);
    assert_non_null(unknown);
    /* Fails when a status is added, so that the loop keeps up. */
    assert_string_equal(rmh_status_string((rmh_status_t)(RMH_ERR_IO + 1)), unknown);
    for (int status = RMH_OK; status <= RMH_ERR_IO; status++) {
        const char *name = rmh_status_string((rmh_status_t)status);
        assert_string_not_equal(name, "");
        assert_string_not_equal(name, unknown);
        for (int other = RMH_OK; other < status; other++) {
            assert_string_not_equal(name, rmh_status_string((rmh_status_t)other));
        }
    }
}

static void *fail_in_another_way(void *heap)
{
    require(strstr(rmh_last_error(), "4097") == NULL);
    require(rmh_alloc(heap, SIZE_MAX) == NULL);
    return NULL;
}

static void last_error_survives_successes_other_threads_and_the_heap(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_status(try_alloc(heap, 64, 4097, 0), RMH_ERR_INVALID);
    assert_error_mentions("4097");
    char sentence[1024];
    snprintf(sentence, sizeof sentence, "%s", rmh_last_error());

    thread_join(thread_start(fail_in_another_way, heap));
    assert_string_equal(rmh_last_error(), sentence);

    /* This one succeeds only after larger pools have been refused. */
    fake.limit_bytes = MIB;
    assert_ok(try_alloc(heap, 64, 0, 0));
    assert_string_equal(rmh_last_error(), sentence);

    heap_close(heap, &fake);
    assert_string_equal(rmh_last_error(), sentence);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(double_free_is_refused_wherever_the_block_has_gone),
        cmocka_unit_test(interior_and_misaligned_pointers_are_refused),
        cmocka_unit_test(addresses_never_handed_out_are_refused),
        cmocka_unit_test(wild_pointers_are_not_found),
        cmocka_unit_test(block_of_another_heap_is_not_found),
        cmocka_unit_test(impossible_requests_are_refused_without_asking_the_provider),
        cmocka_unit_test(flags_meant_for_another_call_are_refused),
        cmocka_unit_test(null_arguments_are_refused),
        cmocka_unit_test(every_status_has_a_name_of_its_own),
        cmocka_unit_test(last_error_survives_successes_other_threads_and_the_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
