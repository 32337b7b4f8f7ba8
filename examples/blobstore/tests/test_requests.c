/* Bad requests and bad manners: each is refused, and the next client is served as before. */
#include "client/pattern.h"
#include "common/net.h"
#include "tests/fixture.h"

enum {
    SEED = 1,
    PATIENCE_MS = 20 * 1000
};

static void assert_still_serves(connection_t *connection)
{
    write_blob(connection, 99, SEED);
    remote_buffer_t blob = open_blob(connection, 99);
    verify_and_release(connection, &blob, 99, SEED);
}

static channel_t dial(const fixture_t *fixture)
{
    int socket = net_connect(&fixture->address);
    assert_true(socket >= 0);
    return channel_open(socket, -1);
}

static void send_bytes(channel_t *channel, const void *bytes, size_t length)
{
    assert_int_equal(channel_write(channel, bytes, length, deadline_after(PATIENCE_MS)),
                     CHANNEL_OK);
}

static void send_request(channel_t *channel, request_t request)
{
    uint8_t bytes[REQUEST_BYTES];
    request_encode(&request, bytes);
    send_bytes(channel, bytes, sizeof bytes);
}

static uint64_t read_status(channel_t *channel)
{
    uint8_t bytes[REPLY_BYTES];
    reply_t reply;
    assert_int_equal(channel_read(channel, bytes, sizeof bytes, deadline_after(PATIENCE_MS)),
                     CHANNEL_OK);
    assert_true(reply_decode(bytes, &reply));
    static uint8_t payload[MAX_PAYLOAD_BYTES];
    assert_int_equal(
        channel_read(channel, payload, reply.payload_length, deadline_after(PATIENCE_MS)),
        CHANNEL_OK);
    return reply.status;
}

static void garbage_ends_only_its_own_connection(void **state)
{
    fixture_t *fixture = *state;
    uint8_t garbage[1000];
    pattern_fill(garbage, sizeof garbage, 0, SEED);
    channel_t channel = dial(fixture);
    send_bytes(&channel, garbage, sizeof garbage);
    assert_int_equal(read_status(&channel), STATUS_MALFORMED);
    channel_close(&channel);
    assert_still_serves(&fixture->connection);
}

static void request_before_the_greeting_is_refused(void **state)
{
    channel_t channel = dial(*state);
    send_request(&channel, (request_t){.operation = OP_RESERVE, .size = 1});
    assert_int_equal(read_status(&channel), STATUS_MALFORMED);
    channel_close(&channel);
}

static void unknown_operation_costs_the_connection_its_leases(void **state)
{
    fixture_t *fixture = *state;
    const uint64_t operations[] = {0,         OP_HELLO,       OP_ACKNOWLEDGE,
                                   OP_STREAM, OP_SET_CAP + 1, (UINT64_C(1) << 32) + OP_COUNT};
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        connection_t other;
        assert_int_equal(connection_open(&other, fixture->context, &fixture->address), STATUS_OK);
        assert_int_equal(ask(&other, (request_t){.operation = OP_RESERVE, .size = 1}), STATUS_OK);
        assert_int_equal(ask(&other, (request_t){.operation = operations[i]}), STATUS_MALFORMED);
        connection_close(&other);
        await_live_blocks(&fixture->connection, 0, 0);
    }
}

static status_t reserve(connection_t *connection, uint64_t size)
{
    return ask(connection, (request_t){.operation = OP_RESERVE, .size = size});
}

static void bad_sizes_and_missing_keys_are_refused(void **state)
{
    connection_t *connection = &((fixture_t *)*state)->connection;
    assert_int_equal(reserve(connection, 0), STATUS_BAD_SIZE);
    assert_int_equal(reserve(connection, MAX_BLOB_BYTES + 1), STATUS_BAD_SIZE);
    assert_int_equal(reserve(connection, UINT64_MAX), STATUS_BAD_SIZE);
    assert_int_equal(reserve(connection, MAX_BLOB_BYTES), STATUS_FULL); /* above the cap */
    assert_int_equal(ask(connection, (request_t){.operation = OP_OPEN}), STATUS_NOT_FOUND);
    assert_int_equal(ask(connection, (request_t){.operation = OP_DELETE}), STATUS_NOT_FOUND);
    await_live_blocks(connection, 0, 0);
    assert_still_serves(connection);
}

static void lease_serves_only_its_holder_and_only_once(void **state)
{
    fixture_t *fixture = *state;
    connection_t *holder = &fixture->connection;
    write_blob(holder, 1, SEED);
    remote_buffer_t blob = open_blob(holder, 1);
    reply_t reply;
    assert_int_equal(
        connection_call(holder, (request_t){.operation = OP_RESERVE, .size = 1}, &reply),
        STATUS_OK);
    const request_t commit = {.operation = OP_COMMIT, .lease = blob.lease};
    const request_t release = {.operation = OP_RELEASE, .lease = reply.lease};

    connection_t other;
    assert_int_equal(connection_open(&other, fixture->context, &fixture->address), STATUS_OK);
    assert_int_equal(ask(&other, release), STATUS_BAD_LEASE);
    assert_int_equal(ask(&other, (request_t){.operation = OP_RELEASE}), STATUS_BAD_LEASE);
    connection_close(&other);

    assert_int_equal(ask(holder, commit), STATUS_BAD_LEASE); /* it is for reading */
    verify_and_release(holder, &blob, 1, SEED);
    assert_int_equal(ask(holder, release), STATUS_OK);
    assert_int_equal(reserve(holder, 1), STATUS_OK);
    assert_int_equal(ask(holder, release), STATUS_BAD_LEASE);
    await_live_blocks(holder, 2, 2);
}

