/* Loans from the inside: the test plays the peer, and writes what it likes into the ring. */

#include "support/endpoint.h"
#include "support/fixture.h"

#undef fail /* cmocka has one, and so has the library */

#include "alloc/remote/owner/loans.h"
#include "alloc/remote/owner/owner.h"
#include "alloc/remote/wire/news.h"
#include "alloc/remote/wire/ring.h"

#include <string.h>

static fake_provider_t fake;
static rmh_heap_t *heap;

struct peer {
    struct lender *lender;
    struct ring ring;
    uint64_t *words;
    uint64_t tail;
    unsigned char handshake[RMH_NEWS_BYTES];
};

static void open_heap(size_t max_bytes)
{
    fake_provider_init(&fake);
    fake.writable = true;
    heap = heap_open_on(&fake, CONFIG(.max_bytes = max_bytes));
}

static struct peer add_peer(size_t max_loans)
{
    struct peer peer = {0};
    assert_ok(owner_open(heap));
    assert_ok(lender_open(heap, bit(PROVIDER_KEY), max_loans, &peer.lender));
    loan_table_write_handshake(lender_table(peer.lender), peer.handshake);
    assert_ok(ring_read_handshake(peer.handshake, sizeof peer.handshake, &peer.ring));
    peer.words = (uint64_t *)(uintptr_t)peer.ring.address;
    return peer;
}

static struct ring_entry lend(struct peer *peer, void *address)
{
    struct ring_entry loan;
    assert_ok(loan_table_lend(lender_table(peer->lender), address, &loan.slot, &loan.generation));
    return loan;
}

static void write_at(struct peer *peer, uint64_t position, struct ring_entry entry)
{
    peer->words[ring_word(&peer->ring, position)] = ring_encode(&peer->ring, position, entry);
}

static void give_back(struct peer *peer, struct ring_entry loan)
{
    write_at(peer, peer->tail++, loan);
}

static rmh_peer_stats_t counts(const struct peer *peer)
{
    rmh_peer_stats_t stats;
    loan_table_stats(lender_table(peer->lender), &stats);
    return stats;
}

static void close_heap(struct peer *peer)
{
    lender_close(peer->lender);
    heap_close(heap, &fake);
}

static void format_matches_its_sample(void **state)
{
    (void)state;
    const unsigned char handshake[] = {0, 0x10, 0, 0, 1, 0, 0, 0, 3, 0, 0, 0, 9, 0, 0, 0, 0xaa};
    const unsigned char entry[] = {0x82, 0x80, 0x80, 0xd8, 0x80, 0x80, 0x80, 0x80};
    struct ring ring;
    assert_ok(ring_read_handshake(handshake, sizeof handshake, &ring));
    assert_int_equal(ring.address, 0x100001000);
    assert_int_equal(ring_bytes(&ring), 96);
    uint64_t word = ring_encode(&ring, 0, (struct ring_entry){2, ring_generation(&ring, 1)});
    assert_memory_equal(&word, entry, sizeof entry);
    assert_status(ring_read_handshake(handshake, sizeof handshake - 1, &ring), RMH_ERR_INVALID);
}

static void torn_and_overtaken_puts_wait(void **state)
{
    (void)state;
    open_heap(0);
    struct peer peer = add_peer(2);
    for (unsigned torn = 0; torn < UINT8_MAX; torn++, peer.tail += 2) {
        struct ring_entry first = lend(&peer, rmh_alloc(heap, 64));
        write_at(&peer, peer.tail + 1, lend(&peer, rmh_alloc(heap, 64)));
        uint64_t word = ring_encode(&peer.ring, peer.tail, first);
        for (size_t i = 0; i < sizeof word; i++) {
            if (torn >> i & 1) {
                ((char *)&peer.words[ring_word(&peer.ring, peer.tail)])[i] = ((char *)&word)[i];
            }
        }
        assert_status(loan_table_ended(lender_table(peer.lender), first.slot, first.generation),
                      RMH_ERR_BUSY);
        write_at(&peer, peer.tail, first);
        assert_int_equal(rmh_collect(heap), 2);
        assert_ok(loan_table_ended(lender_table(peer.lender), first.slot, first.generation));
    }
    assert_int_equal(counts(&peer).refused_frees, 0);
    close_heap(&peer);
}

static void bad_entries_free_nothing_and_are_counted_once(void **state)
{
    (void)state;
    open_heap(0);
    struct peer peer = add_peer(4);
    struct ring_entry old = lend(&peer, rmh_alloc(heap, 64));
    give_back(&peer, old);
    assert_int_equal(rmh_collect(heap), 1);
    struct ring_entry held = lend(&peer, rmh_alloc(heap, 64));
    assert_int_equal(held.slot, old.slot);

    const struct ring_entry bad[] = {old, {held.slot, held.generation + 1}, {4, 1}, {3, 0}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        write_at(&peer, peer.tail, bad[i]);
        assert_int_equal(rmh_collect(heap) + rmh_collect(heap), 0);
        assert_int_equal(counts(&peer).refused_frees, i + 1);
    }
    memset(peer.words, 0xff, ring_bytes(&peer.ring));
    assert_int_equal(rmh_collect(heap), 0);

    struct ring_entry guess = {1, ring_generation(&peer.ring, 1)};
    give_back(&peer, guess);
    give_back(&peer, held);
    assert_int_equal(rmh_collect(heap), 1);
    lend(&peer, rmh_alloc(heap, 64));
    struct ring_entry next = lend(&peer, rmh_alloc(heap, 64));
    assert_int_equal(next.slot, guess.slot);
    assert_int_not_equal(next.generation, guess.generation);
    close_heap(&peer);
}

