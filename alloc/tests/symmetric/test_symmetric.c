/* The symmetric heap between real processes, with no MPI. */
#include "ranks.h"
#include "support/check.h"
#include "support/random.h"
#include "support/workers.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>

#define gives(call, status)                                                                        \
    require((call) == (status) || !fprintf(stderr, "%s\n", rmh_last_error()))
#define works(call) gives(call, RMH_OK)
#define mentions(text) require(strstr(rmh_last_error(), text))

/* These two stand in front of UCX's own, to make one rank fail. */
static size_t longest_mapping = SIZE_MAX;
static bool refuse_keys;

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    __typeof__(ucp_mem_map) *real = dlsym(RTLD_NEXT, "ucp_mem_map");
    return params->length > longest_mapping ? UCS_ERR_IO_ERROR : real(context, params, memh_p);
}

ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void *rkey_buffer, ucp_rkey_h *rkey_p)
{
    __typeof__(ucp_ep_rkey_unpack) *real = dlsym(RTLD_NEXT, "ucp_ep_rkey_unpack");
    return refuse_keys ? UCS_ERR_NO_MEMORY : real(ep, rkey_buffer, rkey_p);
}

static rmh_symmetric_config_t config;
static rmh_symmetric_t *heap;

static bool all_have(uint64_t value)
{
    uint64_t all[RANKS];
    config.allgather(config.allgather_context, &value, all, sizeof value,
                     rmh_symmetric_worker(heap));
    return memcmp(all, all + 1, sizeof all - sizeof *all) == 0;
}

static uint64_t offset_of(const void *address)
{
    return rmh_symmetric_offset(heap, address);
}

/* Returns when every rank has made its put. */
static void put(int rank, uint64_t offset, const void *bytes, size_t length)
{
    rmh_target_t target;
    works(rmh_symmetric_resolve(heap, rank, offset, length, &target));
    void *request = ucp_put_nbx(rmh_symmetric_endpoint(heap, rank), bytes, length, target.address,
                                target.rkey, &(ucp_request_param_t){0});
    require(!UCS_PTR_IS_ERR(request));
    works(rmh_symmetric_barrier(heap));
    if (request) {
        ucp_request_free(request);
    }
    const char *transports = getenv("UCX_TLS");
    require(target.pointer || !transports || !strstr(transports, "sysv"));
    require(!target.pointer || memcmp(target.pointer, bytes, length) == 0);
    works(rmh_symmetric_barrier(heap));
}

static int neighbour(int distance)
{
    return (config.rank + RANKS + distance) % RANKS;
}

/* A new block has one offset everywhere, and its last word can be written from another rank. */
static void *allocate_in_step(size_t size)
{
    static int round;
    rmh_block_t block;
    works(rmh_symmetric_alloc(heap, size, 0, 0, &block));
    require(block.size >= size && all_have(offset_of(block.address)));
    require(rmh_symmetric_owner(heap, offset_of(block.address)) == RMH_EVERY_RANK);
    int *last = (int *)((char *)block.address + size) - 1;
    int mark = ++round * RANKS + config.rank;
    put(neighbour(1), offset_of(last), &mark, sizeof mark);
    require(*last == round * RANKS + neighbour(-1));
    return block.address;
}

static void fail_to_grow(void)
{
    void *before = allocate_in_step(MIB);
    rmh_block_t block;
    for (int culprit = 0; culprit < RANKS; culprit++) {
        char blame[32];
        snprintf(blame, sizeof blame, "rank %d: cannot", culprit);
        longest_mapping = config.rank == culprit ? 0 : SIZE_MAX;
        gives(rmh_symmetric_grow(heap, 2 * MIB), RMH_ERR_REGISTER);
        mentions(blame);
        gives(rmh_symmetric_alloc(heap, 5 * MIB, 0, 0, &block), RMH_ERR_REGISTER);
        gives(rmh_symmetric_realloc(heap, before, 5 * MIB, 0, 0, &block), RMH_ERR_REGISTER);
        longest_mapping = SIZE_MAX;
        refuse_keys = config.rank == culprit;
        gives(rmh_symmetric_grow(heap, 2 * MIB), RMH_ERR_NO_MEMORY);
        mentions(blame);
        refuse_keys = false;
        require(rmh_symmetric_owner(heap, 4 * MIB) == RMH_NO_RANK);
        works(rmh_symmetric_free(heap, allocate_in_step(64)));
    }
    works(rmh_symmetric_free(heap, before));
}

