/*
 * The source: UCX-registered memory for any contender, mapped as rmaheap maps its own.
 *
 * There is one per process. It never has more than `max_bytes` registered. An unbacked source
 * gives address space in its place: no memory, no keys, and no two regions adjacent.
 */
#ifndef BENCH_SOURCE_H
#define BENCH_SOURCE_H

#include <rmaheap.h>
#include <stdbool.h>

/* Without a NIC, registering pins nothing; `delay_us` and `prefault` stand in for that cost. */
typedef struct source_settings {
    size_t max_bytes; /* 0 for no cap */
    uint64_t delay_us;
    bool prefault;
    size_t cache_bytes; /* of each thread's cache; 0 leaves it to the contender */

    /* What the workload wants of a contender's heap; 0 leaves it to the contender. */
    size_t fixed_bytes; /* one heap of this size, registered up front, and never more */
    size_t pool_bytes;  /* register in pools of this size */
    bool resident;      /* as `prefault`, but only for the memory that the source allocates */
    bool unbacked; /* address space with nothing behind it, so the heap may exceed the machine */

    /* What the workload will ask for, for designs that must be sized in advance. */
    size_t expected_bytes; /* an upper estimate of the live bytes of all threads */
    size_t least_size;
    size_t most_size;
    bool crosses_threads; /* one thread may free what another allocated */
    bool opaque;          /* blocks are only kept and freed, so a handle will do for an address */
} source_settings_t;

/* Call once. The provider's calls may run on several threads at once. */
const rmh_provider_t *source_open(const source_settings_t *settings);

/* In place of source_open(), for a program that has a UCX context already. */
const rmh_provider_t *source_adopt(struct ucp_context *context, const source_settings_t *settings);

/* As the provider's `acquire`, but for the caller's own memory unless `address` is NULL. */
rmh_status_t source_register(void *address, size_t length, rmh_region_t *region);

/* As source_register(), for memory of which only `charge` bytes are not registered already. */
rmh_status_t source_register_charging(void *address, size_t length, size_t charge,
                                      rmh_region_t *region);

/* As the provider's `release`, where only `charge` bytes cease to be registered. */
void source_release_charged(const rmh_region_t *region, size_t charge);

/* As the provider's `acquire`, at a multiple of `alignment`. Only `length` is registered. */
rmh_status_t source_acquire_aligned(size_t length, size_t alignment, rmh_region_t *region);

/* Replaces `delay_us` for the registrations that start from now on. */
void source_set_delay_us(uint64_t delay_us);

size_t source_registered_bytes(void);
size_t source_peak_bytes(void);
uint64_t source_registrations(void);

#endif
