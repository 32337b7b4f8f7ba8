/* When buffers are freed: never under a reader, and always after a client or the server goes. */
#include "tests/fixture.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>

enum {
    KILLS = 10,
    KEYS = 64 /* of an endless client */
};

static void blob_outlives_overwrite_and_delete_while_it_is_read(void **state)
{
    fixture_t *fixture = *state;
    connection_t *writer = &fixture->connection;
    connection_t reader;
    assert_int_equal(connection_open(&reader, fixture->context, &fixture->address), STATUS_OK);
    write_blob(writer, 1, 10);
    remote_buffer_t overwritten = open_blob(&reader, 1);
    write_blob(writer, 1, 11);
    remote_buffer_t deleted = open_blob(&reader, 1);
    assert_int_equal(ask(writer, (request_t){.operation = OP_DELETE, .key = 1}), STATUS_OK);
    for (uint64_t tag = 0; tag < 8; tag++) {
        write_blob(writer, 2, tag); /* would reuse a buffer that was freed too soon */
    }
    await_live_blocks(writer, 3, 3);
    verify_and_release(&reader, &overwritten, 1, 10);
    verify_and_release(&reader, &deleted, 1, 11);
    await_live_blocks(writer, 1, 1);
    connection_close(&reader);
}

static void reader_frees_a_block_without_a_request(void **state)
{
    fixture_t *fixture = *state;
    connection_t *connection = &fixture->connection;
    if (connection_streams(connection)) {
        skip();
    }
    write_blob(connection, 1, 10);
    remote_buffer_t blob = open_blob(connection, 1);
    assert_int_equal(ask(connection, (request_t){.operation = OP_DELETE, .key = 1}), STATUS_OK);
    unsigned counts = await_live_blocks(connection, 1, 1);
    verify_and_release(connection, &blob, 1, 10);
    counts += await_live_blocks(connection, 0, 0);
    assert_int_equal(fixture_stop(fixture), 0);
    assert_int_equal(fixture->requests, 4 + counts); /* reserve, commit, open and delete */
}

static void killed_client_gives_back_what_it_was_writing_and_reading(void **state)
{
    fixture_t *fixture = *state;
    connection_t *connection = &fixture->connection;
    write_blob(connection, 1, 10);
    process_t holder = process_start((char *[]){BLOB_HOLDER, fixture->port, NULL});
    process_expect(&holder, "holding");
    assert_int_equal(ask(connection, (request_t){.operation = OP_DELETE, .key = 1}), STATUS_OK);
    await_live_blocks(connection, 2, 2);

    assert_int_equal(kill(holder.pid, SIGKILL), 0);
    assert_int_equal(process_wait(&holder), 128 + SIGKILL);
    await_live_blocks(connection, 0, 0);
    assert_int_equal(ask(connection, (request_t){.operation = OP_OPEN, .key = 2}),
                     STATUS_NOT_FOUND);
    assert_int_equal(fixture_stop(fixture), 2);
}

static process_t start_endless_client(fixture_t *fixture)
{
    process_t client = process_start((char *[]){BLOB_CLIENT, "--port", fixture->port, "--keys",
                                                "64", "--operations", "1000000000", NULL});
    await_live_blocks(&fixture->connection, KEYS / 2, UINT64_MAX);
    return client;
}

/* Goes on until the server has also taken back all that a dead client held. */
static void delete_every_blob(connection_t *connection)
{
    deadline_t deadline = deadline_after(20 * 1000);
    reply_t count;
    do {
        assert_false(deadline_passed(deadline));
        for (uint64_t key = 0; key < KEYS; key++) {
            ask(connection, (request_t){.operation = OP_DELETE, .key = key});
        }
        assert_int_equal(connection_call(connection, (request_t){.operation = OP_COUNT}, &count),
                         STATUS_OK);
    } while (count.size != 0);
}

/* Pausing the survivor lets the victim's transfers queue up, so that it meets them afterwards. */
static void kill_behind_the_back_of(const process_t *survivor, process_t *victim)
{
    assert_int_equal(kill(survivor->pid, SIGSTOP), 0);
    poll(NULL, 0, 10);
    assert_int_equal(kill(victim->pid, SIGKILL), 0);
    assert_int_equal(process_wait(victim), 128 + SIGKILL);
    assert_int_equal(kill(survivor->pid, SIGCONT), 0);
}

