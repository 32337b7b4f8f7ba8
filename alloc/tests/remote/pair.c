#include "pair.h"
#include "support/child.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

pair_t pair_open(rmh_config_t config, size_t max_loans)
{
    int sockets[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0);
    pair_t pair = {0};
    char *argv[] = {PUPPET_PATH, NULL};
    require(child_start(argv[0], argv, sockets[1], STDIN_FILENO, false, &pair.process) == 0);
    config.flags |= RMH_IGNORE_ENV;
    assert_ok(rmh_heap_create(&config, &pair.heap));
    link_open(&pair.link, sockets[0], rmh_heap_ucp_context(pair.heap));
    assert_ok(rmh_peer_add(pair.heap, max_loans, &pair.peer));
    return pair;
}

static int await_process(const pair_t *pair, int options)
{
    int status;
    require(waitpid(pair->process, &status, options) == pair->process);
    return status;
}

void pair_close(pair_t *pair)
{
    if (pair->process) {
        link_send(&pair->link, &(struct message){.verb = ORDER_QUIT});
        assert_int_equal(await_process(pair, 0), 0);
    }
    if (pair->peer) {
        pair_drop(pair);
    }
    link_close(&pair->link);
    assert_ok(rmh_check(pair->heap));
    assert_ok(rmh_heap_destroy(pair->heap, 0));
}

void pair_stop(const pair_t *pair)
{
    require(kill(pair->process, SIGSTOP) == 0);
    int status = await_process(pair, WUNTRACED);
    assert_true(WIFSTOPPED(status));
}

void pair_resume(const pair_t *pair)
{
    require(kill(pair->process, SIGCONT) == 0);
}

void pair_kill(pair_t *pair)
{
    require(kill(pair->process, SIGKILL) == 0);
    int status = await_process(pair, 0);
    assert_true(WIFSIGNALED(status));
    pair->process = 0;
}

void pair_drop(pair_t *pair)
{
    rmh_peer_drop(pair->peer);
    pair->peer = NULL;
}

bool transport_is(const char *name)
{
    const char *transports = getenv("UCX_TLS");
    return transports && strstr(transports, name);
}

rmh_status_t pair_order(const pair_t *pair, struct message *order)
{
    link_send(&pair->link, order);
    link_receive(&pair->link, order);
    return order->status;
}

static bool carry_news(const pair_t *pair, struct message *message)
{
    *message = (struct message){.verb = ORDER_APPLY};
    assert_ok(rmh_peer_news(pair->peer, message->bytes, sizeof message->bytes, &message->length));
    if (message->length == 0) {
        return false;
    }
    assert_ok(pair_order(pair, message));
    return true;
}

struct message pair_tell(const pair_t *pair)
{
    struct message ack;
    assert_true(carry_news(pair, &ack));
    return ack;
}

void pair_sync(const pair_t *pair)
{
    struct message ack;
    while (carry_news(pair, &ack)) {
        if (ack.length != 0) {
            assert_ok(rmh_peer_acknowledge(pair->peer, ack.bytes, ack.length));
        }
    }
}

rmh_status_t peer_put(const pair_t *pair, rmh_descriptor_t descriptor, size_t offset, size_t length,
                      unsigned char byte)
{
    return pair_order(pair, &(struct message){.verb = ORDER_PUT,
                                              .descriptor = descriptor,
                                              .offset = offset,
                                              .length = length,
                                              .value = byte});
}

rmh_status_t peer_free(const pair_t *pair, rmh_descriptor_t descriptor)
{
    return pair_order(pair, &(struct message){.verb = ORDER_FREE, .descriptor = descriptor});
}

static unsigned char *alloc_zeroed(const pair_t *pair, size_t size)
{
    rmh_block_t block;
    assert_ok(rmh_alloc_block(pair->heap, size, 0, RMH_ZERO, &block));
    return block.address;
}

struct described pair_describe(const pair_t *pair, size_t size)
{
    struct described block = {.address = alloc_zeroed(pair, size)};
    assert_ok(rmh_describe(pair->heap, block.address, size, &block.descriptor));
    return block;
}

struct described pair_lend(const pair_t *pair, size_t size)
{
    struct described block = {.address = alloc_zeroed(pair, size)};
    assert_ok(rmh_lend(pair->peer, block.address, size, &block.descriptor));
    pair_sync(pair);
    return block;
}

rmh_peer_stats_t peer_stats_of(const pair_t *pair)
{
    rmh_peer_stats_t stats = {.struct_size = sizeof stats};
    assert_ok(rmh_peer_stats(pair->peer, &stats));
    return stats;
}

bool is_live(const pair_t *pair, const void *address)
{
    rmh_block_t block;
    return rmh_block_of(pair->heap, address, &block) == RMH_OK;
}

bool is_filled(const unsigned char *bytes, size_t length, unsigned char byte)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] != byte) {
            return false;
        }
    }
    return true;
}
