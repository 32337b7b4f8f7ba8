#include "server/store.h"

#include "server/report.h"

#include <stdlib.h>

static answer_t plain(status_t status)
{
    return (answer_t){.reply.status = status};
}

static void drop(client_t *client, blob_t *blob)
{
    client->tally.foreign_frees += blob_release(blob);
}

static lease_t *unused_lease(client_t *client)
{
    for (int i = 0; i < MAX_LEASES; i++) {
        if (client->leases[i].blob == NULL) {
            return &client->leases[i];
        }
    }
    return NULL;
}

static lease_t *find_lease(client_t *client, uint64_t id)
{
    for (int i = 0; i < MAX_LEASES; i++) {
        if (client->leases[i].blob != NULL && client->leases[i].id == id) {
            return &client->leases[i];
        }
    }
    return NULL;
}

/* The lease takes over the caller's reference. */
static answer_t grant(client_t *client, lease_t *lease, blob_t *blob, bool writing)
{
    *lease = (lease_t){.blob = blob, .id = ++client->last_lease_id, .writing = writing};
    return (answer_t){.reply = {.status = STATUS_OK,
                                .lease = lease->id,
                                .size = blob->size,
                                .tag = blob->tag,
                                .address = (uintptr_t)blob->buffer.address,
                                .region_id = blob->buffer.region_id,
                                .payload_length = blob->buffer.rkey_length},
                      .payload = blob->buffer.rkey};
}

static void end_lease(client_t *client, lease_t *lease)
{
    drop(client, lease->blob);
    lease->blob = NULL;
}

static bool has_key(client_t *client, uint64_t key)
{
    blob_t *blob = index_get(client->store->index, key);
    bool found = blob != NULL;
    drop(client, blob);
    return found;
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
    blob_t *blob = blob_create(client->store->buffers, request->key, request->size, request->tag,
                               has_key(client, request->key));
    return blob != NULL ? grant(client, lease, blob, true) : plain(STATUS_FULL);
}

static answer_t serve_commit(client_t *client, const request_t *request)
{
    lease_t *lease = find_lease(client, request->lease);
    if (lease == NULL || !lease->writing) {
        return plain(STATUS_BAD_LEASE);
    }
    blob_t *replaced;
    if (!index_put(client->store->index, lease->blob, &replaced)) {
        end_lease(client, lease);
        return plain(STATUS_FULL);
    }
    lease->blob = NULL; /* the reference is now the index's */
    drop(client, replaced);
    return plain(STATUS_OK);
}

static answer_t serve_open(client_t *client, const request_t *request)
{
    lease_t *lease = unused_lease(client);
    if (lease == NULL) {
        return plain(STATUS_TOO_MANY_LEASES);
    }
    blob_t *blob = index_get(client->store->index, request->key);
    return blob != NULL ? grant(client, lease, blob, false) : plain(STATUS_NOT_FOUND);
}

static answer_t serve_release(client_t *client, const request_t *request)
{
    lease_t *lease = find_lease(client, request->lease);
    if (lease == NULL) {
        return plain(STATUS_BAD_LEASE);
    }
    end_lease(client, lease);
    return plain(STATUS_OK);
}

static answer_t serve_delete(client_t *client, const request_t *request)
{
    blob_t *blob = index_remove(client->store->index, request->key);
    if (blob == NULL) {
        return plain(STATUS_NOT_FOUND);
    }
    drop(client, blob);
    return plain(STATUS_OK);
}

static void forget_report(client_t *client)
{
    free(client->report);
    client->report = NULL;
    client->report_length = 0;
}

static void renew_report(client_t *client, bool json)
{
    forget_report(client);
    FILE *out = open_memstream(&client->report, &client->report_length);
    if (out == NULL) {
        return;
    }
    report_write(client->store->buffers, out, json);
    bool failed = ferror(out) != 0;
    if (fclose(out) != 0 || failed) {
        forget_report(client);
    }
}

/* The reply's size is the length of the whole report. */
static answer_t serve_report(client_t *client, const request_t *request)
{
    if (request->size == 0) {
        renew_report(client, request->tag == 1);
    }
    if (request->size >= client->report_length) {
        return plain(STATUS_NOT_FOUND);
    }
    size_t left = client->report_length - request->size;
    return (answer_t){
        .reply = {.size = client->report_length,
                  .payload_length = left < MAX_PAYLOAD_BYTES ? left : MAX_PAYLOAD_BYTES},
        .payload = client->report + request->size};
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
    case OP_RELEASE:
        return serve_release(client, request);
    case OP_DELETE:
        return serve_delete(client, request);
    case OP_COUNT:
        return (answer_t){.reply.size = buffers_stats(client->store->buffers).live_blocks};
    case OP_REPORT:
        return serve_report(client, request);
    default:
        return plain(STATUS_MALFORMED);
    }
}

void store_take_back(client_t *client)
{
    forget_report(client);
    for (int i = 0; i < MAX_LEASES; i++) {
        if (client->leases[i].blob != NULL) {
            end_lease(client, &client->leases[i]);
            client->tally.leases_taken_back++;
        }
    }
}
