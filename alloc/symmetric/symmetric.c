/* The life of a symmetric heap. */
#include "alloc/symmetric/symmetric.h"

#include "alloc/base/error.h"
#include "alloc/base/sized.h"

#include <stdlib.h>

#define MAX_BYTES_DEFAULT (16 * GIB)
#define PART_BYTES_MAX (1024 * GIB) /* an ordinary heap can adopt no larger pool */

static rmh_status_t check_config(const rmh_symmetric_config_t *config)
{
    if (config->flags & ~(uint64_t)RMH_SAME_ADDRESS ||
        config->placement & ~(uint64_t)(RMH_PLACE_LAZY | RMH_PLACE_PREFAULT | RMH_PLACE_GROUP)) {
        return fail(RMH_ERR_INVALID,
                    "a symmetric heap takes only the flag RMH_SAME_ADDRESS and "
                    "the placements RMH_PLACE_LAZY, RMH_PLACE_PREFAULT and RMH_PLACE_GROUP");
    }
    if (config->max_bytes > PART_BYTES_MAX || config->slice_bytes > PART_BYTES_MAX) {
        return fail(RMH_ERR_INVALID, "a part of a symmetric heap may not exceed {size}: lower it",
                    PART_BYTES_MAX);
    }
    if (config->initial_bytes > config->max_bytes) {
        return fail(RMH_ERR_INVALID, "initial_bytes is {size}, above max_bytes of {size}: lower it",
                    config->initial_bytes, config->max_bytes);
    }
    if ((uintptr_t)config->address % GRAIN != 0) {
        return fail(RMH_ERR_INVALID, "the address {hex} must be a multiple of {size}",
                    config->address, GRAIN);
    }
    if (config->max_loans != 0 && config->slice_bytes == 0) {
        return fail(RMH_ERR_INVALID, "max_loans needs slices to lend from: set slice_bytes");
    }
    return RMH_OK;
}

/* What a rank sets up alone. */
static rmh_status_t prepare(const rmh_symmetric_config_t *config, rmh_symmetric_t **made)
{
    size_t max_bytes = round_up(config->max_bytes, GRAIN);
    rmh_symmetric_t *symmetric = *made = calloc(1, sizeof *symmetric);
    if (!symmetric || !(symmetric->segment_of_grain = calloc(max_bytes / GRAIN, 1))) {
        return fail(RMH_ERR_NO_MEMORY, "cannot get memory for a symmetric heap's tables");
    }
    symmetric->max_bytes = max_bytes;
    symmetric->slice_bytes = round_up(config->slice_bytes, GRAIN);
    rmh_status_t status = ucx_open(&symmetric->ucx, config->ucp_context);
    symmetric->ucx.placement.flags = config->placement;
    if (status != RMH_OK || config->rank != 0) {
        return status;
    }
    rmh_config_t planner = {.struct_size = sizeof planner,
                            .ucp_context = ucx_context(&symmetric->ucx),
                            .flags = RMH_NO_CACHE | RMH_IGNORE_ENV | RMH_MAINTAINED};
    return rmh_heap_create(&planner, &symmetric->planner);
}

/* Unmaps the reservation around the segments, and then the segments. No address is unmapped twice,
 * since another mapping may take it in between. */
static void release_memory(rmh_symmetric_t *symmetric)
{
    const struct reservation *reservation = &symmetric->reservation;
    size_t slice = slice_offset(symmetric, symmetric->group.rank);
    reservation_release(reservation, symmetric->bytes + symmetric->lost_bytes, slice);
    reservation_release(reservation, slice + symmetric->slices.region.length, reservation->length);
    segment_close(&symmetric->slices, &symmetric->ucx);
    for (size_t i = 0; i < symmetric->segment_count; i++) {
        segment_close(&symmetric->segments[i], &symmetric->ucx);
    }
}

static void in_forked_child(void *opaque)
{
    rmh_symmetric_t *symmetric = opaque;
    symmetric->is_inherited = true;
    fork_replace(&symmetric->slices.region, true);
    for (size_t i = 0; i < symmetric->segment_count; i++) {
        fork_replace(&symmetric->segments[i].region, true);
    }
}

/* Frees what this rank holds, without talking to the others. */
static void discard(rmh_symmetric_t *symmetric)
{
    if (symmetric) {
        fork_unwatch(&symmetric->fork);
        if (symmetric->slice) {
            rmh_heap_destroy(symmetric->slice, RMH_FORCE);
        }
        if (symmetric->planner) {
            rmh_heap_destroy(symmetric->planner, RMH_FORCE);
        }
        release_memory(symmetric);
        source_close(&symmetric->ucx);
        free(symmetric->segment_of_grain);
        free(symmetric);
    }
}

