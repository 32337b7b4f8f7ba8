#include "tests/fixture.h"

#include "client/pattern.h"
#include "common/context.h"
#include "common/net.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static uint8_t bytes[BLOB_BYTES];

int fixture_start(void **state, char *mode, char *max_bytes, char *wait_ms)
{
    static fixture_t fixture;
    char limit[8];
    snprintf(limit, sizeof limit, "%d", CONNECTION_LIMIT);
    char *argv[] = {BLOB_SERVER, "--mode",    mode,    "--max-bytes",
                    max_bytes,   "--wait-ms", wait_ms, "--max-connections",
                    limit,       NULL};
    fixture = (fixture_t){.server = process_start(argv), .connected = true};
    const char *rest = process_expect(&fixture.server, "listening on 127.0.0.1:");
    uint16_t port = (uint16_t)strtoul(rest, NULL, 10);
    snprintf(fixture.port, sizeof fixture.port, "%d", port);
    assert_true(net_address("127.0.0.1", port, &fixture.address));
    assert_int_equal(context_open(true, &fixture.context), UCS_OK);
    assert_int_equal(connection_open(&fixture.connection, fixture.context, &fixture.address),
                     STATUS_OK);
    *state = &fixture;
    return 0;
}

int fixture_setup(void **state)
{
    return fixture_start(state, "store", "50331648", "10");
}

unsigned long fixture_stop(fixture_t *fixture)
{
    if (fixture->connected) {
        fixture->connected = false;
        connection_close(&fixture->connection);
    }
    assert_int_equal(kill(fixture->server.pid, SIGINT), 0);
    fixture->requests = strtoul(process_expect(&fixture->server, "served "), NULL, 10);
    unsigned long leases = strtoul(process_expect(&fixture->server, "took back "), NULL, 10);
    assert_string_equal(process_expect(&fixture->server, "registered, "), "0 live blocks\n");
    assert_int_equal(process_wait(&fixture->server), 0);
    return leases;
}

int fixture_teardown(void **state)
{
    fixture_t *fixture = *state;
    if (fixture->server.pid != 0) {
        fixture_stop(fixture);
    }
    ucp_cleanup(fixture->context);
    return 0;
}

status_t ask(connection_t *connection, request_t request)
{
    return connection_call(connection, request, NULL);
}

static uint64_t live_blocks(connection_t *connection)
{
    reply_t reply;
    assert_int_equal(connection_call(connection, (request_t){.operation = OP_COUNT}, &reply),
                     STATUS_OK);
    return reply.size;
}

unsigned await_live_blocks(connection_t *connection, uint64_t least, uint64_t most)
{
    deadline_t deadline = deadline_after(20 * 1000);
    unsigned requests = 1;
    for (uint64_t count; (count = live_blocks(connection)) < least || count > most; requests++) {
        assert_false(deadline_passed(deadline));
        poll(NULL, 0, 2);
    }
    return requests;
}

unsigned long statistic(connection_t *connection, const char *label)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    assert_non_null(out);
    assert_int_equal(connection_report(connection, label[0] == '"', out), STATUS_OK);
    fclose(out);
    const char *found = strstr(text, label);
    assert_non_null(found);
    unsigned long count = strtoul(found + strlen(label), NULL, 10);
    free(text);
    return count;
}

void write_blob(connection_t *connection, uint64_t key, uint64_t tag)
{
    const request_t reserve = {.operation = OP_RESERVE, .key = key, .size = BLOB_BYTES, .tag = tag};
    remote_buffer_t blob;
    assert_int_equal(connection_lease(connection, reserve, &blob), STATUS_OK);
    pattern_fill(bytes, BLOB_BYTES, key, tag);
    assert_int_equal(connection_put(connection, &blob, bytes), STATUS_OK);
    assert_int_equal(ask(connection, (request_t){.operation = OP_COMMIT, .lease = blob.lease}),
                     STATUS_OK);
}

remote_buffer_t open_blob(connection_t *connection, uint64_t key)
{
    const request_t open = {.operation = OP_OPEN, .key = key};
    remote_buffer_t blob;
    assert_int_equal(connection_lease(connection, open, &blob), STATUS_OK);
    assert_int_equal(blob.size, BLOB_BYTES);
    return blob;
}

void verify_and_release(connection_t *connection, const remote_buffer_t *blob, uint64_t key,
                        uint64_t tag)
{
    pattern_fill(bytes, BLOB_BYTES, key, ~tag); /* so that a get that moves nothing fails */
    assert_int_equal(blob->tag, tag);
    assert_int_equal(connection_get(connection, blob, bytes), STATUS_OK);
    assert_int_equal(pattern_check(bytes, BLOB_BYTES, key, tag), BLOB_BYTES);
    assert_int_equal(connection_release(connection, blob), STATUS_OK);
}
