#include "alloc/backends/ucx/calls.h"

#include "alloc/base/error.h"
#include "atomics/sync.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* UCX's log header reaches inline assembly in GNU's spelling, which ISO C lacks. */
#define asm __asm__
#include <ucm/api/ucm.h>
#include <ucs/debug/log_def.h>
#include <uct/api/uct.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ucm_global_config_t *events; /* UCX's settings of memory events, once it is loaded */

/*
 * Keeps UCX from patching munmap. It patches in ucm_library_init, which acts only the first time
 * and which libucs calls as it loads. So this calls it earlier, with the memory events off.
 */
static bool forestall_patch(void)
{
    void *library = dlopen("libucm.so.0", RTLD_LAZY);
    ucm_global_config_t *settings = library ? dlsym(library, "ucm_global_opts") : NULL;
    void (*start)(void) = settings ? (void (*)(void))dlsym(library, "ucm_library_init") : NULL;
    if (start) {
        settings->enable_events = 0;
        start();
    }
    return start != NULL;
}

static bool open_ucp(void)
{
    return dlopen("libucp.so.0", RTLD_LAZY | RTLD_GLOBAL) != NULL;
}

/* Loads UCX, and then restores any signal handler of the program's that UCX has replaced. */
static bool open_keeping_handlers(void)
{
    static const int taken[] = {SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV};
    struct sigaction actions[sizeof taken / sizeof *taken];
    stack_t stack;
    sigaltstack(NULL, &stack);
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        sigaction(taken[i], NULL, &actions[i]);
    }
    bool opened = open_ucp();
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        if (actions[i].sa_handler != SIG_DFL) {
            sigaction(taken[i], &actions[i], NULL);
        }
    }
    sigaltstack(&stack, NULL);
    return opened;
}

/* Returns UCX's settings of memory events, or NULL with the cause in dlerror(). */
static ucm_global_config_t *load(void)
{
    bool present = dlopen("libucs.so.0", RTLD_LAZY | RTLD_NOLOAD) != NULL;
    bool stop_events = !present && !getenv("UCX_MEM_EVENTS");
    if ((stop_events && !forestall_patch()) || !(present ? open_ucp() : open_keeping_handlers())) {
        return NULL;
    }
    ucm_global_config_t *settings = dlsym(RTLD_DEFAULT, "ucm_global_opts");
    if (settings && stop_events) {
        settings->enable_events = 0; /* Loading turned them on again; a cache would patch. */
    }
    return settings;
}

/* Puts UCX's functions where dlsym(RTLD_DEFAULT) finds them. It may be repeated after a failure. */
static rmh_status_t ucx_load(void)
{
    pthread_mutex_lock(&lock);
    if (!events) {
        events = load();
    }
    rmh_status_t status = events ? RMH_OK : RMH_ERR_UNSUPPORTED;
    pthread_mutex_unlock(&lock);
    if (status != RMH_OK) {
        error_print("cannot load UCX (%s): install UCX 1.13 or later, add its folder to "
                    "LD_LIBRARY_PATH, or set RMH_NO_UCX",
                    dlerror());
    }
    return status;
}

bool ucx_has_events(void)
{
    return events && events->enable_events != 0;
}

