/*
 * The store as one client sees it: checks each request and carries it out.
 *
 * A client names buffers only by its own leases and loans, never by address, so no request can
 * free or publish another client's buffer. Nothing here reads or writes a socket.
 */
#ifndef BLOB_STORE_H
#define BLOB_STORE_H

#include "common/protocol.h"
#include "server/cache.h"
#include "server/index.h"
#include "server/report.h"

/* What all threads share. */
typedef struct store {
    buffers_t *buffers;
    index_t *index;
    cache_t *cache; /* NULL unless in cache mode */
} store_t;

typedef struct lease {
    blob_t blob;   /* none if the slot is free */
    uint64_t id;   /* never reused on a connection */
    bool writable; /* not yet published */
} lease_t;

typedef struct tally {
    uint64_t requests;
    uint64_t foreign_frees;     /* of buffers that another thread allocated */
    uint64_t leases_taken_back; /* and loans */
} tally_t;

/* Starts zeroed, but for `store` and `peer`. One thread uses it. */
typedef struct client {
    const store_t *store;
    rmh_peer_t *peer; /* NULL if the client streams, and so needs no keys */
    lease_t leases[MAX_LEASES];
    rmh_descriptor_t descriptor; /* the latest */
    uint64_t last_lease_id;
    tally_t tally;
    report_t report; /* the latest, which the client fetches in pieces */
} client_t;

typedef struct answer {
    reply_t reply;
    const void *payload; /* good until the client's next request */
    void *transfer; /* for OP_WRITE and OP_READ: where reply.size bytes are to go or come from */
} answer_t;

answer_t store_serve(client_t *client, const request_t *request);

/* Ends all of the client's leases and loans, and frees the rest. Its transfers must be over. */
void store_take_back(client_t *client);

#endif
