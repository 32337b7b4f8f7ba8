/*
 * Peer: the owner's side of the conversation with one process.
 *
 * News is numbered, and must arrive once and in order. Only news that retires a pool is answered.
 * An acknowledgement counts if it names this heap, this peer and a message that was sent and not
 * yet acknowledged; any other is refused, counted, and changes nothing. No call waits for the peer.
 *
 * Dropping a peer stands for all its acknowledgements. The application must first be sure that the
 * peer will start no transfer, and apply no news, that it was given.
 */
#include "alloc/base/sized.h"
#include "alloc/remote/descriptor.h"
#include "alloc/remote/lender.h"
#include "alloc/remote/told.h"

#include <stdlib.h>

struct rmh_peer {
    rmh_heap_t *heap;
    struct lender *lender;
    struct told told;
    struct stamp sent; /* of the last news */
    uint64_t acknowledged;
    uint64_t refused_acks;
    rmh_peer_t *next; /* among the heap's peers, under sync_lock() */
    rmh_peer_t **link;
};

static void dismiss_peers(rmh_heap_t *heap)
{
    for (rmh_peer_t *peer = heap->audience.peers, *next; peer; peer = next) {
        next = peer->next;
        rmh_peer_drop(peer);
    }
}

static void enrol(struct audience *audience, rmh_peer_t *peer)
{
    sync_lock();
    peer->sent = (struct stamp){audience->heap_id, ++audience->last_peer_id, 0};
    peer->next = audience->peers;
    peer->link = &audience->peers;
    if (peer->next) {
        peer->next->link = &peer->next;
    }
    audience->peers = peer;
    audience->dismiss = dismiss_peers;
    sync_unlock();
}

rmh_status_t rmh_peer_add(rmh_heap_t *heap, size_t max_loans, rmh_peer_t **peer)
{
    if (!heap || !peer) {
        return fail_null("rmh_peer_add", heap ? "peer" : "heap");
    }
    *peer = NULL;
    rmh_peer_t *made = calloc(1, sizeof *made);
    if (!made) {
        return fail(RMH_ERR_NO_MEMORY, "cannot add a peer: free memory");
    }
    rmh_status_t status = lender_open(heap, max_loans, &made->lender);
    if (status != RMH_OK) {
        free(made);
        return status;
    }
    made->heap = heap;
    enrol(&heap->audience, made);
    *peer = made;
    return RMH_OK;
}

void rmh_peer_drop(rmh_peer_t *peer)
{
    if (!peer) {
        return;
    }
    sync_lock();
    *peer->link = peer->next;
    if (peer->next) {
        peer->next->link = peer->link;
    }
    sync_unlock();
    lender_close(peer->lender);
    told_close(&peer->told, peer->heap);
    free(peer);
}

rmh_status_t rmh_peer_news(rmh_peer_t *peer, void *buffer, size_t capacity, size_t *length)
{
    if (!peer || !length) {
        return fail_null("rmh_peer_news", peer ? "length" : "peer");
    }
    *length = 0;
    if (!buffer) {
        return fail_null("rmh_peer_news", "buffer");
    }
    bool first = peer->sent.sequence == 0;
    if (!first && told_is_current(&peer->told, peer->heap)) {
        return RMH_OK;
    }
    struct news_writer writer = news_begin(buffer, capacity);
    size_t greeting_bytes = first ? book_greeting_bytes(lender_book(peer->lender)) : 0;
    if (!news_has_room(&writer, greeting_bytes)) {
        return news_fail_no_room(&writer);
    }
    if (first) {
        book_greet(lender_book(peer->lender), news_put_greeting(&writer, greeting_bytes));
    }
    struct failure earlier = error_get();
    uint64_t horizon = peer->told.horizon;
    rmh_status_t status = told_write(&peer->told, peer->heap, peer->sent.sequence + 1, &writer);
    if (writer.length == NEWS_HEADER_BYTES && peer->told.horizon == horizon &&
        (status != RMH_OK || !first)) {
        return status;
    }
    /* If something stopped this message short, the next call meets it again. */
    error_set(earlier);
    peer->sent.sequence++;
    *length = news_finish(&writer, peer->sent, peer->told.horizon);
    return RMH_OK;
}

