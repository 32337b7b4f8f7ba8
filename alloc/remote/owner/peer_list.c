/*
 * Peer: the owner's side of the conversation with one process.
 *
 * News is numbered, and must arrive once and in order. Only news that retires a pool is answered.
 * An acknowledgement counts if it names this heap, this peer and a message that was sent and not
 * yet acknowledged; any other is refused, counted, and changes nothing. No call waits for the peer.
 *
 * Dropping a peer acknowledges all its news. The application must first be sure that the
 * peer can no longer read or write its loans. It may still write to its ring (ring_memory.h).
 */
#include "alloc/base/sized.h"
#include "alloc/base/vm.h"
#include "alloc/core/slow.h"
#include "alloc/memory/provider.h"
#include "alloc/remote/owner/advertised.h"
#include "alloc/remote/owner/loans.h"
#include "alloc/remote/owner/owner.h"
#include "alloc/remote/owner/ring_memory.h"

struct rmh_peer {
    rmh_heap_t *heap;
    struct lender *lender;
    struct advertised advertised;
    struct message_id sent; /* of the last news */
    uint64_t acknowledged;
    uint64_t refused_acks;
    rmh_peer_t *next; /* among the heap's peers, under sync_lock() */
    rmh_peer_t **link;
};

static void drop_peers(rmh_heap_t *heap)
{
    for (rmh_peer_t *peer = owner_of(heap)->peers, *next; peer; peer = next) {
        next = peer->next;
        rmh_peer_drop(peer);
    }
}

static void destroy_owner(rmh_heap_t *heap)
{
    lenders_destroy(heap);
    ring_memory_release_resting(heap);
    vm_release(owner_of(heap), sizeof(struct owner_state));
}

rmh_status_t owner_open(rmh_heap_t *heap)
{
    if (owner_of(heap)) {
        return RMH_OK;
    }
    struct owner_state *made = vm_reserve(sizeof *made);
    if (!made) {
        return fail_to_map(sizeof *made, "peers");
    }
    made->extension =
        (struct extension){lenders_collect, lenders_have_loans, drop_peers, destroy_owner};
    struct extension *none = NULL;
    if (!atom_cas(&heap->extension, &none, &made->extension)) {
        vm_release(made, sizeof *made);
    }
    return RMH_OK;
}

/* `chosen` has a bit for each key that the peer is to be sent (news.h). */
static rmh_status_t add_peer(rmh_heap_t *heap, uint64_t chosen, size_t max_loans, rmh_peer_t **peer)
{
    rmh_peer_t *made = calloc(1, sizeof *made);
    if (!made) {
        return fail(RMH_ERR_NO_MEMORY, "cannot add a peer: free memory");
    }
    rmh_status_t status = owner_open(heap);
    if (status == RMH_OK) {
        status = lender_open(heap, chosen, max_loans, &made->lender);
    }
    if (status != RMH_OK) {
        free(made);
        return status;
    }
    made->heap = heap;
    made->advertised.chosen = chosen;
    expects(!made->link);
    struct owner_state *owner = owner_of(heap);
    sync_lock();
    made->sent = (struct message_id){heap->id, ++owner->last_peer_id, 0};
    made->next = owner->peers;
    made->link = &owner->peers;
    if (made->next) {
        made->next->link = &made->next;
    }
    owner->peers = made;
    sync_unlock();
    *peer = made;
    return RMH_OK;
}

rmh_status_t rmh_peer_add_with(rmh_heap_t *heap, uint64_t registrations, size_t max_loans,
                               rmh_peer_t **peer)
{
    if (!heap || !peer) {
        return fail_null("rmh_peer_add_with", heap ? "peer" : "heap");
    }
    *peer = NULL;
    uint64_t offered = registrations_for_peers(&heap->settings);
    uint64_t chosen = registrations == RMH_ALL_REGISTRATIONS ? offered : registrations;
    if (offered == 0) {
        return fail(RMH_ERR_INVALID, "cannot add a peer: no registration of the heap has keys for "
                                     "peers; give it one whose kind is not RMH_KIND_LOCAL");
    }
    if (chosen == 0 || chosen & ~offered) {
        return fail(RMH_ERR_INVALID,
                    "cannot add a peer with the registrations {hex}: those that have keys for "
                    "peers are {hex}, a bit for each; choose one or more of them",
                    registrations, offered);
    }
    return add_peer(heap, chosen, max_loans, peer);
}

rmh_status_t rmh_peer_add(rmh_heap_t *heap, size_t max_loans, rmh_peer_t **peer)
{
    if (!heap || !peer) {
        return fail_null("rmh_peer_add", heap ? "peer" : "heap");
    }
    *peer = NULL;
    return heap->settings.flags & RMH_NO_UCX
               ? rmh_peer_add_with(heap, RMH_ALL_REGISTRATIONS, max_loans, peer)
               : add_peer(heap, bit(PROVIDER_KEY), max_loans, peer);
}

