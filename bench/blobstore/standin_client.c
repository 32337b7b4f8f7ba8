/* The client's side of standin.h. */
#include "blobstore/standin.h"
#include "client/connection.h"
#include "harness/fail.h"

#include <stdlib.h>
#include <string.h>

struct rmh_remote {
    ucp_ep_h endpoint;
    ucp_rkey_h keys[MAX_KEYS];
};

static whereabouts_t decode(const rmh_descriptor_t *descriptor)
{
    whereabouts_t where;
    memcpy(&where, descriptor->bytes, sizeof where);
    return where;
}

static void forget_key(rmh_remote_t *remote, size_t key)
{
    if (remote->keys[key] != NULL) {
        ucp_rkey_destroy(remote->keys[key]);
    }
}

rmh_status_t rmh_remote_create(ucp_worker_h worker, ucp_ep_h endpoint, rmh_remote_t **remote)
{
    (void)worker;
    *remote = zeroed(sizeof **remote);
    (*remote)->endpoint = endpoint;
    return RMH_OK;
}

void rmh_remote_destroy(rmh_remote_t *remote)
{
    for (size_t key = 0; key < MAX_KEYS; key++) {
        forget_key(remote, key);
    }
    free(remote);
}

/* NOLINTBEGIN(readability-non-const-parameter): the signature is the library's */
rmh_status_t rmh_remote_apply(rmh_remote_t *remote, const void *news, size_t length,
                              unsigned char ack[RMH_ACK_BYTES], size_t *ack_length)
/* NOLINTEND(readability-non-const-parameter) */
{
    (void)ack;
    uint64_t key = MAX_KEYS;
    if (length > sizeof key) {
        memcpy(&key, news, sizeof key);
    }
    if (key >= MAX_KEYS) {
        fail("this client needs a server from bench/blobstore");
    }
    forget_key(remote, key);
    ucs_status_t status =
        ucp_ep_rkey_unpack(remote->endpoint, (const char *)news + sizeof key, &remote->keys[key]);
    if (status != UCS_OK) {
        fail("cannot unpack a key: %s", ucs_status_string(status));
    }
    *ack_length = 0;
    return RMH_OK;
}

rmh_status_t rmh_resolve(rmh_remote_t *remote, const rmh_descriptor_t *descriptor, size_t offset,
                         size_t length, rmh_target_t *target)
{
    whereabouts_t where = decode(descriptor);
    if (where.key >= MAX_KEYS || remote->keys[where.key] == NULL || offset > where.length ||
        length > where.length - offset) {
        fail("a descriptor has no key, or is too short");
    }
    *target = (rmh_target_t){.address = where.address + offset,
                             .rkey = remote->keys[where.key],
                             .length = where.length - offset};
    if (ucp_rkey_ptr(target->rkey, target->address, &target->pointer) != UCS_OK) {
        target->pointer = NULL;
    }
    return RMH_OK;
}

/* The linker's --wrap sends the workload's calls of connection_release here. */
status_t release_by_request(connection_t *connection,
                            const remote_buffer_t *remote) __asm__("__wrap_connection_release");

status_t release_by_request(connection_t *connection, const remote_buffer_t *remote)
{
    request_t request = {.operation = OP_RELEASE, .lease = remote->lease};
    if (remote->lease == 0) {
        request.tag = TAG_LOAN;
        request.lease = decode(&remote->descriptor).loan;
    }
    return connection_call(connection, request, NULL);
}
