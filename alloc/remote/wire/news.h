/*
 * News and acknowledgements as bytes. docs/remote.md ("Wire formats") gives the layouts.
 *
 * News of version 1 carries the provider's packed key for each region, and version 2 a list of the
 * registrations' keys. Only this module tells them apart: its callers see lists of keys, in which
 * the provider's key is one more record.
 */
#ifndef ALLOC_NEWS_H
#define ALLOC_NEWS_H

#include "alloc/base/settings.h"
#include "alloc/remote/wire/wire.h"
#include "atomics/bits.h"

enum {
    NEWS_HEADER_BYTES = 52,
    NEWS_RETIRED_BYTES = 8,
    NEWS_ADDED_BYTES = 28, /* without the key */
    NEWS_KEY_MAX = 2048,
    NEWS_BYTES_MAX = 1 << 20,
};

/* Which message of which conversation. It is all that an acknowledgement says. */
struct message_id {
    uint64_t heap_id;
    uint64_t peer_id;
    uint64_t sequence;
};

struct news_pool {
    uint64_t id;
    uint64_t base;
    uint64_t length;
    const unsigned char *key;
    size_t key_length;
};

/* The pointers lead into the message. */
struct news {
    unsigned version;
    struct message_id message_id;
    uint64_t watermark;
    const unsigned char *handshake;
    const unsigned char *retired;
    const unsigned char *added;
    uint32_t handshake_length;
    uint32_t retired_count;
    uint32_t added_count;
};

/* Checks a whole message, after which the two functions below cannot fail. */
rmh_status_t news_decode(const void *message, size_t length, struct news *news);

static inline uint64_t news_retired(const struct news *news, size_t index)
{
    return wire_get64(news->retired + index * NEWS_RETIRED_BYTES);
}

/* Reads the added pool at `*cursor`, which starts as `added`, and moves to the next. */
struct news_pool news_next_added(const unsigned char **cursor);

/* A message being written. Put the handshake, then retired pools, then added ones, each after
 * news_has_room(). */
struct news_writer {
    unsigned version;
    unsigned char *bytes;
    size_t capacity;
    size_t length;
    uint32_t handshake_length;
    uint32_t retired_count;
    uint32_t added_count;
};

struct news_writer news_begin(void *buffer, size_t capacity, unsigned version);

static inline bool news_has_room(const struct news_writer *writer, size_t bytes)
{
    return wire_within(writer->length, bytes, writer->capacity);
}

rmh_status_t news_fail_no_room(const struct news_writer *writer);

/* Makes room for the handshake, and returns where the caller is to write it. */
unsigned char *news_put_handshake(struct news_writer *writer, size_t length);

void news_put_retired(struct news_writer *writer, uint64_t id);

/* Returns where the key lies. If the pool's is NULL, the caller is to write it there. */
unsigned char *news_put_added(struct news_writer *writer, const struct news_pool *pool);

/* Returns the message's length. */
size_t news_finish(const struct news_writer *writer, struct message_id message_id,
                   uint64_t watermark);

void ack_encode(struct message_id message_id, unsigned char ack[RMH_ACK_BYTES]);
rmh_status_t ack_decode(const void *ack, size_t length, struct message_id *message_id);

enum {
    KEY_RECORD_BYTES = 24, /* without the packed key */
    PROVIDER_KEY = 63,     /* the index of the key that a region shows as `memh` and `rkey` */
};

_Static_assert((int)RMH_REGISTRATIONS_MAX <= (int)PROVIDER_KEY,
               "no registration has the provider's index");

/* Wildcards for keys_find(). */
#define ANY_REGISTRATION SIZE_MAX
#define ANY_KIND RMH_KIND_LOCAL

struct listed_key {
    size_t index; /* of the owner's registration, or PROVIDER_KEY */
    uint32_t kind;
    uint64_t remote_key;
    uint64_t remote_base; /* the address by which the key knows the region's first byte */
    const unsigned char *packed;
    size_t packed_length;
};

/* One region's keys. The packed bytes lie in the same allocation, which free() releases. */
struct key_list {
    size_t count;
    struct listed_key keys[];
};

/* `chosen` has a bit for each key that a peer is sent: the provider's, or some registrations'. */
static inline unsigned news_version_for(uint64_t chosen)
{
    return chosen == bit(PROVIDER_KEY) ? 1 : 2;
}

static inline bool news_has_only_provider_keys(const struct news *news)
{
    return news->version == 1;
}

/* Writes the `chosen` keys of a region, and returns their length. A NULL `to` only measures. */
size_t keys_write(const struct settings *settings, uint64_t chosen, const rmh_region_t *region,
                  unsigned char *to);

/* Checks and copies the keys that `news` has for a pool or ring. A failure leaves `*list` NULL. */
rmh_status_t keys_read(const struct news *news, const struct news_pool *region,
                       struct key_list **list);

/* The first key with that index and kind, or NULL. */
const struct listed_key *keys_find(const struct key_list *list, size_t index, uint32_t kind);

#endif
