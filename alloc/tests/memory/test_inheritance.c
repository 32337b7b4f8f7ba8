/* What a forked child inherits: memory of its own, and no hold on the parent's registrations. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/fake_registration.h"
#include "support/fixture.h"
#include "support/lone_rank.h"
#include "support/mappings.h"

enum {
    BYTES = 100000,
    MARK = 0x5a,
    HANG_SECONDS = 60,
};

static rmh_heap_t *heap;
static char *block;
static bool handler_writes;

static bool holds_only(const char *bytes, char value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, BYTES - 1) == 0;
}

/* Marks `block`, runs `body` in a child, and checks that the child lived and the mark is whole. */
static void fork_and_check(void (*body)(void))
{
    memset(block, MARK, BYTES);
    require(fflush(NULL) == 0);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL); /* or cmocka would go on to the next test */
        alarm(HANG_SECONDS);
        body();
        _exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child);
    assert_int_equal(status, 0);
    assert_true(holds_only(block, MARK));
}

static void clean_up(void)
{
    memset(block, ~MARK, BYTES);
    require(rmh_free(heap, block) == RMH_OK);
    rmh_trim(heap, 0);
    require(rmh_heap_destroy(heap, 0) == RMH_OK);
}

static void see_zeros_and_clean_up(void)
{
    require(holds_only(block, 0));
    clean_up();
}

static void see_a_copy_and_clean_up(void)
{
    require(holds_only(block, MARK));
    clean_up();
}

static void child_has_zeros_of_its_own_under_every_placement(void **state)
{
    (void)state;
    const uint64_t placements[] = {0, RMH_PLACE_HUGE, RMH_PLACE_EXPANDABLE, RMH_PLACE_GROUP,
                                   RMH_PLACE_LAZY | RMH_PLACE_NUMA};
    for (uint64_t flags = 0; flags <= RMH_NO_UCX; flags += RMH_NO_UCX) {
        for (size_t i = 0; i < COUNT_OF(placements); i++) {
            /* The cap keeps an expandable heap's range short: an emulator forks it page by page. */
            heap = heap_open_with(
                CONFIG(.flags = flags, .placement = placements[i], .max_bytes = 64 * MIB));
            block = must_alloc_block(heap, BYTES).address;
            fork_and_check(see_zeros_and_clean_up);
            if (!RMH_EMULATED && (flags || mapping_has_flag(block, "sh"))) {
                assert_true(mapping_has_flag(block, "dc")); /* so that fork() copies nothing */
            }
            assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        }
    }
}

static void adopted_range_is_replaced_unless_it_is_a_private_copy(void **state)
{
    (void)state;
    const struct {
        int sharing;
        int advice;
        void (*child)(void);
    } ranges[] = {
        {MAP_SHARED, MADV_NORMAL, see_zeros_and_clean_up},
        {MAP_PRIVATE, MADV_DONTFORK, see_zeros_and_clean_up}, /* as libibverbs leaves it */
        {MAP_PRIVATE, MADV_NORMAL, see_a_copy_and_clean_up},
    };
    if (RMH_EMULATED) {
        skip(); /* an emulator ignores the advice */
    }
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        void *base =
            mmap(NULL, MIB, PROT_READ | PROT_WRITE, ranges[i].sharing | MAP_ANONYMOUS, -1, 0);
        require(base != MAP_FAILED && madvise(base, MIB, ranges[i].advice) == 0);
        heap = heap_open_with(CONFIG(.flags = RMH_NO_UCX, .max_bytes = MIB));
        assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = base, .length = MIB}, RMH_REGISTERED));
        block = must_alloc_block(heap, BYTES).address;
        fork_and_check(ranges[i].child);
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        munmap(base, MIB);
    }
}

static pid_t parent;

static rmh_status_t acquire_shared(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    require(getpid() == parent);
    region->base = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    region->length = length;
    return region->base == MAP_FAILED ? RMH_ERR_NO_MEMORY : RMH_OK;
}

static void release_shared(void *context, const rmh_region_t *region)
{
    (void)context;
    require(getpid() == parent);
    munmap(region->base, region->length);
}

static void on_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context, (void)event, (void)region;
    require(getpid() == parent);
}

static fake_registration_t nic;
static rmh_peer_t *peer;

