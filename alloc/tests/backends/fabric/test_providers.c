/* What each provider needs beyond its fi_info, and GPU pools, on mocks of libfabric and CUDA. */
#include "alloc/backends/cuda/driver.h"
#include "mock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    GPU_ORDINAL = 3,
};

/* The CPU can neither read nor populate this address. */
static const rmh_region_t gpu_pool = {.base = (void *)0x10000, .length = 1 << 21, .memory_type = 1};

static uint32_t loaded_version;
static bool driver_exports;
static int contexts_entered;
static int exported;

uint32_t fi_version(void)
{
    return loaded_version;
}

static int pointer_attribute(void *value, int attribute, uint64_t address)
{
    assert_int_equal(address, (uintptr_t)gpu_pool.base);
    if (attribute == CUDA_POINTER_DEVICE) {
        *(int *)value = GPU_ORDINAL;
    } else {
        *(void **)value = &contexts_entered;
    }
    return 0;
}

static int push_context(void *context)
{
    ++*(int *)context;
    return 0;
}

static int pop_context(void **context)
{
    *context = &contexts_entered;
    contexts_entered--;
    return 0;
}

static int exchange_capture_mode(int *mode)
{
    *mode = 0;
    return 0;
}

static int export_range(void *descriptor, uint64_t address, size_t length, int type,
                        unsigned long long flags)
{
    (void)address, (void)length, (void)type, (void)flags;
    if (!driver_exports) {
        return CUDA_NOT_SUPPORTED;
    }
    *(int *)descriptor = exported = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return 0;
}

const struct cuda_driver *cuda_driver(void)
{
    static const struct cuda_driver driver = {.pointer_attribute = pointer_attribute,
                                              .push_context = push_context,
                                              .pop_context = pop_context,
                                              .exchange_capture_mode = exchange_capture_mode,
                                              .export_range = export_range};
    return &driver;
}

static rmh_status_t use(const char *provider, uint32_t version, uint64_t access)
{
    free(info->fabric_attr->prov_name);
    info->fabric_attr->prov_name = strdup(provider);
    info->domain_attr->mr_mode = FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED;
    loaded_version = version;
    return rmh_fabric_registration(&domain, info, access, NULL, &registration);
}

