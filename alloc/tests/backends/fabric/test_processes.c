/* An owner and a peer in two processes, on the tcp and shm providers. */
#include "alloc/backends/fabric/abi.h"
#include "puppet.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    PORTS_MAX = 3,
    SMALL = 256,
    LARGE = 1536 * 1024,
};

static int puppet;
static struct port ports[PORTS_MAX];
static rmh_registration_t registrations[PORTS_MAX + 1];
static size_t port_count;
static rmh_heap_t *heap;
static rmh_peer_t *peer;

static void progress(void)
{
    for (size_t i = 0; i < port_count; i++) {
        port_progress(&ports[i]);
    }
}

static void tell(const struct order *order)
{
    REQUIRE(send(puppet, order, sizeof *order, MSG_NOSIGNAL) == sizeof *order);
}

static struct answer hear(void)
{
    while (!readable(puppet)) {
        progress();
    }
    struct answer answer;
    REQUIRE(recv(puppet, &answer, sizeof answer, 0) == sizeof answer);
    return answer;
}

static struct answer ask(const struct order *order)
{
    tell(order);
    return hear();
}

static void send_news(void)
{
    for (struct order order = {.verb = APPLY};;) {
        assert_int_equal(rmh_peer_news(peer, order.news, sizeof order.news, &order.length), RMH_OK);
        if (order.length == 0) {
            return;
        }
        struct answer answer = ask(&order);
        assert_int_equal(answer.status, RMH_OK);
        if (answer.ack_length != 0) {
            assert_int_equal(rmh_peer_acknowledge(peer, answer.ack, answer.ack_length), RMH_OK);
        }
    }
}

static void open_ports(const struct setting *settings, size_t count, uint64_t access)
{
    port_count = count;
    for (size_t i = 0; i < count; i++) {
        struct port *port = &ports[i];
        port_open(port, &settings[i]);
        assert_int_equal(
            rmh_fabric_registration(port->domain, port->info, access, NULL, &registrations[i]),
            RMH_OK);
    }
}

static void open_heap(size_t registration_count)
{
    rmh_config_t config = {.struct_size = sizeof config,
                           .flags = RMH_NO_UCX | RMH_IGNORE_ENV,
                           .max_pool_bytes = 2 << 20,
                           .registrations = registrations,
                           .registration_count = registration_count};
    assert_int_equal(rmh_heap_create(&config, &heap), RMH_OK);
}

static void connect_to(const struct setting *setting, size_t index)
{
    struct answer answer = ask(&(struct order){
        .verb = CONNECT, .setting = *setting, .owner = ports[index].name, .registration = index});
    assert_int_equal(answer.status, RMH_OK);
    port_address_of(&ports[index], &answer.name);
    assert_int_equal(rmh_peer_add_with(heap, RMH_ALL_REGISTRATIONS, 2, &peer), RMH_OK);
}

static void disconnect(void)
{
    ask(&(struct order){.verb = DISCONNECT});
    rmh_peer_drop(peer);
    peer = NULL;
}

static void start(const struct setting *setting, uint64_t access)
{
    open_ports(setting, 1, access);
    open_heap(1);
    connect_to(setting, 0);
}

static int finish(void **state)
{
    (void)state;
    if (peer) {
        disconnect();
    }
    REQUIRE(rmh_heap_destroy(heap, 0) == RMH_OK);
    while (port_count > 0) {
        port_close(&ports[--port_count]);
    }
    return 0;
}

static struct answer transfer(enum verb verb, void *block, size_t length, uint64_t seed)
{
    struct order order = {.verb = verb, .length = length, .seed = seed};
    assert_int_equal(rmh_describe(heap, block, length, &order.descriptor), RMH_OK);
    send_news();
    return ask(&order);
}

