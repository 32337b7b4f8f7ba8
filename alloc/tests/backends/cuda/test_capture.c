/*
 * Heaps grow and are trimmed while a CUDA graph is captured in global mode, and spoil no capture.
 *
 * ci/gpu runs it all. Given the path of the stand-in driver, it runs the tests that need no UCX.
 */
#include <rmaheap_cuda.h>

#include <dlfcn.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "gpu.h"
#include "support/fixture.h"
#include "support/workers.h"

static rmh_heap_t *open_pinned(void)
{
    rmh_registration_t cuda;
    assert_ok(rmh_cuda_registration(RMH_CUDA_DEVICE_MAP, &cuda));
    return heap_open_with(
        CONFIG(.flags = RMH_NO_UCX, .registrations = &cuda, .registration_count = 1));
}

static size_t bytes_held(void)
{
    const struct stand_in *devices = gpu_stand_in();
    return devices ? devices->pinned + devices->used[0] : 0;
}

struct job {
    rmh_heap_t *heap;
    bool copies;
    rmh_status_t status;
    bool mode_kept;
};

static void *grow_and_trim(void *argument)
{
    struct job *job = argument;
    gpu_use(0);
    rmh_block_t block;
    job->status = rmh_alloc_block(job->heap, MIB, 0, job->copies ? RMH_ZERO : 0, &block);
    if (job->status == RMH_OK && job->copies) {
        job->status = rmh_realloc(job->heap, block.address, 8 * MIB, 0, 0, &block);
    }
    if (job->status == RMH_OK) {
        job->status = rmh_free(job->heap, block.address);
    }
    rmh_trim(job->heap, 0);
    job->mode_kept = gpu_capture_mode_is_global();
    return NULL;
}

/* On the capturing thread, and then on another. */
static void assert_capture_survives(rmh_heap_t *heap, bool copies)
{
    gpu_use(0);
    size_t before = bytes_held();
    struct job jobs[] = {{.heap = heap, .copies = copies}, {.heap = heap, .copies = copies}};
    void *capture = gpu_begin_capture();
    grow_and_trim(&jobs[0]);
    thread_join(thread_start(grow_and_trim, &jobs[1]));
    assert_true(gpu_end_capture(capture));
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        assert_ok(jobs[i].status);
        assert_true(jobs[i].mode_kept);
    }
    assert_int_equal(stats_of(heap).pools, 0);
    assert_int_equal(bytes_held(), before);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void pools_are_pinned_and_unpinned_during_a_capture(void **state)
{
    (void)state;
    assert_capture_survives(open_pinned(), false);
}

static void range_whose_unpin_failed_does_not_pass_as_pinned(void **state)
{
    (void)state;
    struct stand_in *devices = gpu_stand_in();
    if (!devices) {
        skip();
        return;
    }
    char *memory = mmap(NULL, 3 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    rmh_heap_t *heap = open_pinned();
    assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = memory, .length = 2 * MIB}, 0));
    devices->unpin_failure = NOT_SUPPORTED;
    assert_ok(rmh_heap_destroy(heap, 0));

    heap = open_pinned();
    rmh_region_t inside = {.base = memory + MIB, .length = MIB};
    rmh_status_t status = rmh_adopt(heap, &inside, 0);
    assert_status(status, RMH_ERR_REGISTER);
    assert_error_mentions("would not unpin an earlier pool");
    assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = memory + 2 * MIB, .length = MIB}, 0));

    devices->unpin_failure = 0;
    assert_ok(rmh_adopt(heap, &inside, 0));
    assert_false(gpu_has_pinned(memory));
    assert_true(gpu_has_pinned(inside.base));
    assert_ok(rmh_heap_destroy(heap, 0));
    assert_int_equal(devices->pinned, 0);
    munmap(memory, 3 * MIB);
}

static atomic_int attaching;

/* Waits for the other pool's call, so one of the two is on a helper. The key is its device. */
static rmh_status_t note_device(const rmh_registration_t *self, const rmh_region_t *region,
                                rmh_keys_t *keys)
{
    (void)self, (void)region;
    keys->local_key = (uint64_t)gpu_current();
    attaching++;
    for (int ms = 0; attaching < 2 && ms < 10000; ms++) {
        usleep(1000);
    }
    return attaching == 2 ? RMH_OK : RMH_ERR_IO;
}

static void do_nothing(const rmh_registration_t *self, const rmh_region_t *region,
                       const rmh_keys_t *keys)
{
    (void)self, (void)region, (void)keys;
}

static void start_threads_have_the_callers_context(void **state)
{
    (void)state;
    int device = gpu_open() - 1;
    gpu_use(device);
    rmh_registration_t witness = {.attach = note_device, .detach = do_nothing};
    rmh_heap_t *heap = heap_open_with(CONFIG(.flags = RMH_NO_UCX, .start_threads = 2,
                                             .initial_bytes = 2 * MIB, .max_pool_bytes = MIB,
                                             .registrations = &witness, .registration_count = 1));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(must_alloc_block(heap, MIB).region->keys[0].local_key, device);
    }
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void assert_gpu_heap_survives(bool copies)
{
    gpu_use(0);
    assert_capture_survives(heap_open_with(CONFIG(.memory_type = UCS_MEMORY_TYPE_CUDA)), copies);
}

static void gpu_pools_come_and_go_during_a_capture(void **state)
{
    (void)state;
    assert_gpu_heap_survives(false);
    if (gpu_stand_in()) {
        gpu_stand_in()->offset = 512; /* so the heap calls cuMemAlloc itself */
        assert_gpu_heap_survives(false);
        gpu_stand_in()->offset = 0;
    }
}

static void gpu_blocks_are_zeroed_and_moved_during_a_capture(void **state)
{
    (void)state;
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    if (major == 1 && minor < 16) {
        skip();
    }
    assert_gpu_heap_survives(true);
}

int main(int count, char **arguments)
{
    require(count == 1 || dlopen(arguments[1], RTLD_NOW));
    if (gpu_open() == 0) {
        return SKIPPED;
    }
    const struct CMUnitTest without_ucx[] = {
        cmocka_unit_test(pools_are_pinned_and_unpinned_during_a_capture),
        cmocka_unit_test(range_whose_unpin_failed_does_not_pass_as_pinned),
        cmocka_unit_test(start_threads_have_the_callers_context),
    };
    const struct CMUnitTest with_ucx[] = {
        cmocka_unit_test(gpu_pools_come_and_go_during_a_capture),
        cmocka_unit_test(gpu_blocks_are_zeroed_and_moved_during_a_capture),
    };
    int failed = cmocka_run_group_tests(without_ucx, NULL, NULL);
    return failed + (count == 1 ? cmocka_run_group_tests(with_ucx, NULL, NULL) : 0);
}
