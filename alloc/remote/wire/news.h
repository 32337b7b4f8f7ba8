/*
 * News and acknowledgements as bytes. Nothing here has state or calls UCX.
 *
 * News is a header, the handshake, the retired pools and then the added ones, with no padding:
 *
 *    0  8  tag 'N' and checksum (wire.h)
 *    8  8  id of the heap, not 0
 *   16  8  id of the peer, not 0
 *   24  8  sequence: 1 in a peer's first message, and one more in each that follows
 *   32  8  watermark: every pool with an id up to this has now been added, or is gone for good
 *   40  4  length of the handshake (ring.h), which only the first message has
 *   44  4  number of retired pools
 *   48  4  number of added pools
 *
 * A retired pool is its id in 8 bytes; the ids ascend. An added pool is:
 *
 *    0  8  id, not 0
 *    8  8  address of its base
 *   16  8  length, not 0
 *   24  4  length of its key, at most 2048; 0 if the provider gives no keys
 *   28     the key
 *
 * In version 1 a key, also the handshake's, is what ucp_rkey_pack made. In version 2 it is a list
 * (keys.h). They differ in nothing else.
 *
 * An acknowledgement is 32 bytes, and covers the message that it names and all before it:
 *
 *    0  8  tag 'A' and checksum
 *    8  8  id of the heap
 *   16  8  id of the peer
 *   24  8  sequence
 */
#ifndef ALLOC_NEWS_H
#define ALLOC_NEWS_H

#include "alloc/base/settings.h"
#include "alloc/remote/wire/wire.h"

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

/* A message being written. Its parts go in in their order, each after news_has_room(). */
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

/* Returns where the caller is to write it. */
unsigned char *news_put_handshake(struct news_writer *writer, size_t length);

void news_put_retired(struct news_writer *writer, uint64_t id);

/* Returns where the key lies. If the pool's is NULL, the caller is to write it there. */
unsigned char *news_put_added(struct news_writer *writer, const struct news_pool *pool);

/* Returns the message's length. */
size_t news_finish(const struct news_writer *writer, struct message_id message_id,
                   uint64_t watermark);

void ack_encode(struct message_id message_id, unsigned char ack[RMH_ACK_BYTES]);
rmh_status_t ack_decode(const void *ack, size_t length, struct message_id *message_id);

/*
 * A list of keys, as bytes: what news of version 2 has wherever version 1 has a packed UCX key.
 * Its records follow each other with no padding, and their registrations ascend:
 *
 *    0  2  the registration's index in the owner's list
 *    2  2  length of the packed key
 *    4  4  the registration's kind, not 0
 *    8  8  remote key
 *   16  8  the address by which that key knows the region's first byte
 *   24     the packed key
 */

enum {
    KEY_RECORD_BYTES = 24
};

/* For keys_find(): the first registration of its kind, and a registration of any kind. */
#define ANY_REGISTRATION SIZE_MAX
#define ANY_KIND RMH_KIND_LOCAL

/* The pointer leads into the list. */
struct listed_key {
    uint64_t remote_key;
    uint64_t remote_base;
    const unsigned char *packed;
    size_t packed_length;
};

/*
 * What a peer is told of a region, and its length; with a NULL `to`, only the length. `chosen` has
 * a bit for each registration to list. With none, it is the region's own key, as in version 1.
 */
size_t keys_write(const struct settings *settings, uint64_t chosen, const rmh_region_t *region,
                  unsigned char *to);

/* Whether the bytes are a list, of keys for a region of that length. */
bool keys_are_sound(const unsigned char *list, size_t length, uint64_t region_length);

/* For a sound list. */
bool keys_find(const unsigned char *list, size_t length, size_t registration, uint32_t kind,
               struct listed_key *key);

#endif
