#include "alloc/remote/wire/news.h"

#include "atomics/sync.h"

#include <stdlib.h>

#define malformed(cause) fail(RMH_ERR_INVALID, "the news is malformed: " cause)

static struct message_id get_message_id(const unsigned char *bytes)
{
    return (struct message_id){wire_get64(bytes + 8), wire_get64(bytes + 16),
                               wire_get64(bytes + 24)};
}

static void put_message_id(unsigned char *bytes, struct message_id message_id)
{
    wire_put64(bytes + 8, message_id.heap_id);
    wire_put64(bytes + 16, message_id.peer_id);
    wire_put64(bytes + 24, message_id.sequence);
}

struct news_pool news_next_added(const unsigned char **cursor)
{
    const unsigned char *at = *cursor;
    struct news_pool pool = {wire_get64(at), wire_get64(at + 8), wire_get64(at + 16),
                             at + NEWS_ADDED_BYTES, wire_get32(at + 24)};
    *cursor = pool.key + pool.key_length;
    return pool;
}

static rmh_status_t check_added(const struct news *news, const unsigned char *end)
{
    const unsigned char *cursor = news->added;
    for (size_t i = 0; i < news->added_count; i++) {
        size_t left = (size_t)(end - cursor);
        if (left < NEWS_ADDED_BYTES || wire_get32(cursor + 24) > left - NEWS_ADDED_BYTES) {
            return malformed("it ends inside an added pool");
        }
        struct news_pool pool = news_next_added(&cursor);
        if (pool.id == 0 || pool.length == 0 || !wire_within(pool.base, pool.length, UINT64_MAX) ||
            pool.key_length > NEWS_KEY_MAX) {
            return malformed("an added pool has an impossible id, range or length of key");
        }
    }
    return cursor == end ? RMH_OK : malformed("bytes follow its last pool");
}

rmh_status_t news_decode(const void *message, size_t length, struct news *news)
{
    const unsigned char *bytes = message;
    if (length < NEWS_HEADER_BYTES || length > NEWS_BYTES_MAX) {
        return fail(RMH_ERR_INVALID, "news has from {size} to {size}, not {size}",
                    NEWS_HEADER_BYTES, NEWS_BYTES_MAX, length);
    }
    rmh_status_t status =
        wire_check(bytes, length, bytes[1] == 1 ? WIRE_NEWS : WIRE_NEWS_2, "news");
    if (status != RMH_OK) {
        return status;
    }
    *news = (struct news){
        .version = bytes[1],
        .message_id = get_message_id(bytes),
        .watermark = wire_get64(bytes + 32),
        .handshake = bytes + NEWS_HEADER_BYTES,
        .handshake_length = wire_get32(bytes + 40),
        .retired_count = wire_get32(bytes + 44),
        .added_count = wire_get32(bytes + 48),
    };
    if (news->message_id.heap_id == 0 || news->message_id.peer_id == 0 ||
        news->message_id.sequence == 0) {
        return malformed("its heap, peer or sequence is 0");
    }
    if (news->handshake_length != 0 && news->message_id.sequence != 1) {
        return malformed("it has a handshake, but is not the first");
    }
    uint64_t retired_bytes = (uint64_t)news->retired_count * NEWS_RETIRED_BYTES;
    if (!wire_within(news->handshake_length, retired_bytes, length - NEWS_HEADER_BYTES)) {
        return malformed("it ends inside its handshake or its retired pools");
    }
    news->retired = news->handshake + news->handshake_length;
    news->added = news->retired + retired_bytes;
    uint64_t last = 0;
    for (size_t i = 0; i < news->retired_count; i++) {
        if (news_retired(news, i) <= last) {
            return malformed("the ids of its retired pools do not ascend");
        }
        last = news_retired(news, i);
    }
    return check_added(news, bytes + length);
}

struct news_writer news_begin(void *buffer, size_t capacity, unsigned version)
{
    expects(version == 1 || version == 2);
    return (struct news_writer){
        .version = version,
        .bytes = buffer,
        .capacity = capacity < NEWS_BYTES_MAX ? capacity : NEWS_BYTES_MAX,
        .length = NEWS_HEADER_BYTES,
    };
}

rmh_status_t news_fail_no_room(const struct news_writer *writer)
{
    return fail(RMH_ERR_INVALID, "cannot write the news into {size}: give it RMH_NEWS_BYTES",
                writer->capacity);
}

unsigned char *news_put_handshake(struct news_writer *writer, size_t length)
{
    expects(writer->length == NEWS_HEADER_BYTES && news_has_room(writer, length));
    writer->length += length;
    writer->handshake_length = (uint32_t)length;
    return writer->bytes + NEWS_HEADER_BYTES;
}

void news_put_retired(struct news_writer *writer, uint64_t id)
{
    expects(writer->added_count == 0 && news_has_room(writer, NEWS_RETIRED_BYTES));
    wire_put64(writer->bytes + writer->length, id);
    writer->length += NEWS_RETIRED_BYTES;
    writer->retired_count++;
}

unsigned char *news_put_added(struct news_writer *writer, const struct news_pool *pool)
{
    expects(news_has_room(writer, NEWS_ADDED_BYTES + pool->key_length));
    unsigned char *at = writer->bytes + writer->length;
    wire_put64(at, pool->id);
    wire_put64(at + 8, pool->base);
    wire_put64(at + 16, pool->length);
    wire_put32(at + 24, (uint32_t)pool->key_length);
    if (pool->key) {
        memcpy(at + NEWS_ADDED_BYTES, pool->key, pool->key_length);
    }
    writer->length += NEWS_ADDED_BYTES + pool->key_length;
    writer->added_count++;
    return at + NEWS_ADDED_BYTES;
}

