/* ucx_cpu_pointer, over a ucp_rkey_ptr that answers as the test tells it to. */

#include <sys/mman.h>

#include <ucp/api/ucp.h>

#include "alloc/backends/ucx/calls.h"
#include "support/fixture.h"

static ucs_status_t answer;

ucs_status_t ucp_rkey_ptr(ucp_rkey_h rkey, uint64_t raddr, void **addr_p)
{
    (void)rkey;
    *addr_p = (void *)raddr;
    return answer;
}

static void pointer_is_one_that_the_cpu_can_use_or_null(void **state)
{
    (void)state;
    size_t page = page_size();
    char *host = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *device = host + page;
    assert_int_equal(mprotect(device, page, PROT_NONE), 0);

    answer = UCS_OK;
    assert_ptr_equal(ucx_cpu_pointer(NULL, (uintptr_t)host), host);
    device[-1] = 1;
    assert_ptr_equal(ucx_cpu_pointer(NULL, (uintptr_t)device - 1), device - 1);
    assert_null(ucx_cpu_pointer(NULL, (uintptr_t)device));
    assert_null(ucx_cpu_pointer(NULL, (uintptr_t)device + 1));
    answer = UCS_ERR_UNREACHABLE;
    assert_null(ucx_cpu_pointer(NULL, (uintptr_t)host));
    munmap(host, 2 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pointer_is_one_that_the_cpu_can_use_or_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
