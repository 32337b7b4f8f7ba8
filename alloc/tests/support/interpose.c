#include "interpose.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include <ucp/api/ucp.h>

#include "check.h"

_Thread_local outside_calls_t outside_calls;
_Thread_local bool refuse_ucp_mem_map;
_Thread_local bool refuse_ucp_rkey_pack;

/* A sanitizer's own wrapper comes first, or it would not see the locks being taken. */
static void *find_next(void **known, const char *sanitizer_name, const char *name)
{
    if (*known == NULL) {
        *known = dlsym(RTLD_DEFAULT, sanitizer_name);
    }
    if (*known == NULL) {
        *known = dlsym(RTLD_NEXT, name);
    }
    require(*known != NULL);
    return *known;
}

/* Declares `next`, the function that `name` would have been. */
#define FIND_NEXT(name)                                                                            \
    static _Thread_local void *known;                                                              \
    __typeof__(name) *next = (__typeof__(name) *)find_next(&known, "__interceptor_" #name, #name)

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    FIND_NEXT(pthread_mutex_lock);
    outside_calls.locks++;
    return next(mutex);
}

int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    FIND_NEXT(pthread_mutex_trylock);
    outside_calls.locks++;
    return next(mutex);
}

int pthread_spin_lock(pthread_spinlock_t *lock)
{
    FIND_NEXT(pthread_spin_lock);
    outside_calls.locks++;
    return next(lock);
}

int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
    FIND_NEXT(pthread_rwlock_rdlock);
    outside_calls.locks++;
    return next(rwlock);
}

int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
    FIND_NEXT(pthread_rwlock_wrlock);
    outside_calls.locks++;
    return next(rwlock);
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    FIND_NEXT(ucp_mem_map);
    outside_calls.ucx++;
    if (refuse_ucp_mem_map) {
        errno = ENOMEM;
        return UCS_ERR_IO_ERROR;
    }
    outside_calls.maps++;
    return next(context, params, memh_p);
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh)
{
    FIND_NEXT(ucp_mem_unmap);
    outside_calls.ucx++;
    outside_calls.unmaps++;
    return next(context, memh);
}

ucs_status_t ucp_mem_query(ucp_mem_h memh, ucp_mem_attr_t *attr)
{
    FIND_NEXT(ucp_mem_query);
    outside_calls.ucx++;
    return next(memh, attr);
}

ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t *attr)
{
    FIND_NEXT(ucp_context_query);
    outside_calls.ucx++;
    return next(context_p, attr);
}

ucs_status_t ucp_rkey_pack(ucp_context_h context, ucp_mem_h memh, void **rkey_buffer_p,
                           size_t *size_p)
{
    FIND_NEXT(ucp_rkey_pack);
    outside_calls.ucx++;
    if (refuse_ucp_rkey_pack) {
        return UCS_ERR_NO_MEMORY;
    }
    outside_calls.key_packs++;
    return next(context, memh, rkey_buffer_p, size_p);
}

void ucp_rkey_buffer_release(void *rkey_buffer)
{
    FIND_NEXT(ucp_rkey_buffer_release);
    outside_calls.ucx++;
    outside_calls.key_releases++;
    next(rkey_buffer);
}
