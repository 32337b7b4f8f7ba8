/* The CUDA registration on a machine without a device, and its arguments on any. */
#include <rmaheap_cuda.h>

#include "gpu.h"
#include "support/check.h"

static void without_a_device_the_error_names_the_driver_and_a_remedy(void **state)
{
    (void)state;
    if (gpu_open() != 0) {
        skip();
    }
    rmh_registration_t registration = {0};
    assert_status(rmh_cuda_registration(0, &registration), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("CUDA driver");
    assert_error_mentions("NVIDIA");
    assert_null(registration.attach);
}

static void bad_arguments_are_invalid(void **state)
{
    (void)state;
    assert_status(rmh_cuda_registration(0, NULL), RMH_ERR_INVALID);
    assert_error_mentions("NULL");
    assert_status(rmh_cuda_registration(1 << 15, &(rmh_registration_t){0}), RMH_ERR_INVALID);
    assert_error_mentions("unknown flags");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_device_the_error_names_the_driver_and_a_remedy),
        cmocka_unit_test(bad_arguments_are_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
