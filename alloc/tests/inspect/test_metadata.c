/* Looking at a heap leaves its resident metadata about as it was. */

#include "support/fixture.h"

#include <stdio.h>
#include <unistd.h>

static int ignore_block(void *context, const rmh_block_t *block)
{
    (void)context;
    (void)block;
    return 0;
}

static void audit_reports_and_walks_make_no_metadata_resident(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 4096 * MIB, .flags = RMH_FIXED));
    void *blocks[24];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        const size_t sizes[] = {128 * MIB, 200 * MIB, 64, 100 * KIB};
        blocks[i] = must_alloc_block(heap, sizes[i % COUNT_OF(sizes)]).address;
    }
    for (size_t i = 1; i < COUNT_OF(blocks); i += 4) {
        assert_ok(rmh_free(heap, blocks[i]));
        blocks[i] = NULL;
    }
    /* The statistics walk the heap before they measure, so this bounds what they touch too. */
    size_t before = stats_of(heap).metadata_bytes;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    assert_in_range(before, 0, 256 * page);

    assert_ok(rmh_check(heap));
    assert_ok(rmh_walk(heap, ignore_block, NULL));
    FILE *sink = tmpfile();
    assert_ok(rmh_heap_report(heap, sink, RMH_FORMAT_JSON));
    fclose(sink);
    assert_in_range(stats_of(heap).metadata_bytes, 0, before + 32 * page);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_ok(rmh_free(heap, blocks[i]));
    }
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(audit_reports_and_walks_make_no_metadata_resident),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
