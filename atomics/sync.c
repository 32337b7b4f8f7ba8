#include "atomics/sync.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <urcu/urcu-bp.h>

#if defined(__SANITIZE_THREAD__)
#define UNDER_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_TSAN
#endif
#endif

/* TSan cannot see inside liburcu, so tell it the one ordering that a grace period gives. */
#ifdef UNDER_TSAN
#include <sanitizer/tsan_interface.h>
static char read_sections;
#define ANNOTATE_READ_END() __tsan_release(&read_sections)
#define ANNOTATE_GRACE_PERIOD() __tsan_acquire(&read_sections)
#else
#define ANNOTATE_READ_END()
#define ANNOTATE_GRACE_PERIOD()
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void sync_attach(void)
{
    urcu_bp_register_thread();
}

void sync_read_begin(void)
{
    urcu_bp_read_lock();
}

void sync_read_end(void)
{
    ANNOTATE_READ_END();
    urcu_bp_read_unlock();
}

void sync_grace_period(void)
{
    int cancel_state; /* liburcu sleeps at a cancellation point while it holds its locks. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    urcu_bp_synchronize_rcu();
    pthread_setcancelstate(cancel_state, NULL);
    ANNOTATE_GRACE_PERIOD();
}

void sync_fence(void)
{
#ifdef UNDER_TSAN
    __sync_synchronize(); /* gcc refuses the C11 spelling under TSan. */
#else
    atomic_thread_fence(SEQ_CST);
#endif
}

bool sync_heavy_fence_enable(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool sync_heavy_fence(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void sync_lock(void)
{
    pthread_mutex_lock(&lock);
}

void sync_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void sync_pause(uint64_t nanoseconds)
{
    if (nanoseconds == 0) {
        sched_yield();
        return;
    }
    /* Not nanosleep(), which is a cancellation point: the caller may hold a revoked cache. */
    struct timespec span = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    syscall(SYS_nanosleep, &span, NULL);
}

uint64_t sync_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}
