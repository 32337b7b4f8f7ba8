/*
 * A source: the state behind one of the library's own providers, and the hooks that such a provider
 * has beyond rmh_provider_t. Lower layers reach a backend only through those two tables.
 *
 * A source is set up before the first pool and stays until source_close(). With a provider of the
 * caller's it stays zeroed.
 */
#ifndef ALLOC_SOURCE_H
#define ALLOC_SOURCE_H

#include "alloc/memory/host.h"
#include "atomics/sync.h"

struct source;

/* Any hook of the source's own may be NULL, except that `has_device` needs `fallback`. */
struct source_hooks {
    rmh_provider_t provider; /* source_provider() fills in its size, context and granularity */
    /* Called once, after any trial pool and before the first real one. */
    void (*start)(struct source *source);
    /* Whether the provider's `acquire` gives a device's memory. */
    bool (*has_device)(const struct source *source);
    /* Like `acquire`, but gives host memory. It is asked once the device has no room. */
    rmh_status_t (*fallback)(void *source, size_t length, rmh_region_t *region);
    /*
     * Allocates a peer's ring over reserved addresses, in memory that a peer on this node can write
     * unaided. A failure or a release may unmap them. Release a region that has a `memh`, even
     * after a failure.
     */
    rmh_status_t (*acquire_ring)(struct source *source, void *address, size_t length,
                                 rmh_region_t *region);
    void (*close)(struct source *source);
};

struct source {
    const struct source_hooks *hooks;
    void *backend; /* the state of whoever gave the hooks */
    struct placement placement;
    struct range range;
};

/* For RMH_NO_UCX: host memory, placed as asked and registered with nothing. */
extern const struct source_hooks plain_hooks;

static inline rmh_provider_t source_provider(struct source *source, size_t granularity)
{
    expects(source->hooks);
    rmh_provider_t provider = source->hooks->provider;
    provider.struct_size = sizeof provider;
    provider.context = source;
    provider.granularity = granularity;
    return provider;
}

static inline bool source_has_device(const struct source *source)
{
    return source->hooks && source->hooks->has_device && source->hooks->has_device(source);
}

/* Returns a provider of host memory, to ask once the source's device has no room. */
static inline rmh_provider_t source_fallback(struct source *source)
{
    expects(source_has_device(source));
    rmh_provider_t provider = source_provider(source, 0);
    provider.acquire = source->hooks->fallback;
    return provider;
}

/* Call it once every region is released. It does nothing to a zeroed source. */
static inline void source_close(struct source *source)
{
    if (source->hooks && source->hooks->close) {
        source->hooks->close(source);
    }
    range_close(&source->range);
}

#endif
