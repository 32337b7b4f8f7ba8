/*
 * An owner lends blocks to a second process, which reads each with libibverbs and frees it with an
 * RDMA write. In every round the heap grows, and is then trimmed. Nothing here uses UCX.
 *
 *     cc loans.c connection.c $(pkg-config --cflags --libs rmaheap-verbs libibverbs) -o verbs_loans
 *     ./verbs_loans [DEVICE]
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "connection.h"

#include <rmaheap_verbs.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 3,
    BLOCKS = 12, /* in each round */
    WORDS = 32 * 1024,
    BLOCK_BYTES = WORDS * sizeof(uint64_t),
    NIC = 0, /* the index of our one registration */
    EXIT_SKIP = 77,
};

static uint64_t pattern(uint64_t round, uint64_t block, uint64_t word)
{
    return round << 48 | block << 32 | word;
}

static rmh_heap_t *open_heap(struct ibv_pd *pd, unsigned access)
{
    rmh_heap_t *heap;
    rmh_registration_t nic;
    CHECK(rmh_verbs_registration(pd, access, &nic) == RMH_OK);
    rmh_config_t config = {
        .struct_size = sizeof config,
        .flags = RMH_NO_UCX,
        .registrations = &nic,
        .registration_count = 1,
    };
    CHECK(rmh_heap_create(&config, &heap) == RMH_OK);
    return heap;
}

/* The peer answers each message, perhaps with no bytes. An empty message ends the news. */
static void send_news(rmh_peer_t *peer, int link)
{
    unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
    for (;;) {
        size_t length;
        CHECK(rmh_peer_news(peer, news, sizeof news, &length) == RMH_OK);
        CHECK(send(link, news, length, 0) >= 0);
        if (length == 0) {
            return;
        }
        ssize_t got = recv(link, ack, sizeof ack, 0);
        CHECK(got == 0 || (got > 0 && rmh_peer_acknowledge(peer, ack, (size_t)got) == RMH_OK));
    }
}

static void take_news(rmh_remote_t *remote, int link)
{
    unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
    for (ssize_t got; (got = recv(link, news, sizeof news, 0)) > 0;) {
        size_t length;
        CHECK(rmh_remote_apply(remote, news, (size_t)got, ack, &length) == RMH_OK);
        CHECK(send(link, ack, length, 0) >= 0);
    }
}

static void run_owner(struct ibv_qp *qp, int link)
{
    rmh_heap_t *heap = open_heap(qp->pd, IBV_ACCESS_REMOTE_READ);
    rmh_peer_t *peer;
    CHECK(rmh_peer_add(heap, BLOCKS, &peer) == RMH_OK);
    for (int round = 0; round < ROUNDS; round++) {
        rmh_descriptor_t loans[BLOCKS];
        for (int i = 0; i < BLOCKS; i++) {
            uint64_t *words = rmh_alloc(heap, BLOCK_BYTES);
            CHECK(words != NULL);
            for (int w = 0; w < WORDS; w++) {
                words[w] = pattern(round, i, w);
            }
            CHECK(rmh_lend(peer, words, BLOCK_BYTES, &loans[i]) == RMH_OK);
        }
        rmh_stats_t grown = {.struct_size = sizeof grown};
        CHECK(rmh_heap_stats(heap, &grown) == RMH_OK);
        send_news(peer, link);
        CHECK(send(link, loans, sizeof loans, 0) > 0);

        /* No message says that the peer has finished: its frees appear in our memory. */
        for (size_t freed = 0; freed < BLOCKS; freed += rmh_collect(heap)) {
            CHECK(waitpid(-1, NULL, WNOHANG) == 0);
            usleep(1000);
        }
        CHECK(rmh_trim(heap, 0) == grown.registered_bytes);
        send_news(peer, link);
        printf("round %d: grew to %zu pools, the peer freed %d blocks, trimmed %zu KiB\n", round,
               grown.pools, BLOCKS, grown.registered_bytes / 1024);
    }
    connection_close(qp);
    rmh_peer_drop(peer);
    CHECK(rmh_heap_destroy(heap, 0) == RMH_OK);
}

static void read_and_free(struct ibv_qp *qp, rmh_remote_t *remote, const rmh_descriptor_t *loan,
                          const rmh_block_t *copy)
{
    rmh_keyed_target_t from;
    CHECK(rmh_resolve_key(remote, loan, 0, BLOCK_BYTES, NIC, &from) == RMH_OK);
    struct ibv_sge to = {(uintptr_t)copy->address, BLOCK_BYTES, copy->region->keys[NIC].local_key};
    struct ibv_send_wr *refused, request = {.opcode = IBV_WR_RDMA_READ,
                                            .send_flags = IBV_SEND_SIGNALED,
                                            .sg_list = &to,
                                            .num_sge = 1,
                                            .wr.rdma = {from.address, from.key}};
    CHECK(ibv_post_send(qp, &request, &refused) == 0);
    connection_wait(qp, 1); /* free a block once its transfers have completed */
    CHECK(rmh_remote_free(remote, loan) == RMH_OK);
    connection_wait(qp, 1);
}

static void run_peer(struct ibv_qp *qp, int link)
{
    rmh_heap_t *heap = open_heap(qp->pd, IBV_ACCESS_LOCAL_WRITE);
    rmh_block_t copy;
    rmh_remote_t *remote;
    CHECK(rmh_alloc_block(heap, BLOCK_BYTES, 0, 0, &copy) == RMH_OK);
    CHECK(rmh_verbs_remote_create(qp, NIC, 0, &remote) == RMH_OK);
    for (int round = 0; round < ROUNDS; round++) {
        rmh_descriptor_t loans[BLOCKS];
        take_news(remote, link);
        CHECK(recv(link, loans, sizeof loans, 0) == sizeof loans);
        for (int i = 0; i < BLOCKS; i++) {
            read_and_free(qp, remote, &loans[i], &copy);
            for (int w = 0; w < WORDS; w++) {
                CHECK(((uint64_t *)copy.address)[w] == pattern(round, i, w));
            }
        }
        take_news(remote, link);
    }
    rmh_remote_destroy(remote);
    connection_close(qp);
    CHECK(rmh_heap_destroy(heap, RMH_FORCE) == RMH_OK);
}

int main(int argc, char **argv)
{
    /* A child cannot use its parent's devices, so each process opens its own. */
    int links[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, links) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    int link = links[child == 0];
    close(links[child != 0]);

    struct ibv_pd *pd = domain_open(argc > 1 ? argv[1] : NULL);
    if (!pd) {
        if (child != 0) {
            puts("skipped: found no such RDMA device; `rdma link add` makes a Soft-RoCE one");
        }
        return EXIT_SKIP;
    }
    struct ibv_qp *qp = connection_open(pd, link);
    if (child != 0) {
        run_owner(qp, link);
    } else {
        run_peer(qp, link);
    }
    domain_close(pd);
    int status = 0;
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
    return EXIT_SUCCESS;
}