/* Checks the block at the first instant at which the heap could give it to someone else. */
static void lend_for_writing(size_t length, uint64_t seed)
{
    void *block = rmh_alloc(heap, length);
    assert_int_equal(rmh_retain(heap, block, NULL), RMH_OK);
    struct order order = {.verb = WRITE_AND_FREE, .length = length, .seed = seed};
    assert_int_equal(rmh_lend(peer, block, length, &order.descriptor), RMH_OK);
    send_news();
    tell(&order);
    while (rmh_loan_ended(peer, &order.descriptor) == RMH_ERR_BUSY) {
        readable(-1);
        progress();
    }
    assert_true(pattern_holds(block, length, seed));
    assert_int_equal(hear().status, RMH_OK);
    assert_int_equal(rmh_free(heap, block), RMH_OK);
}

static void grow_transfer_and_trim(const struct setting *setting, size_t index)
{
    const size_t lengths[] = {SMALL, SMALL, LARGE, LARGE};
    void *blocks[COUNT(lengths)];
    for (size_t i = 0; i < COUNT(lengths); i++) {
        char *block = blocks[i] = rmh_alloc(heap, lengths[i]);
        pattern_fill(blocks[i], lengths[i], i);
        struct answer answer = transfer(READ, block, lengths[i], i);
        assert_int_equal(answer.status, RMH_OK);

        const rmh_keys_t *keys = rmh_keys_of(heap, block, index);
        bool by_address = setting->mr_mode & (FI_MR_VIRT_ADDR | ABI_MR_BASIC);
        uintptr_t origin = by_address ? 0 : (uintptr_t)rmh_region_of(heap, block)->base;
        assert_int_equal(answer.target.address, (uintptr_t)block - origin);
        assert_int_equal(answer.target.key, fi_mr_key(keys->handle));
        assert_ptr_equal(keys->descriptor, fi_mr_desc(keys->handle));
    }
    assert_ptr_not_equal(rmh_region_of(heap, blocks[2]), rmh_region_of(heap, blocks[3]));
    assert_int_equal(rmh_free_batch(heap, COUNT(blocks), blocks), RMH_OK);
    assert_true(rmh_trim(heap, 0) >= 2 * LARGE);
    send_news();
}

static void data_and_frees_cross_growth_and_trim(void **state)
{
    start(*state, 0);
    for (uint64_t round = 0; round < 2; round++) {
        grow_transfer_and_trim(*state, 0);
        lend_for_writing(LARGE, round);
        for (uint64_t i = 0; i < 4; i++) {
            lend_for_writing(SMALL, 100 + 10 * round + i);
        }
    }
    rmh_peer_stats_t stats = {.struct_size = sizeof stats};
    assert_int_equal(rmh_peer_stats(peer, &stats), RMH_OK);
    assert_int_equal(stats.frees, 10);
    assert_int_equal(stats.refused_frees + stats.retired_pools, 0);
}

static void peer_picks_the_key_of_its_domain(void **state)
{
    (void)state;
    const struct setting settings[] = {
        {.provider = "tcp"}, {.provider = "shm"}, {.provider = "tcp", .mr_mode = ABI_MR_BASIC}};
    open_ports(settings, COUNT(settings), 0);
    open_heap(COUNT(settings));
    for (size_t i = 0; i < COUNT(settings); i++) {
        connect_to(&settings[i], i);
        grow_transfer_and_trim(&settings[i], i);
        lend_for_writing(SMALL, i);
        disconnect();
    }
}

static void revoked_key_does_not_reach_the_next_pool(void **state)
{
    start(*state, 0);
    void *block = rmh_alloc(heap, LARGE);
    struct order stale = {.verb = READ, .length = LARGE};
    assert_int_equal(rmh_describe(heap, block, LARGE, &stale.descriptor), RMH_OK);
    struct answer before = transfer(WRITE, block, LARGE, 1);
    assert_int_equal(before.status, RMH_OK);
    assert_int_equal(rmh_free(heap, block), RMH_OK);
    assert_true(rmh_trim(heap, 0) >= LARGE);
    send_news();

    block = rmh_alloc(heap, LARGE);
    pattern_fill(block, LARGE, 2);
    assert_int_not_equal(rmh_keys_of(heap, block, 0)->remote_key, before.target.key);
    /* Only a write that completes on delivery can report the refusal. */
    struct answer again = ask(&(struct order){.verb = WRITE_AGAIN, .seed = 3});
    assert_int_equal(again.target.key, before.target.key);
    if (((struct setting *)*state)->delivery) {
        assert_int_equal(again.status, RMH_ERR_IO);
    }
    progress();
    assert_true(pattern_holds(block, LARGE, 2));
    assert_int_equal(ask(&stale).status, RMH_ERR_STALE);
    assert_int_equal(rmh_free(heap, block), RMH_OK);
}

