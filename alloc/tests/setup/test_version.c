/* The header, the library and the build agree on the version. */

#include <rmaheap.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#if RMH_VERSION < RMH_MAKE_VERSION(0, 1, 0)
#error "the preprocessor must be able to compare versions"
#endif

static void strings_are_the_version_of_the_build(void **state)
{
    (void)state;
    assert_string_equal(RMH_VERSION_STRING, BUILD_VERSION);
    assert_string_equal(rmh_version_string(), BUILD_VERSION);
}

static void number_spells_the_same_version(void **state)
{
    (void)state;
    char text[32];
    unsigned number = rmh_version();
    snprintf(text, sizeof text, "%u.%u.%u", number / 1000000, number / 1000 % 1000, number % 1000);
    assert_string_equal(text, BUILD_VERSION);
    assert_int_equal(number, RMH_VERSION);
}

static void later_versions_have_greater_numbers(void **state)
{
    (void)state;
    assert_true(RMH_MAKE_VERSION(0, 1, 1) > RMH_MAKE_VERSION(0, 1, 0));
    assert_true(RMH_MAKE_VERSION(0, 2, 0) > RMH_MAKE_VERSION(0, 1, 999));
    assert_true(RMH_MAKE_VERSION(1, 0, 0) > RMH_MAKE_VERSION(0, 999, 999));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_the_version_of_the_build),
        cmocka_unit_test(number_spells_the_same_version),
        cmocka_unit_test(later_versions_have_greater_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
