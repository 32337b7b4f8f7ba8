/* What tcp and shm cannot show: other modes, failures and refusals, on a mock provider. */
#include "mock.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void address_key_and_binding_follow_the_mode(void **state)
{
    (void)state;
    const int modes[] = {0,           ABI_MR_SCALABLE, ABI_MR_BASIC,   FI_MR_VIRT_ADDR,
                         FI_MR_LOCAL, FI_MR_PROV_KEY,  FI_MR_ENDPOINT, FI_MR_RMA_EVENT};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        int mode = modes[i];
        mock.bound = NULL;
        assert_int_equal(use_mode(mode), RMH_OK);
        rmh_keys_t keys = attach_and_detach(&pool);
        assert_ptr_equal(keys.descriptor, &mock);
        assert_int_equal(keys.remote_base,
                         mode & (ABI_MR_BASIC | FI_MR_VIRT_ADDR) ? (uintptr_t)pool.base : 0);
        assert_true(mode & (ABI_MR_BASIC | FI_MR_PROV_KEY) ? keys.remote_key == PROVIDER_KEY
                                                           : keys.remote_key >> 63);
        assert_ptr_equal(mock.bound, mode == FI_MR_ENDPOINT ? &endpoint.fid : NULL);
        assert_int_equal(mock.enabled, mode == FI_MR_ENDPOINT || mode == FI_MR_RMA_EVENT);
    }
}

static void ring_is_writable_although_pools_are_not(void **state)
{
    (void)state;
    assert_int_equal(use_mode(0), RMH_OK);
    rmh_heap_t *heap = create_heap();
    assert_int_equal(rmh_reserve(heap, 64, 1), RMH_OK);
    assert_int_equal(mock.access, FI_REMOTE_READ);
    rmh_peer_t *peer;
    assert_int_equal(rmh_peer_add(heap, 1, &peer), RMH_OK);
    assert_int_equal(mock.access, FI_REMOTE_WRITE);
    assert_int_equal(rmh_heap_destroy(heap, 0), RMH_OK);
}

static void pool_without_remote_access_needs_no_key_and_shows_none(void **state)
{
    (void)state;
    assert_int_equal(rmh_fabric_registration(&domain, info, FI_SEND | FI_RECV, NULL, &registration),
                     RMH_OK);
    assert_int_equal(attach_and_detach(&pool).remote_key, FI_KEY_NOTAVAIL);
    mock.hides_key = true;
    assert_ptr_equal(attach_and_detach(&pool).descriptor, &mock);
    rmh_region_t ring = {.base = pool.base, .length = pool.length, .is_ring = 1};
    assert_fails(registration.attach(&registration, &ring, &(rmh_keys_t){0}), RMH_ERR_UNSUPPORTED,
                 "no key");
}

static void allocated_mode_gets_pages(void **state)
{
    (void)state;
#ifdef MADV_POPULATE_WRITE
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    rmh_region_t region = {.length = page};
    region.base = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(use_mode(FI_MR_ALLOCATED), RMH_OK);
    attach_and_detach(&region);
    unsigned char resident;
    assert_int_equal(mincore(region.base, page, &resident), 0);
    assert_true(resident & 1 || madvise(region.base, page, MADV_POPULATE_WRITE) != 0);
    munmap(region.base, page);
#endif
}

static void small_keys_skip_the_callers_and_come_back_last(void **state)
{
    (void)state;
    info->domain_attr->mr_key_size = 1;
    assert_int_equal(use_mode(0), RMH_OK);
    memset(&mock.in_use[200], true, 7);
    bool seen[256] = {0};
    for (int i = 0; i < 127 - 7; i++) {
        uint64_t key = attach_and_detach(&pool).remote_key;
        assert_in_range(key, 128, 254);
        assert_not_in_range(key, 200, 206);
        assert_false(seen[key]);
        seen[key] = true;
    }
    memset(mock.in_use, true, sizeof mock.in_use);
    assert_fails(registration.attach(&registration, &pool, &(rmh_keys_t){0}), RMH_ERR_REGISTER,
                 "mr_key_size");
}