static void clients_killed_under_load_leave_the_server_running(void **state)
{
    fixture_t *fixture = *state;
    connection_t *connection = &fixture->connection;
    for (int kills = 0; kills < KILLS; kills++) {
        process_t client = start_endless_client(fixture);
        kill_behind_the_back_of(&fixture->server, &client);
        delete_every_blob(connection);
    }
    write_blob(connection, 100, 10);
    remote_buffer_t blob = open_blob(connection, 100);
    verify_and_release(connection, &blob, 100, 10);
}

static void server_killed_under_load_gives_the_client_an_error(void **state)
{
    fixture_t *fixture = *state;
    process_t client = start_endless_client(fixture);
    connection_close(&fixture->connection);
    kill_behind_the_back_of(&client, &fixture->server);
    process_expect(&client, "blob-client: cannot ");
    assert_int_equal(process_wait(&client), EXIT_FAILURE);
}

static void client_that_leaves_in_mid_stream_gives_its_buffer_back(void **state)
{
    fixture_t *fixture = *state;
    if (!connection_streams(&fixture->connection)) {
        skip();
    }
    const request_t reserve = {.operation = OP_RESERVE, .size = 32 << 20}; /* beyond any socket */
    connection_t other;
    remote_buffer_t blob;
    assert_int_equal(connection_open(&other, fixture->context, &fixture->address), STATUS_OK);
    assert_int_equal(connection_lease(&other, reserve, &blob), STATUS_OK);
    blob.size = 1;
    assert_int_equal(connection_put(&other, &blob, "x"), STATUS_OK);
    connection_close(&other);
    await_live_blocks(&fixture->connection, 0, 0);

    assert_int_equal(connection_open(&other, fixture->context, &fixture->address), STATUS_OK);
    assert_int_equal(connection_lease(&other, reserve, &blob), STATUS_OK);
    assert_int_equal(ask(&other, (request_t){.operation = OP_COMMIT, .lease = blob.lease}),
                     STATUS_OK);
    assert_int_equal(connection_lease(&other, (request_t){.operation = OP_OPEN}, &blob), STATUS_OK);
    assert_int_equal(ask(&other, (request_t){.operation = OP_READ, .lease = blob.lease}),
                     STATUS_OK);
    connection_close(&other);
    assert_int_equal(ask(&fixture->connection, (request_t){.operation = OP_DELETE}), STATUS_OK);
    await_live_blocks(&fixture->connection, 0, 0);
    assert_int_equal(fixture_stop(fixture), 2);
}

static void sigint_under_load_stops_the_server_and_tells_the_client(void **state)
{
    process_t client = start_endless_client(*state);
    fixture_stop(*state);
    process_expect(&client, "the server is stopping");
    assert_int_equal(process_wait(&client), EXIT_FAILURE);
}

static void interrupted_client_finishes_its_operations(void **state)
{
    process_t client = start_endless_client(*state);
    assert_int_equal(kill(client.pid, SIGINT), 0);
    process_expect(&client, "operations per second");
    assert_int_equal(process_wait(&client), EXIT_SUCCESS);
    assert_int_equal(fixture_stop(*state), 0);
}

static void client_fails_on_a_wrong_byte(void **state)
{
    fixture_t *fixture = *state;
    connection_t *connection = &fixture->connection;
    static const char zeros[16];
    for (uint64_t key = 0; key < 16; key++) {
        const request_t reserve = {.operation = OP_RESERVE, .key = key, .size = sizeof zeros};
        remote_buffer_t blob;
        assert_int_equal(connection_lease(connection, reserve, &blob), STATUS_OK);
        assert_int_equal(connection_put(connection, &blob, zeros), STATUS_OK);
        assert_int_equal(ask(connection, (request_t){.operation = OP_COMMIT, .lease = blob.lease}),
                         STATUS_OK);
    }
    process_t client = process_start(
        (char *[]){BLOB_CLIENT, "--port", fixture->port, "--keys", "16", "--threads", "1", NULL});
    process_expect(&client, "is wrong at byte");
    assert_int_equal(process_wait(&client), EXIT_FAILURE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SERVER_TEST(blob_outlives_overwrite_and_delete_while_it_is_read),
        SERVER_TEST(reader_frees_a_block_without_a_request),
        SERVER_TEST(killed_client_gives_back_what_it_was_writing_and_reading),
        SERVER_TEST(clients_killed_under_load_leave_the_server_running),
        SERVER_TEST(server_killed_under_load_gives_the_client_an_error),
        SERVER_TEST(client_that_leaves_in_mid_stream_gives_its_buffer_back),
        SERVER_TEST(sigint_under_load_stops_the_server_and_tells_the_client),
        SERVER_TEST(interrupted_client_finishes_its_operations),
        SERVER_TEST(client_fails_on_a_wrong_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
