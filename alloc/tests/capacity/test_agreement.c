/*
 * A model test of the question "will it fit?". Under random flags and limits, every call that
 * answers it must agree with the others, and with what an allocation then does.
 *
 * There is one thread, so nothing excuses a wrong answer.
 */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/peers.h"
#include "support/random.h"

#include <inttypes.h>
#include <string.h>

enum {
    HEAPS = 150,
    STEPS = 200,
    BATCH_MAX = 48,
    PEERS = 2,
    TURNS_MAX = 8, /* of a progress loop, for any one request */
};

typedef struct request {
    size_t size;
    size_t alignment;
    unsigned flags;
    size_t count;
} request_t;

static random_t dice;

static struct model {
    unsigned number;
    unsigned step;
    rmh_config_t config;
    fake_provider_t fake;
    rmh_heap_t *heap;
    blocks_t blocks;
    rmh_peer_t *peers[PEERS];
    request_t request; /* the latest */
    request_t parked;  /* waits for the notice, unless its count is 0 */
} model;

/* What the run has met, to show that the checks were not idle. */
static struct {
    size_t answers[RMH_ERR_IO + 1];
    size_t notices;
    size_t waits_for_peers;
} seen;

#define expect(condition) ((condition) ? (void)0 : disagree(#condition, __LINE__))

static void disagree(const char *condition, int line)
{
    const rmh_config_t *config = &model.config;
    const request_t *request = &model.request;
    print_error("heap %u, step %u: flags %#" PRIx64 ", initial_bytes %zu, max_bytes %zu, "
                "max_pool_bytes %zu, max_pools %zu, headroom_bytes %zu, spare_bytes %zu\n",
                model.number, model.step, config->flags, config->initial_bytes, config->max_bytes,
                config->max_pool_bytes, config->max_pools, config->headroom_bytes,
                config->spare_bytes);
    print_error("provider: %zu of %zu bytes; request: %zu of %zu bytes, aligned to %zu, flags %#x; "
                "parked: %zu bytes, flags %#x\nlast error: %s\n",
                model.fake.bytes, model.fake.limit_bytes, request->count, request->size,
                request->alignment, request->flags, model.parked.size, model.parked.flags,
                rmh_last_error());
    fail_msg("line %d expects %s", line, condition);
}

static bool one_in(size_t chances)
{
    return random_below(&dice, chances) == 0;
}

static bool has_flag(uint64_t flag)
{
    return model.config.flags & flag;
}

static bool may_wait(request_t request)
{
    return !(request.flags & RMH_NO_WAIT) && !has_flag(RMH_MAINTAINED);
}

static bool provider_has_a_limit(void)
{
    return model.fake.limit_bytes != SIZE_MAX;
}

static bool pools_wait_for_peers(void)
{
    return stats_of(model.heap).registered_bytes < model.fake.bytes;
}

static void peers_catch_up(void)
{
    for (size_t i = 0; i < PEERS; i++) {
        if (model.peers[i]) {
            peer_catch_up(model.peers[i]);
        }
    }
}

static request_t random_request(size_t count)
{
    size_t size =
        one_in(2) ? random_size(&dice, 22) : random_below(&dice, MIB << random_below(&dice, 6)) + 1;
    model.request = (request_t){.size = size, .flags = one_in(4) ? RMH_NO_WAIT : 0, .count = count};
    return model.request;
}

/* Whether the settings, and the state of the heap, allow this answer at all. */
static void check_answer(request_t request, rmh_status_t status)
{
    const rmh_config_t *config = &model.config;
    seen.answers[status]++;
    switch (status) {
    case RMH_OK:
        break;
    case RMH_ERR_FULL:
        expect(config->max_bytes || config->max_pools);
        expect(!has_flag(RMH_RECYCLE_POOLS) || model.blocks.count > 0 || request.count > 1);
        break;
    case RMH_ERR_TOO_BIG:
        expect(config->max_bytes || config->max_pool_bytes);
        break;
    case RMH_ERR_AGAIN:
        expect(!has_flag(RMH_FIXED));
        expect(!may_wait(request) || pools_wait_for_peers());
        seen.waits_for_peers += may_wait(request);
        break;
    default:
        expect(status == model.fake.refusal && provider_has_a_limit());
    }
}

/* Keeps a single block, and frees a batch again. */
static rmh_status_t allocate(request_t request)
{
    void *addresses[BATCH_MAX];
    size_t attempts = model.fake.attempts;
    size_t released = model.fake.released;
    rmh_status_t status = request.count == 1
                              ? blocks_alloc(&model.blocks, model.heap, request.size,
                                             request.alignment, request.flags)
                              : rmh_alloc_batch(model.heap, request.size, request.alignment,
                                                request.flags, request.count, addresses);
    expect(may_wait(request) || model.fake.attempts == attempts);
    expect((may_wait(request) && has_flag(RMH_RECYCLE_POOLS)) || model.fake.released == released);
    check_answer(request, status);
    if (status == RMH_OK && request.count > 1) {
        assert_ok(rmh_free_batch(model.heap, request.count, addresses));
    }
    return status;
}

