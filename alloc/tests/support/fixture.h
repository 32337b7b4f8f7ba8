/*
 * Fixtures: heaps that ignore the environment, and prove on closing that nothing leaked.
 */
#ifndef RMH_TEST_FIXTURE_H
#define RMH_TEST_FIXTURE_H

#include <rmaheap.h>

#include "check.h"
#include "fake_provider.h"

/* An rmh_config_t with the given designated fields. */
#define CONFIG(...) ((rmh_config_t){.struct_size = sizeof(rmh_config_t), __VA_ARGS__})

/* A heap on UCX, unless `config` names a provider. */
rmh_heap_t *heap_open_with(rmh_config_t config);

/* A heap on `fake`, which this initialises first. */
rmh_heap_t *heap_open(fake_provider_t *fake, rmh_config_t config);

/* A heap on a provider that the test has already set up. */
rmh_heap_t *heap_open_on(fake_provider_t *fake, rmh_config_t config);

/* Checks that no block is live, destroys the heap, and checks that every region came back. */
void heap_close(rmh_heap_t *heap, const fake_provider_t *fake);

/* A heap on UCX; on a context of its own if `context` is NULL. */
rmh_heap_t *ucx_heap_open(struct ucp_context *context);

/* A context with the RMA feature, as an application would open it. */
struct ucp_context *ucx_context_open(bool mt_workers_shared);

rmh_stats_t stats_of(const rmh_heap_t *heap);

/* The value of the counter with that name. */
uint64_t counter_of(const rmh_heap_t *heap, const char *wanted);

/* The status of an allocation that the test does not keep. */
rmh_status_t try_alloc(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags);

/* An allocation that must be granted, and that the test keeps. */
rmh_block_t must_alloc_block(rmh_heap_t *heap, size_t size);

/* An `on_event` whose context is an int. */
void count_room_notices(void *notices, rmh_event_t event, const rmh_region_t *region);

#endif
