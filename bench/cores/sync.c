/* atomics/sync.h on the modelled machine. Fences are free, and a wait gives up turns. */
#include "atomics/sync.h"
#include "machine.h"

static struct {
    _Alignas(CACHE_LINE) unsigned depth;
    uint64_t ended; /* outermost read sections */
} readers[MOST_CORES];

static unsigned lock_holder; /* the core, from 1 */

void sync_read_begin(void)
{
    machine_access(&readers[machine_core()], 1, true);
    readers[machine_core()].depth++;
}

void sync_read_end(void)
{
    machine_access(&readers[machine_core()], 1, true);
    readers[machine_core()].ended += --readers[machine_core()].depth == 0;
}

void sync_grace_period(void)
{
    for (unsigned core = 0; core < MOST_CORES; core++) {
        machine_access(&readers[core], 1, false);
        for (uint64_t seen = readers[core].ended;
             readers[core].depth != 0 && readers[core].ended == seen;) {
            machine_end_turn();
        }
    }
}

void sync_lock(void)
{
    machine_access(&lock_holder, 1, true);
    while (lock_holder != 0) {
        machine_end_turn();
    }
    lock_holder = machine_core() + 1;
}

void sync_unlock(void)
{
    machine_access(&lock_holder, 1, true);
    lock_holder = 0;
}

void sync_sleep(const _Atomic uint32_t *word, uint32_t seen, uint64_t nanoseconds)
{
    const uint64_t start = sync_now();
    do {
        machine_end_turn();
    } while (*word == seen && sync_now() - start < nanoseconds);
}

void sync_pause(uint64_t nanoseconds)
{
    static const _Atomic uint32_t never;
    sync_sleep(&never, 0, nanoseconds + MICROSECOND / 4); /* Even a yield enters the kernel. */
}

/* clang-format off */
uint64_t sync_now(void) { return SECOND + machine_rounds() * ROUND_NANOSECONDS; }
bool sync_is_reading(void) { return readers[machine_core()].depth != 0; }
bool sync_is_locked(void) { return lock_holder == machine_core() + 1; }
void sync_counted_grace_period(void) { sync_grace_period(); }
bool sync_heavy_fence_enable(void) { return true; }
bool sync_heavy_fence(void) { return true; }
void sync_wake(const _Atomic uint32_t *word) { (void)word; }
void sync_attach(void) {}
void sync_fence(void) {}
void sync_counting_start(void) {}
void sync_counting_stop(void) {}
/* clang-format on */
