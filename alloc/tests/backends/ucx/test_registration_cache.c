/*
 * The heap's own context has no registration cache unless the user asks for one. This program
 * counts the caches that UCX creates.
 */

#include <dlfcn.h>
#include <stdlib.h>

#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>

#include "support/fixture.h"

typedef ucs_status_t create_fn(const void *params, const char *name, void *parent, void *cache);
create_fn ucs_rcache_create;

static int caches;

ucs_status_t ucs_rcache_create(const void *params, const char *name, void *parent, void *cache)
{
    caches++;
    return ((create_fn *)dlsym(RTLD_NEXT, "ucs_rcache_create"))(params, name, parent, cache);
}

static int caches_of_a_heap(void)
{
    caches = 0;
    assert_ok(rmh_heap_destroy(ucx_heap_open(NULL), 0));
    return caches;
}

static void cache_is_off_unless_the_environment_asks_for_it(void **state)
{
    (void)state;
    setenv("UCX_RCACHE_ENABLE", "try", 1);
    int with_cache = caches_of_a_heap();
    unsetenv("UCX_RCACHE_ENABLE");
    /* Transports may have caches of their own, for other things. */
    assert_int_equal(caches_of_a_heap(), with_cache - 1);
}

int main(void)
{
    /* A cache needs memory events. External ones leave munmap to the sanitizers. */
    ucm_set_external_event(UCM_EVENT_VM_UNMAPPED | UCM_EVENT_MEM_TYPE_FREE);
    ((ucm_global_config_t *)dlsym(RTLD_DEFAULT, "ucm_global_opts"))->enable_events = 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cache_is_off_unless_the_environment_asks_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
