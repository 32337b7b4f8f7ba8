/* Peers without UCX: they pick a registration's keys from the news, and free by their own
 * transport. */
#include "support/fake_registration.h"
#include "support/fixture.h"

#include <errno.h>
#include <string.h>

enum {
    KIND = RMH_KIND_USER,
    NICS = RMH_REGISTRATIONS_MAX - 1,
    LOCAL = NICS, /* the last registration, which is not for peers */
};

static fake_registration_t fakes[RMH_REGISTRATIONS_MAX];
static rmh_heap_t *heap;

/* The far end of one registration. */
struct wire {
    size_t nic;
    rmh_status_t status;
    bool closed;
};

static rmh_status_t write_word(void *context, uint64_t address, uint64_t key, uint64_t word)
{
    const struct wire *wire = context;
    if (wire->status != RMH_OK) {
        return rmh_fail(wire->status, "the queue is stuck", EBUSY);
    }
    memcpy(fake_registration_reach(&fakes[wire->nic], address, key), &word, sizeof word);
    return RMH_OK;
}

static void close_wire(void *context)
{
    ((struct wire *)context)->closed = true;
}

static rmh_remote_t *table_on(struct wire *wire, uint32_t kind)
{
    rmh_transport_t transport = {sizeof transport, wire, wire->nic, kind, write_word, close_wire};
    rmh_remote_t *remote;
    assert_ok(rmh_remote_create_on(&transport, &remote));
    return remote;
}

static void open_heap(uint64_t flags)
{
    rmh_registration_t list[RMH_REGISTRATIONS_MAX];
    for (size_t i = 0; i < COUNT_OF(list); i++) {
        list[i] = fake_registration(&fakes[i], i == LOCAL ? RMH_KIND_LOCAL : KIND);
    }
    heap = heap_open_with(CONFIG(.flags = flags, .max_pool_bytes = MIB, .registrations = list,
                                 .registration_count = COUNT_OF(list)));
}

static void close_heap(void)
{
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    for (size_t i = 0; i < COUNT_OF(fakes); i++) {
        assert_int_equal(fakes[i].regions, 0);
    }
}

static rmh_status_t carry_news(rmh_peer_t *peer, rmh_remote_t *remote)
{
    for (;;) {
        unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
        size_t length;
        assert_ok(rmh_peer_news(peer, news, sizeof news, &length));
        rmh_status_t status =
            length ? rmh_remote_apply(remote, news, length, ack, &length) : RMH_ERR_NOT_FOUND;
        if (status != RMH_OK) {
            return status == RMH_ERR_NOT_FOUND ? RMH_OK : status;
        }
        if (length != 0) {
            assert_ok(rmh_peer_acknowledge(peer, ack, length));
        }
    }
}

