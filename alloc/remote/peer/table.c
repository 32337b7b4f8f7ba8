/*
 * Table: a peer's view of one owner's heap, through one route.
 *
 * The first news binds it to a heap. Each pool's key is opened when the pool is added, and is
 * destroyed before the acknowledgement of its retirement is written. A target's key and pointer
 * last until then. News that is refused changes nothing, and may be applied again.
 *
 * All of a message is checked before UCX sees any of it: length, checksum, heap, peer, sequence
 * and every record. A key's contents cannot be checked, because ucp_ep_rkey_unpack takes no length
 * and trusts what it reads; nor can a pool's range be checked against its key. So an owner that
 * forges news with a right checksum can crash this process. So can honest news that is applied
 * after the owner has dropped the peer or gone: UCX 1.13 crashes on a released System V key.
 */
#include "alloc/remote/peer/table.h"
#include "atomics/sync.h"

#include <stdlib.h>

struct rmh_remote {
    struct directory directory;
    struct message_id applied; /* of the last news; zero before the first */
    struct route *route;
    struct borrower *borrower;
};

rmh_status_t table_create(struct route *route, rmh_remote_t **remote)
{
    expects(route->open_writer && route->close);
    expects(!route->open_key == !route->close_key);
    *remote = calloc(1, sizeof **remote);
    if (!*remote) {
        return fail_to_create_table();
    }
    (*remote)->route = route;
    return RMH_OK;
}

static void close_keys(const struct route *route, const struct known_pool *pool)
{
    if (route->close_key) {
        route->close_key(&pool->key);
    }
    free(pool->list);
}

void rmh_remote_destroy(rmh_remote_t *remote)
{
    if (!remote) {
        return;
    }
    borrower_close(remote->borrower);
    for (size_t i = 0; i < remote->directory.size; i++) {
        close_keys(remote->route, &remote->directory.slots[i]);
    }
    directory_destroy(&remote->directory);
    remote->route->close(remote->route);
    free(remote);
}

/* Reads a region's keys, and finds the route's among them. The caller frees `*list` in any case. */
static rmh_status_t read_keys(const struct route *route, const struct news *news,
                              const struct news_pool *region, struct key_list **list,
                              const struct listed_key **key)
{
    rmh_status_t status = keys_read(news, region, list);
    if (status == RMH_OK && !(*key = keys_find(*list, route->registration, route->kind))) {
        return fail(
            RMH_ERR_INVALID,
            "the news has no key of kind {count} for this table's registration: name the index "
            "that it has on the owner, and include it in rmh_peer_add_with",
            route->kind);
    }
    return status;
}

static rmh_status_t open_ring(rmh_remote_t *remote, const struct news *news)
{
    struct ring ring;
    rmh_status_t status = ring_read_handshake(news->handshake, news->handshake_length, &ring);
    if (status != RMH_OK) {
        return status;
    }
    struct news_pool region = {0, ring.address, ring_bytes(&ring),
                               news->handshake + RING_HANDSHAKE_BYTES,
                               news->handshake_length - RING_HANDSHAKE_BYTES};
    struct key_list *list;
    const struct listed_key *key = NULL;
    status = read_keys(remote->route, news, &region, &list, &key);
    if (status == RMH_OK) {
        expects(!remote->borrower); /* only the first news has a handshake */
        status = borrower_open(remote->route, &ring, key, &remote->borrower);
    }
    free(list);
    return status;
}

