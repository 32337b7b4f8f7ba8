/*
 * News may be applied while an endpoint that came through a listener is still connecting.
 *
 * The listener is on loopback, or at RMH_TEST_ADDRESS, since a verbs device has an address of its
 * own.
 */
#include "ends.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZE = 4096,
    TURNS_TO_CONNECT = 12, /* about; the cases apply news after each number of them */
};

static const uint64_t value = 0x1122334455667788;
static ends_t ends;
static ucp_listener_h listener;
static ucp_ep_h accepted;

static void accept_on(ucp_conn_request_h request, void *worker)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                              .conn_request = request};
    require(ucp_ep_create(worker, &params, &accepted) == UCS_OK);
}

static struct sockaddr_storage listen_on(ucp_worker_h worker)
{
    const char *host = getenv("RMH_TEST_ADDRESS");
    struct sockaddr_in address = {.sin_family = AF_INET};
    require(inet_pton(AF_INET, host ? host : "127.0.0.1", &address.sin_addr) == 1);
    ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {(struct sockaddr *)&address, sizeof address},
        .conn_handler = {accept_on, worker},
    };
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    accepted = NULL;
    require(ucp_listener_create(worker, &params, &listener) == UCS_OK);
    require(ucp_listener_query(listener, &bound) == UCS_OK);
    return bound.sockaddr;
}

static ucp_ep_h dial(ucp_worker_h worker, struct sockaddr_storage address)
{
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
        .sockaddr = {(struct sockaddr *)&address, sizeof(struct sockaddr_in)},
    };
    ucp_ep_h endpoint;
    require(ucp_ep_create(worker, &params, &endpoint) == UCS_OK);
    return endpoint;
}

/* Returns as soon as the peer has an endpoint. */
static void start_connecting(bool peer_listens)
{
    rmh_heap_t *heap = ucx_heap_open(NULL);
    ends = ends_open(heap, rmh_heap_ucp_context(heap), 8);
    if (peer_listens) {
        dial(ends.owner, listen_on(ends.worker));
        while (!accepted) {
            ends_progress(&ends);
        }
        ends.endpoint = accepted;
    } else {
        ends.endpoint = dial(ends.worker, listen_on(ends.owner));
    }
    ends_introduce(&ends);
}

static void hang_up(void)
{
    ends_flush(&ends);
    ucp_listener_destroy(listener);
    ends_close(&ends);
    assert_ok(rmh_heap_destroy(ends.heap, 0));
}

static void put_arrives(const struct lent *block, rmh_target_t target)
{
    block->words[0] = 0;
    ends_await(&ends, ucp_put_nbx(ends.endpoint, &value, sizeof value, target.address, target.rkey,
                                  &(ucp_request_param_t){0}));
    ends_flush(&ends);
    assert_int_equal(block->words[0], value);
}

static void early_keys_become_as_good_as_late_ones(void **state)
{
    for (int turns = 0; turns <= TURNS_TO_CONNECT; turns += 3) {
        start_connecting(*state);
        for (int turn = 0; turn < turns; turn++) {
            ends_progress(&ends);
        }
        struct lent early = ends_lend(&ends, SIZE);
        ends_flush(&ends);
        struct lent late = ends_lend(&ends, 2 * MIB);
        assert_int_equal(stats_of(ends.heap).pools, 2);

        rmh_target_t target = ends_resolve(&ends, &early);
        assert_int_equal(target.pointer != NULL, ends_resolve(&ends, &late).pointer != NULL);
        put_arrives(&early, target);
        ends_free(&ends, &early);
        ends_flush(&ends);
        assert_int_equal(rmh_collect(ends.heap), 1);
        hang_up();
    }
}

static void first_target_that_is_given_stays_good(void **state)
{
    start_connecting(*state);
    struct lent block = ends_lend(&ends, SIZE);
    rmh_target_t first = ends_resolve(&ends, &block);
    put_arrives(&block, first);
    put_arrives(&block, ends_resolve(&ends, &block));
    put_arrives(&block, first);
    hang_up();
}

static void block_can_be_freed_before_the_connection(void **state)
{
    start_connecting(*state);
    struct lent block = ends_lend(&ends, SIZE);
    ends_free(&ends, &block);
    ends_flush(&ends);
    assert_int_equal(rmh_collect(ends.heap), 1);
    hang_up();
}

static void pool_can_come_and_go_before_the_connection(void **state)
{
    start_connecting(*state);
    void *address = rmh_alloc(ends.heap, SIZE);
    rmh_descriptor_t descriptor;
    assert_ok(rmh_describe(ends.heap, address, SIZE, &descriptor));
    ends_sync(&ends);
    assert_ok(rmh_free(ends.heap, address));
    assert_int_not_equal(rmh_trim(ends.heap, 0), 0);
    ends_sync(&ends);
    ends_flush(&ends);
    assert_status(rmh_resolve(ends.remote, &descriptor, 0, 0, &(rmh_target_t){0}), RMH_ERR_STALE);
    hang_up();
}

#define ON_EACH_SIDE(test)                                                                         \
    {#test " as the client", test, NULL, NULL, NULL},                                              \
    {                                                                                              \
#test " as the server", test, NULL, NULL, &listener                                        \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_SIDE(early_keys_become_as_good_as_late_ones),
        ON_EACH_SIDE(first_target_that_is_given_stays_good),
        ON_EACH_SIDE(block_can_be_freed_before_the_connection),
        ON_EACH_SIDE(pool_can_come_and_go_before_the_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
