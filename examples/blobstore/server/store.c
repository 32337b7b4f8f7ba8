#include "server/store.h"

#include <string.h>

static answer_t plain(status_t status)
{
    return (answer_t){.reply.status = status};
}

static void drop(client_t *client, blob_t *blob)
{
    if (blob->buffer != NULL) {
        client->tally.foreign_frees += !pthread_equal(blob->creator, pthread_self());
        buffers_free(client->store->buffers, blob->buffer);
        blob->buffer = NULL;
    }
}

/* NULL if the client's leases and loans are at their limit. */
static lease_t *unused_lease(client_t *client)
{
    size_t held = client->peer != NULL ? buffers_on_loan(client->store->buffers, client->peer) : 0;
    lease_t *unused = NULL;
    for (int i = 0; i < MAX_LEASES; i++) {
        if (client->leases[i].blob.buffer == NULL) {
            unused = &client->leases[i];
        } else {
            held++;
        }
    }
    return held < MAX_LEASES ? unused : NULL;
}

static lease_t *find_lease(client_t *client, uint64_t id)
{
    for (int i = 0; i < MAX_LEASES; i++) {
        if (client->leases[i].blob.buffer != NULL && client->leases[i].id == id) {
            return &client->leases[i];
        }
    }
    return NULL;
}

static answer_t grant(const client_t *client, const blob_t *blob, uint64_t lease_id)
{
    return (answer_t){
        .reply = {.status = STATUS_OK,
                  .lease = lease_id,
                  .size = blob->size,
                  .tag = blob->tag,
                  .payload_length = client->peer != NULL ? sizeof client->descriptor : 0},
        .payload = &client->descriptor};
}

static answer_t grant_lease(client_t *client, lease_t *lease, const blob_t *blob, bool writable)
{
    *lease = (lease_t){.blob = *blob, .id = ++client->last_lease_id, .writable = writable};
    return grant(client, blob, lease->id);
}

/* Zeroed: we cannot see how much of it a client writes, and the rest would show an earlier blob. */
static buffer_t *new_buffer(const store_t *store, uint64_t key, size_t size)
{
    buffer_t *buffer = store->cache != NULL
                           ? cache_alloc(store->cache, key, size)
                           : buffers_alloc(store->buffers, size, index_has(store->index, key));
    if (buffer != NULL) {
        memset(buffers_address(buffer), 0, size);
    }
    return buffer;
}

static answer_t serve_reserve(client_t *client, const request_t *request)
{
    if (request->size == 0 || request->size > MAX_BLOB_BYTES) {
        return plain(STATUS_BAD_SIZE);
    }
    lease_t *lease = unused_lease(client);
    if (lease == NULL) {
        return plain(STATUS_TOO_MANY_LEASES);
    }
    buffers_t *buffers = client->store->buffers;
    blob_t blob = {.key = request->key,
                   .size = request->size,
                   .tag = request->tag,
                   .buffer = new_buffer(client->store, request->key, request->size),
                   .creator = pthread_self()};
    if (blob.buffer == NULL ||
        (client->peer != NULL &&
         !buffers_describe(buffers, client->peer, blob.buffer, blob.size, &client->descriptor))) {
        drop(client, &blob);
        return plain(STATUS_FULL);
    }
    return grant_lease(client, lease, &blob, true);
}

static answer_t serve_commit(client_t *client, const request_t *request)
{
    lease_t *lease = find_lease(client, request->lease);
    if (lease == NULL || !lease->writable) {
        return plain(STATUS_BAD_LEASE);
    }
    blob_t replaced;
    if (!index_put(client->store->index, &lease->blob, &replaced)) {
        drop(client, &lease->blob);
        return plain(STATUS_FULL);
    }
    lease->blob.buffer = NULL; /* the reference is now the index's */
    drop(client, &replaced);
    return plain(STATUS_OK);
}