/* Opens the keys of the added pools and of the handshake: all of them, or none. */
static rmh_status_t open_keys(rmh_remote_t *remote, const struct news *news,
                              const struct directory *next)
{
    if (news_has_only_provider_keys(news) && remote->route->registration != ANY_REGISTRATION) {
        return fail(RMH_ERR_INVALID, "the news has only the key of the heap's own UCX context or "
                                     "provider: the owner must add this peer by rmh_peer_add_with");
    }
    rmh_status_t status = RMH_OK;
    const unsigned char *cursor = news->added;
    for (size_t i = 0; i < news->added_count && status == RMH_OK; i++) {
        struct news_pool added = news_next_added(&cursor);
        struct known_pool *pool = directory_slot(next, added.id);
        expects(pool->id == added.id && !pool->list);
        const struct listed_key *key = NULL;
        status = read_keys(remote->route, news, &added, &pool->list, &key);
        if (status == RMH_OK && remote->route->open_key) {
            status = remote->route->open_key(remote->route, key, &pool->key);
        }
    }
    if (status == RMH_OK && news->handshake_length != 0) {
        status = open_ring(remote, news);
    }
    cursor = news->added;
    for (size_t i = 0; i < news->added_count && status != RMH_OK; i++) {
        close_keys(remote->route, directory_slot(next, news_next_added(&cursor).id));
    }
    return status;
}

static rmh_status_t apply(rmh_remote_t *remote, const struct news *news)
{
    struct message_id applied = remote->applied;
    struct message_id message_id = news->message_id;
    if (applied.sequence != 0 &&
        (message_id.heap_id != applied.heap_id || message_id.peer_id != applied.peer_id)) {
        return fail(RMH_ERR_INVALID, "the news is {text}: each rmh_peer_t needs its own table",
                    message_id.heap_id != applied.heap_id ? "of another heap" : "for another peer");
    }
    if (message_id.sequence != applied.sequence + 1) {
        return fail(RMH_ERR_INVALID,
                    "news {count} has come where {count} is due: deliver each once, in order",
                    message_id.sequence, applied.sequence + 1);
    }
    struct directory next;
    rmh_status_t status = directory_follow(&remote->directory, news, &next);
    if (status != RMH_OK) {
        return status;
    }
    status = open_keys(remote, news, &next);
    if (status != RMH_OK) {
        directory_destroy(&next);
        return status;
    }
    for (size_t i = 0; i < news->retired_count; i++) {
        close_keys(remote->route, directory_slot(&remote->directory, news_retired(news, i)));
    }
    directory_destroy(&remote->directory);
    remote->directory = next;
    remote->applied = news->message_id;
    return RMH_OK;
}

rmh_status_t rmh_remote_apply(rmh_remote_t *remote, const void *news, size_t length,
                              unsigned char ack[RMH_ACK_BYTES], size_t *ack_length)
{
    if (!ack || !ack_length) {
        return fail_null("rmh_remote_apply", ack ? "ack_length" : "ack");
    }
    *ack_length = 0;
    if (!remote || !news) {
        return fail_null("rmh_remote_apply", remote ? "news" : "remote");
    }
    struct news decoded;
    rmh_status_t status = news_decode(news, length, &decoded);
    if (status == RMH_OK) {
        status = apply(remote, &decoded);
    }
    if (status == RMH_OK && decoded.retired_count != 0) {
        ack_encode(decoded.message_id, ack);
        *ack_length = RMH_ACK_BYTES;
    }
    return status;
}

static rmh_status_t fail_before_news(void)
{
    return fail(RMH_ERR_AGAIN, "the table has had no news yet: apply the owner's first message");
}

static rmh_status_t fail_absent(const rmh_remote_t *remote, const struct known_pool *slot,
                                uint64_t id)
{
    if (slot->id != 0 || id <= remote->directory.watermark) {
        return fail(RMH_ERR_STALE, "the descriptor names pool {count}, which has been retired", id);
    }
    return fail(RMH_ERR_AGAIN,
                "the descriptor names pool {count}, of which there is no news yet: apply the "
                "owner's news first",
                id);
}

/* A part of a known pool: from an offset to the end of what was described. */
struct part {
    struct known_pool *pool;
    uint64_t offset;
    size_t length;
};