static void cache_is_bypassed_only_where_the_provider_knows_how(void **state)
{
    (void)state;
    const struct {
        const char *provider;
        uint32_t version;
        uint64_t flags;
    } cases[] = {
        {"verbs", FI_VERSION(1, 17), ABI_MR_NOCACHE},
        {"verbs;ofi_rxm", FI_VERSION(2, 6), ABI_MR_NOCACHE},
        {"efa", FI_VERSION(2, 1), ABI_MR_NOCACHE},
        {"efa", FI_VERSION(2, 2), 0},
        {"opx", FI_VERSION(2, 1), 0},
        {"cxi", FI_VERSION(2, 1), 0},
        {"tcp;ofi_rxm", FI_VERSION(1, 17), 0},
        {"verbs2", FI_VERSION(1, 17), 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(use(cases[i].provider, cases[i].version, RMH_FABRIC_SERIALIZED), RMH_OK);
        attach_and_detach(&pool);
        assert_int_equal(mock.flags, cases[i].flags);
        attach_and_detach(&(rmh_region_t){.base = pool.base, .length = pool.length, .is_ring = 1});
        assert_int_equal(mock.flags, cases[i].flags);
    }
}

static void access_that_the_provider_would_widen_is_refused(void **state)
{
    (void)state;
    const uint32_t version = FI_VERSION(2, 0);
    assert_int_equal(use("verbs", version, FI_REMOTE_READ), RMH_OK);
    assert_int_equal(use("efa", version, FI_REMOTE_READ), RMH_OK);
    mock.repeats_key = true;
    assert_fails(use("verbs", version, FI_REMOTE_READ), RMH_ERR_UNSUPPORTED, "FI_MR_CACHE");
    mock = (struct mock){.register_result = -EFAULT, .open = mock.open};
    assert_fails(use("verbs", version, FI_REMOTE_READ), RMH_ERR_UNSUPPORTED, "FI_MR_CACHE");
    assert_fails(use("verbs", version, FI_REMOTE_WRITE), RMH_ERR_UNSUPPORTED, "FI_MR_CACHE");
    assert_fails(use("efa", version, FI_REMOTE_READ), RMH_ERR_UNSUPPORTED, "upgrade");
    assert_int_equal(use("verbs", version, FI_REMOTE_READ | FI_REMOTE_WRITE), RMH_OK);
    assert_int_equal(use("verbs", version, FI_SEND | FI_RECV), RMH_OK);
    mock.register_result = -FI_ENOMEM;
    assert_fails(use("verbs", version, FI_REMOTE_READ), RMH_ERR_REGISTER, "ulimit -l");
}

static void cxi_stops_caching_keys_or_is_refused(void **state)
{
    (void)state;
    assert_int_equal(use("verbs", FI_VERSION(2, 0), 0), RMH_OK);
    assert_false(mock.key_cache_is_off);
    assert_int_equal(use("cxi", FI_VERSION(2, 0), 0), RMH_OK);
    assert_true(mock.key_cache_is_off);
    mock.control_result = -FI_EINVAL;
    assert_fails(use("cxi", FI_VERSION(2, 0), 0), RMH_ERR_UNSUPPORTED, "FI_MR_PROV_KEY");
    assert_int_equal(use_mode(FI_MR_ENDPOINT), RMH_OK);
}

static void opx_is_refused_unless_its_calls_are_serialized(void **state)
{
    (void)state;
    const uint32_t version = FI_VERSION(2, 0);
    assert_fails(use("opx", version, 0), RMH_ERR_UNSUPPORTED, "RMH_FABRIC_SERIALIZED");
    info->domain_attr->threading = FI_THREAD_DOMAIN;
    assert_int_equal(use("opx", version, FI_SEND | RMH_FABRIC_SERIALIZED), RMH_OK);
    attach_and_detach(&pool);
    assert_int_equal(mock.access, FI_SEND);
    info->domain_attr->data_progress = FI_PROGRESS_AUTO;
    assert_fails(use("opx", version, RMH_FABRIC_SERIALIZED), RMH_ERR_UNSUPPORTED,
                 "FI_PROGRESS_MANUAL");
}

static struct fi_ops_mr *plain_ops;
static atomic_int inside, overlaps;

static int register_slowly(struct fid *fid, const void *base, size_t length, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                           void *context)
{
    overlaps += inside++ != 0;
    usleep(2000);
    int result = plain_ops->reg(fid, base, length, access, offset, key, flags, mr, context);
    inside--;
    return result;
}

static void start_threads_take_turns_on_a_serialized_domain(void **state)
{
    (void)state;
    assert_int_equal(use("opx", FI_VERSION(2, 0), RMH_FABRIC_SERIALIZED), RMH_OK);
    plain_ops = domain.mr;
    struct fi_ops_mr slow_ops = *plain_ops;
    slow_ops.reg = register_slowly;
    domain.mr = &slow_ops;
    rmh_config_t config = {.struct_size = sizeof config,
                           .flags = RMH_NO_UCX | RMH_IGNORE_ENV,
                           .start_threads = 8,
                           .initial_bytes = 8 << 20,
                           .max_pool_bytes = 1 << 20,
                           .registrations = &registration,
                           .registration_count = 1};
    rmh_heap_t *heap;
    rmh_status_t status = rmh_heap_create(&config, &heap);
    domain.mr = plain_ops;
    assert_int_equal(status, RMH_OK);
    assert_int_equal(mock.open, 8);
    assert_int_equal(overlaps, 0);
    assert_int_equal(rmh_heap_destroy(heap, 0), RMH_OK);
}

static void gpu_pool_goes_by_dmabuf_where_all_offer_it_and_else_by_address(void **state)
{
    (void)state;
    const struct {
        const char *provider;
        uint32_t version;
        bool driver_exports;
        int dmabuf_result;
        uint64_t flags;
    } cases[] = {
        {"verbs;ofi_rxm", FI_VERSION(1, 20), true, 0, ABI_MR_DMABUF | ABI_MR_NOCACHE},
        {"efa", FI_VERSION(2, 5), true, 0, ABI_MR_DMABUF},
        {"verbs", FI_VERSION(1, 19), true, 0, ABI_MR_NOCACHE},
        {"verbs", FI_VERSION(1, 20), false, 0, ABI_MR_NOCACHE},
        {"verbs", FI_VERSION(1, 20), true, -FI_ENOSYS, ABI_MR_NOCACHE},
        {"cxi", FI_VERSION(2, 5), true, 0, 0},
    };
    info->caps |= FI_HMEM;
    for (size_t i = 0; i < COUNT(cases); i++) {
        driver_exports = cases[i].driver_exports;
        mock.dmabuf_result = cases[i].dmabuf_result;
        exported = -1;
        assert_int_equal(use(cases[i].provider, cases[i].version, 0), RMH_OK);
        assert_int_equal(attach_and_detach(&gpu_pool).remote_base, (uintptr_t)gpu_pool.base);
        assert_int_equal(mock.flags, cases[i].flags);
        assert_int_equal(mock.attr.iface, FI_HMEM_CUDA);
        assert_int_equal(mock.attr.device.cuda, GPU_ORDINAL);
        assert_ptr_equal(mock.dmabuf.base_addr, gpu_pool.base);
        assert_int_equal(mock.dmabuf.offset, 0);
        assert_int_equal(mock.dmabuf.len, gpu_pool.length);
        assert_int_equal(fcntl(exported, F_GETFD), -1);
        assert_int_equal(contexts_entered, 0);
    }
}

static void gpu_pool_that_cannot_be_registered_names_the_remedy(void **state)
{
    (void)state;
    rmh_keys_t keys = {0};
    assert_int_equal(use("verbs", FI_VERSION(2, 0), 0), RMH_OK);
    assert_fails(registration.attach(&registration, &gpu_pool, &keys), RMH_ERR_UNSUPPORTED,
                 "FI_HMEM");
    info->caps |= FI_HMEM;
    assert_int_equal(use("verbs", FI_VERSION(2, 0), 0), RMH_OK);
    assert_fails(registration.attach(&registration, &(rmh_region_t){.memory_type = 2}, &keys),
                 RMH_ERR_UNSUPPORTED, "unmanaged");
    driver_exports = true;
    mock.register_result = -EFAULT;
    assert_fails(registration.attach(&registration, &gpu_pool, &keys), RMH_ERR_REGISTER,
                 "nvidia-peermem");
    mock.dmabuf_result = -FI_ENOMEM;
    assert_fails(registration.attach(&registration, &gpu_pool, &keys), RMH_ERR_REGISTER,
                 "RMH_MAX_BYTES");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cache_is_bypassed_only_where_the_provider_knows_how),
        TEST(access_that_the_provider_would_widen_is_refused),
        TEST(cxi_stops_caching_keys_or_is_refused),
        TEST(opx_is_refused_unless_its_calls_are_serialized),
        TEST(start_threads_take_turns_on_a_serialized_domain),
        TEST(gpu_pool_goes_by_dmabuf_where_all_offer_it_and_else_by_address),
        TEST(gpu_pool_that_cannot_be_registered_names_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
