/*
 * What particular drivers do, played by mocks of libibverbs' calls. A GPU's memory comes from the
 * stand-in for the CUDA driver, whose path is the argument.
 */
#include "alloc/tests/backends/cuda/gpu.h"
#include "support/fixture.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rmaheap_verbs.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
    CUDA_MEMORY = 1,
    SIW_VENDOR = 0x626d74,
};

struct mock_region {
    struct ibv_mr mr;
    uint64_t iova;
    unsigned access;
    int descriptor; /* or -1, if it was registered by address */
};

static struct mock_device {
    uint32_t vendor;
    bool gone;
    size_t longest; /* a longer region is refused, with one of the next two */
    int error;
    int dmabuf_error;
    bool peer_memory; /* a GPU's memory can be registered by address */
    bool dmabuf;
    int latest_descriptor;
    int regions;
} device;

static struct rlimit memlock;

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
                        struct ibv_device_attr_ex *attributes, size_t size)
{
    (void)context, (void)input, (void)size;
    *attributes = (struct ibv_device_attr_ex){.orig_attr.vendor_id = device.vendor,
                                              .odp_caps.general_caps = IBV_ODP_SUPPORT};
    return device.gone ? EIO : 0;
}

static struct verbs_context opened = {
    .query_device_ex = query_device,
    .sz = sizeof opened,
    .context.abi_compat = __VERBS_ABI_IS_EXTENDED,
};
static struct ibv_pd domain = {.context = &opened.context};

static struct ibv_mr *answer(int error, struct mock_region region)
{
    if (error) {
        errno = error;
        return NULL;
    }
    struct mock_region *made = malloc(sizeof *made);
    require(made);
    *made = region;
    device.regions++;
    return &made->mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    int error = gpu_holding(addr) != NO_DEVICE && !device.peer_memory ? EFAULT
                : length > device.longest                             ? device.error
                                                                      : 0;
    return answer(error, (struct mock_region){{.pd = pd, .length = length}, iova, access, -1});
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    struct stat file;
    require(offset == 0 && fstat(fd, &file) == 0 && (size_t)file.st_size == length);
    device.latest_descriptor = fd;
    int error = !device.dmabuf ? EOPNOTSUPP : length > device.longest ? device.dmabuf_error : 0;
    return answer(error,
                  (struct mock_region){{.pd = pd, .length = length}, iova, (unsigned)access, fd});
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    device.regions--;
    free(mr);
    return 0;
}

static rmh_status_t acquire_on_gpu(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    gpu_use(1);
    *region =
        (rmh_region_t){.base = gpu_alloc(length), .length = length, .memory_type = CUDA_MEMORY};
    gpu_use(NO_DEVICE);
    return RMH_OK;
}

static void release_on_gpu(void *context, const rmh_region_t *region)
{
    (void)context;
    gpu_use(1);
    gpu_free(region->base);
    gpu_use(NO_DEVICE);
}

static const rmh_provider_t gpu_memory = {
    .struct_size = sizeof gpu_memory, .acquire = acquire_on_gpu, .release = release_on_gpu};

/* A NULL provider gives the host's memory. */
static rmh_heap_t *open_heap(const rmh_provider_t *provider, unsigned access)
{
    rmh_registration_t nic;
    assert_ok(rmh_verbs_registration(&domain, access, &nic));
    return heap_open_with(CONFIG(.flags = provider ? 0 : RMH_NO_UCX, .provider = provider,
                                 .registrations = &nic, .registration_count = 1));
}

static void close_heap(rmh_heap_t *heap)
{
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_int_equal(device.regions, 0);
    assert_true(device.latest_descriptor < 0 || fcntl(device.latest_descriptor, F_GETFD) < 0);
}

static const struct mock_region *region_of(rmh_block_t block)
{
    return block.region->keys[0].handle;
}

/* Once a heap has 8 MiB in use, it first tries a further pool of that size. */
static void assert_halves_to_fit(rmh_heap_t *heap)
{
    device.longest = SIZE_MAX;
    must_alloc_block(heap, 8 * MIB);
    device.longest = 2 * MIB;
    assert_int_equal(must_alloc_block(heap, MIB).region->length, 2 * MIB);
    assert_status(try_alloc(heap, 4 * MIB, 0, 0), RMH_ERR_REGISTER);
}

static void limit_pinning(rlim_t bytes)
{
    require(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, memlock.rlim_max}) == 0);
}

static int reset(void **state)
{
    (void)state;
    device = (struct mock_device){.longest = SIZE_MAX, .dmabuf = true, .latest_descriptor = -1};
    gpu_stand_in()->dmabuf = true;
    limit_pinning(memlock.rlim_max);
    return 0;
}

