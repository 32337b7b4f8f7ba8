/*
 * A real server for each test, and one well-behaved connection to it.
 *
 * Every test ends by stopping the server, which must exit cleanly with no live block.
 */
#ifndef BLOB_FIXTURE_H
#define BLOB_FIXTURE_H

#include "client/connection.h"
#include "tests/process.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define SERVER_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

enum {
    CONNECTION_LIMIT = 16,
    BLOB_BYTES = 100003
};

typedef struct fixture {
    process_t server;
    char port[8];
    struct sockaddr_in address;
    ucp_context_h context;
    connection_t connection;
    bool connected;
    unsigned long requests; /* that the server had served when it stopped */
} fixture_t;

int fixture_start(void **state, char *mode, char *max_bytes, char *wait_ms);
int fixture_setup(void **state);
int fixture_teardown(void **state);

/* Closes the connection and sends SIGINT. Returns the leases that the server took back. */
unsigned long fixture_stop(fixture_t *fixture);

status_t ask(connection_t *connection, request_t request);

/*
 * Asks until the server's count is within the bounds, and returns how many requests that took. One
 * answer is not enough: the count is approximate while the server's maintenance is collecting.
 */
unsigned await_live_blocks(connection_t *connection, uint64_t least, uint64_t most);

/* The number that follows `label` in the server's statistics: in their JSON if it starts with a
 * quote. */
unsigned long statistic(connection_t *connection, const char *label);

/* Blobs of BLOB_BYTES. */
void write_blob(connection_t *connection, uint64_t key, uint64_t tag);
remote_buffer_t open_blob(connection_t *connection, uint64_t key);
void verify_and_release(connection_t *connection, const remote_buffer_t *blob, uint64_t key,
                        uint64_t tag);

#endif