static void grow_drop_and_trim(void)
{
    size_t regions = nic.regions;
    require(try_alloc(heap, BYTES, 0, 0) == RMH_OK);
    require(try_alloc(heap, 64 * MIB, 0, 0) == RMH_ERR_UNSUPPORTED);
    require(strstr(rmh_last_error(), "forked child") != NULL);
    rmh_collect(heap);
    rmh_peer_drop(peer);
    require(rmh_peer_add(heap, 16, &peer) == RMH_ERR_UNSUPPORTED);
    clean_up();
    require(nic.regions == regions);
}

static void child_reaches_no_provider_registration_or_callback(void **state)
{
    (void)state;
    if (RMH_EMULATED) {
        skip();
    }
    rmh_provider_t shared = {
        .struct_size = sizeof shared, .acquire = acquire_shared, .release = release_shared};
    const rmh_provider_t *providers[] = {&shared, NULL};
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        rmh_registration_t registration = fake_registration(&nic, RMH_KIND_USER);
        heap = heap_open_with(CONFIG(.provider = providers[i], .registrations = &registration,
                                     .registration_count = 1, .on_event = on_event));
        block = must_alloc_block(heap, BYTES).address;
        assert_ok(rmh_peer_add_with(heap, RMH_ALL_REGISTRATIONS, 16, &peer));
        fork_and_check(grow_drop_and_trim);
        rmh_peer_drop(peer);
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    }
}

static void write_if_asked(void)
{
    if (handler_writes) {
        block[0] = 1;
    }
}

static void see_the_handlers_write(void)
{
    require(block[0] == 1);
}

static void fork_handler_that_is_older_than_the_heap_may_write_to_blocks(void **state)
{
    (void)state;
    heap = heap_open_with(CONFIG());
    block = must_alloc_block(heap, BYTES).address;
    handler_writes = true;
    fork_and_check(see_the_handlers_write);
    handler_writes = false;
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static rmh_symmetric_t *symmetric;

static void clean_up_as_no_rank(void)
{
    require(holds_only(block, 0));
    memset(block, ~MARK, BYTES);
    require(rmh_symmetric_barrier(symmetric) == RMH_ERR_UNSUPPORTED);
    require(rmh_symmetric_free(symmetric, block) == RMH_ERR_UNSUPPORTED);
    require(rmh_symmetric_destroy(symmetric, 0) == RMH_OK);
}

static void child_of_a_rank_has_zeros_and_takes_no_part(void **state)
{
    (void)state;
    assert_ok(
        rmh_symmetric_create(&LONE_RANK(.max_bytes = 8 * MIB, .slice_bytes = MIB), &symmetric));
    rmh_block_t collective;
    assert_ok(rmh_symmetric_alloc(symmetric, BYTES, 0, 0, &collective));
    block = collective.address;
    fork_and_check(clean_up_as_no_rank);
    block = must_alloc_block(rmh_symmetric_slice(symmetric), BYTES).address;
    fork_and_check(clean_up_as_no_rank);
    assert_ok(rmh_symmetric_destroy(symmetric, RMH_FORCE));
}

static void see_the_mark(void)
{
    require(holds_only(block, MARK));
}

static void mapping_at_the_address_of_a_trimmed_pool_is_left_alone(void **state)
{
    (void)state;
    heap = heap_open_with(CONFIG(.flags = RMH_NO_UCX));
    rmh_block_t old = must_alloc_block(heap, BYTES);
    void *base = old.region->base;
    assert_ok(rmh_free(heap, old.address));
    require(rmh_trim(heap, 0) != 0);
    block = mmap(base, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_equal(block, base);
    fork_and_check(see_the_mark);
    munmap(block, BYTES);
    assert_ok(rmh_heap_destroy(heap, 0));
}

int main(void)
{
    parent = getpid();
    require(pthread_atfork(NULL, NULL, write_if_asked) == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(child_has_zeros_of_its_own_under_every_placement),
        cmocka_unit_test(adopted_range_is_replaced_unless_it_is_a_private_copy),
        cmocka_unit_test(child_reaches_no_provider_registration_or_callback),
        cmocka_unit_test(fork_handler_that_is_older_than_the_heap_may_write_to_blocks),
        cmocka_unit_test(child_of_a_rank_has_zeros_and_takes_no_part),
        cmocka_unit_test(mapping_at_the_address_of_a_trimmed_pool_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
