/* Changing a cache's cap: its memory follows, and its clients notice only misses. */
#include "tests/fixture.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CAP_TEST(test, setup) cmocka_unit_test_setup_teardown(test, setup, fixture_teardown)

enum {
    MIB = 1 << 20,
    GIB = 1 << 30,
    POOL_BYTES = MAX_BLOB_BYTES,
    FILLER_BYTES = 4 * MIB,
    SLACK_BYTES = 128 * MIB, /* for all else that is resident in a server */
    PATIENCE_MS = 60 * 1000
};

static int setup_large(void **state)
{
    return fixture_start(state, "cache", "1073741824", "30000");
}

static int setup_two_pools(void **state)
{
    return fixture_start(state, "cache", "134217728", "250");
}

static void run_set_cap(fixture_t *fixture, char *cap, const char *refusal)
{
    char *argv[] = {BLOB_CLIENT, "--port", fixture->port, "--set-max-bytes", cap, NULL};
    process_t command = process_start(argv);
    if (refusal != NULL) {
        process_expect(&command, refusal);
    }
    assert_int_equal(process_wait(&command), refusal != NULL);
}

static size_t registered_bytes(connection_t *connection)
{
    return statistic(connection, "\"registered_bytes\":");
}

static void await_registered_at_most(connection_t *connection, size_t most)
{
    deadline_t deadline = deadline_after(PATIENCE_MS);
    while (registered_bytes(connection) > most) {
        assert_false(deadline_passed(deadline));
        poll(NULL, 0, 10);
    }
}

/* The kernel's count, which does not depend on the heap's. */
static size_t resident_bytes(const process_t *process)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/statm", process->pid);
    FILE *file = fopen(text, "re");
    assert_non_null(file);
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    return strtoul(strchr(text, ' '), NULL, 10) * (size_t)getpagesize();
}

/* Writes blobs of zeros, under keys that no client draws. */
static void fill(connection_t *connection, size_t bytes)
{
    static uint64_t key = UINT32_MAX;
    for (size_t done = 0; done < bytes; done += FILLER_BYTES) {
        const request_t reserve = {.operation = OP_RESERVE, .key = key++, .size = FILLER_BYTES};
        remote_buffer_t blob;
        assert_int_equal(connection_lease(connection, reserve, &blob), STATUS_OK);
        assert_int_equal(ask(connection, (request_t){.operation = OP_COMMIT, .lease = blob.lease}),
                         STATUS_OK);
    }
}

static process_t start_client(fixture_t *fixture, char *transports, char *keys)
{
    char *argv[] = {"/usr/bin/env", transports,   BLOB_CLIENT, "--port", fixture->port,
                    "--keys",       keys,         "--threads", "1",      "--operations",
                    "1000000000",   "--max-size", "262144",    NULL};
    return process_start(argv);
}

static void stop_client(process_t *client, const char *transport)
{
    assert_int_equal(kill(client->pid, SIGINT), 0);
    assert_string_equal(process_expect(client, "misses, "), "0 refusals\n");
    assert_true(strtoul(process_expect(client, "verified "), NULL, 10) > 0);
    process_expect(client, transport);
    assert_int_equal(process_wait(client), 0);
}

static void memory_follows_the_cap_and_no_request_fails(void **state)
{
    fixture_t *fixture = *state;
    connection_t *connection = &fixture->connection;
    /* Each client is at work once there are more blobs than those before it could write. */
    process_t tcp = start_client(fixture, "UCX_TLS=tcp", "64");
    await_live_blocks(connection, 16, UINT64_MAX);
    process_t shm = start_client(fixture, "UCX_TLS=sysv,posix", "1024");
    await_live_blocks(connection, 128, UINT64_MAX);
    fill(connection, GIB);
    assert_int_equal(registered_bytes(connection), GIB);
    size_t peak = resident_bytes(&fixture->server);

    run_set_cap(fixture, "268435456", NULL);
    await_registered_at_most(connection, GIB / 4);
    fill(connection, POOL_BYTES);
    assert_int_equal(registered_bytes(connection), GIB / 4);
    size_t trough = resident_bytes(&fixture->server);
    assert_true(trough + GIB - GIB / 4 < peak + SLACK_BYTES);

    run_set_cap(fixture, "1073741824", NULL);
    fill(connection, GIB);
    assert_int_equal(registered_bytes(connection), GIB);
    assert_true(trough + GIB - GIB / 4 < resident_bytes(&fixture->server) + SLACK_BYTES);

    stop_client(&tcp, "transport tcp/");
    stop_client(&shm, "regions mapped");
    assert_int_equal(statistic(connection, "of which refused: "), 0);
}