static void each_failure_reaches_the_allocating_caller(void **state)
{
    (void)state;
    const struct {
        struct mock mock;
        rmh_status_t status;
        const char *words;
    } cases[] = {
        {{.register_result = -FI_ENOMEM}, RMH_ERR_REGISTER, "ulimit -l"},
        {{.register_result = -FI_EINVAL}, RMH_ERR_REGISTER, "RMH_MAX_POOL_BYTES"},
        {{.register_result = -FI_EKEYREJECTED}, RMH_ERR_REGISTER, "FI_MR_PROV_KEY"},
        {{.register_result = -FI_EACCES}, RMH_ERR_REGISTER, strerror(EACCES)},
        {{.register_result = -FI_EBADFLAGS}, RMH_ERR_REGISTER, fi_strerror(FI_EBADFLAGS)},
        {{.bind_result = -FI_EINVAL}, RMH_ERR_REGISTER, "fi_mr_bind"},
        {{.enable_result = -FI_EIO}, RMH_ERR_REGISTER, "fi_mr_enable"},
        {{.hides_key = true}, RMH_ERR_UNSUPPORTED, "FI_REG_MR"},
    };
    assert_int_equal(use_mode(FI_MR_ENDPOINT), RMH_OK);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rmh_heap_t *heap = create_heap();
        mock = cases[i].mock;
        assert_fails(rmh_alloc_block(heap, 64, 0, 0, &(rmh_block_t){0}), cases[i].status,
                     cases[i].words);
        assert_int_equal(mock.open, 0);
        assert_int_equal(rmh_heap_destroy(heap, 0), RMH_OK);
    }
}

static void what_cannot_work_is_refused(void **state)
{
    (void)state;
    assert_int_equal(use_mode(0), RMH_OK);
    assert_fails(
        registration.attach(&registration, &(rmh_region_t){.memory_type = 1}, &(rmh_keys_t){0}),
        RMH_ERR_UNSUPPORTED, "host's memory");
    assert_fails(use_mode(FI_MR_RAW), RMH_ERR_UNSUPPORTED, "raw keys");
    info->domain_attr->mr_mode = FI_MR_ENDPOINT;
    assert_fails(rmh_fabric_registration(&domain, info, 0, NULL, &registration), RMH_ERR_INVALID,
                 "FI_MR_ENDPOINT");
    assert_fails(rmh_fabric_registration(&domain, info, FI_RMA, &endpoint, &registration),
                 RMH_ERR_INVALID, "access");
    info->domain_attr->threading = FI_THREAD_DOMAIN;
    assert_fails(use_mode(0), RMH_ERR_UNSUPPORTED, "FI_THREAD_SAFE");
    info->domain_attr->mr_key_size = 0;
    assert_fails(use_mode(0), RMH_ERR_UNSUPPORTED, "no keys");
}

static void bad_arguments_are_invalid(void **state)
{
    (void)state;
    rmh_remote_t *remote;
    info->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    const rmh_status_t statuses[] = {
        rmh_fabric_registration(NULL, info, 0, NULL, &registration),
        rmh_fabric_registration(&domain, NULL, 0, NULL, &registration),
        rmh_fabric_registration(&domain, &(struct fi_info){0}, 0, NULL, &registration),
        rmh_fabric_registration(&domain, info, 0, NULL, NULL),
        rmh_fabric_remote_create(NULL, info, 0, 0, &remote),
        rmh_fabric_remote_create(&endpoint, NULL, 0, 0, &remote),
        rmh_fabric_remote_create(&endpoint, &(struct fi_info){0}, 0, 0, &remote),
        rmh_fabric_remote_create(&endpoint, info, 0, RMH_REGISTRATIONS_MAX, &remote),
        rmh_fabric_remote_create(&endpoint, info, 0, 0, NULL),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
        assert_int_equal(statuses[i], RMH_ERR_INVALID);
    }
}

static bool accepted(void)
{
    rmh_remote_t *remote;
    rmh_status_t status = rmh_fabric_remote_create(&endpoint, info, 0, 0, &remote);
    assert_int_equal(status, remote ? RMH_OK : RMH_ERR_UNSUPPORTED);
    rmh_remote_destroy(remote);
    return status == RMH_OK;
}

