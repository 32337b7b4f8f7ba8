#include "alloc/pools/policy.h"

#include "alloc/pools/cap.h"
#include "alloc/store/survey.h"

/*
 * The heap doubles while it is small, then adds INCREMENT_BYTES at a time, then a share of itself.
 * Pools are pinned, so the share is the smallest that reaches 64 GiB in under 96 registrations.
 * The increment has a limit, since a small request may have to wait for all of it.
 */
#define INCREMENT_BYTES (32 * MIB)
#define INCREMENT_SHARE 14
#define INCREMENT_BYTES_MAX (4 * GIB)

/* After a pool seemed too long for the provider, this many are no longer than it has granted. */
#define LIMITED_POOLS 16

/* A heap may take this many increments of down to a quarter the size: at most 24 more pools. */
#define SHORT_INCREMENTS_MAX 32
#define SHORT_INCREMENT_SHARE 4

/* A pool for mixed sizes holds this many blocks, unless fewer make up this share of the heap. */
#define MIXED_BLOCKS 3
#define MIXED_PERCENT 60

#define LARGE_BLOCK_BYTES (256 * KIB)

/* A heap that has grown to its cap has a pool of a quarter of it, or of 1 GiB. */
#define LAST_POOL_SHARE 4
#define LAST_POOL_BYTES_MAX GIB

/* Caches are drained once registered > DRAIN_FACTOR * peak_used, and > cache_bytes. */
#define DRAIN_FACTOR 2

static size_t full_increment(const struct pools *pools)
{
    size_t registered = atom_load(&pools->registered_bytes, RELAXED);
    size_t share = min_size(registered / INCREMENT_SHARE, INCREMENT_BYTES_MAX);
    return max_size(min_size(registered, INCREMENT_BYTES), share);
}

static size_t fit_to_blocks(const struct pools *pools, size_t increment, size_t block_bytes)
{
    increment = max_size(increment, CHUNK_BYTES);
    if (block_bytes <= LARGE_BLOCK_BYTES) {
        return round_up(increment, CHUNK_BYTES);
    }
    /* Hold a whole number of blocks. Under a cap, do not round up further, which would waste it. */
    increment = round_up(increment, block_bytes);
    return settings_max_bytes(pools->settings) < ADDRESS_LIMIT / 2
               ? increment
               : round_up(increment, CHUNK_BYTES);
}

size_t policy_increment(const struct pools *pools, size_t block_bytes)
{
    return fit_to_blocks(pools, full_increment(pools), block_bytes);
}

/*
 * A pool that just fits its block suits that size alone: a smaller block strands the rest, and a
 * larger one cannot use it. So where sizes differ, a pool holds several blocks, as far as the
 * heap's size warrants.
 *
 * Sizes are rising if a request is the largest yet, and a third of the heap is free but no use to
 * it. The pool then holds two blocks at least. So pools grow geometrically, and their sum stays
 * within 4 times the peak.
 */
static size_t increment_for_mixed_sizes(struct pools *pools, size_t block_bytes)
{
    size_t largest = atom_load(&pools->largest_request, RELAXED);
    atom_raise(&pools->largest_request, block_bytes);
    if (largest == 0 || block_bytes == largest) {
        return 0;
    }
    size_t registered = atom_load(&pools->registered_bytes, RELAXED);
    size_t several = min_size(MIXED_BLOCKS * block_bytes, registered / 100 * MIXED_PERCENT);
    size_t unused = min_size(registered, survey_hole_bytes(&pools->store->ordinary));
    bool rising = block_bytes > largest && 2 * unused >= registered - unused + block_bytes;
    return max_size(several, rising ? 2 * block_bytes : 0);
}

size_t policy_increment_on_demand(struct pools *pools, size_t block_bytes)
{
    uint64_t returns = cache_set_returns(pools->caches);
    /* If blocks have come back since the last growth, the peak is probably near. */
    bool creeping = atom_swap(&pools->returns_seen, returns) != returns;
    size_t increment = full_increment(pools);
    if (creeping && increment > INCREMENT_BYTES && pools->settings->max_pools == 0 &&
        atom_add(&pools->short_increments, 1) < SHORT_INCREMENTS_MAX) {
        increment = max_size(increment / SHORT_INCREMENT_SHARE, INCREMENT_BYTES);
    }
    return fit_to_blocks(pools, max_size(increment, increment_for_mixed_sizes(pools, block_bytes)),
                         block_bytes);
}

size_t policy_share(const struct pools *pools, size_t count)
{
    expects(count != 0);
    const struct settings *settings = pools->settings;
    if (settings->max_pools == 0 || settings_max_bytes(settings) >= ADDRESS_LIMIT / 2) {
        return settings->step_bytes;
    }
    size_t left = cap_bytes_left(pools, 0);
    size_t later = min_size(count - 1, divide_up(left, settings_max_pool_bytes(settings)));
    size_t needed = left - min_size(left, later * settings_max_pool_bytes(settings));
    return max_size(max_size(needed, settings->step_bytes), left >> min_size(count - 1, 63));
}

size_t policy_last_pool(const struct pools *pools)
{
    const struct settings *settings = pools->settings;
    size_t bytes = min_size(settings_max_bytes(settings) / LAST_POOL_SHARE, LAST_POOL_BYTES_MAX);
    bytes = min_size(round_up(bytes, settings->pool_unit), settings_max_pool_bytes(settings));
    return atom_load(&pools->largest_pool, RELAXED) < bytes ? bytes : 0;
}

void policy_note_granted(struct pools *pools, size_t length, size_t refused)
{
    expects(refused == 0 || refused > length);
    uint64_t granted = atom_add(&pools->grants, 1) + 1;
    atom_raise(&pools->longest_grant, length);
    /* If the provider has granted as much before, its limit is on the total instead. */
    if (refused > atom_load(&pools->longest_grant, RELAXED) && pools->settings->max_pools == 0) {
        atom_store(&pools->limited_until, granted + LIMITED_POOLS, RELAXED);
    }
}

size_t policy_call_limit(const struct pools *pools)
{
    return atom_load(&pools->grants, RELAXED) < atom_load(&pools->limited_until, RELAXED)
               ? atom_load(&pools->longest_grant, RELAXED)
               : SIZE_MAX;
}

bool policy_drain_first(struct pools *pools)
{
    atom_u64 *peak = &pools->peak_used_bytes;
    size_t registered = atom_load(&pools->registered_bytes, RELAXED);
    if (registered <=
        max_size(DRAIN_FACTOR * atom_load(peak, RELAXED), settings_cache_bytes(pools->settings))) {
        return false;
    }
    size_t cached = cache_set_total(pools->caches).bytes;
    atom_raise(peak, registered -
                         min_size(registered, cached + survey_hole_bytes(&pools->store->ordinary) +
                                                  survey_slab_bytes(&pools->store->ordinary)));
    /* Drain however little is cached: one block can pin a slab, or keep two holes apart. */
    return cached != 0 && registered > DRAIN_FACTOR * atom_load(peak, RELAXED);
}

void policy_forget(struct pools *pools, size_t length)
{
    atom_store(&pools->peak_used_bytes, 0, RELAXED);
    atom_store(&pools->largest_request, 0, RELAXED);
    if (length >= atom_load(&pools->largest_pool, RELAXED)) {
        atom_store(&pools->largest_pool, 0, RELAXED);
    }
}
