/* Buffers from rmaheap. Every call on the server's heap is here, or in cache.c. */
#include "common/protocol.h"
#include "server/buffers.h"
#include "server/parking.h"

#include <err.h>
#include <stdlib.h>

enum {
    SPARE_BYTES = 4 << 20,
    SHARE_UNIT = 64 << 10
};

struct buffers {
    rmh_heap_t *heap;
    uint64_t wait_ns;
    rmh_status_t last_round;
    parking_t parking;
    _Atomic uint64_t parked;
    _Atomic uint64_t gave_up;
};

static bool succeeded(rmh_status_t status)
{
    if (status != RMH_OK) {
        warnx("%s", rmh_last_error());
    }
    return status == RMH_OK;
}

static bool lacks_room(rmh_status_t status)
{
    return status == RMH_ERR_AGAIN || status == RMH_ERR_FULL;
}

static void on_event(void *parking, rmh_event_t event, const rmh_region_t *region)
{
    (void)region;
    if (event == RMH_EVENT_POOL_ADDED) {
        parking_post(parking, PARKING_POOL_ADDED);
    }
}

static size_t at_most_an_eighth(size_t bytes, size_t max_bytes)
{
    size_t eighth = max_bytes / 8 / SHARE_UNIT * SHARE_UNIT;
    return bytes < eighth ? bytes : eighth;
}

buffers_t *buffers_open(struct ucp_context *context, const buffers_settings_t *settings)
{
    buffers_t *buffers = calloc(1, sizeof *buffers);
    if (buffers == NULL || !parking_open(&buffers->parking)) {
        warn("cannot set up the buffers");
        free(buffers);
        return NULL;
    }
    buffers->wait_ns = settings->wait_ms * 1000 * 1000;
    rmh_config_t config = {
        .struct_size = sizeof config, .ucp_context = context, .max_bytes = settings->max_bytes};
    if (settings->cache) {
        /* A lower cap releases whole pools, so they are as short as the largest blob allows. */
        config.initial_bytes = settings->max_bytes;
        config.max_pool_bytes = MAX_BLOB_BYTES;
    } else {
        config.flags = RMH_MAINTAINED;
        config.headroom_bytes = at_most_an_eighth(settings->headroom_bytes, settings->max_bytes);
        config.spare_bytes = at_most_an_eighth(SPARE_BYTES, settings->max_bytes);
        config.on_event = on_event;
        config.event_context = &buffers->parking;
    }
    if (!succeeded(rmh_heap_create(&config, &buffers->heap))) {
        parking_close(&buffers->parking);
        free(buffers);
        return NULL;
    }
    return buffers;
}

bool buffers_close(buffers_t *buffers)
{
    if (!succeeded(rmh_heap_destroy(buffers->heap, 0))) {
        return false;
    }
    parking_close(&buffers->parking);
    free(buffers);
    return true;
}

/* Goes on for as long as the server's loop can grow the heap. */
static rmh_status_t alloc_with_growth(buffers_t *buffers, size_t size, rmh_block_t *block)
{
    parking_t *parking = &buffers->parking;
    for (;;) {
        uint64_t pools = parking_count(parking, PARKING_POOL_ADDED);
        rmh_status_t status = rmh_alloc_block(buffers->heap, size, 0, 0, block);
        if (status != RMH_ERR_AGAIN) {
            return status;
        }
        parking_await_round(parking);
        if (parking_count(parking, PARKING_POOL_ADDED) == pools) {
            return rmh_alloc_block(buffers->heap, size, 0, 0, block);
        }
    }
}

buffer_t *buffers_alloc(buffers_t *buffers, size_t size, bool overwrite)
{
    rmh_block_t block;
    rmh_status_t status = alloc_with_growth(buffers, size, &block);
    unsigned flags = overwrite ? RMH_USE_HEADROOM : 0;
    if (lacks_room(status) && overwrite) {
        status = rmh_alloc_block(buffers->heap, size, 0, flags, &block);
    }
    if (lacks_room(status)) {
        buffers->parked++;
        status = rmh_alloc_wait(buffers->heap, size, 0, flags, buffers->wait_ns, &block);
        buffers->gave_up += status != RMH_OK;
    }
    /* Only the client hears of meeting the cap; any other failure is also logged. */
    if (lacks_room(status) || status == RMH_ERR_TOO_BIG || !succeeded(status)) {
        return NULL;
    }
    return block.address;
}

bool buffers_retain(buffers_t *buffers, buffer_t *buffer)
{
    return succeeded(rmh_retain(buffers->heap, buffer, NULL));
}

void buffers_free(buffers_t *buffers, buffer_t *buffer)
{
    succeeded(rmh_free(buffers->heap, buffer));
}

void *buffers_address(buffer_t *buffer)
{
    return buffer;
}

rmh_heap_t *buffers_heap(buffers_t *buffers)
{
    return buffers->heap;
}

rmh_peer_t *buffers_add_peer(buffers_t *buffers, size_t max_loans)
{
    rmh_peer_t *peer;
    return succeeded(rmh_peer_add(buffers->heap, max_loans, &peer)) ? peer : NULL;
}

bool buffers_describe(buffers_t *buffers, rmh_peer_t *peer, buffer_t *buffer, size_t size,
                      rmh_descriptor_t *descriptor)
{
    (void)peer; /* a descriptor means the same to all of them */
    return succeeded(rmh_describe(buffers->heap, buffer, size, descriptor));
}

bool buffers_lend(rmh_peer_t *peer, buffer_t *buffer, size_t size, rmh_descriptor_t *descriptor)
{
    return succeeded(rmh_lend(peer, buffer, size, descriptor));
}

size_t buffers_on_loan(buffers_t *buffers, rmh_peer_t *peer)
{
    rmh_peer_stats_t stats = {.struct_size = sizeof stats};
    rmh_collect(buffers->heap);
    succeeded(rmh_peer_stats(peer, &stats));
    return stats.loans;
}

int buffers_bell(buffers_t *buffers)
{
    return buffers->parking.bell;
}

void buffers_maintain(buffers_t *buffers)
{
    parking_begin_round(&buffers->parking);
    rmh_collect(buffers->heap);
    rmh_status_t status = rmh_maintain(buffers->heap);
    if (status != buffers->last_round && !lacks_room(status)) {
        succeeded(status); /* a failure that lasts is logged once */
    }
    buffers->last_round = status;
    parking_post(&buffers->parking, PARKING_ROUND_ENDED);
}

void buffers_stop(buffers_t *buffers)
{
    parking_stop(&buffers->parking);
    rmh_stop_waiting(buffers->heap);
}

buffers_stats_t buffers_stats(buffers_t *buffers)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    rmh_collect(buffers->heap);
    succeeded(rmh_heap_stats(buffers->heap, &stats));
    return (buffers_stats_t){.registrations = stats.registrations,
                             .registered_bytes = stats.registered_bytes,
                             .live_blocks = stats.live_blocks,
                             .parked = buffers->parked,
                             .gave_up = buffers->gave_up};
}

void buffers_report(buffers_t *buffers, FILE *out, bool json)
{
    rmh_collect(buffers->heap);
    succeeded(rmh_heap_report(buffers->heap, out, json ? RMH_FORMAT_JSON : RMH_FORMAT_TEXT));
}
