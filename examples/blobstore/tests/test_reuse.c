/* A block that is used again shows nothing of the blob that it held before. */
#include "tests/fixture.h"

#include <string.h>

#define REUSE_TEST(test, setup) cmocka_unit_test_setup_teardown(test, setup, fixture_teardown)

enum {
    BLOBS = 30, /* three times what the cache holds */
    PART_BYTES = 1000
};

static int setup_cache(void **state)
{
    return fixture_start(state, "cache", "1048576", "10");
}

/* A stream takes a whole blob or nothing, but a put may be of any length. */
static void assert_unwritten_bytes_are_zero(connection_t *connection, uint64_t key)
{
    static uint8_t expected[BLOB_BYTES], got[BLOB_BYTES];
    const request_t reserve = {.operation = OP_RESERVE, .key = key, .size = BLOB_BYTES};
    remote_buffer_t blob;
    assert_int_equal(connection_lease(connection, reserve, &blob), STATUS_OK);
    memset(expected, 0, sizeof expected);
    if (key % 2 == 1 && !connection_streams(connection)) {
        blob.size = PART_BYTES;
        memset(expected, 'x', PART_BYTES);
        assert_int_equal(connection_put(connection, &blob, expected), STATUS_OK);
    }
    assert_int_equal(ask(connection, (request_t){.operation = OP_COMMIT, .lease = blob.lease}),
                     STATUS_OK);

    blob = open_blob(connection, key);
    memset(got, '?', sizeof got);
    assert_int_equal(connection_get(connection, &blob, got), STATUS_OK);
    assert_int_equal(connection_release(connection, &blob), STATUS_OK);
    assert_memory_equal(got, expected, BLOB_BYTES);
}

static void deleted_blob_is_not_seen_again(void **state)
{
    connection_t *connection = &((fixture_t *)*state)->connection;
    for (uint64_t key = 0; key < BLOBS; key++) {
        write_blob(connection, key, key);
        assert_int_equal(ask(connection, (request_t){.operation = OP_DELETE, .key = key}),
                         STATUS_OK);
        assert_unwritten_bytes_are_zero(connection, key);
    }
}

static void evicted_blob_is_not_seen_again(void **state)
{
    connection_t *connection = &((fixture_t *)*state)->connection;
    for (uint64_t key = 0; key < BLOBS; key++) {
        write_blob(connection, key, key);
    }
    for (uint64_t key = 0; key < BLOBS; key++) {
        assert_unwritten_bytes_are_zero(connection, key);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        REUSE_TEST(deleted_blob_is_not_seen_again, fixture_setup),
        REUSE_TEST(evicted_blob_is_not_seen_again, setup_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
