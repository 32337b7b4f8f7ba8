#include "alloc/backends/ucx/log.h"
#include "atomics/sync.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* UCX's header reaches inline assembly in GNU's spelling, which ISO C lacks. */
#define asm __asm__
#include <ucs/debug/log_def.h>

static _Thread_local struct ucx_log *holding;

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
hold_back(const char *file, unsigned line, const char *function, ucs_log_level_t level,
          const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    if (!holding || level == UCS_LOG_LEVEL_FATAL || level > UCS_LOG_LEVEL_WARN) {
        return UCS_LOG_FUNC_RC_CONTINUE;
    }
    if (!holding->first[0]) {
        vsnprintf(holding->first, sizeof holding->first, format, arguments);
    }
    return UCS_LOG_FUNC_RC_STOP;
}

static void install(void)
{
    if (!getenv("UCX_LOG_LEVEL") && !getenv("UCX_LOG_FILE")) {
        ucs_log_push_handler(hold_back);
    }
}

void ucx_log_hold(struct ucx_log *log)
{
    expects(log != holding);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    log->first[0] = '\0';
    log->outer = holding;
    holding = log;
}

void ucx_log_resume(void)
{
    expects(holding);
    holding = holding->outer;
}
