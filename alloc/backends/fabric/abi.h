/*
 * Parts of libfabric's ABI that some versions of its headers lack or deprecate. Naming them here
 * lets one build serve whichever version is loaded. Also its error codes.
 */
#ifndef ALLOC_FABRIC_ABI_H
#define ALLOC_FABRIC_ABI_H

#include <rmaheap.h>

#include <assert.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

/* Deprecated since 2.0, but still given to programs that ask for an older version. */
#define ABI_MR_BASIC 1                   /* FI_MR_BASIC, in mr_mode */
#define ABI_MR_SCALABLE 2                /* FI_MR_SCALABLE, in mr_mode */
#define ABI_LOCAL_MR (UINT64_C(1) << 55) /* FI_LOCAL_MR, in mode */

/* OFI_MR_NOCACHE, a private flag of fi_mr_reg: the region is neither looked up nor kept. */
#define ABI_MR_NOCACHE (UINT64_C(1) << 60)

/* FI_MR_DMABUF and struct fi_mr_dmabuf, since 1.20. */
#define ABI_MR_DMABUF (UINT64_C(1) << 40)

struct abi_dmabuf {
    int fd;
    uint64_t offset;
    size_t len;
    void *base_addr;
};

/* FI_OPT_INJECT_RMA_SIZE, since 1.22. */
#define ABI_OPT_INJECT_RMA_SIZE 18

/* FI_OPT_CXI_SET_PROV_KEY_CACHE, of fi_cxi_ext.h. */
#define ABI_CXI_SET_PROV_KEY_CACHE (-(0xccc << 16) + 7)

#if FI_MAJOR_VERSION >= 2
static_assert(ABI_MR_DMABUF == FI_MR_DMABUF, "libfabric's ABI");
static_assert(sizeof(struct abi_dmabuf) == sizeof(struct fi_mr_dmabuf), "libfabric's ABI");
static_assert(ABI_OPT_INJECT_RMA_SIZE == FI_OPT_INJECT_RMA_SIZE, "libfabric's ABI");
#endif

/* Hands libfabric's negative `result` to rmh_fail. That can name only an errno, so for one of
 * libfabric's own codes the text of fi_strerror replaces `cause`. */
static inline rmh_status_t fabric_fail(rmh_status_t status, const char *cause, int result)
{
    return -result < FI_ERRNO_OFFSET ? rmh_fail(status, cause, -result)
                                     : rmh_fail(status, fi_strerror(-result), 0);
}

#endif
