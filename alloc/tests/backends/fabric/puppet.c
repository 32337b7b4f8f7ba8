#include "puppet.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Repeats a call for as long as it is `again`, and requires that it then succeeds. */
#define PERSIST(call, again)                                                                       \
    for (ssize_t result; (result = (call)) != 0; pause_and_progress()) {                           \
        REQUIRE(result == (again));                                                                \
    }

enum {
    INJECTED_WORDS = 8,
};

static int orders;
static struct setting setting;
static struct port port;
static fi_addr_t owner;
static size_t registration;
static rmh_remote_t *remote;
static rmh_keyed_target_t target;
static uint64_t buffer[1 << 18];

static uint64_t pattern_word(size_t index, uint64_t seed)
{
    return (index + 1) * UINT64_C(0x9e3779b97f4a7c15) + seed;
}

void pattern_fill(uint64_t *words, size_t length, uint64_t seed)
{
    for (size_t i = 0; i < length / sizeof *words; i++) {
        words[i] = pattern_word(i, seed);
    }
}

bool pattern_holds(const uint64_t *words, size_t length, uint64_t seed)
{
    for (size_t i = 0; i < length / sizeof *words; i++) {
        if (words[i] != pattern_word(i, seed)) {
            return false;
        }
    }
    return true;
}

/* No order comes while one is being carried out, so a readable socket means the owner has gone. */
static void pause_and_progress(void)
{
    REQUIRE(!readable(orders));
    port_progress(&port);
}

static rmh_status_t complete(void)
{
    for (port_progress(&port); port.completed == 0;) {
        pause_and_progress();
    }
    rmh_status_t status = port.failed ? RMH_ERR_IO : RMH_OK;
    port.completed = port.failed = 0;
    return status;
}

static rmh_status_t write_bytes(size_t length)
{
    PERSIST(fi_write(port.endpoint, buffer, length, NULL, owner, target.address, target.key, NULL),
            -FI_EAGAIN)
    return complete();
}

/* An injected transfer has completed on return, long before it lands. */
static void write_word(size_t index)
{
    uint64_t *word = &buffer[index];
    uint64_t address = target.address + index * sizeof *word;
    struct fid_ep *endpoint = port.endpoint;
    if (!setting.delivery) {
        PERSIST(setting.atomics
                    ? fi_inject_atomic(endpoint, word, 1, owner, address, target.key, FI_UINT64,
                                       FI_ATOMIC_WRITE)
                    : fi_inject_write(endpoint, word, sizeof *word, owner, address, target.key),
                -FI_EAGAIN)
        return;
    }
    PERSIST(setting.atomics
                ? fi_atomic(endpoint, word, 1, NULL, owner, address, target.key, FI_UINT64,
                            FI_ATOMIC_WRITE, NULL)
                : fi_write(endpoint, word, sizeof *word, NULL, owner, address, target.key, NULL),
            -FI_EAGAIN)
    REQUIRE(complete() == RMH_OK);
}

static rmh_status_t transfer(const struct order *order)
{
    size_t length = order->length;
    REQUIRE(length <= sizeof buffer);
    rmh_status_t status =
        rmh_resolve_key(remote, &order->descriptor, 0, length, registration, &target);
    if (status != RMH_OK) {
        return status;
    }
    if (order->verb == READ) {
        PERSIST(
            fi_read(port.endpoint, buffer, length, NULL, owner, target.address, target.key, NULL),
            -FI_EAGAIN)
        status = complete();
        return status != RMH_OK || pattern_holds(buffer, length, order->seed) ? status
                                                                              : RMH_ERR_CORRUPT;
    }
    pattern_fill(buffer, length, order->seed);
    if (order->verb == WRITE) {
        return write_bytes(length);
    }
    size_t words = length / sizeof *buffer;
    status = write_bytes((words - INJECTED_WORDS) * sizeof *buffer);
    for (size_t i = words - INJECTED_WORDS; i < words; i++) {
        write_word(i);
    }
    PERSIST(rmh_remote_free(remote, &order->descriptor), RMH_ERR_AGAIN)
    return status;
}

static rmh_status_t carry_out(const struct order *order, struct answer *answer)
{
    switch (order->verb) {
    case CONNECT:
        setting = order->setting;
        registration = order->registration;
        port_open(&port, &setting);
        owner = port_address_of(&port, &order->owner);
        answer->name = port.name;
        return rmh_fabric_remote_create(port.endpoint, port.info, owner, registration, &remote);
    case APPLY:
        return rmh_remote_apply(remote, order->news, order->length, answer->ack,
                                &answer->ack_length);
    case WRITE_AGAIN:
        pattern_fill(buffer, sizeof *buffer, order->seed);
        return write_bytes(sizeof *buffer);
    case DISCONNECT:
        rmh_remote_destroy(remote);
        remote = NULL;
        port_close(&port);
        return RMH_OK;
    default:
        return transfer(order);
    }
}

static void serve(void)
{
    for (;;) {
        while (!readable(orders)) {
            if (remote) {
                port_progress(&port);
            }
        }
        struct order order;
        if (recv(orders, &order, sizeof order, 0) != sizeof order) {
            return;
        }
        struct answer answer = {0};
        answer.status = carry_out(&order, &answer);
        answer.target = target;
        REQUIRE(send(orders, &answer, sizeof answer, MSG_NOSIGNAL) == sizeof answer);
    }
}

int puppet_start(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    close(ends[child == 0]);
    if (child == 0) {
        orders = ends[0];
        serve();
        exit(0);
    }
    return ends[1];
}

bool puppet_stop(int socket)
{
    close(socket);
    int status;
    return wait(&status) > 0 && status == 0;
}