static void heap_collects_before_it_grows_or_fails(void **state)
{
    (void)state;
    for (size_t cap = 0; cap <= 2 * MIB; cap += 2 * MIB) {
        open_heap(cap);
        struct peer peer = add_peer(1);
        give_back(&peer, lend(&peer, rmh_alloc(heap, 2 * MIB)));
        assert_ok(try_alloc(heap, 2 * MIB, 0, RMH_NO_WAIT));
        give_back(&peer, lend(&peer, rmh_alloc(heap, 2 * MIB)));
        assert_ok(rmh_reserve(heap, 2 * MIB, 1));
        assert_int_equal(counts(&peer).loans, 0);
        give_back(&peer, lend(&peer, rmh_alloc(heap, 2 * MIB)));
        assert_ok(rmh_maintain(heap));
        assert_int_equal(counts(&peer).frees, 3);
        give_back(&peer, lend(&peer, rmh_alloc(heap, 2 * MIB)));
        assert_ok(rmh_fits(heap, 2 * MIB, 0));
        give_back(&peer, lend(&peer, rmh_alloc(heap, 2 * MIB)));
        assert_int_equal(rmh_trim(heap, 0), 2 * MIB);
        assert_int_equal(stats_of(heap).registrations, 1);
        close_heap(&peer);
    }
}

static void asking_for_the_notice_of_room_collects(void **state)
{
    (void)state;
    int notices = 0;
    fake_provider_init(&fake);
    fake.writable = true;
    heap = heap_open_on(&fake, CONFIG(.max_bytes = 2 * MIB, .on_event = count_room_notices,
                                      .event_context = &notices));
    struct peer peer = add_peer(1);
    give_back(&peer, lend(&peer, rmh_alloc(heap, 2 * MIB)));
    assert_ok(rmh_notify_room(heap, MIB));
    assert_int_equal(notices, 1);
    close_heap(&peer);
}

static void loans_are_limited_and_lending_collects(void **state)
{
    (void)state;
    open_heap(0);
    struct lender *none;
    assert_status(lender_open(heap, bit(PROVIDER_KEY), RING_LOANS_MAX + 1, &none), RMH_ERR_INVALID);
    struct peer peer = add_peer(1);
    struct ring_entry loan = lend(&peer, rmh_alloc(heap, 64));
    char *next = rmh_alloc(heap, 128);
    struct ring_entry no;
    assert_status(loan_table_lend(lender_table(peer.lender), next, &no.slot, &no.generation),
                  RMH_ERR_FULL);
    give_back(&peer, loan);
    assert_status(loan_table_lend(lender_table(peer.lender), next + 64, &no.slot, &no.generation),
                  RMH_ERR_NOT_LIVE);
    loan = lend(&peer, next);
    assert_status(loan_table_ended(lender_table(peer.lender), loan.slot, loan.generation + 1),
                  RMH_ERR_INVALID);
    close_heap(&peer);
}

static void largest_slot_and_generation_fit_and_wrap(void **state)
{
    (void)state;
    const struct ring ring = {.max_loans = RING_LOANS_MAX, .salt = UINT32_MAX - 2};
    struct ring_entry last = {RING_LOANS_MAX - 1, ring_generation(&ring, 1)};
    struct ring_entry read;
    assert_true(ring_decode(&ring, last.slot, ring_encode(&ring, last.slot, last), &read));
    assert_memory_equal(&read, &last, sizeof last);
    assert_int_equal(last.generation, UINT32_MAX);
    assert_int_equal(ring_generation(&ring, 2), 1);
    assert_int_equal((ring_word(&ring, last.slot) + 1) * sizeof(uint64_t), ring_bytes(&ring));
    assert_int_equal(ring_word(&ring, RING_LOANS_MAX), RING_FIRST_WORD);
}

static void block_lent_to_two_peers_lives_until_both_are_done(void **state)
{
    (void)state;
    open_heap(0);
    struct peer one = add_peer(1);
    struct peer two = add_peer(1);
    void *block = rmh_alloc(heap, 64);
    assert_ok(rmh_retain(heap, block, NULL));
    struct ring_entry loan = lend(&one, block);
    lend(&two, block);
    give_back(&one, loan);
    give_back(&two, loan);
    assert_int_equal(rmh_collect(heap), 1);
    assert_int_equal(stats_of(heap).live_blocks, 1);
    lender_close(two.lender);
    close_heap(&one);
}

static void owners_stray_frees_cost_no_other_block(void **state)
{
    (void)state;
    for (int strays = 1; strays <= 2; strays++) {
        open_heap(0);
        struct peer peer = add_peer(1);
        void *block = rmh_alloc(heap, 64);
        struct ring_entry loan = lend(&peer, block);
        for (int i = 0; i < strays; i++) {
            assert_ok(rmh_free(heap, block));
        }
        void *other = rmh_alloc(heap, 64);
        assert_int_equal(other == block, strays == 2);
        give_back(&peer, loan);
        rmh_collect(heap);
        assert_int_equal(stats_of(heap).failures[RMH_ERR_NOT_LIVE], 1);
        assert_ok(rmh_free(heap, other));
        close_heap(&peer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_matches_its_sample),
        cmocka_unit_test(torn_and_overtaken_puts_wait),
        cmocka_unit_test(bad_entries_free_nothing_and_are_counted_once),
        cmocka_unit_test(heap_collects_before_it_grows_or_fails),
        cmocka_unit_test(asking_for_the_notice_of_room_collects),
        cmocka_unit_test(loans_are_limited_and_lending_collects),
        cmocka_unit_test(largest_slot_and_generation_fit_and_wrap),
        cmocka_unit_test(block_lent_to_two_peers_lives_until_both_are_done),
        cmocka_unit_test(owners_stray_frees_cost_no_other_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
