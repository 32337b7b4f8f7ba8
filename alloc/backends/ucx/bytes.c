#include "alloc/backends/ucx/bytes.h"

#include "alloc/backends/ucx/calls.h"
#include "alloc/backends/ucx/log.h"
#include "alloc/backends/ucx/pool.h"
#include "alloc/base/error.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The type of memory that the CPU cannot read and that UCX has no handle for. */
#define FOREIGN_MEMORY UINT64_MAX

/* Asks UCX's handle for the type, since the caller may have adopted a range without stating it. */
static uint64_t type_of(const rmh_block_t *block)
{
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE};
    if (block->region->memh && ucp_mem_query(block->region->memh, &mapped) == UCS_OK) {
        return mapped.mem_type;
    }
    return cpu_can_read(block->address) ? UCS_MEMORY_TYPE_HOST : FOREIGN_MEMORY;
}

/* False if UCX puts with memcpy whatever the type, as it does before 1.16 or on its old protocols.
 */
static bool puts_heed_memory_types(void)
{
    const char *newer = getenv("UCX_PROTO_ENABLE");
    bool off =
        newer && (*newer == 'n' || *newer == 'N' || *newer == '0' || !strcasecmp(newer, "off"));
    return ucx_is_at_least(1, 16) && !off;
}

static rmh_status_t check_transfer(uint64_t type, size_t length)
{
    if (type == NIC_MEMORY || type == FOREIGN_MEMORY) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot zero or copy {size} of {text}, which the CPU cannot touch: write it "
                    "with a transfer of your own",
                    length,
                    type == NIC_MEMORY ? "a NIC's memory" : "a range adopted without its memh");
    }
    bool survives_memcpy = type == UCS_MEMORY_TYPE_HOST || type == UCS_MEMORY_TYPE_CUDA_MANAGED ||
                           type == UCS_MEMORY_TYPE_ROCM_MANAGED;
    if (!survives_memcpy && !puts_heed_memory_types()) {
        return fail(
            RMH_ERR_UNSUPPORTED,
            "cannot zero or copy {size} of a GPU's memory with UCX {text}: it takes 1.16 or "
            "later, without UCX_PROTO_ENABLE=n; or use the GPU's own memset and memcpy",
            length, ucp_get_version_string());
    }
    return RMH_OK;
}

/* A NULL `from` stands for zeros in the host's memory. */
static rmh_status_t write_device(const struct source *source, const rmh_block_t *to,
                                 const rmh_block_t *from, size_t length)
{
    expects(length <= to->size && (!from || length <= from->size));
    uint64_t written = type_of(to);
    uint64_t read = from ? type_of(from) : UCS_MEMORY_TYPE_HOST;
    rmh_status_t status = check_transfer(written, length);
    status = status == RMH_OK ? check_transfer(read, length) : status;
    if (status != RMH_OK) {
        return status;
    }
    struct cuda_visit visit = {0};
    if (is_cuda_memory(written)) {
        cuda_enter_context_of(to->address, &visit);
    } else if (is_cuda_memory(read)) {
        cuda_enter_context_of(from->address, &visit);
    }
    struct ucx_log log;
    ucx_log_hold(&log);
    ucs_status_t put =
        ucx_loop_write(ucx_of(source)->context, to, from ? from->address : NULL, length);
    ucx_log_resume();
    cuda_leave(&visit);
    if (put != UCS_OK) {
        return fail(put == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_UNSUPPORTED,
                    "cannot write {size} of device memory through UCX ({text}): the context needs "
                    "UCP_FEATURE_RMA, and UCX_TLS must allow self and the device's copy transport",
                    length, ucs_status_string(put));
    }
    return RMH_OK;
}

rmh_status_t ucx_copy(void *opaque, const rmh_block_t *to, const rmh_block_t *from, size_t length)
{
    if (type_of(to) != UCS_MEMORY_TYPE_HOST || type_of(from) != UCS_MEMORY_TYPE_HOST) {
        return write_device(opaque, to, from, length);
    }
    memcpy(to->address, from->address, length);
    return RMH_OK;
}

rmh_status_t ucx_zero(void *opaque, const rmh_block_t *block, size_t length)
{
    if (type_of(block) != UCS_MEMORY_TYPE_HOST) {
        return write_device(opaque, block, NULL, length);
    }
    memset(block->address, 0, length);
    return RMH_OK;
}