/* With maintenance and peers that answer, RMH_ERR_AGAIN does not last. */
static void see_through(request_t request)
{
    for (int turn = 0; turn < TURNS_MAX; turn++) {
        peers_catch_up();
        rmh_status_t maintained = rmh_maintain(model.heap);
        if (allocate(request) != RMH_ERR_AGAIN ||
            (maintained == model.fake.refusal && !has_flag(RMH_MAINTAINED))) {
            return;
        }
    }
    expect(!"an end to RMH_ERR_AGAIN");
}

static void on_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    if (event != RMH_EVENT_ROOM) {
        return;
    }
    expect(model.parked.count != 0);
    model.parked.count = 0;
    seen.notices++;
    expect(rmh_fits(model.heap, model.parked.size, 0) != RMH_ERR_FULL);
}

static void park(request_t request)
{
    model.parked = request;
    expect(rmh_notify_room(model.heap, request.size) == RMH_OK);
}

/* A sender that is still parked must be refused again. */
static void check_parked_sender(void)
{
    request_t parked = model.parked;
    if (parked.count != 0) {
        expect(rmh_fits(model.heap, parked.size, 0) != RMH_OK);
    }
    if (model.parked.count != 0 && one_in(4)) {
        expect(allocate(parked) != RMH_OK);
    }
}

static void ask_then_allocate(void)
{
    request_t request = random_request(1);
    request.alignment = model.request.alignment =
        one_in(8) ? (size_t)64 << random_below(&dice, 16) : 0;
    size_t attempts = model.fake.attempts;
    rmh_status_t said = rmh_fits(model.heap, request.size, request.alignment);
    expect(model.fake.attempts == attempts);

    rmh_status_t got = allocate(request);
    if (said == RMH_ERR_AGAIN) {
        expect(got != RMH_ERR_FULL && got != RMH_ERR_TOO_BIG);
    } else {
        expect(got == said);
        expect(model.fake.attempts == attempts);
    }
    if (got == RMH_ERR_FULL) {
        expect(strstr(rmh_last_error(), " in use") &&
               strstr(rmh_last_error(), "longest free run is"));
        expect(model.blocks.count > 0 || !strstr(rmh_last_error(), "free blocks"));
    }

    bool may_park = got != RMH_OK && got != RMH_ERR_TOO_BIG && request.alignment == 0;
    if (may_park && model.parked.count == 0 && one_in(2)) {
        park(request);
    } else if (got == RMH_ERR_AGAIN && one_in(2)) {
        see_through(request);
    }
}

/* The message advises a trim exactly where a trim helps. */
static void follow_the_advice_to_trim(void)
{
    request_t request = random_request(1);
    if (allocate(request) == RMH_ERR_FULL) {
        bool advised = strstr(rmh_last_error(), "rmh_trim");
        bool needs_frees_too = strstr(rmh_last_error(), "free blocks");
        rmh_trim(model.heap, 0);
        bool helped = rmh_fits(model.heap, request.size, 0) != RMH_ERR_FULL;
        expect(advised || !helped);
        expect(!advised || helped || needs_frees_too);
    }
}

static void reserve_then_allocate(void)
{
    request_t request = random_request(one_in(2) ? 1 : 1 + random_below(&dice, BATCH_MAX));
    rmh_status_t said = rmh_fits(model.heap, request.size, 0);
    rmh_status_t reserved = rmh_reserve(model.heap, request.size, request.count);
    expect(reserved != RMH_ERR_AGAIN || pools_wait_for_peers());
    if (said == RMH_ERR_FULL || said == RMH_ERR_TOO_BIG) {
        expect(reserved == said || (request.count > 1 && reserved == RMH_ERR_TOO_BIG));
    } else if (request.count == 1) {
        expect(reserved != RMH_ERR_FULL && reserved != RMH_ERR_TOO_BIG);
        expect(said != RMH_OK || reserved == RMH_OK);
    }

    size_t attempts = model.fake.attempts;
    rmh_status_t got = allocate(request);
    expect((got == RMH_ERR_TOO_BIG) == (reserved == RMH_ERR_TOO_BIG));
    if (reserved == RMH_OK) {
        /* At the provider's limit, an allocation asks it before it takes a block of a larger class.
         */
        expect(got == RMH_OK && (model.fake.attempts == attempts || provider_has_a_limit()));
    } else if (reserved == RMH_ERR_FULL) {
        expect(got != RMH_OK);
    }
}

static void allocate_a_batch(void)
{
    request_t request = random_request(2 + random_below(&dice, BATCH_MAX - 1));
    rmh_status_t said = rmh_fits(model.heap, request.size, 0);
    rmh_status_t got = allocate(request);
    expect(said != RMH_ERR_FULL || got == RMH_ERR_FULL || got == RMH_ERR_TOO_BIG);
    expect(said != RMH_ERR_TOO_BIG || got == RMH_ERR_TOO_BIG);
    if (got == RMH_ERR_AGAIN) {
        see_through(request);
    }
}

