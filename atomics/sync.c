#include "atomics/sync.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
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

enum {
    SHARDS = 64
};

/*
 * A reader raises and lowers one counter, so a grace period need only see each at zero once. New
 * readers go to `phase`, which lets the other side drain; safety does not depend on it.
 */
static struct {
    _Alignas(CACHE_LINE) atom_u64 users;
    atom_u64 phase;
    atom_u64 threads;
    struct {
        _Alignas(CACHE_LINE) atom_u64 readers[2];
    } shards[SHARDS];
} counting;

static _Thread_local struct {
    atom_u64 *counter; /* that this thread has raised, or NULL */
    unsigned depth;    /* of the sections that the counter covers */
    bool locked;
    unsigned number; /* from 1 */
} reader __attribute__((tls_model("initial-exec")));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void count_reader(void)
{
    if (reader.depth++ != 0) {
        return;
    }
    if (reader.number == 0) {
        reader.number = (unsigned)atom_add(&counting.threads, 1) + 1;
    }
    uint64_t phase = atom_load(&counting.phase, RELAXED);
    reader.counter = &counting.shards[reader.number % SHARDS].readers[phase];
    atom_add(reader.counter, 1);
}

void sync_counting_start(void)
{
    atom_add(&counting.users, 1);
}

void sync_counting_stop(void)
{
    expects(atom_load(&counting.users, SEQ_CST) != 0);
    atom_sub(&counting.users, UINT64_C(1));
}

void sync_counted_grace_period(void)
{
    expects(!sync_is_reading());
    for (unsigned phase = 0; phase < 2; phase++) {
        for (size_t shard = 0; shard < SHARDS; shard++) {
            const atom_u64 *readers = &counting.shards[shard].readers[phase];
            for (uint64_t pause = 0; atom_load(readers, SEQ_CST) != 0; pause = 64 * MICROSECOND) {
                atom_store(&counting.phase, 1 - phase, RELAXED);
                sync_pause(pause);
            }
        }
    }
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    urcu_bp_before_fork();
}

static void after_fork_in_parent(void)
{
    urcu_bp_after_fork_parent();
    pthread_mutex_unlock(&lock);
}

/* The other threads are gone, and their read sections with them. */
static void after_fork_in_child(void)
{
    for (size_t shard = 0; shard < SHARDS; shard++) {
        for (unsigned phase = 0; phase < 2; phase++) {
            atom_u64 *counter = &counting.shards[shard].readers[phase];
            atom_store(counter, counter == reader.counter, RELAXED);
        }
    }
    urcu_bp_after_fork_child();
    pthread_mutex_unlock(&lock);
}

static void watch_for_fork(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void sync_attach(void)
{
    urcu_bp_register_thread();
}

void sync_read_begin(void)
{
    urcu_bp_read_lock();
    /* Relaxed: a heap that needs the count raised it before any other thread knew the heap. */
    if (reader.depth != 0 || atom_load(&counting.users, RELAXED) != 0) {
        count_reader();
    }
}

void sync_read_end(void)
{
    expects(sync_is_reading());
    if (reader.depth != 0 && --reader.depth == 0) {
        atom_sub(reader.counter, UINT64_C(1));
        reader.counter = NULL;
    }
    ANNOTATE_READ_END();
    urcu_bp_read_unlock();
}

void sync_grace_period(void)
{
    expects(!sync_is_reading());
    /* liburcu sleeps at a cancellation point while it holds its locks. */
    int cancel_state = sync_cancel_disable();
    urcu_bp_synchronize_rcu();
    sync_cancel_restore(cancel_state);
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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    expects(!reader.locked);
    pthread_mutex_lock(&lock);
    reader.locked = true;
}

void sync_unlock(void)
{
    expects(reader.locked);
    reader.locked = false;
    pthread_mutex_unlock(&lock);
}

bool sync_is_reading(void)
{
    return urcu_bp_read_ongoing();
}

bool sync_is_locked(void)
{
    return reader.locked;
}

static struct timespec span_of(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

void sync_pause(uint64_t nanoseconds)
{
    if (nanoseconds == 0) {
        sched_yield();
        return;
    }
    /* Not nanosleep(), which is a cancellation point: the caller may hold a revoked cache. */
    struct timespec span = span_of(nanoseconds);
    syscall(SYS_nanosleep, &span, NULL);
}

void sync_sleep(const _Atomic uint32_t *word, uint32_t seen, uint64_t nanoseconds)
{
    expects(!sync_is_reading() && !sync_is_locked());
    struct timespec span = span_of(nanoseconds);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &span, NULL, 0);
}

void sync_wake(const _Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

uint64_t sync_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}