void rmh_peer_drop(rmh_peer_t *peer)
{
    if (!peer) {
        return;
    }
    sync_lock();
    expects(*peer->link == peer);
    *peer->link = peer->next;
    if (peer->next) {
        peer->next->link = peer->link;
    }
    sync_unlock();
    struct slow slow;
    slow_begin_long(&slow, peer->heap);
    lender_close(peer->lender);
    advertised_close(&peer->advertised, peer->heap);
    free(peer);
    slow_end(&slow, RMH_OK);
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
    if (!first && advertised_is_current(&peer->advertised, peer->heap)) {
        return RMH_OK;
    }
    struct news_writer writer =
        news_begin(buffer, capacity, news_version_for(peer->advertised.chosen));
    const struct loan_table *loans = first ? lender_table(peer->lender) : NULL;
    size_t handshake_bytes = loans ? loan_table_write_handshake(loans, NULL) : 0;
    if (!news_has_room(&writer, handshake_bytes)) {
        return news_fail_no_room(&writer);
    }
    if (loans) {
        loan_table_write_handshake(loans, news_put_handshake(&writer, handshake_bytes));
    }
    struct failure earlier = error_get();
    uint64_t watermark = peer->advertised.watermark;
    rmh_status_t status =
        advertised_write(&peer->advertised, peer->heap, peer->sent.sequence + 1, &writer);
    if (writer.length == NEWS_HEADER_BYTES && peer->advertised.watermark == watermark &&
        (status != RMH_OK || !first)) {
        return status;
    }
    /* Send what was written. If a failure cut the message short, the next call reports that
     * failure. */
    error_set(earlier);
    peer->sent.sequence++;
    *length = news_finish(&writer, peer->sent, peer->advertised.watermark);
    return RMH_OK;
}

static rmh_status_t check_ack(const rmh_peer_t *peer, struct message_id message_id)
{
    expects(peer->acknowledged <= peer->sent.sequence);
    if (message_id.heap_id != peer->sent.heap_id || message_id.peer_id != peer->sent.peer_id) {
        return fail(RMH_ERR_INVALID, "the acknowledgement answers news for another {text}",
                    message_id.heap_id != peer->sent.heap_id ? "heap" : "peer");
    }
    if (message_id.sequence <= peer->acknowledged || message_id.sequence > peer->sent.sequence) {
        return fail(RMH_ERR_INVALID,
                    "the acknowledgement names news {count}, but {count} were sent and {count} "
                    "are acknowledged: deliver each once, in order",
                    message_id.sequence, peer->sent.sequence, peer->acknowledged);
    }
    return RMH_OK;
}

rmh_status_t rmh_peer_acknowledge(rmh_peer_t *peer, const void *ack, size_t length)
{
    if (!peer || !ack) {
        return fail_null("rmh_peer_acknowledge", peer ? "ack" : "peer");
    }
    struct message_id message_id;
    rmh_status_t status = ack_decode(ack, length, &message_id);
    if (status == RMH_OK) {
        status = check_ack(peer, message_id);
    }
    if (status != RMH_OK) {
        peer->refused_acks++;
        return status;
    }
    peer->acknowledged = message_id.sequence;
    struct slow slow;
    slow_begin_long(&slow, peer->heap);
    advertised_acknowledge(&peer->advertised, peer->heap, message_id.sequence);
    return slow_end(&slow, RMH_OK);
}

/* Begins a call that may collect the peer's ring. Any room notice is put off until slow_end(),
 * because its callback may drop this peer. */
static void begin_on_loans(struct slow *slow, const rmh_peer_t *peer)
{
    slow_begin(slow, peer->heap, thread_find_cache(&peer->heap->caches));
    slow_lengthen(slow);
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
    if (!span_is_live(&peer->heap->store.map, (uintptr_t)address)) {
        return fail(RMH_ERR_NOT_LIVE, "cannot lend {hex}: it is inside a block, not at its start",
                    address);
    }
    uint32_t generation;
    struct slow slow;
    begin_on_loans(&slow, peer);
    status = loan_table_lend(lender_table(peer->lender), address, &fields.slot, &generation);
    if (status == RMH_OK) {
        fields.generation = generation;
        descriptor_encode(&fields, descriptor);
    }
    return slow_end(&slow, status);
}

rmh_status_t rmh_loan_ended(rmh_peer_t *peer, const rmh_descriptor_t *descriptor)
{
    if (!peer || !descriptor) {
        return fail_null("rmh_loan_ended", peer ? "descriptor" : "peer");
    }
    struct descriptor fields;
    rmh_status_t status = descriptor_decode_loan(descriptor, peer->sent.heap_id, &fields);
    if (status != RMH_OK) {
        return status;
    }
    struct slow slow;
    begin_on_loans(&slow, peer);
    return slow_end(&slow, loan_table_ended(lender_table(peer->lender), fields.slot,
                                            (uint32_t)fields.generation));
}

rmh_status_t rmh_peer_stats(rmh_peer_t *peer, rmh_peer_stats_t *stats)
{
    if (!peer || !stats) {
        return fail_null("rmh_peer_stats", peer ? "stats" : "peer");
    }
    rmh_peer_stats_t ours = {
        .struct_size = sizeof ours,
        .retired_pools = advertised_count_retired(&peer->advertised),
        .refused_acks = peer->refused_acks,
    };
    loan_table_stats(lender_table(peer->lender), &ours);
    return sized_write("rmh_peer_stats_t", &ours, sizeof ours, stats);
}

rmh_status_t rmh_describe(const rmh_heap_t *heap, const void *address, size_t length,
                          rmh_descriptor_t *descriptor)
{
    if (!heap || !descriptor) {
        return fail_null("rmh_describe", heap ? "descriptor" : "heap");
    }
    rmh_block_t block;
    rmh_status_t status = rmh_block_of(heap, address, &block);
    if (status != RMH_OK) {
        return status;
    }
    if (!wire_within((uintptr_t)address - (uintptr_t)block.address, length, block.size)) {
        return fail(RMH_ERR_INVALID,
                    "cannot describe {size} at {hex}: they run past the block of {size} at {hex}",
                    length, address, block.size, block.address);
    }
    struct descriptor fields = {
        .heap_id = heap->id,
        .pool_id = block.region->id,
        .offset = (uintptr_t)address - (uintptr_t)block.region->base,
        .length = length,
    };
    descriptor_encode(&fields, descriptor);
    return RMH_OK;
}
