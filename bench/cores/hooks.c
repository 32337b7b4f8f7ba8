/*
 * What modelled code calls: the hooks that -fsanitize=thread puts before each access, and the
 * calls in redirect.h. One core runs at a time, so a plain access is atomic.
 */
#include "machine.h"

#include <string.h>
#include <sys/mman.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, misc-use-internal-linkage)
 */
/* clang-format off */
#define UPDATE(bits, name, result) \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile void *at, uint##bits##_t value, int order) \
    { \
        (void)order; \
        machine_access(at, sizeof value, true); \
        uint##bits##_t old = *(volatile uint##bits##_t *)at; \
        *(volatile uint##bits##_t *)at = result; \
        return old; \
    }
#define SWAP_IF(bits, name) \
    bool __tsan_atomic##bits##_compare_exchange_##name(uint##bits##_t *at, uint##bits##_t *seen, \
                                                       uint##bits##_t value) \
    { \
        machine_access(at, sizeof value, true); \
        return __atomic_compare_exchange_n(at, seen, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    }
#define PLAIN(bytes) \
    void __tsan_read##bytes(void *at) { machine_access(at, bytes, false); } \
    void __tsan_write##bytes(void *at) { machine_access(at, bytes, true); }
#define ATOMIC(bits) \
    uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t *at) \
    { machine_access(at, sizeof *at, false); return *at; } \
    UPDATE(bits, store, ((void)old, value)) UPDATE(bits, exchange, value) \
    UPDATE(bits, fetch_add, old + value) UPDATE(bits, fetch_sub, old - value) \
    UPDATE(bits, fetch_and, old & value) UPDATE(bits, fetch_or, old | value) \
    SWAP_IF(bits, strong) SWAP_IF(bits, weak)

PLAIN(1) PLAIN(2) PLAIN(4) PLAIN(8) PLAIN(16)
ATOMIC(8) ATOMIC(16) ATOMIC(32) ATOMIC(64)
void __tsan_read_range(void *at, size_t bytes) { machine_access(at, bytes, false); }
void __tsan_write_range(void *at, size_t bytes) { machine_access(at, bytes, true); }
void __tsan_atomic_signal_fence(void) {}
void __tsan_init(void) {}
/* clang-format on */

void modelled_pause(void)
{
    machine_end_turn();
}

void *modelled_memmove(void *to, const void *from, size_t bytes)
{
    machine_access(from, bytes, false);
    machine_access(to, bytes, true);
    return memmove(to, from, bytes);
}

void *modelled_memcpy(void *to, const void *from, size_t bytes)
{
    return modelled_memmove(to, from, bytes);
}

void *modelled_memset(void *to, int byte, size_t bytes)
{
    machine_access(to, bytes, true);
    return memset(to, byte, bytes);
}

/* Addresses decide which entries of a table share a line, so the kernel must not choose them. */
void *modelled_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    static uintptr_t next = (uintptr_t)1 << 44;
    if (address == NULL) {
        address = (void *)next; /* NOLINT(performance-no-int-to-ptr) */
        next += (bytes + 4095) / 4096 * 4096;
        flags |= MAP_FIXED_NOREPLACE;
    }
    return mmap(address, bytes, protection, flags, file, offset);
}

/* Laid over a zeroed pthread_mutex_t. Waiters sleep, moving no line, and wake one at a time. */
typedef struct mutex {
    uint32_t held, sleepers, woken;
} mutex_t;

int modelled_lock(mutex_t *mutex)
{
    while (__tsan_atomic32_exchange(&mutex->held, 1, 0) != 0) {
        machine_await(&mutex->woken, ++mutex->sleepers);
    }
    return 0;
}

int modelled_unlock(mutex_t *mutex)
{
    __tsan_atomic32_store(&mutex->held, 0, 0);
    mutex->woken += mutex->woken < mutex->sleepers;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, misc-use-internal-linkage) */