/* Blob 0 goes to one pool, and blob 1 to the other. */
static void write_to_both_pools(connection_t *connection)
{
    write_blob(connection, 0, 0);
    const request_t reserve = {
        .operation = OP_RESERVE, .size = POOL_BYTES - BLOB_BYTES * 3 / 2, .key = 2};
    remote_buffer_t rest;
    assert_int_equal(connection_lease(connection, reserve, &rest), STATUS_OK);
    write_blob(connection, 1, 1);
    assert_int_equal(ask(connection, (request_t){.operation = OP_RELEASE, .lease = rest.lease}),
                     STATUS_OK);
}

static void draining_pool_stays_for_its_reader(void **state)
{
    fixture_t *fixture = *state;
    connection_t *connection = &fixture->connection;
    write_to_both_pools(connection);
    remote_buffer_t held[] = {open_blob(connection, 0), open_blob(connection, 1)};
    run_set_cap(fixture, "67108864", NULL);
    deadline_t deadline = deadline_after(PATIENCE_MS);
    while (statistic(connection, "evicted ") == 0) {
        assert_false(deadline_passed(deadline));
        poll(NULL, 0, 2);
    }
    assert_int_equal(registered_bytes(connection), 2 * POOL_BYTES);
    verify_and_release(connection, &held[0], 0, 0);
    verify_and_release(connection, &held[1], 1, 1);
    await_registered_at_most(connection, POOL_BYTES);
    assert_int_equal(statistic(connection, "evicted "), 1);
}

/* The idle client has a key to the retired pool, and hears of that only with its next reply. */
static void idle_client_fails_no_write(void **state)
{
    fixture_t *fixture = *state;
    connection_t *connection = &fixture->connection;
    connection_t idle;
    assert_int_equal(connection_open(&idle, fixture->context, &fixture->address), STATUS_OK);
    write_blob(&idle, 0, 0);
    run_set_cap(fixture, "67108864", NULL);
    await_registered_at_most(connection, POOL_BYTES);
    run_set_cap(fixture, "134217728", NULL);
    fill(connection, POOL_BYTES + FILLER_BYTES);
    assert_int_equal(registered_bytes(connection), POOL_BYTES); /* the retired pool has the rest */

    write_blob(&idle, 0, 0);
    connection_close(&idle);
    fill(connection, POOL_BYTES);
    assert_true(registered_bytes(connection) > POOL_BYTES);
}

static void cap_below_every_pool_is_refused(void **state)
{
    fixture_t *fixture = *state;
    write_to_both_pools(&fixture->connection);
    run_set_cap(fixture, "1048576", "max_pool_bytes");
    assert_int_equal(ask(&fixture->connection, (request_t){.operation = OP_SET_CAP}),
                     STATUS_BAD_SIZE);
    assert_int_equal(statistic(&fixture->connection, "\"max_bytes\":"), 2 * POOL_BYTES);
}

static void store_keeps_its_cap(void **state)
{
    run_set_cap(*state, "1048576", "--mode cache");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CAP_TEST(memory_follows_the_cap_and_no_request_fails, setup_large),
        CAP_TEST(draining_pool_stays_for_its_reader, setup_two_pools),
        CAP_TEST(idle_client_fails_no_write, setup_two_pools),
        CAP_TEST(cap_below_every_pool_is_refused, setup_two_pools),
        SERVER_TEST(store_keeps_its_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