/* Collective. Disconnects from the other ranks, and then discards the heap. */
static void dismantle(rmh_symmetric_t *symmetric)
{
    expects(!symmetric->is_inherited);
    slice_disconnect(symmetric);
    for (size_t i = 0; i < symmetric->segment_count; i++) {
        segment_disconnect(&symmetric->segments[i], &symmetric->group);
    }
    endpoints_close(&symmetric->endpoints, &symmetric->group);
    group_close(&symmetric->group);
    discard(symmetric);
}

static rmh_status_t create(const rmh_symmetric_config_t *config, struct group group,
                           rmh_symmetric_t **symmetric)
{
    rmh_symmetric_t *made = NULL;
    rmh_status_t status =
        symmetric ? check_config(config) : fail_null("rmh_symmetric_create", "symmetric");
    rmh_status_t prepared = status == RMH_OK ? prepare(config, &made) : status;
    struct vote vote = {.collective = COLLECTIVE_CREATE,
                        .arguments = {config->initial_bytes, config->max_bytes, config->slice_bytes,
                                      config->max_loans, (uintptr_t)config->address, config->flags,
                                      config->placement},
                        .status = prepared};
    status = group_vote(&group, vote);
    if (status != RMH_OK || prepared != RMH_OK) {
        discard(made);
        group_close(&group);
        return status;
    }
    made->group = group;
    /* What the ranks set up together. */
    status =
        reservation_open(&made->reservation, &made->group, slice_offset(made, made->group.ranks),
                         config->address, config->flags & RMH_SAME_ADDRESS);
    if (status == RMH_OK) {
        status = endpoints_open(&made->endpoints, &made->group, ucx_context(&made->ucx));
    }
    if (status == RMH_OK) {
        status = symmetric_grow(made, config->initial_bytes);
    }
    if (status == RMH_OK && made->slice_bytes != 0) {
        status = slice_open(made, config->max_loans);
    }
    if (status != RMH_OK) {
        dismantle(made);
        return status;
    }
    fork_watch(&made->fork, in_forked_child, made);
    *symmetric = made;
    return RMH_OK;
}

rmh_status_t rmh_symmetric_create(const rmh_symmetric_config_t *config, rmh_symmetric_t **symmetric)
{
    if (symmetric) {
        *symmetric = NULL;
    }
    if (!config) {
        return fail_null("rmh_symmetric_create", "config");
    }
    rmh_symmetric_config_t ours = {0};
    rmh_status_t status = sized_read("rmh_symmetric_config_t", &ours, sizeof ours, config);
    if (ours.max_bytes == 0) {
        ours.max_bytes = max_size(MAX_BYTES_DEFAULT, ours.initial_bytes);
    }
    struct group group;
    status = status == RMH_OK ? group_open(&group, &ours) : status;
    return status == RMH_OK ? create(&ours, group, symmetric) : status;
}

static rmh_status_t check_empty(rmh_heap_t *heap, const char *part)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    if (heap) {
        rmh_collect(heap);
        rmh_heap_stats(heap, &stats);
    }
    if (stats.live_blocks != 0) {
        return fail(RMH_ERR_BUSY,
                    "cannot destroy the symmetric heap: {text} has {count} live blocks; free them, "
                    "or pass RMH_FORCE",
                    part, stats.live_blocks);
    }
    return RMH_OK;
}

rmh_status_t rmh_symmetric_destroy(rmh_symmetric_t *symmetric, unsigned flags)
{
    if (!symmetric) {
        return fail_null("rmh_symmetric_destroy", "symmetric");
    }
    if (symmetric->is_inherited) {
        return RMH_OK;
    }
    struct vote vote = {.collective = COLLECTIVE_DESTROY, .arguments = {flags}};
    if (flags & ~(unsigned)RMH_FORCE) {
        vote.status = fail(RMH_ERR_INVALID, "rmh_symmetric_destroy takes no flag but RMH_FORCE");
    }
    rmh_status_t status = symmetric_enter(symmetric, vote);
    if (status == RMH_OK && flags != RMH_FORCE) {
        status = check_empty(symmetric->planner, "the collective part");
        status = status == RMH_OK ? check_empty(symmetric->slice, "the slice") : status;
        status = group_agree(&symmetric->group, status);
    }
    if (status != RMH_OK && !(symmetric->group.broken && flags == RMH_FORCE)) {
        return status;
    }
    dismantle(symmetric);
    return RMH_OK;
}

rmh_status_t rmh_symmetric_barrier(rmh_symmetric_t *symmetric)
{
    return symmetric ? symmetric_enter(symmetric, (struct vote){.collective = COLLECTIVE_BARRIER})
                     : fail_null("rmh_symmetric_barrier", "symmetric");
}
