/* The library prints nothing, and does not make UCX print either. */
#include "support/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

static void assert_silent(void (*body)(void))
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        body();
        fflush(NULL);
        _exit(0);
    }
    close(ends[1]);
    char output[512] = "";
    assert_true(read(ends[0], output, sizeof output - 1) >= 0);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    close(ends[0]);
    assert_string_equal(output, "");
    assert_int_equal(status, 0);
}

static void make_a_worker(void)
{
    rmh_heap_t *heap;
    ucp_worker_h worker;
    require(rmh_heap_create(NULL, &heap) == RMH_OK);
    require(ucp_worker_create(rmh_heap_ucp_context(heap), &(ucp_worker_params_t){0}, &worker) == 0);
}

static void fail_to_open_ucx(void)
{
    rmh_heap_t *heap;
    setenv("UCX_TLS", "no_such_transport", 1);
    require(rmh_heap_create(NULL, &heap) == RMH_ERR_UNSUPPORTED);
    require(strstr(rmh_last_error(), "no_such_transport"));
}

static void worker_on_the_context_of_the_heap_prints_no_warning(void **state)
{
    (void)state;
    assert_silent(make_a_worker);
}

static void ucx_error_goes_to_the_last_error_and_not_to_the_terminal(void **state)
{
    (void)state;
    assert_silent(fail_to_open_ucx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(worker_on_the_context_of_the_heap_prints_no_warning),
        cmocka_unit_test(ucx_error_goes_to_the_last_error_and_not_to_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
