#include "alloc/backends/ucx/load.h"

#include "alloc/base/error.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucm/api/ucm.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ucm_global_config_t *events; /* UCX's settings of memory events, once it is loaded */

/*
 * UCX patches in ucm_library_init, which acts only the first time. Its own call comes as libucs
 * loads, so an earlier call with the events off prevents the patch and needs no setenv.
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

/* Keeps the program's signal handlers, which would have replaced those of a linked UCX. */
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
        settings->enable_events = 0; /* Loading has reset it, and a cache would patch on demand. */
    }
    return settings;
}

rmh_status_t ucx_load(void)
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
