/*
 * A provider that registers nothing, and can count, fail, stall or spoil its answer.
 *
 * It is as awkward as the contract allows: unless a test asks otherwise, every base is an odd
 * multiple of the page size, and the memory faults when touched. It ends the program if the heap
 * breaks its own side of the contract.
 */
#ifndef RMH_TEST_FAKE_PROVIDER_H
#define RMH_TEST_FAKE_PROVIDER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <rmaheap.h>

#include "workers.h"

/* One region that the heap holds. It is that region's cookie, memh and rkey. */
typedef struct fake_mapping {
    struct fake_mapping *next;
    char *reservation;
    size_t reserved_length;
    char *base;
    size_t length;
} fake_mapping_t;

typedef struct fake_provider {
    rmh_provider_t provider;

    /* Behaviour. Change it only while no call is under way. */
    void (*spoil)(rmh_region_t *region); /* edits each answer; must leave the cookie alone */
    size_t limit_bytes;                  /* like RLIMIT_MEMLOCK; SIZE_MAX at first */
    size_t call_limit_bytes;             /* on one registration; SIZE_MAX at first */
    size_t boundary; /* unless 0, every base lies `skew` bytes past a multiple of it */
    size_t skew;
    rmh_status_t refusal; /* returned past the limit; RMH_ERR_REGISTER at first */
    bool writable;

    /* The next acquire posts `stalled`, then waits for `resume`. */
    atomic_bool stall_next;
    event_t stalled;
    event_t resume;

    /* Records. Read them only while no call is under way, or while it is stalled. */
    pthread_mutex_t lock;
    size_t attempts;
    size_t acquired;
    size_t released;
    size_t released_ring_bytes;
    size_t bytes;
    size_t peak_bytes;
    size_t largest_request;
    fake_mapping_t *mappings;
} fake_provider_t;

void fake_provider_init(fake_provider_t *fake);

size_t page_size(void);

#endif
