/*
 * One process allocates a block and a second process reads it with ucp_get.
 *
 *     cc hello.c $(pkg-config --cflags --libs rmaheap ucx) -o hello && ./hello
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <rmaheap.h>
#include <ucp/api/ucp.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)

static const char greeting[] = "hello from registered memory";

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "hello: failed: %s\n%s\n", condition, rmh_last_error());
        exit(EXIT_FAILURE);
    }
}

static ucp_worker_h open_worker(ucp_context_h context)
{
    ucp_worker_h worker;
    CHECK(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker) == UCS_OK);
    return worker;
}

static void finish(ucp_worker_h worker, ucs_status_ptr_t request)
{
    CHECK(!UCS_PTR_IS_ERR(request));
    if (request != NULL) {
        while (ucp_request_check_status(request) == UCS_INPROGRESS) {
            ucp_worker_progress(worker);
        }
        CHECK(ucp_request_check_status(request) == UCS_OK);
        ucp_request_free(request);
    }
}

static int run_owner(int link, pid_t peer)
{
    rmh_heap_t *heap;
    rmh_block_t block;
    CHECK(rmh_heap_create(NULL, &heap) == RMH_OK);
    CHECK(rmh_alloc_block(heap, sizeof greeting, 0, 0, &block) == RMH_OK);
    memcpy(block.address, greeting, sizeof greeting);

    /* A peer needs three things: our worker's address, the region's key and the block's address. */
    ucp_worker_h worker = open_worker(rmh_heap_ucp_context(heap));
    ucp_address_t *address;
    size_t address_length;
    CHECK(ucp_worker_get_address(worker, &address, &address_length) == UCS_OK);
    CHECK(send(link, address, address_length, 0) > 0);
    CHECK(send(link, block.region->rkey, block.region->rkey_length, 0) > 0);
    CHECK(send(link, &block.address, sizeof block.address, 0) > 0);
    ucp_worker_release_address(worker, address);

    /* Over TCP it is our worker that answers the read. */
    int status = EXIT_FAILURE;
    while (waitpid(peer, &status, WNOHANG) == 0) {
        ucp_worker_progress(worker);
    }
    ucp_worker_destroy(worker);
    CHECK(rmh_free(heap, block.address) == RMH_OK);
    CHECK(rmh_heap_destroy(heap, 0) == RMH_OK);
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The peer uses plain UCX. */
static int run_peer(int link)
{
    static char address[65536], key[4096];
    void *remote;
    CHECK(recv(link, address, sizeof address, 0) > 0);
    CHECK(recv(link, key, sizeof key, 0) > 0);
    CHECK(recv(link, &remote, sizeof remote, 0) > 0);

    ucp_context_h context;
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA};
    CHECK(ucp_init(&params, NULL, &context) == UCS_OK);
    ucp_worker_h worker = open_worker(context);
    ucp_ep_h endpoint;
    ucp_ep_params_t owner = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                             .address = (const ucp_address_t *)address};
    CHECK(ucp_ep_create(worker, &owner, &endpoint) == UCS_OK);
    ucp_rkey_h rkey;
    CHECK(ucp_ep_rkey_unpack(endpoint, key, &rkey) == UCS_OK);

    char text[sizeof greeting] = "";
    const ucp_request_param_t defaults = {0};
    finish(worker, ucp_get_nbx(endpoint, text, sizeof text, (uintptr_t)remote, rkey, &defaults));
    CHECK(memcmp(text, greeting, sizeof text) == 0);
    printf("the peer read: %s\n", text);

    ucp_rkey_destroy(rkey);
    finish(worker, ucp_ep_close_nbx(endpoint, &defaults));
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return EXIT_SUCCESS;
}

int main(void)
{
    setenv("UCX_NET_DEVICES", "lo", 0); /* unless it is set, stay off the network */
    int link[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, link) == 0);
    pid_t peer = fork();
    CHECK(peer >= 0);
    close(link[peer == 0 ? 0 : 1]);
    return peer == 0 ? run_peer(link[1]) : run_owner(link[0], peer);
}
