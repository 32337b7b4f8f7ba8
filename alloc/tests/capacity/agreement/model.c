/* Chooses requests, makes them, and checks what must hold for every answer. */
#include "model.h"

#include <inttypes.h>

random_t dice;
struct model model;
struct seen seen;

void disagree(const char *condition, const char *file, int line)
{
    const rmh_config_t *config = &model.config;
    const request_t *request = &model.request;
    print_error("heap %u, step %u: flags %#" PRIx64 ", initial_bytes %zu, max_bytes %zu, "
                "max_pool_bytes %zu, max_pools %zu, headroom_bytes %zu, spare_bytes %zu\n",
                model.number, model.step, config->flags, config->initial_bytes, config->max_bytes,
                config->max_pool_bytes, config->max_pools, config->headroom_bytes,
                config->spare_bytes);
    print_error("provider: %zu of %zu bytes, pools %zu past a boundary; %zu blocks are live\n",
                model.fake.bytes, model.fake.limit_bytes, model.fake.skew, model.blocks.count);
    print_error(
        "request: %zu of %zu bytes, aligned to %zu, flags %#x, capacity %zu, min_piece %zu; "
        "parked: %zu bytes, flags %#x\nlast error: %s\n",
        request->count, request->size, request->alignment, request->flags, request->capacity,
        request->min_piece, model.parked.size, model.parked.flags, rmh_last_error());
    fail_msg("%s:%d expects %s", file, line, condition);
}

bool one_in(size_t chances)
{
    return random_below(&dice, chances) == 0;
}

bool has_flag(uint64_t flag)
{
    return model.config.flags & flag;
}

bool may_wait(request_t request)
{
    return !(request.flags & RMH_NO_WAIT) && !has_flag(RMH_MAINTAINED);
}

bool provider_has_a_limit(void)
{
    return model.fake.limit_bytes != SIZE_MAX;
}

bool provider_refused(rmh_status_t status)
{
    return status == model.fake.refusal && provider_has_a_limit();
}

bool pools_wait_for_peers(void)
{
    return stats_of(model.heap).registered_bytes < model.fake.bytes;
}

bool depends_on_new_addresses(request_t request)
{
    size_t longest = model.config.max_pool_bytes
                         ? model.config.max_pool_bytes
                         : model.config.max_bytes - model.config.headroom_bytes;
    bool has_slack = (!model.config.max_pool_bytes && !model.config.max_bytes) ||
                     request.size + request.alignment <= longest;
    return request.alignment > 4 * KIB && !has_flag(RMH_FIXED) &&
           (request.count > 1 || request.capacity > 1 || !has_slack);
}

void peers_catch_up(void)
{
    for (size_t i = 0; i < PEERS; i++) {
        if (model.peers[i]) {
            peer_catch_up(model.peers[i]);
        }
    }
}

request_t random_request(size_t count)
{
    size_t size =
        one_in(2) ? random_size(&dice, 22) : random_below(&dice, MIB << random_below(&dice, 6)) + 1;
    model.request = (request_t){.size = size, .flags = one_in(4) ? RMH_NO_WAIT : 0, .count = count};
    return model.request;
}

request_t random_aligned_request(size_t count)
{
    random_request(count);
    model.request.alignment = one_in(3) ? (size_t)64 << random_below(&dice, 17) : 0;
    return model.request;
}

request_t random_vector(void)
{
    request_t *request = &model.request;
    random_aligned_request(1);
    request->size = one_in(3) ? (1 + random_below(&dice, 48)) * MIB : request->size;
    request->capacity = 1 + random_below(&dice, PIECES_MAX);
    request->min_piece = one_in(2) ? random_size(&dice, 23) : 0;
    return *request;
}

void check_answer(request_t request, rmh_status_t status)
{
    const rmh_config_t *config = &model.config;
    seen.answers[status]++;
    switch (status) {
    case RMH_OK:
        break;
    case RMH_ERR_FULL:
        expect(config->max_bytes || config->max_pools || depends_on_new_addresses(request));
        expect(!has_flag(RMH_RECYCLE_POOLS) || model.blocks.count > 0 || request.count > 1 ||
               depends_on_new_addresses(request));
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
        expect(provider_refused(status));
    }
}

static rmh_status_t try_batch(request_t request)
{
    void *addresses[BATCH_MAX];
    rmh_status_t status = rmh_alloc_batch(model.heap, request.size, request.alignment,
                                          request.flags, request.count, addresses);
    if (status == RMH_OK) {
        assert_ok(rmh_free_batch(model.heap, request.count, addresses));
    }
    return status;
}

static rmh_status_t try_vector(request_t request)
{
    rmh_block_t pieces[PIECES_MAX];
    rmh_status_t status =
        rmh_alloc_vector(model.heap, request.size, request.alignment, request.min_piece,
                         request.flags, pieces, request.capacity, &model.pieces);
    expect((status == RMH_OK) == (model.pieces != 0) && model.pieces <= request.capacity);
    size_t alignment = request.alignment ? request.alignment : 1;
    size_t bytes = 0;
    for (size_t i = 0; i < model.pieces; i++) {
        bytes += pieces[i].size;
        expect((uintptr_t)pieces[i].address % alignment == 0);
        if (i + 1 == model.pieces) {
            expect(bytes >= request.size);
        } else {
            expect(bytes < request.size);
            expect(pieces[i].size >= request.min_piece && pieces[i].size % alignment == 0);
        }
        assert_ok(rmh_free(model.heap, pieces[i].address));
    }
    return status;
}

rmh_status_t allocate(request_t request)
{
    size_t attempts = model.fake.attempts;
    size_t released = model.fake.released;
    rmh_status_t status;
    if (request.capacity != 0) {
        status = try_vector(request);
    } else if (request.count > 1) {
        status = try_batch(request);
    } else {
        status =
            blocks_alloc(&model.blocks, model.heap, request.size, request.alignment, request.flags);
    }
    expect(may_wait(request) || model.fake.attempts == attempts);
    expect((may_wait(request) && has_flag(RMH_RECYCLE_POOLS)) || model.fake.released == released);
    check_answer(request, status);
    return status;
}

rmh_status_t see_through(request_t request)
{
    size_t turns = request.capacity != 0 ? VECTOR_TURNS_MAX : TURNS_MAX;
    for (size_t turn = 0; turn < turns; turn++) {
        peers_catch_up();
        rmh_status_t maintained = rmh_maintain(model.heap);
        rmh_status_t status = allocate(request);
        if (status != RMH_ERR_AGAIN) {
            return status;
        }
        if (provider_refused(maintained) && !has_flag(RMH_MAINTAINED)) {
            return maintained;
        }
    }
    expect(!"an end to RMH_ERR_AGAIN");
    return RMH_ERR_AGAIN;
}
