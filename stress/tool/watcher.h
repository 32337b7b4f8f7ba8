/*
 * A provider that keeps its own account of what is registered, and can fail and stall.
 *
 * It is a fault to pass a cap, or to release a region in which a block is live.
 */
#ifndef STRESS_WATCHER_H
#define STRESS_WATCHER_H

#include "scenario.h"

#include <stdatomic.h>

typedef struct watcher {
    struct ucp_context *ucp_context; /* NULL leaves the memory unregistered */
    size_t max_bytes;
    size_t max_pool_bytes;
    bool flaky;
    _Atomic uint64_t random;
    _Atomic size_t bytes;
} watcher_t;

rmh_provider_t watcher_provider(watcher_t *watcher);

/* Whether the watcher gave out this very region. */
bool watcher_gave(const watcher_t *watcher, const rmh_region_t *region);

#endif
