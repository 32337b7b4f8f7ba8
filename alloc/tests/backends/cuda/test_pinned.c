/* Pools as CUDA's pinned host memory, on a GPU or on the stand-in. ci/gpu runs it. */
#include <rmaheap_cuda.h>

#include <string.h>
#include <sys/mman.h>

#include "gpu.h"
#include "support/fixture.h"
#include "support/workers.h"

static int last_device;

static rmh_heap_t *open_pinned(unsigned flags, uint64_t heap_flags)
{
    rmh_registration_t cuda;
    assert_ok(rmh_cuda_registration(flags, &cuda));
    return heap_open_with(
        CONFIG(.flags = heap_flags, .registrations = &cuda, .registration_count = 1));
}

static void close_heap(rmh_heap_t *heap)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_true(!gpu_stand_in() || gpu_stand_in()->pinned == 0);
}

static bool is_pinned(rmh_block_t block)
{
    return gpu_has_pinned(block.address) && gpu_has_pinned((char *)block.address + block.size - 1);
}

/* It comes first, since the others leave their devices in use. */
static void pools_alone_keep_the_context_alive(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_pinned(RMH_CUDA_DEVICE(last_device), RMH_NO_UCX);
    assert_false(gpu_is_in_use(last_device));
    void *first = must_alloc_block(heap, 8 * MIB).address;
    must_alloc_block(heap, 16 * MIB);
    assert_ok(rmh_free(heap, first));
    assert_true(rmh_trim(heap, 0) >= 8 * MIB);
    assert_true(gpu_is_in_use(last_device));
    assert_int_equal(gpu_is_in_use(0), last_device == 0);
    close_heap(heap);
    assert_false(gpu_is_in_use(last_device));
}

/* So does this one. */
static void each_failure_has_its_cause_and_leaves_nothing(void **state)
{
    (void)state;
    struct stand_in *devices = gpu_stand_in();
    if (!devices) {
        skip();
        return;
    }
    const struct {
        int *call;
        int result;
        rmh_status_t status;
        const char *cause;
    } failures[] = {
        {&devices->failure, OUT_OF_MEMORY, RMH_ERR_REGISTER, "will not pin that much"},
        {&devices->failure, INVALID_VALUE, RMH_ERR_REGISTER, "refuses the range"},
        {&devices->failure, NOT_SUPPORTED, RMH_ERR_UNSUPPORTED, "cannot pin or map"},
        {&devices->failure, NOT_FOUND, RMH_ERR_REGISTER, "refused by the stand-in"},
        {&devices->map_failure, INVALID_VALUE, RMH_ERR_UNSUPPORTED, "no device pointer"},
        {&devices->context_failure, OUT_OF_MEMORY, RMH_ERR_UNSUPPORTED, "gives no context"},
        {&devices->context_failure, NOT_INITIALIZED, RMH_ERR_UNSUPPORTED, "forked child"},
    };
    rmh_heap_t *heap = open_pinned(RMH_CUDA_DEVICE_MAP, RMH_NO_UCX);
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        *failures[i].call = failures[i].result;
        rmh_status_t status = try_alloc(heap, MIB, 0, 0);
        *failures[i].call = 0;
        assert_status(status, failures[i].status);
        assert_error_mentions(failures[i].cause);
        assert_int_equal(devices->pinned, 0);
        assert_false(gpu_is_in_use(0));
        assert_int_equal(gpu_current(), NO_DEVICE);
    }
    assert_true(is_pinned(must_alloc_block(heap, MIB)));
    close_heap(heap);
}

static void bytes_go_to_the_gpu_and_come_back(void **state)
{
    (void)state;
    gpu_use(0);
    rmh_heap_t *heap = open_pinned(RMH_CUDA_DEVICE_MAP, RMH_NO_UCX);
    rmh_block_t out = must_alloc_block(heap, 64 * KIB), in = must_alloc_block(heap, 64 * KIB);
    assert_true(is_pinned(out) && is_pinned(in));
    void *on_gpu = gpu_alloc(out.size);
    gpu_copy(on_gpu, memset(out.address, 0x5a, out.size), out.size);
    assert_true(gpu_holds_only(on_gpu, 0x5a, out.size));

    uint64_t base = rmh_keys_of(heap, in.address, 0)->local_key;
    assert_int_not_equal(base, 0);
    gpu_copy((char *)(uintptr_t)base + ((char *)in.address - (char *)in.region->base), on_gpu,
             in.size);
    assert_memory_equal(in.address, out.address, in.size);
    gpu_free(on_gpu);
    close_heap(heap);
}