static void peer_follows_growth_and_trim_on_every_nic(void **state)
{
    (void)state;
    open_heap(RMH_NO_UCX);
    rmh_peer_t *peer;
    rmh_descriptor_t loans[100];
    assert_ok(rmh_peer_add(heap, COUNT_OF(loans), &peer));
    assert_true(fakes[0].rings == 1 && fakes[NICS - 1].rings == 1 && fakes[LOCAL].rings == 0);
    struct wire wire = {.nic = 17};
    rmh_remote_t *remote = table_on(&wire, KIND);
    rmh_keyed_target_t target;
    for (size_t i = 0; i < COUNT_OF(loans); i++) {
        char *block = rmh_alloc(heap, 400 * KIB);
        assert_ok(rmh_lend(peer, block, 1000, &loans[i]));
        if (i % 10 == 0) {
            assert_status(rmh_resolve_key(remote, &loans[i], 0, 1, 0, &target), RMH_ERR_AGAIN);
        }
        assert_ok(carry_news(peer, remote));
        assert_ok(rmh_resolve_key(remote, &loans[i], 10, 990, i % NICS, &target));
        assert_ptr_equal(fake_registration_reach(&fakes[i % NICS], target.address, target.key),
                         block + 10);
        assert_int_equal(target.length, 990);
    }
    assert_status(rmh_resolve_key(remote, &loans[0], 10, 991, 0, &target), RMH_ERR_INVALID);
    assert_status(rmh_resolve_key(remote, &loans[0], 0, 1, LOCAL, &target), RMH_ERR_INVALID);
    assert_status(rmh_resolve_key(remote, &loans[0], 0, 1, SIZE_MAX, &target), RMH_ERR_INVALID);
    assert_status(rmh_resolve(remote, &loans[0], 0, 1, &(rmh_target_t){0}), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("rmh_resolve_key");

    for (size_t i = 0; i < COUNT_OF(loans); i++) {
        assert_ok(rmh_remote_free(remote, &loans[i]));
    }
    assert_int_equal(rmh_trim(heap, 0), 50 * MIB);
    assert_int_equal(fakes[LOCAL].regions, 50);
    assert_ok(carry_news(peer, remote));
    assert_int_equal(fakes[LOCAL].regions, 0);
    assert_status(rmh_resolve_key(remote, &loans[0], 0, 1, 0, &target), RMH_ERR_STALE);
    rmh_remote_destroy(remote);
    assert_true(wire.closed);
    close_heap();
}

static void refused_and_repeated_frees_never_overrun_the_ring(void **state)
{
    (void)state;
    open_heap(0);
    rmh_peer_t *peer;
    assert_ok(rmh_peer_add_with(heap, 1 << 3, 2, &peer));
    assert_true(fakes[3].rings == 1 && fakes[2].rings == 0);
    struct wire wire = {.nic = 3};
    rmh_remote_t *remote = table_on(&wire, KIND);
    for (uint64_t round = 1; round <= 9; round++) {
        rmh_descriptor_t loan;
        assert_ok(rmh_lend(peer, rmh_alloc(heap, 64), 64, &loan));
        assert_ok(carry_news(peer, remote));
        wire.status = round % 2 ? RMH_ERR_AGAIN : RMH_ERR_IO;
        assert_status(rmh_remote_free(remote, &loan), wire.status);
        assert_error_mentions("the queue is stuck (");
        assert_int_equal(rmh_collect(heap), 0);
        wire.status = RMH_OK;
        for (int i = 0; i < 6; i++) {
            assert_ok(rmh_remote_free(remote, &loan));
        }
        assert_int_equal(rmh_collect(heap), 1);
        rmh_peer_stats_t stats = {.struct_size = sizeof stats};
        assert_ok(rmh_peer_stats(peer, &stats));
        assert_int_equal(stats.refused_frees, 5 * round);
    }
    rmh_remote_destroy(remote);
    close_heap();
}

static void news_without_the_tables_key_is_refused(void **state)
{
    (void)state;
    open_heap(0);
    assert_non_null(rmh_alloc(heap, 1));
    const struct {
        uint64_t chosen;
        uint32_t kind;
    } wrong[] = {{0, KIND}, {1 << 2, KIND}, {1 << 1, RMH_KIND_VERBS}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        rmh_peer_t *peer;
        assert_ok(wrong[i].chosen ? rmh_peer_add_with(heap, wrong[i].chosen, i, &peer)
                                  : rmh_peer_add(heap, 1, &peer));
        struct wire wire = {.nic = 1};
        rmh_remote_t *remote = table_on(&wire, wrong[i].kind);
        assert_status(carry_news(peer, remote), RMH_ERR_INVALID);
        assert_error_mentions("rmh_peer_add_with");
        rmh_remote_destroy(remote);
    }
    close_heap();
}

static void bad_arguments_and_failed_rings_add_no_peer(void **state)
{
    (void)state;
    open_heap(RMH_NO_UCX);
    rmh_peer_t *peer;
    assert_status(rmh_peer_add_with(NULL, 1, 1, &peer), RMH_ERR_INVALID);
    assert_status(rmh_peer_add_with(heap, 1, 1, NULL), RMH_ERR_INVALID);
    assert_status(rmh_peer_add_with(heap, 0, 1, &peer), RMH_ERR_INVALID);
    assert_status(rmh_peer_add_with(heap, UINT64_C(1) << LOCAL, 1, &peer), RMH_ERR_INVALID);
    assert_status(rmh_peer_add_with(heap, UINT64_C(1) << 40, 1, &peer), RMH_ERR_INVALID);
    fakes[5] = (fake_registration_t){1, .cause = "no room"};
    assert_status(rmh_peer_add_with(heap, RMH_ALL_REGISTRATIONS, 1, &peer), RMH_ERR_REGISTER);
    assert_error_mentions("registration 5: ");
    assert_true(!peer && fakes[4].rings == 0);
    fakes[4].packed_length = 70000;
    assert_status(rmh_peer_add_with(heap, 1 << 4, 1, &peer), RMH_ERR_UNSUPPORTED);
    assert_int_equal(fakes[4].rings, 0);
    close_heap();
    heap = heap_open_with(CONFIG(.flags = RMH_NO_UCX));
    assert_status(rmh_peer_add(heap, 1, &peer), RMH_ERR_INVALID);
    assert_error_mentions("no registration");
    close_heap();

    rmh_remote_t *remote;
    rmh_transport_t good = {sizeof good, .kind = KIND, .write = write_word};
    rmh_transport_t bad[] = {good, good, good, good};
    bad[0].struct_size = 0;
    bad[1].write = NULL;
    bad[2].kind = RMH_KIND_LOCAL;
    bad[3].registration = RMH_REGISTRATIONS_MAX;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_status(rmh_remote_create_on(&bad[i], &remote), RMH_ERR_INVALID);
    }
    assert_status(rmh_remote_create_on(NULL, &remote), RMH_ERR_INVALID);
    assert_status(rmh_remote_create_on(&good, NULL), RMH_ERR_INVALID);
    assert_ok(rmh_remote_create_on(&good, &remote));
    rmh_descriptor_t descriptor = {0};
    assert_status(rmh_resolve_key(remote, &descriptor, 0, 0, 0, NULL), RMH_ERR_INVALID);
    assert_status(rmh_resolve_key(remote, NULL, 0, 0, 0, &(rmh_keyed_target_t){0}),
                  RMH_ERR_INVALID);
    rmh_remote_destroy(remote);
}