static void endpoint_that_may_reorder_is_refused(void **state)
{
    (void)state;
    assert_false(accepted());
    info->tx_attr->msg_order = FI_ORDER_RMA_WAW;
    assert_false(accepted());
    info->rx_attr->msg_order = FI_ORDER_RMA_WAW;
    assert_true(accepted());
    info->caps |= FI_ATOMIC;
    assert_false(accepted());
    info->tx_attr->msg_order = info->rx_attr->msg_order = FI_ORDER_WAW;
    assert_true(accepted());
    info->ep_attr->max_order_waw_size = 4096;
    assert_false(accepted());
    info->caps |= FI_FENCE;
    assert_true(accepted());
    info->mode = FI_CONTEXT;
    assert_false(accepted());
    info->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    assert_true(accepted());
    info->caps |= FI_READ;
    assert_false(accepted());
}

static void endpoint_that_injects_only_messages_is_refused(void **state)
{
    (void)state;
    info->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    mock.inject_rma = &(size_t){8};
    assert_true(accepted());
    mock.inject_rma = &(size_t){0};
    assert_false(accepted());
    assert_non_null(strstr(rmh_last_error(), "efa-direct"));
    mock.inject_rma = NULL;
    info->tx_attr->inject_size = 7;
    assert_false(accepted());
}

struct loan {
    rmh_heap_t *heap;
    rmh_remote_t *remote;
    rmh_descriptor_t descriptor;
};

static struct loan lend(void)
{
    assert_int_equal(use_mode(FI_MR_VIRT_ADDR), RMH_OK);
    struct loan loan = {.heap = create_heap()};
    rmh_peer_t *peer;
    assert_int_equal(rmh_peer_add(loan.heap, 1, &peer), RMH_OK);
    assert_int_equal(rmh_lend(peer, rmh_alloc(loan.heap, 64), 64, &loan.descriptor), RMH_OK);
    assert_int_equal(rmh_fabric_remote_create(&endpoint, info, 0, 0, &loan.remote), RMH_OK);
    unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
    size_t length, ack_length;
    while (rmh_peer_news(peer, news, sizeof news, &length) == RMH_OK && length != 0) {
        assert_int_equal(rmh_remote_apply(loan.remote, news, length, ack, &ack_length), RMH_OK);
    }
    return loan;
}

static void end(struct loan loan)
{
    rmh_remote_destroy(loan.remote);
    assert_int_equal(rmh_heap_destroy(loan.heap, RMH_FORCE), RMH_OK);
}

static void free_is_fenced_where_nothing_else_orders_it(void **state)
{
    (void)state;
    info->caps |= FI_FENCE;
    struct loan loan = lend();
    assert_int_equal(rmh_remote_free(loan.remote, &loan.descriptor), RMH_OK);
    assert_int_equal(mock.write_flags, FI_FENCE | FI_INJECT);
    assert_int_equal(rmh_collect(loan.heap), 1);
    end(loan);
}

static void refused_free_can_be_repeated(void **state)
{
    (void)state;
    info->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    struct loan loan = lend();
    mock.write_result = -FI_EAGAIN;
    assert_fails(rmh_remote_free(loan.remote, &loan.descriptor), RMH_ERR_AGAIN, "completion queue");
    mock.write_result = -FI_ENOTCONN;
    assert_fails(rmh_remote_free(loan.remote, &loan.descriptor), RMH_ERR_IO, strerror(ENOTCONN));
    mock.write_result = 0;
    assert_int_equal(rmh_remote_free(loan.remote, &loan.descriptor), RMH_OK);
    assert_int_equal(mock.injected, 3);
    end(loan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(address_key_and_binding_follow_the_mode),
        TEST(ring_is_writable_although_pools_are_not),
        TEST(pool_without_remote_access_needs_no_key_and_shows_none),
        TEST(allocated_mode_gets_pages),
        TEST(small_keys_skip_the_callers_and_come_back_last),
        TEST(each_failure_reaches_the_allocating_caller),
        TEST(what_cannot_work_is_refused),
        TEST(bad_arguments_are_invalid),
        TEST(endpoint_that_may_reorder_is_refused),
        TEST(endpoint_that_injects_only_messages_is_refused),
        TEST(free_is_fenced_where_nothing_else_orders_it),
        TEST(refused_free_can_be_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