struct grower {
    rmh_heap_t *heap;
    int device;
};

static void *grow_and_trim(void *argument)
{
    const struct grower *grower = argument;
    gpu_use(grower->device);
    for (int i = 0; i < 8; i++) {
        rmh_block_t block;
        require(rmh_alloc_block(grower->heap, 4 * MIB, 0, 0, &block) == RMH_OK);
        require(gpu_current() == grower->device && is_pinned(block));
        require(rmh_free(grower->heap, block.address) == RMH_OK);
        rmh_trim(grower->heap, 0);
        require(gpu_current() == grower->device);
    }
    return NULL;
}

static void any_thread_grows_and_trims_and_keeps_its_context(void **state)
{
    (void)state;
    gpu_use(NO_DEVICE);
    rmh_heap_t *heap = open_pinned(0, RMH_NO_UCX);
    struct grower growers[] = {
        {heap, NO_DEVICE}, {heap, 0}, {heap, last_device}, {heap, NO_DEVICE}};
    pthread_t threads[COUNT_OF(growers)];
    for (size_t i = 0; i < COUNT_OF(growers); i++) {
        threads[i] = thread_start(grow_and_trim, &growers[i]);
    }
    for (size_t i = 0; i < COUNT_OF(growers); i++) {
        thread_join(threads[i]);
    }
    close_heap(heap);
}

/* Whether UCX pins a pool first depends on its version, and on the thread's context. */
static void pools_of_ucx_are_pinned_once(void **state)
{
    (void)state;
    for (int device = NO_DEVICE; device <= 0; device++) {
        gpu_use(device);
        rmh_heap_t *heap = open_pinned(RMH_CUDA_DEVICE_MAP, 0);
        rmh_block_t block = must_alloc_block(heap, 8 * MIB);
        assert_true(is_pinned(block));
        assert_int_not_equal(block.region->keys->local_key, 0);
        close_heap(heap);
    }
}

static void pins_of_others_are_kept_or_refused(void **state)
{
    (void)state;
    gpu_use(0);
    char *memory = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    rmh_region_t half = {.base = memory, .length = MIB};
    rmh_heap_t *first = open_pinned(0, RMH_NO_UCX), *second = open_pinned(0, RMH_NO_UCX);
    assert_ok(rmh_adopt(first, &half, 0));
    assert_status(rmh_adopt(second, &(rmh_region_t){.base = memory, .length = 2 * MIB}, 0),
                  RMH_ERR_INVALID);
    assert_error_mentions("a part of the range");
    assert_ok(rmh_adopt(second, &half, 0));
    assert_ok(rmh_heap_destroy(second, 0));
    assert_true(gpu_has_pinned(memory));
    close_heap(first);
    assert_false(gpu_has_pinned(memory));
    munmap(memory, 2 * MIB);
}

static void memory_of_a_gpu_is_refused(void **state)
{
    (void)state;
    gpu_use(0);
    rmh_heap_t *heap = open_pinned(0, RMH_NO_UCX);
    rmh_region_t range = {.base = gpu_alloc(2 * MIB), .length = 2 * MIB};
    assert_status(rmh_adopt(heap, &range, 0), RMH_ERR_INVALID);
    range.memory_type = 1; /* UCS_MEMORY_TYPE_CUDA */
    assert_status(rmh_adopt(heap, &range, 0), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("only the host's memory");
    close_heap(heap);
    gpu_free(range.base);
}

static void device_beyond_the_last_is_invalid(void **state)
{
    (void)state;
    assert_status(rmh_cuda_registration(RMH_CUDA_DEVICE(last_device + 1), &(rmh_registration_t){0}),
                  RMH_ERR_INVALID);
    assert_error_mentions("no such device");
}

int main(void)
{
    last_device = gpu_open() - 1;
    if (last_device < 0) {
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools_alone_keep_the_context_alive),
        cmocka_unit_test(each_failure_has_its_cause_and_leaves_nothing),
        cmocka_unit_test(bytes_go_to_the_gpu_and_come_back),
        cmocka_unit_test(any_thread_grows_and_trims_and_keeps_its_context),
        cmocka_unit_test(pools_of_ucx_are_pinned_once),
        cmocka_unit_test(pins_of_others_are_kept_or_refused),
        cmocka_unit_test(memory_of_a_gpu_is_refused),
        cmocka_unit_test(device_beyond_the_last_is_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
