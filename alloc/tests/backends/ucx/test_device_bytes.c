/* The transfer that writes to a GPU's memory, run on the host's, where the result can be read. */

#include <string.h>

#include "alloc/backends/ucx/bytes.h"
#include "support/fixture.h"

static void transfer_copies_and_zeroes_exactly_the_length(void **state)
{
    (void)state;
    const size_t length = 200001;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    rmh_block_t to;
    assert_ok(rmh_alloc_block(heap, length + 1, 0, 0, &to));
    unsigned char *bytes = to.address;
    unsigned char *from = rmh_alloc(heap, length);
    for (size_t i = 0; i < length; i++) {
        from[i] = (unsigned char)(i % 251 + 1);
    }
    memset(bytes, 0xff, length + 1);

    assert_int_equal(ucx_loop_write(rmh_heap_ucp_context(heap), &to, from, length), UCS_OK);
    assert_int_equal(memcmp(bytes, from, length), 0);
    assert_int_equal(ucx_loop_write(rmh_heap_ucp_context(heap), &to, NULL, length), UCS_OK);
    memset(from, 0, length);
    assert_int_equal(memcmp(bytes, from, length), 0);
    assert_int_equal(bytes[length], 0xff);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfer_copies_and_zeroes_exactly_the_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
