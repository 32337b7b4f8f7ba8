/* Calls into a provider, with its answers checked and its failures put into words. */
#ifndef ALLOC_PROVIDER_H
#define ALLOC_PROVIDER_H

#include <rmaheap.h>

/* Fills a zeroed region with `length` bytes that the address map can describe. */
rmh_status_t provider_acquire(const rmh_provider_t *provider, size_t length, rmh_region_t *region);

/* Fails if a range to adopt would pass for the host's memory, although the CPU cannot read it. */
rmh_status_t provider_check_type(const rmh_region_t *region);

/* Registers the region's range, which stays as it is. The provider must have the hook. */
rmh_status_t provider_adopt(const rmh_provider_t *provider, rmh_region_t *region);

/* The first zeroes [from, to) of a block. The provider must have these hooks too. */
rmh_status_t provider_zero(const rmh_provider_t *provider, const rmh_block_t *block, size_t from,
                           size_t to);
rmh_status_t provider_copy(const rmh_provider_t *provider, const rmh_block_t *to,
                           const rmh_block_t *from, size_t length);

void provider_release(const rmh_provider_t *provider, const rmh_region_t *region);

/* Records that `length` bytes could not be registered. `cause` is a static string. */
rmh_status_t provider_fail(rmh_status_t status, size_t length, const char *cause);

#endif