static void one_rank_fails_to_grow(rmh_symmetric_config_t given)
{
    config = given;
    config.initial_bytes = 4 * MIB;
    config.max_bytes = 16 * MIB;
    longest_mapping = config.rank == 1 ? 0 : SIZE_MAX;
    gives(rmh_symmetric_create(&config, &heap), RMH_ERR_REGISTER);
    require(!heap);
    longest_mapping = SIZE_MAX;
    works(rmh_symmetric_create(&config, &heap));
    fail_to_grow();

    /* Where one rank cannot double the heap, all take the smaller step. */
    allocate_in_step(4 * MIB);
    longest_mapping = config.rank == 2 ? 2 * MIB : SIZE_MAX;
    require(offset_of(allocate_in_step(2 * MIB)) == 4 * MIB);
    require(rmh_symmetric_owner(heap, 6 * MIB) == RMH_NO_RANK);
    longest_mapping = SIZE_MAX;

    allocate_in_step(10 * MIB);
    rmh_block_t block;
    gives(rmh_symmetric_alloc(heap, MIB, 0, RMH_NO_WAIT, &block), RMH_ERR_AGAIN);
    gives(rmh_symmetric_alloc(heap, MIB, 0, 0, &block), RMH_ERR_FULL);
    gives(rmh_symmetric_alloc(heap, SIZE_MAX, 0, 0, &block), RMH_ERR_TOO_BIG);
    gives(rmh_symmetric_grow(heap, SIZE_MAX), RMH_ERR_TOO_BIG);
    gives(rmh_symmetric_destroy(heap, 0), RMH_ERR_BUSY);
    works(rmh_symmetric_destroy(heap, RMH_FORCE));
}

static void disagree(void)
{
    bool odd = config.rank == 1;
    char *first = allocate_in_step(64);
    char *second = allocate_in_step(64);
    rmh_block_t block;
    gives(rmh_symmetric_alloc(heap, odd ? 65 : 64, 0, 0, &block), RMH_ERR_INVALID);
    mentions("rank 0 gave 64 where rank 1 gave 65");
    gives(rmh_symmetric_alloc(heap, 64, 0, 0, odd ? NULL : &block), RMH_ERR_INVALID);
    gives(rmh_symmetric_alloc(heap, 64, 4 * MIB, 0, &block), RMH_ERR_INVALID);
    gives(odd ? rmh_symmetric_destroy(heap, RMH_FORCE) : rmh_symmetric_barrier(heap),
          RMH_ERR_INVALID);
    mentions("different collective calls");
    gives(rmh_symmetric_free(heap, odd ? first : second), RMH_ERR_INVALID);
    gives(rmh_symmetric_free(heap, odd ? (void *)&block : NULL), RMH_ERR_NOT_FOUND);
    gives(rmh_symmetric_free(heap, first + 8), RMH_ERR_NOT_LIVE);
    works(rmh_symmetric_free(heap, first));
    gives(rmh_symmetric_free(heap, first), RMH_ERR_NOT_LIVE);
    works(rmh_symmetric_free(heap, second));
}

static void reallocate(void)
{
    rmh_block_t block;
    works(rmh_symmetric_realloc(heap, NULL, MIB, 2 * MIB, 0, &block));
    char *first = block.address;
    require((uintptr_t)first % (2 * MIB) == 0);
    memset(first, 'a' + config.rank, MIB);
    works(rmh_symmetric_realloc(heap, first, 600 * KIB, 0, 0, &block));
    size_t kept = block.size;
    works(rmh_symmetric_realloc(heap, first, MIB - 1, 0, RMH_ZERO, &block));
    require(block.size == MIB && first[MIB - 1] == 0);
    require(block.address == first && kept < MIB && first[kept] == 0);
    works(rmh_symmetric_realloc(heap, first, 6 * MIB, 0, 0, &block));
    char *moved = block.address;
    require(moved != first && all_have((uintptr_t)moved) && block.region->base == moved);
    require(moved[0] == 'a' + config.rank && moved[kept - 1] == moved[0]);
    works(rmh_symmetric_free(heap, moved));
}

static void free_a_neighbours_block(void)
{
    rmh_descriptor_t *inbox = allocate_in_step(sizeof *inbox);
    char *mine = rmh_alloc(rmh_symmetric_slice(heap), 100);
    require(rmh_symmetric_owner(heap, offset_of(mine)) == config.rank);
    require(rmh_symmetric_address(heap, offset_of(mine)) == mine);
    require(!rmh_alloc(rmh_symmetric_slice(heap), config.slice_bytes));
    rmh_target_t target;
    gives(rmh_symmetric_resolve(heap, neighbour(1), offset_of(mine), 1, &target),
          RMH_ERR_NOT_FOUND);
    gives(rmh_symmetric_resolve(heap, config.rank, offset_of(mine), SIZE_MAX, &target),
          RMH_ERR_INVALID);
    gives(rmh_symmetric_resolve(heap, RANKS, 0, 1, &target), RMH_ERR_INVALID);
    works(rmh_symmetric_barrier(heap));

    rmh_descriptor_t loan;
    works(rmh_lend(rmh_symmetric_peer(heap, neighbour(1)), mine, 100, &loan));
    put(neighbour(1), offset_of(inbox), &loan, sizeof loan);
    rmh_descriptor_t borrowed = *inbox;
    works(rmh_symmetric_free(heap, inbox));
    gives(rmh_symmetric_destroy(heap, 0), RMH_ERR_BUSY);
    mentions("slice");
    rmh_status_t status;
    while ((status = rmh_remote_free(rmh_symmetric_remote(heap, neighbour(-1)), &borrowed)) ==
           RMH_ERR_AGAIN) {
        ucp_worker_progress(rmh_symmetric_worker(heap));
        sched_yield();
    }
    works(status);
}

