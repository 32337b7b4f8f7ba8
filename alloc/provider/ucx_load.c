#include "alloc/provider/ucx_load.h"

#include "alloc/base/error.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucm/api/ucm.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool loaded;
static ucm_global_config_t *stopped; /* UCX's settings of memory events, if we turned those off */

/*
 * UCX patches in ucm_library_init, which acts only the first time. Its own call comes as libucs
 * loads, so an earlier call with the events off prevents the patch and needs no setenv.
 */
static bool forestall_patch(void)
{
    void *events = dlopen("libucm.so.0", RTLD_LAZY);
    ucm_global_config_t *settings = events ? dlsym(events, "ucm_global_opts") : NULL;
    void (*start)(void) = settings ? (void (*)(void))dlsym(events, "ucm_library_init") : NULL;
    if (!start) {
        return false;
    }
    settings->enable_events = 0;
    start();
    stopped = settings;
    return true;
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
    bool opened = dlopen("libucp.so.0", RTLD_LAZY | RTLD_GLOBAL) != NULL;
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        if (actions[i].sa_handler != SIG_DFL) {
            sigaction(taken[i], &actions[i], NULL);
        }
    }
    sigaltstack(&stack, NULL);
    return opened;
}

static bool load(void)
{
    if (dlopen("libucs.so.0", RTLD_LAZY | RTLD_NOLOAD)) {
        return dlopen("libucp.so.0", RTLD_LAZY | RTLD_GLOBAL) != NULL;
    }
    if (!getenv("UCX_MEM_EVENTS") && !forestall_patch()) {
        return false;
    }
    bool opened = open_keeping_handlers();
    if (stopped) {
        stopped->enable_events = 0; /* Loading has reset it, and a cache would patch on demand. */
    }
    return opened;
}

rmh_status_t ucx_load(void)
{
    pthread_mutex_lock(&lock);
    loaded = loaded || load();
    rmh_status_t status = loaded ? RMH_OK : RMH_ERR_UNSUPPORTED;
    pthread_mutex_unlock(&lock);
    if (status != RMH_OK) {
        error_print("cannot load UCX (%s): install UCX 1.13 or later, add its folder to "
                    "LD_LIBRARY_PATH, or set RMH_NO_UCX",
                    dlerror());
    }
    return status;
}

bool ucx_load_stopped_events(void)
{
    return stopped != NULL;
}
