/*
 * A peer writes into its own ring what rmh_remote_free never would. The offsets and the encoding
 * are those that news.h and ring.h state, so this also holds the library to them.
 */
#include <endian.h>
#include <string.h>

#include "pair.h"
#include "support/random.h"

#define FIRST_LAP UINT64_C(0x8080808080808080)

enum {
    SIZE = 4096,
    LOANS = 8,
    ROUNDS = 16,
    NEWS_HANDSHAKE_LENGTH = 40,
    NEWS_HANDSHAKE = 52,
    HANDSHAKE_SALT = 12,
    HANDSHAKE_KEY = 16,
    RING_ENTRIES = 64,
};

/* What the first news tells the peer of its ring. */
struct ring {
    struct message scribble;
    uint32_t salt;
};

static uint64_t number_at(const unsigned char *bytes, size_t length)
{
    uint64_t number = 0;
    memcpy(&number, bytes, length);
    return le64toh(number);
}

static struct ring greet(const pair_t *pair)
{
    struct message news = {.verb = ORDER_APPLY};
    assert_ok(rmh_peer_news(pair->peer, news.bytes, sizeof news.bytes, &news.length));
    const unsigned char *handshake = news.bytes + NEWS_HANDSHAKE;
    struct ring ring = {.scribble = {.verb = ORDER_SCRIBBLE, .value = number_at(handshake, 8)},
                        .salt = number_at(handshake + HANDSHAKE_SALT, 4)};
    size_t key_length = number_at(news.bytes + NEWS_HANDSHAKE_LENGTH, 4) - HANDSHAKE_KEY;
    require(key_length <= sizeof ring.scribble.key);
    memcpy(ring.scribble.key, handshake + HANDSHAKE_KEY, key_length);
    assert_ok(pair_order(pair, &news));
    return ring;
}

static void scribble(const pair_t *pair, const struct ring *ring, size_t offset, const void *bytes,
                     size_t length)
{
    struct message order = ring->scribble;
    order.value += offset;
    order.length = length;
    memcpy(order.bytes, bytes, length);
    assert_ok(pair_order(pair, &order));
}

/* Writes a well-formed free of a slot's `nth` loan. */
static void forge(const pair_t *pair, const struct ring *ring, size_t position, uint32_t slot,
                  uint64_t nth)
{
    uint64_t bits = ((ring->salt + nth) % UINT32_MAX + 1) << 24 | slot;
    unsigned char entry[8];
    for (size_t i = 0; i < sizeof entry; i++) {
        entry[i] = 0x80 | (bits >> 7 * i & 0x7f);
    }
    scribble(pair, ring, RING_ENTRIES + position * sizeof entry, entry, sizeof entry);
}

static void random_bytes_free_nothing_and_true_frees_still_arrive(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    pair_t pair = pair_open(CONFIG(.max_bytes = 8 * MIB), LOANS);
    struct ring ring = greet(&pair);
    struct described own = pair_describe(&pair, SIZE);
    struct described lent[] = {pair_lend(&pair, SIZE), pair_lend(&pair, SIZE)};

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t words[LOANS];
        for (size_t i = 0; i < LOANS; i++) {
            words[i] = random_next(&random) | (round % 2 ? FIRST_LAP : 0);
        }
        scribble(&pair, &ring, RING_ENTRIES, words, sizeof words);
        assert_int_equal(rmh_collect(pair.heap), 0);
    }
    assert_in_range(peer_stats_of(&pair).refused_frees, ROUNDS / 2, ROUNDS);
    assert_int_equal(stats_of(pair.heap).live_blocks, 3);
    assert_ok(rmh_check(pair.heap));

    for (size_t i = 0; i < COUNT_OF(lent); i++) {
        assert_true(is_live(&pair, lent[i].address));
        assert_ok(peer_free(&pair, lent[i].descriptor));
        assert_int_equal(rmh_collect(pair.heap), 1);
    }
    assert_ok(rmh_free(pair.heap, own.address));
    pair_close(&pair);
}

static void owner_refuses_forged_and_replayed_entries(void **state)
{
    (void)state;
    pair_t pair = pair_open(CONFIG(.max_bytes = 8 * MIB), LOANS);
    struct ring ring = greet(&pair);
    struct described first = pair_lend(&pair, SIZE);
    forge(&pair, &ring, 0, 0, 1);
    assert_int_equal(rmh_collect(pair.heap), 1);
    struct described second = pair_lend(&pair, SIZE);
    assert_ptr_equal(second.address, first.address);

    /* The loan that has ended, one that is yet to be, and slots that do not exist. */
    const uint32_t wrong[][2] = {{0, 1}, {0, 3}, {LOANS, 1}, {(1 << 24) - 1, 1}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        forge(&pair, &ring, 1, wrong[i][0], wrong[i][1]);
        assert_int_equal(rmh_collect(pair.heap), 0);
        assert_status(rmh_loan_ended(pair.peer, &second.descriptor), RMH_ERR_BUSY);
        assert_int_equal(peer_stats_of(&pair).refused_frees, i + 1);
    }

    forge(&pair, &ring, 1, 0, 2);
    assert_int_equal(rmh_collect(pair.heap), 1);
    assert_false(is_live(&pair, second.address));
    pair_close(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_bytes_free_nothing_and_true_frees_still_arrive),
        cmocka_unit_test(owner_refuses_forged_and_replayed_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