static void ranks_share_one_range(rmh_symmetric_config_t given)
{
    config = given;
    config.max_bytes = 64 * MIB;
    config.slice_bytes = config.rank == 2 ? 4 * MIB : 2 * MIB;
    gives(rmh_symmetric_create(&config, &heap), RMH_ERR_INVALID);
    config.slice_bytes = 2 * MIB;
    config.max_loans = 4;
    config.flags = RMH_SAME_ADDRESS;
    /* Forked ranks would otherwise find the same address by themselves. */
    require(mmap(NULL, (size_t)(config.rank + 1) * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                 0) != MAP_FAILED);
    works(rmh_symmetric_create(&config, &heap));
    require(all_have((uintptr_t)rmh_symmetric_address(heap, 0)));

    rmh_symmetric_config_t clash = config;
    rmh_symmetric_t *second;
    clash.address = rmh_symmetric_address(heap, 0);
    gives(rmh_symmetric_create(&clash, &second), RMH_ERR_NO_MEMORY);
    mentions("in use");

    reallocate();
    disagree();
    free_a_neighbours_block();
    works(rmh_symmetric_destroy(heap, 0));
}

static uint64_t last_vote[12];
static bool cut_off;

static rmh_status_t gather_alone(void *context, const void *mine, void *all, size_t length,
                                 struct ucp_worker *worker)
{
    (void)context;
    (void)worker;
    memcpy(all, mine, length);
    if (length == sizeof last_vote) {
        memcpy(last_vote, mine, length);
    }
    return cut_off ? RMH_ERR_IO : RMH_OK;
}

static void the_allgather_fails(rmh_symmetric_config_t given)
{
    config = given;
    config.allgather = gather_alone;
    config.rank = config.ranks = 1;
    gives(rmh_symmetric_create(&config, &heap), RMH_ERR_INVALID);
    config.rank = 0;
    works(rmh_symmetric_create(&config, &heap));
    cut_off = true;
    gives(rmh_symmetric_grow(heap, 4096), RMH_ERR_IO);
    const uint64_t vote_of_version_1[12] = {1, 6, 4096};
    require(memcmp(last_vote, vote_of_version_1, sizeof last_vote) == 0);
    cut_off = false;
    gives(rmh_symmetric_barrier(heap), RMH_ERR_IO);
    works(rmh_symmetric_destroy(heap, RMH_FORCE));
}

enum {
    TURNS = 12,
    CALLS_PER_TURN = 8,
    SLOTS = 16
};

/* The same calls on every rank, and the offsets that they gave. */
struct script {
    random_t random;
    void *blocks[SLOTS];
    uint64_t digest;
};

static void *take_turn(void *argument)
{
    struct script *script = argument;
    for (int call = 0; call < CALLS_PER_TURN; call++) {
        void **slot = &script->blocks[random_below(&script->random, SLOTS)];
        rmh_block_t block;
        works(rmh_symmetric_free(heap, *slot));
        works(rmh_symmetric_alloc(heap, random_size(&script->random, 20), 0, 0, &block));
        *slot = block.address;
        script->digest = script->digest * 1000003 + offset_of(block.address);
    }
    return NULL;
}

/* Only this thread makes the calls, or else each rank changes threads at turns of its own. */
static uint64_t run_script(bool on_threads)
{
    struct script script = {.random = random_from_environment()};
    works(rmh_symmetric_create(&config, &heap));
    for (int turn = 0; turn < TURNS; turn++) {
        if (on_threads && turn % (config.rank + 2) != 0) {
            thread_join(thread_start(take_turn, &script));
        } else {
            take_turn(&script);
        }
    }
    require(all_have(script.digest));
    works(rmh_symmetric_destroy(heap, RMH_FORCE));
    return script.digest;
}

static void threads_take_turns(rmh_symmetric_config_t given)
{
    config = given;
    config.initial_bytes = 2 * MIB;
    config.max_bytes = 64 * MIB;
    uint64_t on_one_thread = run_script(false);
    require(run_script(true) == on_one_thread);
}

static void offsets_do_not_depend_on_the_threads_that_call(void **state)
{
    (void)state;
    assert_int_equal(ranks_run(threads_take_turns), 0);
}

static void ranks_stay_in_step_when_one_fails_to_grow(void **state)
{
    (void)state;
    assert_int_equal(ranks_run(one_rank_fails_to_grow), 0);
}

static void blocks_slices_and_loans_mean_the_same_on_every_rank(void **state)
{
    (void)state;
    assert_int_equal(ranks_run(ranks_share_one_range), 0);
}

static void a_failed_allgather_leaves_only_destroy(void **state)
{
    (void)state;
    assert_int_equal(ranks_run(the_allgather_fails), 0);
}

int main(void)
{
    setenv("UCX_NET_DEVICES", "lo", 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_stay_in_step_when_one_fails_to_grow),
        cmocka_unit_test(blocks_slices_and_loans_mean_the_same_on_every_rank),
        cmocka_unit_test(offsets_do_not_depend_on_the_threads_that_call),
        cmocka_unit_test(a_failed_allgather_leaves_only_destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