static void free_some(void)
{
    size_t count = one_in(8) ? model.blocks.count : random_below(&dice, model.blocks.count / 2 + 2);
    for (; count > 0 && model.blocks.count > 0; count--) {
        blocks_free_at(&model.blocks, model.heap, random_below(&dice, model.blocks.count));
    }
}

/* Maintenance leaves a sender parked only if the heap is full, or the provider refuses. */
static void maintain(void)
{
    rmh_status_t status = rmh_maintain(model.heap);
    expect(status == RMH_OK || (status == model.fake.refusal && provider_has_a_limit()));
    if (model.parked.count == 0 || provider_has_a_limit() || one_in(2)) {
        return;
    }
    for (int turn = 0; turn < TURNS_MAX; turn++) {
        peers_catch_up();
        expect(rmh_maintain(model.heap) == RMH_OK);
    }
    expect(model.parked.count == 0 || rmh_fits(model.heap, model.parked.size, 0) == RMH_ERR_FULL);
}

static void trim(void)
{
    rmh_trim(model.heap, one_in(2) ? 0 : random_below(&dice, model.fake.bytes + 1));
}

static void move_a_peer(void)
{
    rmh_peer_t **peer = &model.peers[random_below(&dice, PEERS)];
    if (!*peer) {
        *peer = one_in(3) ? peer_told_of_pools(model.heap) : NULL;
    } else if (one_in(3)) {
        rmh_peer_drop(*peer);
        *peer = NULL;
    } else {
        peer_catch_up(*peer);
    }
}

static rmh_config_t random_config(void)
{
    rmh_config_t config = CONFIG(.on_event = on_event);
    config.flags |= one_in(2) ? RMH_RECYCLE_POOLS : 0;
    config.flags |= one_in(3) ? RMH_MAINTAINED : 0;
    config.flags |= one_in(4) ? RMH_NO_CACHE : 0;
    config.flags |= one_in(4) ? RMH_NO_MEMBARRIER : 0;
    config.flags |= one_in(8) ? RMH_CHECKED : 0;
    config.max_bytes = one_in(5) ? 0 : (8 + random_below(&dice, 57)) * MIB;
    config.max_pool_bytes = one_in(4) ? (2 + random_below(&dice, 7)) * MIB : 0;
    config.max_pools = one_in(4) ? 3 + random_below(&dice, 4) : 0;
    config.initial_bytes = one_in(3) ? (1 + random_below(&dice, 4)) * MIB : 0;
    config.spare_bytes = one_in(3) ? (1 + random_below(&dice, 4)) * MIB : 0;
    config.headroom_bytes = one_in(6) ? MIB : 0;
    if (config.max_bytes && one_in(10)) {
        config = CONFIG(.on_event = on_event, .max_bytes = config.max_bytes,
                        .flags = RMH_FIXED | (config.flags & RMH_NO_CACHE));
    }
    return config;
}

static void drive_one_heap(unsigned number)
{
    static void (*const MOVES[])(void) = {
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        ask_then_allocate,
        reserve_then_allocate,
        allocate_a_batch,
        follow_the_advice_to_trim,
        free_some,
        free_some,
        maintain,
        trim,
        move_a_peer,
    };
    model = (struct model){.number = number, .config = random_config()};
    model.heap = heap_open(&model.fake, model.config);
    if (one_in(4)) {
        model.fake.limit_bytes = model.fake.bytes + (4 + random_below(&dice, 40)) * MIB;
        model.fake.refusal = one_in(2) ? RMH_ERR_REGISTER : RMH_ERR_NO_MEMORY;
    }
    for (; model.step < STEPS; model.step++) {
        MOVES[random_below(&dice, COUNT_OF(MOVES))]();
        check_parked_sender();
        expect(!model.config.max_bytes || model.fake.peak_bytes <= model.config.max_bytes);
    }
    assert_ok(rmh_check(model.heap));

    blocks_free_all(&model.blocks, model.heap);
    for (size_t i = 0; i < PEERS; i++) {
        if (model.peers[i]) {
            rmh_peer_drop(model.peers[i]);
        }
    }
    rmh_trim(model.heap, 0);
    rmh_maintain(model.heap);
    expect(model.parked.count == 0 || provider_has_a_limit());
    heap_close(model.heap, &model.fake);
}

static void all_calls_agree_on_whether_a_request_can_be_served(void **state)
{
    (void)state;
    dice = random_from_environment();
    for (unsigned number = 0; number < HEAPS; number++) {
        drive_one_heap(number);
    }
    const rmh_status_t answers[] = {RMH_OK,        RMH_ERR_FULL,     RMH_ERR_TOO_BIG,
                                    RMH_ERR_AGAIN, RMH_ERR_REGISTER, RMH_ERR_NO_MEMORY};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        assert_true(seen.answers[answers[i]] > 0);
    }
    assert_true(seen.notices > 0 && seen.waits_for_peers > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_calls_agree_on_whether_a_request_can_be_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