/* X(result, name, number of parameters, their types...). UCX 1.13 must have each one. */
#define FUNCTIONS(X)                                                                               \
    X(ucs_status_t, ucm_test_events, 1, int)                                                       \
    X(void, ucm_vm_munmap, 2, void *, size_t)                                                      \
    X(void, ucp_cleanup, 1, ucp_context_h)                                                         \
    X(ucs_status_t, ucp_config_modify, 3, ucp_config_t *, const char *, const char *)              \
    X(ucs_status_t, ucp_config_read, 3, const char *, const char *, ucp_config_t **)               \
    X(void, ucp_config_release, 1, ucp_config_t *)                                                 \
    X(void, ucp_context_print_info, 2, ucp_context_h, FILE *)                                      \
    X(ucs_status_t, ucp_context_query, 2, ucp_context_h, ucp_context_attr_t *)                     \
    X(ucs_status_ptr_t, ucp_ep_close_nbx, 2, ucp_ep_h, const ucp_request_param_t *)                \
    X(ucs_status_t, ucp_ep_create, 3, ucp_worker_h, const ucp_ep_params_t *, ucp_ep_h *)           \
    X(ucs_status_ptr_t, ucp_ep_flush_nbx, 2, ucp_ep_h, const ucp_request_param_t *)                \
    X(void, ucp_ep_print_info, 2, ucp_ep_h, FILE *)                                                \
    X(ucs_status_t, ucp_ep_query, 2, ucp_ep_h, ucp_ep_attr_t *)                                    \
    X(ucs_status_t, ucp_ep_rkey_unpack, 3, ucp_ep_h, const void *, ucp_rkey_h *)                   \
    X(void, ucp_get_version, 3, unsigned *, unsigned *, unsigned *)                                \
    X(const char *, ucp_get_version_string, 0, void)                                               \
    X(ucs_status_t, ucp_init_version, 5, unsigned, unsigned, const ucp_params_t *,                 \
      const ucp_config_t *, ucp_context_h *)                                                       \
    X(ucs_status_t, ucp_mem_map, 3, ucp_context_h, const ucp_mem_map_params_t *, ucp_mem_h *)      \
    X(ucs_status_t, ucp_mem_query, 2, ucp_mem_h, ucp_mem_attr_t *)                                 \
    X(ucs_status_t, ucp_mem_unmap, 2, ucp_context_h, ucp_mem_h)                                    \
    X(ucs_status_ptr_t, ucp_put_nbx, 6, ucp_ep_h, const void *, size_t, uint64_t, ucp_rkey_h,      \
      const ucp_request_param_t *)                                                                 \
    X(ucs_status_t, ucp_request_check_status, 1, void *)                                           \
    X(void, ucp_request_free, 1, void *)                                                           \
    X(void, ucp_rkey_buffer_release, 1, void *)                                                    \
    X(void, ucp_rkey_destroy, 1, ucp_rkey_h)                                                       \
    X(ucs_status_t, ucp_rkey_pack, 4, ucp_context_h, ucp_mem_h, void **, size_t *)                 \
    X(ucs_status_t, ucp_rkey_ptr, 3, ucp_rkey_h, uint64_t, void **)                                \
    X(ucs_status_t, ucp_worker_create, 3, ucp_context_h, const ucp_worker_params_t *,              \
      ucp_worker_h *)                                                                              \
    X(void, ucp_worker_destroy, 1, ucp_worker_h)                                                   \
    X(ucs_status_ptr_t, ucp_worker_flush_nbx, 2, ucp_worker_h, const ucp_request_param_t *)        \
    X(ucs_status_t, ucp_worker_get_address, 3, ucp_worker_h, ucp_address_t **, size_t *)           \
    X(unsigned, ucp_worker_progress, 1, ucp_worker_h)                                              \
    X(void, ucp_worker_release_address, 2, ucp_worker_h, ucp_address_t *)                          \
    X(void, ucs_log_push_handler, 1, ucs_log_func_t)                                               \
    X(const char *, ucs_status_string, 1, ucs_status_t)                                            \
    X(ucs_status_t, uct_component_query, 2, uct_component_h, uct_component_attr_t *)               \
    X(ucs_status_t, uct_query_components, 2, uct_component_h **, unsigned *)                       \
    X(void, uct_release_component_list, 1, uct_component_h *)

#define FIELD(result, name, ...) __typeof__(name) *(name);
static struct {
    FUNCTIONS(FIELD)
} ucx;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static const char *missing;

static void *find(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    missing = function ? missing : name;
    return function;
}

#define FIND(result, name, ...) ucx.name = (__typeof__(name) *)find(#name);
static void find_all(void)
{
    ucx_load(); /* Makes UCX global, in case only a plugin has loaded it. */
    FUNCTIONS(FIND)
}

rmh_status_t ucx_calls_open(void)
{
    rmh_status_t status = ucx_load();
    if (status != RMH_OK) {
        return status;
    }
    pthread_once(&once, find_all);
    return missing ? fail(RMH_ERR_UNSUPPORTED,
                          "the UCX that is loaded lacks {text}: install UCX 1.13 or later", missing)
                   : RMH_OK;
}

#define PARAMETERS_0(A) A
#define PARAMETERS_1(A) A a
#define PARAMETERS_2(A, B) A a, B b
#define PARAMETERS_3(A, B, C) A a, B b, C c
#define PARAMETERS_4(A, B, C, D) A a, B b, C c, D d
#define PARAMETERS_5(A, B, C, D, E) A a, B b, C c, D d, E e
#define PARAMETERS_6(A, B, C, D, E, F) A a, B b, C c, D d, E e, F f
#define ARGUMENTS_0
#define ARGUMENTS_1 a
#define ARGUMENTS_2 a, b
#define ARGUMENTS_3 a, b, c
#define ARGUMENTS_4 a, b, c, d
#define ARGUMENTS_5 a, b, c, d, e
#define ARGUMENTS_6 a, b, c, d, e, f

/* Weak, so that a test that links the library's objects can have its own. */
#define FORWARD(result, name, count, ...)                                                          \
    static result to_##name(PARAMETERS_##count(__VA_ARGS__))                                       \
    {                                                                                              \
        pthread_once(&once, find_all);                                                             \
        expects(ucx.name);                                                                         \
        return ucx.name(ARGUMENTS_##count);                                                        \
    }                                                                                              \
    __attribute__((weak, visibility("hidden"), alias("to_" #name))) __typeof__(to_##name)(name);
FUNCTIONS(FORWARD)
