/* Each protection domain gets a key of its own for every pool, or none of them gets one. */
#include "alloc/tools/probe.h"
#include "device.h"
#include "peer.h"
#include "support/fixture.h"
#include "wire.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const unsigned TWO_FULL[] = {FULL_ACCESS, FULL_ACCESS};

static rmh_keyed_target_t word_at(const rmh_heap_t *heap, const void *address, size_t registration)
{
    const rmh_keys_t *keys = rmh_keys_of(heap, address, registration);
    uint64_t offset = (uintptr_t)address - (uintptr_t)rmh_region_of(heap, address)->base;
    return (rmh_keyed_target_t){keys->remote_base + offset, keys->remote_key,
                                .length = sizeof(uint64_t)};
}

/* One transfer of `word`, on a new wire to that domain. */
static enum ibv_wc_status transfer(size_t domain, enum ibv_wr_opcode opcode,
                                   rmh_keyed_target_t target, uint64_t *word)
{
    struct wire wire = wire_open(domains[domain]);
    wire.words[0] = *word;
    assert_int_equal(wire_post(&wire, opcode, 0, target), 0);
    enum ibv_wc_status status = wire_wait(wire.peer).status;
    *word = wire.words[0];
    wire_close(&wire);
    return status;
}

static bool allows(size_t domain, enum ibv_wr_opcode opcode, rmh_keyed_target_t target)
{
    enum ibv_wc_status status = transfer(domain, opcode, target, &(uint64_t){0});
    assert_true(status == IBV_WC_SUCCESS || status == IBV_WC_REM_ACCESS_ERR);
    return status == IBV_WC_SUCCESS;
}

static void assert_reaches(const rmh_heap_t *heap, uint64_t *address, size_t domain)
{
    uint64_t word = ~*address;
    uint64_t sent = word;
    rmh_keyed_target_t target = word_at(heap, address, domain);
    assert_int_equal(transfer(domain, IBV_WR_RDMA_WRITE, target, &word), IBV_WC_SUCCESS);
    assert_int_equal(*address, sent);
    *address = sent + 1;
    assert_int_equal(transfer(domain, IBV_WR_RDMA_READ, target, &word), IBV_WC_SUCCESS);
    assert_int_equal(word, sent + 1);
}

static void close_heap(rmh_heap_t *heap)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_int_equal(pinned_bytes(), 0);
}

static void each_of_sixteen_domains_has_its_own_key(void **state)
{
    (void)state;
    unsigned access[DOMAINS];
    for (size_t i = 0; i < DOMAINS; i++) {
        access[i] = FULL_ACCESS;
    }
    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, DOMAINS, access);
    uint64_t *words = must_alloc_block(heap, 64 * KIB).address;
    assert_int_equal(pinned_bytes(), DOMAINS * stats_of(heap).registered_bytes);
    for (size_t i = 0; i < DOMAINS; i++) {
        const rmh_keys_t *keys = rmh_keys_of(heap, words, i);
        const struct ibv_mr *mr = keys->handle;
        assert_ptr_equal(mr->pd, domains[i]);
        assert_int_equal(keys->local_key, mr->lkey);
        assert_reaches(heap, &words[500 * i], i);
    }
    assert_false(allows(DEVICES, IBV_WR_RDMA_READ, word_at(heap, words, 0)));
    close_heap(heap);
}

static void each_domain_enforces_its_own_access(void **state)
{
    (void)state;
    const unsigned access[] = {
        0,
        IBV_ACCESS_REMOTE_READ,
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_RELAXED_ORDERING,
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
    };
    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, COUNT_OF(access), access);
    void *address = must_alloc_block(heap, 64).address;
    for (size_t i = 0; i < COUNT_OF(access); i++) {
        rmh_keyed_target_t target = word_at(heap, address, i);
        assert_int_equal(allows(i, IBV_WR_RDMA_READ, target), i == 1);
        assert_int_equal(allows(i, IBV_WR_RDMA_WRITE, target), i == 2);
        assert_int_equal(allows(i, IBV_WR_ATOMIC_FETCH_AND_ADD, target), i == 3);
    }
    close_heap(heap);
}

static void zero_based_keys_take_offsets(void **state)
{
    (void)state;
    const unsigned access[] = {FULL_ACCESS, FULL_ACCESS | IBV_ACCESS_ZERO_BASED};
    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, 2, access);
    rmh_block_t block = must_alloc_block(heap, 64 * KIB);
    assert_int_equal(block.region->keys[0].remote_base, (uintptr_t)block.region->base);
    assert_int_equal(block.region->keys[1].remote_base, 0);
    assert_reaches(heap, (uint64_t *)block.address + 1000, 1);
    close_heap(heap);
}

static void trim_revokes_and_unpins_on_every_domain(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, 2, TWO_FULL);
    rmh_block_t kept = must_alloc_block(heap, 64);
    void *freed = must_alloc_block(heap, kept.region->length + MIB).address;
    rmh_keyed_target_t targets[] = {word_at(heap, freed, 0), word_at(heap, freed, 1)};
    assert_ok(rmh_free(heap, freed));
    assert_true(allows(0, IBV_WR_RDMA_WRITE, targets[0]));
    assert_true(rmh_trim(heap, 0) > MIB);
    assert_int_equal(pinned_bytes(), 2 * kept.region->length);
    for (size_t i = 0; i < 2; i++) {
        assert_false(allows(i, IBV_WR_RDMA_WRITE, targets[i]));
        assert_reaches(heap, kept.address, i);
    }
    close_heap(heap);
}

