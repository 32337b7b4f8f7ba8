/* The control messages, and the pattern that blobs are checked against. */
#include "client/pattern.h"
#include "tests/fixture.h"

#define WORD(low_bytes) low_bytes "\0\0\0\0\0\0"

static void version_2_request_keeps_its_bytes(void **state)
{
    (void)state;
    static const uint8_t sample[] =
        "BLOB/02\n" WORD("\2\0") WORD("\7\0") WORD("\0\1") WORD("\4\3") WORD("\5\0");
    const request_t request = {
        .operation = OP_RESERVE, .key = 7, .size = 256, .tag = 0x304, .lease = 5};
    uint8_t bytes[REQUEST_BYTES];
    request_t decoded;
    request_encode(&request, bytes);
    assert_memory_equal(bytes, sample, sizeof bytes);
    assert_true(request_decode(sample, &decoded));
    assert_memory_equal(&decoded, &request, sizeof request);
    bytes[6] = '1';
    assert_false(request_decode(bytes, &decoded));
}

static void version_2_reply_keeps_its_bytes(void **state)
{
    (void)state;
    static const uint8_t sample[] =
        "BLOB/02\n" WORD("\5\0") WORD("\1\0") WORD("\2\0") WORD("\3\0") WORD("\7\0");
    const reply_t reply = {
        .status = STATUS_FULL, .lease = 1, .size = 2, .tag = 3, .payload_length = 7};
    uint8_t bytes[REPLY_BYTES];
    reply_t decoded;
    reply_encode(&reply, bytes);
    assert_memory_equal(bytes, sample, sizeof bytes);
    assert_true(reply_decode(sample, &decoded));
    assert_memory_equal(&decoded, &reply, sizeof reply);
}

static void version_2_operations_keep_their_numbers(void **state)
{
    (void)state;
    const enum operation from_one[] = {OP_HELLO,  OP_RESERVE, OP_COMMIT, OP_OPEN,        OP_RELEASE,
                                       OP_DELETE, OP_COUNT,   OP_REPORT, OP_ACKNOWLEDGE, OP_STREAM,
                                       OP_WRITE,  OP_READ,    OP_SET_CAP};
    for (size_t i = 0; i < sizeof from_one / sizeof *from_one; i++) {
        assert_int_equal(from_one[i], i + 1);
    }
}

static void reply_out_of_range_is_refused(void **state)
{
    (void)state;
    uint8_t bytes[REPLY_BYTES];
    reply_t decoded;
    reply_encode(&(reply_t){.payload_length = MAX_PAYLOAD_BYTES + 1}, bytes);
    assert_false(reply_decode(bytes, &decoded));
    reply_encode(&(reply_t){.status = STATUS_BROKEN}, bytes);
    assert_false(reply_decode(bytes, &decoded));
}

static void any_wrong_byte_is_found(void **state)
{
    (void)state;
    uint8_t bytes[4096 + 13];
    pattern_fill(bytes, sizeof bytes, 1, 2);
    assert_int_equal(pattern_check(bytes, sizeof bytes, 1, 2), sizeof bytes);
    assert_true(pattern_check(bytes, sizeof bytes, 2, 2) < 8);
    assert_true(pattern_check(bytes, sizeof bytes, 1, 3) < 8);
    assert_true(pattern_check(bytes, sizeof bytes - 1, 1, 2) < 8);
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] ^= 1;
        assert_int_equal(pattern_check(bytes, sizeof bytes, 1, 2), i);
        bytes[i] ^= 1;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_request_keeps_its_bytes),
        cmocka_unit_test(version_2_reply_keeps_its_bytes),
        cmocka_unit_test(version_2_operations_keep_their_numbers),
        cmocka_unit_test(reply_out_of_range_is_refused),
        cmocka_unit_test(any_wrong_byte_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