static void gpu_pool_is_registered_through_dmabuf(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_heap(&gpu_memory, ACCESS | IBV_ACCESS_ON_DEMAND);
    rmh_block_t block = must_alloc_block(heap, MIB);
    assert_true(region_of(block)->descriptor >= 0);
    assert_int_equal(region_of(block)->iova, (uintptr_t)block.region->base);
    assert_int_equal(region_of(block)->access, ACCESS);
    assert_int_equal(gpu_current(), NO_DEVICE);
    close_heap(heap);

    heap = open_heap(&gpu_memory, ACCESS | IBV_ACCESS_ZERO_BASED);
    assert_int_equal(region_of(must_alloc_block(heap, MIB))->iova, 0);
    close_heap(heap);
}

static void without_dmabuf_a_gpu_pool_needs_peer_memory(void **state)
{
    bool *offers[] = {&device.dmabuf, &gpu_stand_in()->dmabuf};
    for (size_t i = 0; i < COUNT_OF(offers); i++) {
        reset(state);
        *offers[i] = false;
        limit_pinning(4 * KIB); /* which is not to blame */
        rmh_heap_t *heap = open_heap(&gpu_memory, ACCESS);
        assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_UNSUPPORTED);
        assert_error_mentions("dma-buf");
        assert_error_mentions("nvidia-peermem");
        device.peer_memory = true;
        assert_int_equal(region_of(must_alloc_block(heap, MIB))->descriptor, -1);
        close_heap(heap);
    }
}

static void gpu_pool_that_does_not_fit_is_halved(void **state)
{
    (void)state;
    device.dmabuf_error = ENOMEM;
    rmh_heap_t *heap = open_heap(&gpu_memory, ACCESS);
    assert_halves_to_fit(heap);
    assert_error_mentions("BAR1");
    close_heap(heap);
}

static void pool_that_the_device_refuses_with_eio_is_halved(void **state)
{
    (void)state;
    device.error = EIO;
    rmh_heap_t *heap = open_heap(NULL, ACCESS);
    assert_halves_to_fit(heap);
    assert_error_mentions("lower RMH_MAX_BYTES");
    device.gone = true;
    assert_status(try_alloc(heap, 4 * MIB, 0, 0), RMH_ERR_IO);
    assert_error_mentions("still there");
    close_heap(heap);
}

static void efault_blames_the_memlock_limit_only_beyond_it(void **state)
{
    (void)state;
    device.longest = 0;
    device.error = EFAULT;
    rmh_heap_t *heap = open_heap(NULL, ACCESS);
    if (memlock.rlim_max >= 2 * MIB) {
        assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_UNSUPPORTED);
        assert_error_mentions("cannot pin these pages");
    }
    limit_pinning(4 * KIB);
    assert_halves_to_fit(heap);
    assert_error_mentions("ulimit -l");
    close_heap(heap);
}

static void siw_is_refused_offsets_but_not_addresses(void **state)
{
    (void)state;
    device.vendor = SIW_VENDOR;
    rmh_registration_t nic;
    assert_status(rmh_verbs_registration(&domain, ACCESS | IBV_ACCESS_ZERO_BASED, &nic),
                  RMH_ERR_UNSUPPORTED);
    assert_error_mentions("clear IBV_ACCESS_ZERO_BASED");
    assert_ok(rmh_verbs_registration(&domain, ACCESS, &nic));
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    (void)qp, (void)attr_mask, (void)init_attr;
    *attr = (struct ibv_qp_attr){.cap = {.max_send_wr = 16, .max_send_sge = 1}};
    return 0;
}

/* EFA's queue pairs have a type of the driver's own, and Omni-Path's have no inline data. */
static void efa_and_omni_path_are_sent_to_libfabric(void **state)
{
    (void)state;
    const enum ibv_qp_type types[] = {IBV_QPT_DRIVER, IBV_QPT_RC};
    const char *const fabrics[] = {"EFA", "Omni-Path"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        rmh_remote_t *remote;
        assert_status(rmh_verbs_remote_create(&(struct ibv_qp){.qp_type = types[i]}, 0, 0, &remote),
                      RMH_ERR_INVALID);
        assert_error_mentions(fabrics[i]);
        assert_error_mentions("rmh_fabric_remote_create");
    }
}

int main(int count, char **arguments)
{
    require(count == 2 && dlopen(arguments[1], RTLD_NOW));
    require(gpu_open() == DEVICES && gpu_stand_in() && getrlimit(RLIMIT_MEMLOCK, &memlock) == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(gpu_pool_is_registered_through_dmabuf, reset),
        cmocka_unit_test_setup(without_dmabuf_a_gpu_pool_needs_peer_memory, reset),
        cmocka_unit_test_setup(gpu_pool_that_does_not_fit_is_halved, reset),
        cmocka_unit_test_setup(pool_that_the_device_refuses_with_eio_is_halved, reset),
        cmocka_unit_test_setup(efault_blames_the_memlock_limit_only_beyond_it, reset),
        cmocka_unit_test_setup(siw_is_refused_offsets_but_not_addresses, reset),
        cmocka_unit_test(efa_and_omni_path_are_sent_to_libfabric),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