static void refusal_by_the_second_domain_undoes_the_first(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, 2, TWO_FULL);
    limit_pinning(12 * MIB);
    assert_status(try_alloc(heap, 8 * MIB, 0, 0), RMH_ERR_REGISTER);
    print_message("%s\n", rmh_last_error());
    assert_error_mentions("registration 1: cannot register 8 MiB");
    assert_error_mentions("RLIMIT_MEMLOCK");
    assert_error_mentions("ulimit -l");
    assert_int_equal(pinned_bytes(), 0);

    while (rmh_alloc(heap, 256 * KIB)) {
    }
    assert_in_range(pinned_bytes(), 11 * MIB, 12 * MIB);
    assert_int_equal(pinned_bytes(), 2 * stats_of(heap).registered_bytes);

    limit_pinning(0);
    assert_status(try_alloc(heap, 8 * MIB, 0, 0), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("RLIMIT_MEMLOCK is 0");
    limit_pinning(SIZE_MAX);
    assert_ok(try_alloc(heap, 8 * MIB, 0, 0));
    close_heap(heap);
}

static void other_refusals_do_not_blame_the_limit(void **state)
{
    (void)state;
    rmh_registration_t registration;
    assert_status(rmh_verbs_registration(domains[0], IBV_ACCESS_ON_DEMAND, &registration),
                  RMH_ERR_UNSUPPORTED);
    assert_error_mentions("clear IBV_ACCESS_ON_DEMAND");

    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, 2, TWO_FULL);
    rmh_region_t range = {.length = MIB};
    range.base = mmap(NULL, MIB, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(range.base != MAP_FAILED);
    assert_status(rmh_adopt(heap, &range, 0), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("cannot pin these pages");
    require(mprotect(range.base, MIB, PROT_READ | PROT_WRITE) == 0);
    assert_ok(rmh_adopt(heap, &range, 0));
    assert_reaches(heap, must_alloc_block(heap, 64).address, 1);
    close_heap(heap);
    munmap(range.base, MIB);
}

static void *grow_and_trim(void *heap)
{
    for (size_t round = 0; round < 20; round++) {
        rmh_block_t block;
        require(rmh_alloc_block(heap, MIB + round * 64 * KIB, 0, 0, &block) == RMH_OK);
        for (size_t i = 0; i < 2; i++) {
            const struct ibv_mr *mr = block.region->keys[i].handle;
            require(mr->pd == domains[i] && mr->addr == block.region->base);
        }
        require(rmh_free(heap, block.address) == RMH_OK);
        rmh_trim(heap, 0);
    }
    return NULL;
}

static void threads_share_the_domains(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, 2, TWO_FULL);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        require(pthread_create(&threads[i], NULL, grow_and_trim, heap) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        require(pthread_join(threads[i], NULL) == 0);
    }
    close_heap(heap);
}

static void keys_survive_a_fork(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_on_domains(RMH_NO_UCX, 2, TWO_FULL);
    uint64_t *word = must_alloc_block(heap, 64).address;
    int ends[2];
    require(pipe(ends) == 0);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        close(ends[1]);
        _exit((int)read(ends[0], &(char){0}, 1));
    }
    *word = 1; /* a page that was shared with the child would now part from the device's */
    assert_reaches(heap, word, 0);
    close(ends[0]);
    close(ends[1]);
    require(waitpid(child, NULL, 0) == child);
    close_heap(heap);
}

static void ucx_and_verbs_reach_the_same_block(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_on_domains(0, 2, TWO_FULL);
    rmh_block_t block = must_alloc_block(heap, 64);
    struct peer peer;
    peer_open(&peer, heap);
    ucp_rkey_h key = peer_unpack(&peer, block.region);
    for (size_t i = 0; i < 2; i++) {
        uint64_t word = 0;
        assert_int_equal(peer_put(&peer, 42 + i, block.address, key), UCS_OK);
        assert_int_equal(transfer(i, IBV_WR_RDMA_READ, word_at(heap, block.address, i), &word), 0);
        assert_int_equal(word, 42 + i);
    }
    ucp_rkey_destroy(key);
    peer_close(&peer);
    close_heap(heap);
}

static void try_device(void *count, const char *device, const rmh_registration_t *registration,
                       const char *problem)
{
    assert_memory_equal(device, "rxe", 3);
    assert_null(problem);
    rmh_heap_t *heap = heap_open_with(
        CONFIG(.flags = RMH_NO_UCX, .registrations = registration, .registration_count = 1));
    must_alloc_block(heap, 64);
    close_heap(heap);
    ++*(int *)count;
}

static void probe_finds_both_devices(void **state)
{
    (void)state;
    int count = 0;
    probe_verbs(try_device, &count);
    assert_int_equal(count, DEVICES);
}

int main(void)
{
    skip_without_verbs();
    drop_cap_ipc_lock();
    domains_open();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_of_sixteen_domains_has_its_own_key),
        cmocka_unit_test(each_domain_enforces_its_own_access),
        cmocka_unit_test(zero_based_keys_take_offsets),
        cmocka_unit_test(trim_revokes_and_unpins_on_every_domain),
        cmocka_unit_test(refusal_by_the_second_domain_undoes_the_first),
        cmocka_unit_test(other_refusals_do_not_blame_the_limit),
        cmocka_unit_test(threads_share_the_domains),
        cmocka_unit_test(keys_survive_a_fork),
        cmocka_unit_test(probe_finds_both_devices),
        cmocka_unit_test(ucx_and_verbs_reach_the_same_block),
    };
    return cmocka_run_group_tests(tests, NULL, domains_close);
}