ALWAYS_INLINE rmh_status_t locate(rmh_remote_t *remote, const rmh_descriptor_t *descriptor,
                                  size_t offset, size_t length, struct part *part)
{
    struct descriptor fields;
    rmh_status_t status = descriptor_decode(descriptor, &fields);
    if (status != RMH_OK) {
        return status;
    }
    if (fields.heap_id != remote->applied.heap_id) {
        return remote->applied.sequence == 0 ? fail_before_news() : fail_other_heap();
    }
    struct known_pool *pool = directory_slot(&remote->directory, fields.pool_id);
    if (pool->length == 0) {
        return fail_absent(remote, pool, fields.pool_id);
    }
    if (!wire_within(fields.offset, fields.length, pool->length)) {
        return fail(RMH_ERR_INVALID,
                    "the descriptor is damaged: {size} at offset {count} run past its pool of "
                    "{size}",
                    fields.length, fields.offset, pool->length);
    }
    if (!wire_within(offset, length, fields.length)) {
        return fail(RMH_ERR_INVALID,
                    "cannot resolve {size} at offset {count}: the descriptor names only {size}",
                    length, offset, fields.length);
    }
    *part = (struct part){pool, fields.offset + offset, fields.length - offset};
    return RMH_OK;
}

rmh_status_t rmh_resolve(rmh_remote_t *remote, const rmh_descriptor_t *descriptor, size_t offset,
                         size_t length, rmh_target_t *target)
{
    if (!remote || !descriptor) {
        return fail_null("rmh_resolve", remote ? "descriptor" : "remote");
    }
    struct part part;
    rmh_status_t status = target ? locate(remote, descriptor, offset, length, &part)
                                 : fail_null("rmh_resolve", "target");
    if (status != RMH_OK) {
        return status;
    }
    struct unpacked_key *key = &part.pool->key;
    if (key->packed && (status = remote->route->use_key(remote->route, key)) != RMH_OK) {
        return status;
    }
    if (!key->handle) {
        return fail(RMH_ERR_UNSUPPORTED, "pool {count} has no key for UCX: {text}", part.pool->id,
                    remote->route->open_key ? "its provider must give one"
                                            : "call rmh_resolve_key");
    }
    *target = (rmh_target_t){key->base + part.offset, key->handle,
                             key->pointer ? key->pointer + part.offset : NULL, part.length};
    return RMH_OK;
}

rmh_status_t rmh_resolve_key(rmh_remote_t *remote, const rmh_descriptor_t *descriptor,
                             size_t offset, size_t length, size_t registration,
                             rmh_keyed_target_t *target)
{
    if (!remote || !descriptor) {
        return fail_null("rmh_resolve_key", remote ? "descriptor" : "remote");
    }
    struct part part;
    rmh_status_t status = target ? locate(remote, descriptor, offset, length, &part)
                                 : fail_null("rmh_resolve_key", "target");
    if (status != RMH_OK) {
        return status;
    }
    const struct listed_key *key =
        registration < PROVIDER_KEY ? keys_find(part.pool->list, registration, ANY_KIND) : NULL;
    if (!key) {
        return fail(RMH_ERR_INVALID,
                    "the owner has sent no key for registration {count}: it must include it in "
                    "rmh_peer_add_with",
                    registration);
    }
    *target = (rmh_keyed_target_t){key->remote_base + part.offset, key->remote_key, part.length,
                                   key->packed_length ? key->packed : NULL, key->packed_length};
    return RMH_OK;
}

rmh_status_t rmh_remote_free(rmh_remote_t *remote, const rmh_descriptor_t *descriptor)
{
    if (!remote || !descriptor) {
        return fail_null("rmh_remote_free", remote ? "descriptor" : "remote");
    }
    if (remote->applied.sequence == 0) {
        /* Not AGAIN, which would have the caller progress the worker for ever. */
        (void)fail_before_news();
        return RMH_ERR_INVALID;
    }
    struct descriptor fields;
    rmh_status_t status = descriptor_decode_loan(descriptor, remote->applied.heap_id, &fields);
    return status == RMH_OK
               ? borrower_free(remote->borrower, fields.slot, (uint32_t)fields.generation)
               : status;
}