static rmh_status_t refuse(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    (void)region;
    (void)keys;
    return *(bool *)self->context ? rmh_fail(RMH_ERR_REGISTER, "out of luck", 0) : RMH_OK;
}

static void forget(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)self;
    (void)region;
    (void)keys;
}

/* The domain would not close with a region left open. */
static void failing_registration_undoes_the_domain(void **state)
{
    static bool refusing;
    open_ports(*state, 1, 0);
    registrations[1] =
        (rmh_registration_t){.attach = refuse, .detach = forget, .context = &refusing};
    open_heap(2);
    connect_to(*state, 0);
    refusing = true;
    assert_int_equal(rmh_alloc_block(heap, LARGE, 0, 0, &(rmh_block_t){0}), RMH_ERR_REGISTER);
    assert_non_null(strstr(rmh_last_error(), "out of luck"));
    refusing = false;
    lend_for_writing(LARGE, 1);
}

/*
 * These providers do a NIC's work with memcpy, so ThreadSanitizer sees a free land in a ring while
 * another thread collects. The ring's marks make that safe: a torn word does not count.
 */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:^read_word$\n";
}

static void *grow_and_trim(void *failed)
{
    for (int i = 0; i < 20; i++) {
        void *block = rmh_alloc(heap, LARGE);
        *(bool *)failed |= !block || !rmh_keys_of(heap, block, 0)->handle;
        rmh_free(heap, block);
        rmh_trim(heap, 0);
    }
    return NULL;
}

static void threads_grow_the_heap_during_transfers(void **state)
{
    start(*state, 0);
    pthread_t threads[2];
    bool failed[COUNT(threads)] = {0};
    for (size_t i = 0; i < COUNT(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, grow_and_trim, &failed[i]), 0);
    }
    for (uint64_t seed = 0; seed < 8; seed++) {
        lend_for_writing(SMALL, seed);
    }
    for (size_t i = 0; i < COUNT(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_false(failed[i]);
    }
}

#define ON(test, ...)                                                                              \
    {                                                                                              \
#test ": " #__VA_ARGS__, test, NULL, finish, &(struct setting)                             \
        {                                                                                          \
            .provider = __VA_ARGS__                                                                \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(data_and_frees_cross_growth_and_trim, "tcp"),
        ON(data_and_frees_cross_growth_and_trim, "tcp", .mr_mode = ABI_MR_BASIC),
        ON(data_and_frees_cross_growth_and_trim, "tcp", .mr_mode = ABI_MR_SCALABLE),
        ON(data_and_frees_cross_growth_and_trim, "tcp", .delivery = true, .atomics = true),
        ON(data_and_frees_cross_growth_and_trim, "shm"),
        ON(data_and_frees_cross_growth_and_trim, "shm", .atomics = true),
        ON(data_and_frees_cross_growth_and_trim, "shm", .mr_mode = ABI_MR_BASIC),
        ON(data_and_frees_cross_growth_and_trim, "shm", .mr_mode = FI_MR_PROV_KEY),
        ON(data_and_frees_cross_growth_and_trim, "shm", .mr_mode = FI_MR_VIRT_ADDR,
           .delivery = true),
        cmocka_unit_test_teardown(peer_picks_the_key_of_its_domain, finish),
        ON(revoked_key_does_not_reach_the_next_pool, "tcp", .delivery = true),
        ON(revoked_key_does_not_reach_the_next_pool, "shm"),
        ON(failing_registration_undoes_the_domain, "tcp"),
        ON(failing_registration_undoes_the_domain, "shm"),
        ON(threads_grow_the_heap_during_transfers, "tcp"),
        ON(threads_grow_the_heap_during_transfers, "shm"),
    };
    puppet = puppet_start();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return !puppet_stop(puppet) || failures != 0;
}
