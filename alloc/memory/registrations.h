/*
 * A heap's list of registrations, on top of whatever its source has done. A region has all of those
 * that were asked for, or none.
 */
#ifndef ALLOC_REGISTRATIONS_H
#define ALLOC_REGISTRATIONS_H

#include "alloc/base/settings.h"

/* Makes the zeroed `keys` the region's. `chosen` has a bit for each registration to ask. */
rmh_status_t registrations_attach(const struct settings *settings, uint64_t chosen,
                                  rmh_region_t *region, rmh_keys_t *keys);

/* In the opposite order. */
void registrations_detach(const struct settings *settings, uint64_t chosen,
                          const rmh_region_t *region);

/* A bit for each registration that has keys for peers. */
uint64_t registrations_for_peers(const struct settings *settings);

#endif