static void reader_cannot_write_to_its_blob(void **state)
{
    connection_t *connection = &((fixture_t *)*state)->connection;
    if (!connection_streams(connection)) {
        skip();
    }
    write_blob(connection, 1, SEED);
    remote_buffer_t blob = open_blob(connection, 1);
    assert_int_equal(ask(connection, (request_t){.operation = OP_WRITE, .lease = blob.lease}),
                     STATUS_BAD_LEASE);
    assert_int_equal(ask(connection, (request_t){.operation = OP_READ, .lease = blob.lease + 1}),
                     STATUS_BAD_LEASE);
    verify_and_release(connection, &blob, 1, SEED);
}

static void request_that_lacks_its_stream_or_its_bytes_is_refused(void **state)
{
    fixture_t *fixture = *state;
    const request_t requests[] = {{.operation = OP_READ, .lease = 1},
                                  {.operation = OP_STREAM},
                                  {.operation = OP_STREAM, .size = MAX_PAYLOAD_BYTES + 1},
                                  {.operation = OP_ACKNOWLEDGE},
                                  {.operation = OP_ACKNOWLEDGE, .size = RMH_ACK_BYTES + 1},
                                  {.operation = OP_ACKNOWLEDGE, .size = UINT64_MAX}};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        channel_t channel = dial(fixture);
        send_request(&channel, (request_t){.operation = OP_HELLO});
        assert_int_equal(read_status(&channel), STATUS_OK);
        send_request(&channel, requests[i]);
        assert_int_equal(read_status(&channel), STATUS_MALFORMED);
        channel_close(&channel);
    }
    assert_still_serves(&fixture->connection);
}

static void leases_are_limited(void **state)
{
    connection_t *connection = &((fixture_t *)*state)->connection;
    write_blob(connection, 0, SEED);
    for (int i = 0; i < MAX_LEASES; i++) {
        assert_int_equal(reserve(connection, 1), STATUS_OK);
    }
    assert_int_equal(reserve(connection, 1), STATUS_TOO_MANY_LEASES);
    assert_int_equal(ask(connection, (request_t){.operation = OP_OPEN}), STATUS_TOO_MANY_LEASES);
    assert_int_equal(fixture_stop(*state), MAX_LEASES);
}

static void loans_count_towards_the_limit_until_they_end(void **state)
{
    connection_t *connection = &((fixture_t *)*state)->connection;
    write_blob(connection, 0, SEED);
    remote_buffer_t blob;
    for (int i = 0; i < MAX_LEASES; i++) {
        blob = open_blob(connection, 0);
    }
    assert_int_equal(reserve(connection, 1), STATUS_TOO_MANY_LEASES);
    assert_int_equal(ask(connection, (request_t){.operation = OP_OPEN}), STATUS_TOO_MANY_LEASES);
    verify_and_release(connection, &blob, 0, SEED);
    open_blob(connection, 0);
    assert_int_equal(fixture_stop(*state), MAX_LEASES);
}

static void connections_are_limited(void **state)
{
    fixture_t *fixture = *state;
    channel_t channels[CONNECTION_LIMIT];
    for (int i = 0; i < CONNECTION_LIMIT; i++) {
        channels[i] = dial(fixture);
    }
    /* The fixture has one too, so the last is one too many. */
    assert_int_equal(read_status(&channels[CONNECTION_LIMIT - 1]), STATUS_BUSY);
    assert_still_serves(&fixture->connection);
    for (int i = 0; i < CONNECTION_LIMIT; i++) {
        channel_close(&channels[i]);
    }
}

/* Sends requests and reads no reply, until the socket takes no more. */
static void flood(channel_t *channel)
{
    send_request(channel, (request_t){.operation = OP_HELLO});
    uint8_t bytes[REQUEST_BYTES];
    request_encode(&(request_t){.operation = OP_RELEASE}, bytes);
    channel_result_t result = CHANNEL_OK;
    while (result == CHANNEL_OK) {
        result = channel_write(channel, bytes, sizeof bytes, deadline_after(100));
    }
    assert_int_equal(result, CHANNEL_TIMED_OUT);
}

static void silent_slow_and_deaf_clients_hold_up_neither_others_nor_a_stop(void **state)
{
    fixture_t *fixture = *state;
    channel_t deaf = dial(fixture);
    flood(&deaf);
    channel_t silent = dial(fixture);
    channel_t slow = dial(fixture);
    uint8_t hello[REQUEST_BYTES];
    request_encode(&(request_t){.operation = OP_HELLO}, hello);
    send_bytes(&slow, hello, 5);
    assert_still_serves(&fixture->connection);
    send_bytes(&slow, hello + 5, sizeof hello - 5);
    assert_int_equal(read_status(&slow), STATUS_OK);

    fixture_stop(fixture);
    channel_close(&deaf);
    channel_close(&silent);
    channel_close(&slow);
}

int main(void)
{
    print_message("seed %d\n", SEED);
    const struct CMUnitTest tests[] = {
        SERVER_TEST(garbage_ends_only_its_own_connection),
        SERVER_TEST(request_before_the_greeting_is_refused),
        SERVER_TEST(unknown_operation_costs_the_connection_its_leases),
        SERVER_TEST(bad_sizes_and_missing_keys_are_refused),
        SERVER_TEST(lease_serves_only_its_holder_and_only_once),
        SERVER_TEST(reader_cannot_write_to_its_blob),
        SERVER_TEST(request_that_lacks_its_stream_or_its_bytes_is_refused),
        SERVER_TEST(leases_are_limited),
        SERVER_TEST(loans_count_towards_the_limit_until_they_end),
        SERVER_TEST(connections_are_limited),
        SERVER_TEST(silent_slow_and_deaf_clients_hold_up_neither_others_nor_a_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
