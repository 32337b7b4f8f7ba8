#include "alloc/remote/wire/news.h"

#include "alloc/base/error.h"
#include "atomics/bits.h"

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

static rmh_status_t check_retired(const struct news *news)
{
    uint64_t last = 0;
    for (size_t i = 0; i < news->retired_count; i++) {
        if (news_retired(news, i) <= last) {
            return malformed("the ids of its retired pools do not ascend");
        }
        last = news_retired(news, i);
    }
    return RMH_OK;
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
    status = check_retired(news);
    return status == RMH_OK ? check_added(news, bytes + length) : status;
}

struct news_writer news_begin(void *buffer, size_t capacity, unsigned version)
{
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
    writer->length += length;
    writer->handshake_length = (uint32_t)length;
    return writer->bytes + NEWS_HEADER_BYTES;
}

void news_put_retired(struct news_writer *writer, uint64_t id)
{
    wire_put64(writer->bytes + writer->length, id);
    writer->length += NEWS_RETIRED_BYTES;
    writer->retired_count++;
}

unsigned char *news_put_added(struct news_writer *writer, const struct news_pool *pool)
{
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

static size_t put_bytes(unsigned char *to, const void *bytes, size_t length)
{
    if (to && bytes && length != 0) {
        memcpy(to, bytes, length);
    }
    return bytes ? length : 0;
}

size_t keys_write(const struct settings *settings, uint64_t chosen, const rmh_region_t *region,
                  unsigned char *to)
{
    if (chosen == 0) {
        return put_bytes(to, region->rkey, region->rkey_length);
    }
    size_t length = 0;
    for (; chosen != 0; chosen &= chosen - 1) {
        unsigned index = first_bit(chosen);
        const rmh_keys_t *keys = &region->keys[index];
        unsigned char *record = to ? to + length : NULL;
        size_t packed =
            put_bytes(record ? record + KEY_RECORD_BYTES : NULL, keys->packed, keys->packed_length);
        if (record) {
            wire_put32(record, index | (uint32_t)packed << 16);
            wire_put32(record + 4, settings->registrations[index].kind);
            wire_put64(record + 8, keys->remote_key);
            wire_put64(record + 16, keys->remote_base);
        }
        length += KEY_RECORD_BYTES + packed;
    }
    return length;
}

static size_t index_of(const unsigned char *record)
{
    return wire_get32(record) & 0xFFFF;
}

static struct listed_key key_of(const unsigned char *record)
{
    return (struct listed_key){wire_get64(record + 8), wire_get64(record + 16),
                               record + KEY_RECORD_BYTES, wire_get32(record) >> 16};
}

bool keys_are_sound(const unsigned char *list, size_t length, uint64_t region_length)
{
    for (size_t at = 0, least = 0; at != length;) {
        if (!wire_within(at, KEY_RECORD_BYTES, length)) {
            return false;
        }
        struct listed_key key = key_of(list + at);
        if (index_of(list + at) < least || wire_get32(list + at + 4) == RMH_KIND_LOCAL ||
            !wire_within(at + KEY_RECORD_BYTES, key.packed_length, length) ||
            !wire_within(key.remote_base, region_length, UINT64_MAX)) {
            return false;
        }
        least = index_of(list + at) + 1;
        at += KEY_RECORD_BYTES + key.packed_length;
    }
    return length != 0;
}

bool keys_find(const unsigned char *list, size_t length, size_t registration, uint32_t kind,
               struct listed_key *key)
{
    for (size_t at = 0; at != length; at += KEY_RECORD_BYTES + key->packed_length) {
        *key = key_of(list + at);
        if ((registration == ANY_REGISTRATION || index_of(list + at) == registration) &&
            (kind == ANY_KIND || wire_get32(list + at + 4) == kind)) {
            return true;
        }
    }
    return false;
}
