/*
 * The source: UCX-registered memory for any contender, mapped as rmaheap maps its own.
 *
 * There is one per process. It never has more than `max_bytes` registered.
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
} source_settings_t;

/* Call once. The provider's calls may run on several threads at once. */
const rmh_provider_t *source_open(const source_settings_t *settings);

size_t source_registered_bytes(void);
uint64_t source_registrations(void);

#endif