/* The reader gets a reference of its own. If that is a loan, we hear no more of it. */
static answer_t serve_open(client_t *client, const request_t *request)
{
    lease_t *lease = unused_lease(client);
    if (lease == NULL) {
        return plain(STATUS_TOO_MANY_LEASES);
    }
    blob_t blob;
    status_t status = index_get(client->store->index, request->key, &blob);
    if (status != STATUS_OK) {
        return plain(status);
    }
    if (client->peer == NULL) {
        return grant_lease(client, lease, &blob, false);
    }
    if (!buffers_lend(client->peer, blob.buffer, blob.size, &client->descriptor)) {
        drop(client, &blob);
        return plain(STATUS_FULL);
    }
    return grant(client, &blob, 0);
}

static answer_t serve_transfer(client_t *client, const request_t *request)
{
    if (client->peer != NULL) {
        return plain(STATUS_MALFORMED); /* this client has no stream */
    }
    const lease_t *lease = find_lease(client, request->lease);
    if (lease == NULL || lease->writable != (request->operation == OP_WRITE)) {
        return plain(STATUS_BAD_LEASE);
    }
    return (answer_t){.reply.size = lease->blob.size,
                      .transfer = buffers_address(lease->blob.buffer)};
}

static answer_t serve_release(client_t *client, const request_t *request)
{
    lease_t *lease = find_lease(client, request->lease);
    if (lease == NULL) {
        return plain(STATUS_BAD_LEASE);
    }
    drop(client, &lease->blob);
    return plain(STATUS_OK);
}

static answer_t serve_delete(client_t *client, const request_t *request)
{
    blob_t blob;
    status_t status = index_remove(client->store->index, request->key, &blob);
    if (status == STATUS_OK) {
        drop(client, &blob);
    }
    return plain(status);
}

/* The reply's size is the length of the whole report. */
static answer_t serve_report(client_t *client, const request_t *request)
{
    if (request->size == 0) {
        report_renew(&client->report, client->store->buffers, client->store->cache,
                     request->tag == 1);
    }
    if (request->size >= client->report.length) {
        return plain(STATUS_NOT_FOUND);
    }
    size_t left = client->report.length - request->size;
    return (answer_t){
        .reply = {.size = client->report.length,
                  .payload_length = left < MAX_PAYLOAD_BYTES ? left : MAX_PAYLOAD_BYTES},
        .payload = client->report.text + request->size};
}

static answer_t refuse_cap(const char *cause)
{
    return (answer_t){.reply = {.status = STATUS_BAD_SIZE, .payload_length = strlen(cause)},
                      .payload = cause};
}

static answer_t serve_set_cap(client_t *client, const request_t *request)
{
    if (client->store->cache == NULL) {
        return refuse_cap("the server is a store, which may not evict; start it with --mode cache");
    }
    if (request->size == 0) {
        return refuse_cap("a cache needs a cap above 0");
    }
    const char *cause = cache_set_cap(client->store->cache, request->size);
    return cause == NULL ? plain(STATUS_OK) : refuse_cap(cause);
}

answer_t store_serve(client_t *client, const request_t *request)
{
    client->tally.requests++;
    switch (request->operation) {
    case OP_RESERVE:
        return serve_reserve(client, request);
    case OP_COMMIT:
        return serve_commit(client, request);
    case OP_OPEN:
        return serve_open(client, request);
    case OP_WRITE:
    case OP_READ:
        return serve_transfer(client, request);
    case OP_RELEASE:
        return serve_release(client, request);
    case OP_DELETE:
        return serve_delete(client, request);
    case OP_COUNT:
        return (answer_t){.reply.size = buffers_stats(client->store->buffers).live_blocks};
    case OP_REPORT:
        return serve_report(client, request);
    case OP_SET_CAP:
        return serve_set_cap(client, request);
    default:
        return plain(STATUS_MALFORMED);
    }
}

void store_take_back(client_t *client)
{
    report_forget(&client->report);
    for (int i = 0; i < MAX_LEASES; i++) {
        client->tally.leases_taken_back += client->leases[i].blob.buffer != NULL;
        drop(client, &client->leases[i].blob);
    }
    if (client->peer != NULL) {
        client->tally.leases_taken_back += buffers_on_loan(client->store->buffers, client->peer);
        rmh_peer_drop(client->peer);
    }
}
