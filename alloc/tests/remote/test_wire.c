/* The remote formats against kept samples of version 1, and the directory that news builds. */
#include "alloc/remote/peer/table.h"
#include "alloc/remote/wire/wire.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#define HEAP_ID UINT64_C(0x1122334455667788)

static const rmh_descriptor_t descriptor_sample = {{
    0x44, 0x01, 0x00, 0x00, 0x07, 0x00, 0x00, 0x00, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33, 0x22, 0x11,
    0x03, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x40, 0x10, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x64, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x09, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
}};
static const unsigned char news_sample[] = {
    0x4e, 0x01, 0x00, 0x00, 0xc4, 0x1a, 0x3f, 0x7a, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33, 0x22, 0x11,
    0x02, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x05, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x02, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x00,
    0x01, 0x00, 0x00, 0x00, 0x68, 0x69, 0x04, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x05, 0x00,
    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x20, 0x00, 0x00, 0x7f, 0x00, 0x00, 0x00, 0x00,
    0x20, 0x00, 0x00, 0x00, 0x00, 0x00, 0x03, 0x00, 0x00, 0x00, 0x6b, 0x65, 0x79,
};
static const unsigned char ack_sample[RMH_ACK_BYTES] = {
    0x41, 0x01, 0x00, 0x00, 0x36, 0x83, 0xe3, 0xe1, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33, 0x22, 0x11,
    0x02, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
};
static const struct message_id message_id = {HEAP_ID, 2, 1};

static void descriptor_matches_its_sample(void **state)
{
    (void)state;
    struct descriptor fields = {HEAP_ID, 3, 0x1040, 100, 9, 7};
    rmh_descriptor_t made;
    descriptor_encode(&fields, &made);
    assert_memory_equal(&made, &descriptor_sample, sizeof made);

    struct descriptor read = {0};
    assert_int_equal(descriptor_decode_loan(&descriptor_sample, HEAP_ID, &read), RMH_OK);
    descriptor_encode(&read, &made);
    assert_memory_equal(&made, &descriptor_sample, sizeof made);
    assert_int_equal(descriptor_decode_loan(&made, HEAP_ID + 1, &read), RMH_ERR_INVALID);

    made.bytes[1]++;
    assert_int_equal(descriptor_decode(&made, &read), RMH_ERR_INVALID);
    assert_non_null(strstr(rmh_last_error(), "version 2"));
    fields.length = UINT64_MAX;
    descriptor_encode(&fields, &made);
    assert_int_equal(descriptor_decode(&made, &read), RMH_ERR_INVALID);
}

static void news_matches_its_sample(void **state)
{
    (void)state;
    struct news news;
    assert_int_equal(news_decode(news_sample, sizeof news_sample, &news), RMH_OK);
    assert_memory_equal(&news.message_id, &message_id, sizeof message_id);
    assert_int_equal(news.watermark, 5);
    assert_int_equal(news_retired(&news, 0), 4);
    struct news_pool pool = news_next_added(&news.added);
    assert_int_equal(pool.id, 5);
    assert_int_equal(pool.base, 0x7f0000200000);
    assert_int_equal(pool.length, 0x200000);
    assert_memory_equal(pool.key, "key", 3);

    unsigned char made[sizeof news_sample];
    struct news_writer writer = news_begin(made, sizeof made, 1);
    memcpy(news_put_handshake(&writer, 2), news.handshake, 2);
    news_put_retired(&writer, 4);
    news_put_added(&writer, &pool);
    assert_int_equal(news_finish(&writer, message_id, 5), sizeof made);
    assert_memory_equal(made, news_sample, sizeof made);
}

static void ack_matches_its_sample(void **state)
{
    (void)state;
    unsigned char made[RMH_ACK_BYTES];
    ack_encode(message_id, made);
    assert_memory_equal(made, ack_sample, sizeof made);
    struct message_id read;
    assert_int_equal(ack_decode(ack_sample, sizeof ack_sample, &read), RMH_OK);
    assert_memory_equal(&read, &message_id, sizeof message_id);
    assert_int_equal(ack_decode(ack_sample, sizeof ack_sample - 1, &read), RMH_ERR_INVALID);
}

static void every_flipped_bit_and_every_cut_is_refused(void **state)
{
    (void)state;
    unsigned char copy[sizeof news_sample];
    struct news news;
    for (size_t i = 0; i < 8 * sizeof copy; i++) {
        memcpy(copy, news_sample, sizeof copy);
        copy[i / 8] ^= 1U << i % 8;
        assert_int_equal(news_decode(copy, sizeof copy, &news), RMH_ERR_INVALID);
    }
    for (size_t length = 0; length < sizeof copy; length++) {
        memcpy(copy, news_sample, sizeof copy);
        wire_seal(copy, length, WIRE_NEWS);
        assert_int_equal(news_decode(copy, length, &news), RMH_ERR_INVALID);
    }
}

/* Applies news that retires one pool and adds another, where 0 is none. */
static rmh_status_t follow(struct directory *directory, uint64_t retired, uint64_t added,
                           uint64_t watermark)
{
    unsigned char bytes[RMH_NEWS_BYTES];
    struct news_writer writer = news_begin(bytes, sizeof bytes, 1);
    if (retired != 0) {
        news_put_retired(&writer, retired);
    }
    if (added != 0) {
        news_put_added(&writer, &(struct news_pool){.id = added, .length = 4096});
    }
    struct news news;
    assert_int_equal(news_decode(bytes, news_finish(&writer, message_id, watermark), &news),
                     RMH_OK);
    struct directory next;
    rmh_status_t status = directory_follow(directory, &news, &next);
    if (status == RMH_OK) {
        directory_destroy(directory);
        *directory = next;
    }
    return status;
}

static void pools_may_come_out_of_order(void **state)
{
    (void)state;
    struct directory directory = {0};
    assert_int_equal(follow(&directory, 0, 2, 0), RMH_OK);
    if (!directory.slots) {
        fail_msg("the first news leaves no table");
        return;
    }
    assert_int_equal(follow(&directory, 2, 0, 0), RMH_OK);
    assert_int_equal(directory_slot(&directory, 1)->id, 0);
    assert_int_equal(directory_slot(&directory, 2)->id, 2);
    assert_int_equal(directory_slot(&directory, 2)->length, 0);
    assert_int_equal(follow(&directory, 0, 2, 0), RMH_ERR_INVALID);
    assert_int_equal(follow(&directory, 2, 0, 0), RMH_ERR_INVALID);

    assert_int_equal(follow(&directory, 0, 1, 2), RMH_OK);
    assert_int_equal(directory.count, 1);
    assert_int_equal(follow(&directory, 1, 2, 2), RMH_ERR_INVALID);
    assert_int_equal(follow(&directory, 1, 0, 1), RMH_ERR_INVALID);
    assert_int_equal(directory_slot(&directory, 1)->length, 4096);
    directory_destroy(&directory);
}

static void directory_does_not_grow_with_churn(void **state)
{
    (void)state;
    struct directory directory = {0};
    for (uint64_t id = 1; id <= 1000; id++) {
        assert_int_equal(follow(&directory, id - 1, id, id), RMH_OK);
    }
    assert_int_equal(directory.count, 1);
    assert_int_equal(directory.size, 8);
    directory_destroy(&directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptor_matches_its_sample),
        cmocka_unit_test(news_matches_its_sample),
        cmocka_unit_test(ack_matches_its_sample),
        cmocka_unit_test(every_flipped_bit_and_every_cut_is_refused),
        cmocka_unit_test(pools_may_come_out_of_order),
        cmocka_unit_test(directory_does_not_grow_with_churn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