static rmh_status_t check_ack(const rmh_peer_t *peer, struct stamp stamp)
{
    if (stamp.heap_id != peer->sent.heap_id || stamp.peer_id != peer->sent.peer_id) {
        return fail(RMH_ERR_INVALID, "the acknowledgement answers news for another {text}",
                    stamp.heap_id != peer->sent.heap_id ? "heap" : "peer");
    }
    if (stamp.sequence <= peer->acknowledged || stamp.sequence > peer->sent.sequence) {
        return fail(RMH_ERR_INVALID,
                    "the acknowledgement names news {count}, but {count} were sent and {count} "
                    "are acknowledged: deliver each once, in order",
                    stamp.sequence, peer->sent.sequence, peer->acknowledged);
    }
    return RMH_OK;
}

rmh_status_t rmh_peer_acknowledge(rmh_peer_t *peer, const void *ack, size_t length)
{
    if (!peer || !ack) {
        return fail_null("rmh_peer_acknowledge", peer ? "ack" : "peer");
    }
    struct stamp stamp;
    rmh_status_t status = ack_decode(ack, length, &stamp);
    if (status == RMH_OK) {
        status = check_ack(peer, stamp);
    }
    if (status != RMH_OK) {
        peer->refused_acks++;
        return status;
    }
    peer->acknowledged = stamp.sequence;
    told_acknowledge(&peer->told, peer->heap, stamp.sequence);
    return RMH_OK;
}

rmh_status_t rmh_lend(rmh_peer_t *peer, void *address, size_t length, rmh_descriptor_t *descriptor)
{
    if (!peer || !descriptor) {
        return fail_null("rmh_lend", peer ? "descriptor" : "peer");
    }
    rmh_descriptor_t plain;
    struct descriptor fields;
    rmh_status_t status = rmh_describe(peer->heap, address, length, &plain);
    if (status != RMH_OK || (status = descriptor_decode(&plain, &fields)) != RMH_OK) {
        return status;
    }
    if (!span_live_state(&peer->heap->store.map, (uintptr_t)address)) {
        return fail(RMH_ERR_NOT_LIVE, "cannot lend {hex}: it is inside a block, not at its start",
                    address);
    }
    uint32_t generation;
    status = book_lend(lender_book(peer->lender), address, &fields.slot, &generation);
    if (status == RMH_OK) {
        fields.generation = generation;
        descriptor_encode(&fields, descriptor);
    }
    return status;
}

rmh_status_t rmh_loan_ended(rmh_peer_t *peer, const rmh_descriptor_t *descriptor)
{
    if (!peer || !descriptor) {
        return fail_null("rmh_loan_ended", peer ? "descriptor" : "peer");
    }
    struct descriptor fields;
    rmh_status_t status = descriptor_decode_loan(descriptor, peer->sent.heap_id, &fields);
    return status == RMH_OK
               ? book_ended(lender_book(peer->lender), fields.slot, (uint32_t)fields.generation)
               : status;
}

rmh_status_t rmh_peer_stats(rmh_peer_t *peer, rmh_peer_stats_t *stats)
{
    if (!peer || !stats) {
        return fail_null("rmh_peer_stats", peer ? "stats" : "peer");
    }
    rmh_peer_stats_t ours = {
        .struct_size = sizeof ours,
        .retired_pools = told_count_retired(&peer->told),
        .refused_acks = peer->refused_acks,
    };
    book_stats(lender_book(peer->lender), &ours);
    return sized_write("rmh_peer_stats_t", &ours, sizeof ours, stats);
}
