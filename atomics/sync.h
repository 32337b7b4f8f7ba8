/*
 * The seam for everything else that orders or delays threads: read sections, grace periods,
 * fences, the one lock, waits, cancellation and the clock. A scheduler links its own in place of
 * sync.c.
 */
#ifndef ATOMICS_SYNC_H
#define ATOMICS_SYNC_H

#include "atomics/atomic.h"

#include <pthread.h>

/* A precondition. Only the Debug configuration checks it, and may abort. */
#ifdef RMH_ASSERTIONS
#include <assert.h>
#define expects(condition) assert(condition)
#else
#define expects(condition) ((void)(false && (condition)))
#endif

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* Read sections nest. A thread's first one takes a lock, unless sync_attach() came before. */
void sync_attach(void);
void sync_read_begin(void);
void sync_read_end(void);

/* Waits until every read section that had begun has ended. Never call it inside one. */
void sync_grace_period(void);

/*
 * A grace period may interrupt other cores. Between a start and its stop, which nest, read sections
 * also count themselves, and the counted grace period waits for those without interrupting anyone.
 */
void sync_counting_start(void);
void sync_counting_stop(void);
void sync_counted_grace_period(void);

/* A full fence in the calling thread. */
void sync_fence(void);

/* The same, where a read-modify-write has followed the stores to order. On x86 that was a fence. */
static inline void sync_fence_after_rmw(void)
{
#ifdef __x86_64__
    atomic_signal_fence(SEQ_CST);
#else
    sync_fence();
#endif
}

/* One turn of a loop that waits for a running thread, and how many turns show that it is not. */
enum {
    SPINS_MAX = SEAM_SMALLER(64, 1)
};

static inline void sync_spin(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/*
 * An asymmetric pair of fences. The light one costs nothing, and acts as a full fence against a
 * thread that runs the heavy one, which interrupts every core that is running this process.
 * The heavy one works only after sync_heavy_fence_enable(); both say whether the kernel agreed.
 */
bool sync_heavy_fence_enable(void);
bool sync_heavy_fence(void);

static inline void sync_light_fence(void)
{
    atomic_signal_fence(SEQ_CST);
}

/* The process-wide lock. Not recursive. From its first use, fork() waits for it and liburcu's. */
void sync_lock(void);
void sync_unlock(void);

/* For assertions: whether this thread is in a read section, and whether it has the lock. */
bool sync_is_reading(void);
bool sync_is_locked(void);

/* Lets other threads run: sleeps, or with 0 only yields. */
void sync_pause(uint64_t nanoseconds);

/* Sleeps for up to that long, unless the word has changed from `seen`. It may return early. */
void sync_sleep(const _Atomic uint32_t *word, uint32_t seen, uint64_t nanoseconds);

/* Wakes those who sleep on a word that the caller has changed. It does not block. */
void sync_wake(const _Atomic uint32_t *word);

/* Monotonic time in nanoseconds. */
uint64_t sync_now(void);

/*
 * A bell is a word to sleep on. A sleeper reads it, then looks at what it waits for, and then
 * sleeps unless the bell has rung since. So no ring is lost, and ringing never blocks.
 */
typedef _Atomic uint32_t bell;

static inline uint32_t bell_rings(const bell *word)
{
    return atom_load(word, SEQ_CST);
}

static inline void bell_ring(bell *word)
{
    atom_add(word, 1);
    sync_wake(word);
}

/* A bounded wait for another thread, which yields first and then sleeps ever longer. Starts zeroed.
 */
struct backoff {
    unsigned pauses;
    uint64_t start;
    uint64_t waited;
};

/* Pauses once. Returns false, without pausing, once the wait has lasted `limit` nanoseconds. */
static inline bool backoff_pause(struct backoff *backoff, uint64_t limit)
{
    enum {
        YIELDS = 2,
        DOUBLINGS = 6
    };

    if (backoff->waited >= limit) {
        return false;
    }
    if (backoff->pauses == 0) {
        backoff->start = sync_now();
    }
    if (backoff->pauses < YIELDS + DOUBLINGS) {
        backoff->pauses++;
    }
    sync_pause(backoff->pauses <= YIELDS ? 0 : (16 * MICROSECOND) << (backoff->pauses - YIELDS));
    backoff->waited = sync_now() - backoff->start;
    return true;
}

/* Holds off cancellation while this thread may have a lock or a permit. Returns the old state. */
static inline int sync_cancel_disable(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void sync_cancel_restore(int state)
{
    pthread_setcancelstate(state, NULL);
}

#endif
