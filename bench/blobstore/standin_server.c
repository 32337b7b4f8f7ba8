/* The server's side of standin.h: references, keys and loans for the memory of memory.h. */
#include "blobstore/memory.h"
#include "blobstore/standin.h"
#include "harness/fail.h"
#include "server/store.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    memory_t memory;
    atomic_uint references;
};

struct rmh_peer {
    buffers_t *buffers;
    buffer_t *loans[MAX_LEASES];
    size_t loan_count;
    uint64_t regions[MAX_KEYS]; /* whose keys the client has */
    uint64_t last_used[MAX_KEYS];
    uint64_t clock;
    const memory_t *untold; /* its key is the next news, which leaves before the reply */
    uint64_t untold_key;
};

buffer_t *buffers_alloc(buffers_t *buffers, size_t size, bool overwrite)
{
    (void)overwrite;
    buffer_t *buffer = malloc(sizeof *buffer);
    if (buffer == NULL || !memory_alloc(buffers, size, &buffer->memory)) {
        free(buffer);
        return NULL;
    }
    atomic_init(&buffer->references, 1);
    return buffer;
}

bool buffers_retain(buffers_t *buffers, buffer_t *buffer)
{
    (void)buffers;
    buffer->references++;
    return true;
}

void buffers_free(buffers_t *buffers, buffer_t *buffer)
{
    if (--buffer->references == 0) {
        memory_free(buffers, &buffer->memory);
        free(buffer);
    }
}

void *buffers_address(buffer_t *buffer)
{
    return buffer->memory.address;
}

rmh_peer_t *buffers_add_peer(buffers_t *buffers, size_t max_loans)
{
    (void)max_loans;
    rmh_peer_t *peer = zeroed(sizeof *peer);
    peer->buffers = buffers;
    return peer;
}

/* The place of the memory's key in the client's table. A new key takes the least recently used. */
static uint64_t place_key(rmh_peer_t *peer, const memory_t *memory)
{
    uint64_t oldest = 0;
    for (uint64_t key = 0; key < MAX_KEYS; key++) {
        if (peer->regions[key] == memory->region_id) {
            return key;
        }
        if (peer->last_used[key] < peer->last_used[oldest]) {
            oldest = key;
        }
    }
    peer->regions[oldest] = memory->region_id;
    peer->untold = memory;
    peer->untold_key = oldest;
    return oldest;
}

static rmh_descriptor_t encode(rmh_peer_t *peer, const buffer_t *buffer, size_t size, size_t loan)
{
    const whereabouts_t where = {.address = (uintptr_t)buffer->memory.address,
                                 .length = size,
                                 .key = place_key(peer, &buffer->memory),
                                 .loan = loan};
    peer->last_used[where.key] = ++peer->clock;
    rmh_descriptor_t descriptor = {0};
    memcpy(descriptor.bytes, &where, sizeof where);
    return descriptor;
}

bool buffers_describe(buffers_t *buffers, rmh_peer_t *peer, buffer_t *buffer, size_t size,
                      rmh_descriptor_t *descriptor)
{
    (void)buffers;
    *descriptor = encode(peer, buffer, size, MAX_LEASES);
    return true;
}

bool buffers_lend(rmh_peer_t *peer, buffer_t *buffer, size_t size, rmh_descriptor_t *descriptor)
{
    for (size_t loan = 0; loan < MAX_LEASES; loan++) {
        if (peer->loans[loan] == NULL) {
            peer->loans[loan] = buffer;
            peer->loan_count++;
            *descriptor = encode(peer, buffer, size, loan);
            return true;
        }
    }
    return false;
}

size_t buffers_on_loan(buffers_t *buffers, rmh_peer_t *peer)
{
    (void)buffers;
    return peer->loan_count;
}

static bool end_loan(rmh_peer_t *peer, uint64_t loan)
{
    if (loan >= MAX_LEASES || peer->loans[loan] == NULL) {
        return false;
    }
    buffers_free(peer->buffers, peer->loans[loan]);
    peer->loans[loan] = NULL;
    peer->loan_count--;
    return true;
}

void rmh_peer_drop(rmh_peer_t *peer)
{
    for (size_t loan = 0; loan < MAX_LEASES; loan++) {
        end_loan(peer, loan);
    }
    free(peer);
}

rmh_status_t rmh_peer_news(rmh_peer_t *peer, void *buffer, size_t capacity, size_t *length)
{
    const memory_t *memory = peer->untold;
    *length = 0;
    if (memory == NULL) {
        return RMH_OK;
    }
    *length = sizeof peer->untold_key + memory->rkey_length;
    if (*length > capacity) {
        fail("a key of %zu bytes does not fit in the news", memory->rkey_length);
    }
    memcpy(buffer, &peer->untold_key, sizeof peer->untold_key);
    memcpy((char *)buffer + sizeof peer->untold_key, memory->rkey, memory->rkey_length);
    peer->untold = NULL;
    return RMH_OK;
}

/* This news asks for no answer. */
rmh_status_t rmh_peer_acknowledge(rmh_peer_t *peer, const void *ack, size_t length)
{
    (void)peer;
    (void)ack;
    (void)length;
    return RMH_ERR_INVALID;
}

/* The linker's --wrap sends the server's calls of store_serve to the first, and the second to it.
 */
answer_t serve_with_loans(client_t *client, const request_t *request) __asm__("__wrap_store_serve");
answer_t serve_the_rest(client_t *client, const request_t *request) __asm__("__real_store_serve");

answer_t serve_with_loans(client_t *client, const request_t *request)
{
    if (client->peer == NULL || request->operation != OP_RELEASE || request->tag != TAG_LOAN) {
        return serve_the_rest(client, request);
    }
    client->tally.requests++;
    bool ended = end_loan(client->peer, request->lease);
    return (answer_t){.reply.status = ended ? STATUS_OK : STATUS_BAD_LEASE};
}