size_t news_finish(const struct news_writer *writer, struct message_id message_id,
                   uint64_t watermark)
{
    unsigned char *bytes = writer->bytes;
    put_message_id(bytes, message_id);
    wire_put64(bytes + 32, watermark);
    wire_put32(bytes + 40, writer->handshake_length);
    wire_put32(bytes + 44, writer->retired_count);
    wire_put32(bytes + 48, writer->added_count);
    wire_seal(bytes, writer->length, writer->version == 1 ? WIRE_NEWS : WIRE_NEWS_2);
    return writer->length;
}

void ack_encode(struct message_id message_id, unsigned char ack[RMH_ACK_BYTES])
{
    put_message_id(ack, message_id);
    wire_seal(ack, RMH_ACK_BYTES, WIRE_ACK);
}

rmh_status_t ack_decode(const void *ack, size_t length, struct message_id *message_id)
{
    if (length != RMH_ACK_BYTES) {
        return fail(RMH_ERR_INVALID, "an acknowledgement has {size}, not {size}", RMH_ACK_BYTES,
                    length);
    }
    rmh_status_t status = wire_check(ack, length, WIRE_ACK, "an acknowledgement");
    if (status == RMH_OK) {
        *message_id = get_message_id(ack);
    }
    return status;
}

/* Gives the provider's key the same shape as a registration's. */
static struct listed_key key_of_region(const struct settings *settings, const rmh_region_t *region,
                                       unsigned index)
{
    if (index == PROVIDER_KEY) {
        return (struct listed_key){index,
                                   RMH_KIND_UCX,
                                   0,
                                   (uintptr_t)region->base,
                                   region->rkey,
                                   region->rkey ? region->rkey_length : 0};
    }
    expects(index < region->key_count);
    const rmh_keys_t *keys = &region->keys[index];
    return (struct listed_key){
        index,        settings->registrations[index].kind,   keys->remote_key, keys->remote_base,
        keys->packed, keys->packed ? keys->packed_length : 0};
}

size_t keys_write(const struct settings *settings, uint64_t chosen, const rmh_region_t *region,
                  unsigned char *to)
{
    expects(chosen == bit(PROVIDER_KEY) || (chosen != 0 && chosen < bit(PROVIDER_KEY)));
    size_t header = news_version_for(chosen) == 1 ? 0 : KEY_RECORD_BYTES;
    size_t length = 0;
    for (; chosen != 0; chosen &= chosen - 1) {
        struct listed_key key = key_of_region(settings, region, first_bit(chosen));
        if (to && header != 0) {
            wire_put32(to + length, (uint32_t)(key.index | key.packed_length << 16));
            wire_put32(to + length + 4, key.kind);
            wire_put64(to + length + 8, key.remote_key);
            wire_put64(to + length + 16, key.remote_base);
        }
        if (to && key.packed_length != 0) {
            memcpy(to + length + header, key.packed, key.packed_length);
        }
        length += header + key.packed_length;
    }
    return length;
}

static struct listed_key key_of_record(const unsigned char *record)
{
    return (struct listed_key){wire_get32(record) & 0xFFFF, wire_get32(record + 4),
                               wire_get64(record + 8),      wire_get64(record + 16),
                               record + KEY_RECORD_BYTES,   wire_get32(record) >> 16};
}

/* The number of records in a region's list of version 2, or 0 if the list is damaged. */
static size_t count_records(const struct news_pool *region)
{
    size_t count = 0;
    for (size_t at = 0, least = 0; at != region->key_length; count++) {
        if (!wire_within(at, KEY_RECORD_BYTES, region->key_length)) {
            return 0;
        }
        struct listed_key key = key_of_record(region->key + at);
        if (key.index < least || key.kind == RMH_KIND_LOCAL ||
            !wire_within(at + KEY_RECORD_BYTES, key.packed_length, region->key_length) ||
            !wire_within(key.remote_base, region->length, UINT64_MAX)) {
            return 0;
        }
        least = key.index + 1;
        at += KEY_RECORD_BYTES + key.packed_length;
    }
    return count;
}

rmh_status_t keys_read(const struct news *news, const struct news_pool *region,
                       struct key_list **list)
{
    *list = NULL;
    size_t count = news->version == 1 ? 1 : count_records(region);
    if (count == 0) {
        return malformed("a list of keys is damaged");
    }
    struct key_list *made = malloc(sizeof *made + count * sizeof *made->keys + region->key_length);
    if (!made) {
        return fail(RMH_ERR_NO_MEMORY, "cannot copy the owner's keys: free memory");
    }
    made->count = count;
    const unsigned char *bytes = memcpy(made->keys + count, region->key, region->key_length);
    for (size_t i = 0; i < count; i++) {
        made->keys[i] = news->version == 1
                            ? (struct listed_key){PROVIDER_KEY, RMH_KIND_UCX, 0,
                                                  region->base, bytes,        region->key_length}
                            : key_of_record(bytes);
        bytes = made->keys[i].packed + made->keys[i].packed_length;
    }
    *list = made;
    return RMH_OK;
}

const struct listed_key *keys_find(const struct key_list *list, size_t index, uint32_t kind)
{
    for (const struct listed_key *key = list->keys; key != list->keys + list->count; key++) {
        if ((index == ANY_REGISTRATION || key->index == index) &&
            (kind == ANY_KIND || key->kind == kind)) {
            return key;
        }
    }
    return NULL;
}
