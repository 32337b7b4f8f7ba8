/*
 * The control messages: fixed-size records of little-endian 64-bit words.
 *
 * Each begins with a word that names the protocol and its version. A blob's bytes never
 * travel here, but through UCX.
 */
#ifndef BLOB_PROTOCOL_H
#define BLOB_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

enum {
    REQUEST_BYTES = 6 * 8,
    REPLY_BYTES = 6 * 8,
    MAX_PAYLOAD_BYTES = 64 * 1024,
    MAX_BLOB_BYTES = 64 * 1024 * 1024,
    MAX_LEASES = 16, /* and loans together, for each connection */
};

/*
 * A writer holds its buffer on a lease, which a request ends. A reader holds its buffer on loan,
 * and ends that with rmh_remote_free. The payload of a reply that grants either is a descriptor,
 * with which the client puts or gets the bytes.
 *
 * After OP_STREAM there is no news, descriptor or loan. Readers hold leases too, and the server
 * moves the bytes: it receives or sends the whole buffer once it has replied STATUS_OK.
 */
enum operation {
    OP_HELLO = 1,   /* first, and once; the reply's payload is the worker's address */
    OP_RESERVE = 2, /* key, size, tag: lease a new buffer to write */
    OP_COMMIT = 3,  /* lease: publish that buffer under its key, and end the lease */
    OP_OPEN = 4,    /* key: borrow its blob to read */
    OP_RELEASE = 5, /* lease: end it, and publish nothing */
    OP_DELETE = 6,  /* key */
    OP_COUNT = 7,   /* the reply's size is the number of live buffers */
    OP_REPORT = 8, /* tag (1: JSON), size (an offset; 0 starts afresh): a piece of the statistics */
    OP_ACKNOWLEDGE = 9, /* size: that many bytes follow, in answer to news; it has no reply */
    OP_STREAM = 10,     /* second, if at all. size: that many bytes follow, the worker's address */
    OP_WRITE = 11,      /* lease: receive its bytes from the stream */
    OP_READ = 12,       /* lease: send its bytes down the stream */
    OP_SET_CAP = 13,    /* size: a cache's new cap. STATUS_BAD_SIZE has the cause as its payload */
};

typedef enum status {
    STATUS_OK = 0,
    STATUS_NOT_FOUND = 1,
    STATUS_BAD_SIZE = 2,
    STATUS_BAD_LEASE = 3,
    STATUS_TOO_MANY_LEASES = 4,
    STATUS_FULL = 5,
    STATUS_NEWS = 6, /* the payload is news of the heap's pools; the reply is still to come */
    /* From here on, the connection is over. */
    STATUS_MALFORMED = 7,
    STATUS_BUSY = 8,
    STATUS_STOPPING = 9,
    STATUS_BROKEN = 10, /* never sent: the client's own verdict */
} status_t;

typedef struct request {
    uint64_t operation;
    uint64_t key;
    uint64_t size;
    uint64_t tag; /* the writer's own, shown to readers */
    uint64_t lease;
} request_t;

typedef struct reply {
    uint64_t status;
    uint64_t lease;
    uint64_t size;
    uint64_t tag;
    uint64_t payload_length; /* bytes that follow */
} reply_t;

void request_encode(const request_t *request, uint8_t bytes[REQUEST_BYTES]);
void reply_encode(const reply_t *reply, uint8_t bytes[REPLY_BYTES]);

/* False if the bytes are no message of this version. */
bool request_decode(const uint8_t bytes[REQUEST_BYTES], request_t *request);
bool reply_decode(const uint8_t bytes[REPLY_BYTES], reply_t *reply);

const char *status_string(status_t status);

#endif