/* News of version 2, with a ring and pool 3; and a descriptor of 100 bytes at 0x1040 in that pool.
 */
static const unsigned char news_sample[] = {
    0x4e, 0x02, 0x00, 0x00, 0xf3, 0x46, 0xb8, 0x69, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33, 0x22,
    0x11, 0x02, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x05, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x28, 0x00, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x10, 0x00, 0x00, 0x7f, 0x00, 0x00,
    0x02, 0x00, 0x00, 0x00, 0x09, 0x00, 0x00, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x01, 0x00,
    0x00, 0x11, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x03, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x20, 0x00, 0x00,
    0x7f, 0x00, 0x00, 0x00, 0x00, 0x20, 0x00, 0x00, 0x00, 0x00, 0x00, 0x4b, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x03, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x00, 0x20, 0x00, 0x00, 0x7f, 0x00, 0x00, 0x6b, 0x65, 0x79, 0x01, 0x00, 0x00,
    0x00, 0x00, 0x01, 0x00, 0x00, 0x22, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x03, 0x00, 0x00, 0x00, 0x02, 0x00, 0x00, 0x00, 0x33,
    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x20, 0x00, 0x00, 0x7f, 0x00, 0x00,
};
static const rmh_descriptor_t descriptor_sample = {{
    0x44, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x88, 0x77, 0x66, 0x55, 0x44, 0x33, 0x22, 0x11,
    0x03, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x40, 0x10, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x64, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
}};

static void kept_sample_of_version_2_still_opens(void **state)
{
    (void)state;
    struct wire wire = {.nic = 1};
    rmh_remote_t *remote = table_on(&wire, KIND);
    unsigned char ack[RMH_ACK_BYTES];
    size_t length;
    unsigned char later[sizeof news_sample];
    memcpy(later, news_sample, sizeof later);
    later[1] = 3;
    assert_status(rmh_remote_apply(remote, later, sizeof later, ack, &length), RMH_ERR_INVALID);
    assert_error_mentions("version 3");
    later[1] = 1;
    assert_status(rmh_remote_apply(remote, later, sizeof later, ack, &length), RMH_ERR_INVALID);

    assert_ok(rmh_remote_apply(remote, news_sample, sizeof news_sample, ack, &length));
    rmh_keyed_target_t target;
    assert_ok(rmh_resolve_key(remote, &descriptor_sample, 0, 100, 1, &target));
    assert_true(target.address == 0x1040 && target.key == 0x22);
    assert_ok(rmh_resolve_key(remote, &descriptor_sample, 0, 100, 3, &target));
    assert_true(target.address == 0x7f0000201040 && target.key == 0x33 && !target.packed);
    assert_ok(rmh_resolve_key(remote, &descriptor_sample, 0, 100, 0, &target));
    assert_true(target.packed_length == 3 && memcmp(target.packed, "key", 3) == 0);
    assert_status(rmh_resolve_key(remote, &descriptor_sample, 0, 100, 2, &target), RMH_ERR_INVALID);
    rmh_remote_destroy(remote);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peer_follows_growth_and_trim_on_every_nic),
        cmocka_unit_test(refused_and_repeated_frees_never_overrun_the_ring),
        cmocka_unit_test(news_without_the_tables_key_is_refused),
        cmocka_unit_test(bad_arguments_and_failed_rings_add_no_peer),
        cmocka_unit_test(kept_sample_of_version_2_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
