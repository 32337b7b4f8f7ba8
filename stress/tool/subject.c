#include "subject.h"

#include "tally.h"

#include <stdlib.h>

subject_t *subject_open(const round_t *round)
{
    subject_t *subject = must_calloc(1, sizeof *subject);
    rmh_config_t config = round->config;
    rmh_provider_t provider = watcher_provider(&subject->watcher);
    subject->watcher.max_bytes = config.max_bytes;
    subject->watcher.max_pool_bytes = config.max_pool_bytes;
    subject->watcher.flaky = round->flaky_provider;
    subject->watcher.random = round->seed;
    subject->watched = !round->uses_ucx && round->registrations == 0;
    subject->watcher.ucp_context = config.ucp_context;
    if (round->takes_events) {
        ledger_attach(&subject->ledger, &config);
    }
    registrars_attach(&subject->registrars, round, &config);
    if (!subject->watched && !round->uses_ucx) {
        config.ucp_context = NULL;
        config.flags |= RMH_NO_UCX;
    }
    subject->config = config;
    if (subject->watched) {
        config.ucp_context = NULL;
        config.provider = &provider;
    }
    if (rmh_heap_create(&config, &subject->heap) != RMH_OK) {
        fault("cannot create a heap: %s", rmh_last_error());
    }
    return subject;
}

rmh_stats_t subject_stats(const subject_t *subject)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    if (rmh_heap_stats(subject->heap, &stats) != RMH_OK) {
        fault("rmh_heap_stats failed: %s", rmh_last_error());
    }
    return stats;
}

void subject_audit(const subject_t *subject, size_t live_blocks, size_t live_bytes)
{
    if (rmh_check(subject->heap) != RMH_OK) {
        fault("rmh_check failed: %s", rmh_last_error());
    }
    rmh_stats_t stats = subject_stats(subject);
    if (stats.live_blocks != live_blocks || stats.live_bytes != live_bytes) {
        fault("the heap counts %zu live blocks of %zu bytes, but there are %zu of %zu",
              stats.live_blocks, stats.live_bytes, live_blocks, live_bytes);
    }
    size_t registered = subject->watched ? subject->watcher.bytes : stats.registered_bytes;
    if (stats.registered_bytes != registered) {
        fault("the heap counts %zu registered bytes, but there are %zu", stats.registered_bytes,
              registered);
    }
    size_t used = rmh_used_bytes(subject->heap);
    size_t in_pools = 0;
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    while (rmh_heap_pool_stats(subject->heap, pool.id, &pool) == RMH_OK) {
        in_pools += pool.length - pool.free_bytes;
        if (subject->config.flags & RMH_ADOPTED_ONLY && pool.kind != RMH_POOL_ADOPTED) {
            fault("an RMH_ADOPTED_ONLY heap has grown by %zu bytes", pool.length);
        }
    }
    if (used != in_pools) {
        fault("rmh_used_bytes gives %zu, but the pools have %zu in use", used, in_pools);
    }
    if (subject->config.on_event) {
        ledger_audit(&subject->ledger, stats.pools, registered);
    }
    registrars_audit(&subject->registrars, stats.pools);
    size_t cap = subject->watcher.max_bytes;
    if (live_bytes > registered || (cap && registered > cap)) {
        fault("%zu bytes are live and %zu registered, with a cap of %zu", live_bytes, registered,
              cap);
    }
}

/* Headroom and adopted ranges outlast a trim, and so does all of a fixed heap. */
static void trim_empty_heap(const subject_t *subject)
{
    size_t kept = subject->config.flags & RMH_FIXED
                      ? subject_stats(subject).registered_bytes
                      : subject->config.headroom_bytes + adopted_bytes(subject->adopted);
    rmh_trim(subject->heap, 0);
    subject_audit(subject, 0, 0);
    size_t left = subject_stats(subject).registered_bytes;
    if (left != kept) {
        fault("trim left pools in an empty heap: %zu bytes instead of %zu", left, kept);
    }
}

void subject_close(subject_t *subject, bool trim_first)
{
    subject_audit(subject, 0, 0);
    tally_add_paths(subject->heap);
    if (trim_first) {
        trim_empty_heap(subject);
    }
    if (rmh_heap_destroy(subject->heap, 0) != RMH_OK) {
        fault("cannot destroy an empty heap: %s", rmh_last_error());
    }
    ledger_audit(&subject->ledger, 0, 0);
    registrars_close(&subject->registrars);
    adopted_release_all(subject);
    if (subject->watcher.bytes != 0) {
        fault("destroy left %zu bytes registered", (size_t)subject->watcher.bytes);
    }
    free(subject);
}
