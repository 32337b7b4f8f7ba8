/* What rmh-info prints for devices that this machine does not have. */
#include "alloc/tools/kinds.h"
#include "support/check.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static size_t attached;

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    (void)keys;
    if (self->arguments[0]) {
        return rmh_fail(RMH_ERR_REGISTER, "the device is on fire", EIO);
    }
    attached += region->length;
    return RMH_OK;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)self, (void)keys;
    attached -= region->length;
}

static void probe_several(probe_fn *found, void *context)
{
    rmh_registration_t good = {.attach = attach, .detach = detach};
    rmh_registration_t bad = {.attach = attach, .detach = detach, .arguments = {1}};
    rmh_registration_t small = {.attach = attach, .detach = detach, .max_length = 2 << 20};
    found(context, "bad", &bad, NULL);
    found(context, "closed", NULL, "no permission");
    found(context, "good", &good, NULL);
    found(context, "small", &small, NULL);
}

static void probe_odd(probe_fn *found, void *context)
{
    found(context, "%s\n\033[2J", NULL, "%n\xff");
}

static void probe_none(probe_fn *found, void *context)
{
    (void)found, (void)context;
}

static const char *rows_of(void (*probe)(probe_fn *, void *))
{
    static char text[2048];
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    kind_try(out, &(struct kind){"fake", probe}, 4 << 20);
    fclose(out);
    return text;
}

static void each_device_has_its_own_outcome(void **state)
{
    (void)state;
    const char *rows = rows_of(probe_several);
    assert_non_null(strstr(rows, "bad: failed: "));
    assert_non_null(strstr(rows, "the device is on fire"));
    assert_non_null(strstr(rows, "closed: unavailable: no permission\n"));
    assert_non_null(strstr(rows, "good: passed with 4 MiB\n"));
    assert_non_null(strstr(rows, "small: passed with 2 MiB\n"));
    assert_int_equal(attached, 0);
}

static void names_are_printed_as_text(void **state)
{
    (void)state;
    assert_string_equal(rows_of(probe_odd),
                        "  fake                %s\\x0a\\x1b[2J: unavailable: %n\\xff\n");
}

static void no_device_differs_from_not_built(void **state)
{
    (void)state;
    assert_non_null(strstr(rows_of(probe_none), "no device found\n"));
    assert_non_null(strstr(rows_of(NULL), "not built\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_device_has_its_own_outcome),
        cmocka_unit_test(names_are_printed_as_text),
        cmocka_unit_test(no_device_differs_from_not_built),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
