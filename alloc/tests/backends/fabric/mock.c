#include "mock.h"

#include <rdma/fi_rma.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct mock mock;
struct fi_info *info;
rmh_registration_t registration;

static int close_region(struct fid *fid)
{
    mock.in_use[(uintptr_t)fid->context] = false;
    mock.open--;
    free(fid);
    return 0;
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags)
{
    (void)fid;
    assert_int_equal(flags + mock.enabled, 0);
    mock.bound = to;
    return mock.bind_result;
}

static int control_region(struct fid *fid, int command, void *argument)
{
    (void)fid, (void)argument;
    mock.enabled += command == FI_ENABLE;
    return mock.enable_result;
}

static int open_region(struct fid *fid, const void *base, size_t length, uint64_t access,
                       uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                       void *context)
{
    (void)fid, (void)base, (void)length, (void)offset, (void)context;
    static struct fi_ops ops = {
        .close = close_region, .bind = bind_region, .control = control_region};
    if (info->domain_attr->mr_mode & (FI_MR_PROV_KEY | ABI_MR_BASIC)) {
        key = PROVIDER_KEY + mock.open;
    }
    if (mock.register_result != 0 || mock.in_use[key % 256]) {
        return mock.register_result ? mock.register_result : -FI_ENOKEY;
    }
    mock.in_use[key % 256] = true;
    mock.open++;
    mock.enabled = 0;
    mock.access = access;
    mock.flags = flags;
    *mr = malloc(sizeof **mr);
    **mr = (struct fid_mr){{.context = (void *)(uintptr_t)(key % 256), .ops = &ops},
                           .mem_desc = &mock,
                           .key = mock.repeats_key ? PROVIDER_KEY : key};
    if (mock.hides_key) {
        (*mr)->key = FI_KEY_NOTAVAIL;
    }
    return 0;
}

static int open_described_region(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
                                 struct fid_mr **mr)
{
    mock.attr = *attr;
    if (flags & ABI_MR_DMABUF) {
        memcpy(&mock.dmabuf, attr->mr_iov, sizeof mock.dmabuf);
        assert_int_not_equal(fcntl(mock.dmabuf.fd, F_GETFD), -1);
        if (mock.dmabuf_result != 0) {
            return mock.dmabuf_result;
        }
    } else {
        mock.dmabuf = (struct abi_dmabuf){-1, 0, attr->mr_iov->iov_len, attr->mr_iov->iov_base};
    }
    return open_region(fid, mock.dmabuf.base_addr, mock.dmabuf.len, attr->access, attr->offset,
                       attr->requested_key, flags, mr, attr->context);
}

static int control_domain(struct fid *fid, int command, void *argument)
{
    (void)fid;
    assert_int_equal(command, ABI_CXI_SET_PROV_KEY_CACHE);
    mock.key_cache_is_off = !*(bool *)argument;
    return mock.control_result;
}

static int get_option(struct fid *fid, int level, int name, void *value, size_t *length)
{
    (void)fid;
    if (level != FI_OPT_ENDPOINT || name != ABI_OPT_INJECT_RMA_SIZE || !mock.inject_rma) {
        return -FI_ENOPROTOOPT;
    }
    *length = sizeof *mock.inject_rma;
    memcpy(value, mock.inject_rma, *length);
    return 0;
}

static ssize_t inject(struct fid_ep *ep, const void *bytes, size_t length, fi_addr_t to,
                      uint64_t address, uint64_t key)
{
    (void)ep, (void)to, (void)key, (void)address, (void)bytes, (void)length;
    mock.injected++;
    return mock.write_result;
}

static ssize_t write_message(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    (void)ep;
    /* The mock's rings are known by their addresses. */
    memcpy((void *)(uintptr_t)message->rma_iov->addr, message->msg_iov->iov_base,
           message->msg_iov->iov_len);
    mock.write_flags = flags;
    return 0;
}

struct fid_domain domain = {
    .fid.ops = &(struct fi_ops){.control = control_domain},
    .mr = &(struct fi_ops_mr){.reg = open_region, .regattr = open_described_region}};
struct fid_ep endpoint = {.ops = &(struct fi_ops_ep){.getopt = get_option},
                          .rma = &(struct fi_ops_rma){.inject = inject, .writemsg = write_message}};

static _Alignas(1 << 16) char memory[1 << 16];
const rmh_region_t pool = {.base = memory, .length = sizeof memory};

int set_up(void **state)
{
    (void)state;
    mock = (struct mock){0};
    info = fi_allocinfo();
    info->caps = FI_RMA;
    info->domain_attr->threading = FI_THREAD_SAFE;
    info->domain_attr->mr_key_size = 8;
    info->tx_attr->inject_size = 8;
    info->ep_attr->max_msg_size = info->ep_attr->max_order_waw_size = 1 << 30;
    return 0;
}

int tear_down(void **state)
{
    (void)state;
    fi_freeinfo(info);
    return mock.open != 0;
}

void assert_fails(rmh_status_t status, rmh_status_t expected, const char *words)
{
    assert_int_equal(status, expected);
    if (!strstr(rmh_last_error(), words)) {
        fail_msg("\"%s\" lacks \"%s\"", rmh_last_error(), words);
    }
}

rmh_status_t use_mode(int mode)
{
    info->domain_attr->mr_mode = mode;
    return rmh_fabric_registration(&domain, info, FI_REMOTE_READ, &endpoint, &registration);
}

rmh_keys_t attach_and_detach(const rmh_region_t *region)
{
    rmh_keys_t keys = {.remote_base = (uintptr_t)region->base};
    assert_int_equal(registration.attach(&registration, region, &keys), RMH_OK);
    registration.detach(&registration, region, &keys);
    return keys;
}

rmh_heap_t *create_heap(void)
{
    rmh_config_t config = {.struct_size = sizeof config,
                           .flags = RMH_NO_UCX | RMH_IGNORE_ENV,
                           .registrations = &registration,
                           .registration_count = 1};
    rmh_heap_t *heap;
    assert_int_equal(rmh_heap_create(&config, &heap), RMH_OK);
    return heap;
}
