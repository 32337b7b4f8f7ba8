#include "alloc/provider/ucx_bytes.h"

#include "alloc/base/error.h"
#include "alloc/provider/ucx_log.h"
#include "alloc/provider/ucx_loop.h"
#include "alloc/provider/ucx_source.h"
#include "atomics/bits.h"

#include <string.h>

enum access {
    BY_BYTES,
    BY_WORDS,
    BY_TRANSFER
};

/* The handle is asked, since a range that the caller registered has not stated its type. */
static enum access access_to(const rmh_region_t *region)
{
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE};
    if (!region->memh || ucp_mem_query(region->memh, &mapped) != UCS_OK) {
        mapped.mem_type = (ucs_memory_type_t)region->memory_type;
    }
#if UCP_API_VERSION >= UCP_VERSION(1, 16)
    if (mapped.mem_type == UCS_MEMORY_TYPE_RDMA) {
        return BY_WORDS;
    }
#endif
    return mapped.mem_type == UCS_MEMORY_TYPE_HOST ? BY_BYTES : BY_TRANSFER;
}

/* A block is whole words, so the word that holds its last byte lies inside it. */
static void write_words(volatile uint64_t *to, const volatile uint64_t *from, size_t length)
{
    for (size_t i = 0; i * sizeof *to < length; i++) {
        size_t bytes = min_size(length - i * sizeof *to, sizeof *to);
        uint64_t source = from ? from[i] : 0;
        uint64_t word = bytes < sizeof *to ? to[i] : 0;
        memcpy(&word, &source, bytes);
        to[i] = word;
    }
}

static rmh_status_t transfer(const struct ucx_source *source, const rmh_block_t *to,
                             const void *from, size_t length)
{
    struct ucx_log log;
    ucx_log_hold(&log);
    ucs_status_t status = ucx_loop_write(source->context, to, from, length);
    ucx_log_resume();
    if (status != UCS_OK) {
        return fail(status == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_UNSUPPORTED,
                    "cannot write {size} of device memory through UCX ({text}): the context needs "
                    "UCP_FEATURE_RMA, and UCX_TLS must allow self and the device's copy transport",
                    length, ucs_status_string(status));
    }
    return RMH_OK;
}

rmh_status_t ucx_copy(void *opaque, const rmh_block_t *to, const rmh_block_t *from, size_t length)
{
    enum access writing = access_to(to->region);
    enum access reading = access_to(from->region);
    if (writing == BY_TRANSFER || reading == BY_TRANSFER) {
        return transfer(opaque, to, from->address, length);
    }
    if (writing == BY_WORDS || reading == BY_WORDS) {
        write_words(to->address, from->address, length);
    } else {
        memcpy(to->address, from->address, length);
    }
    return RMH_OK;
}

rmh_status_t ucx_zero(void *opaque, const rmh_block_t *block, size_t length)
{
    enum access writing = access_to(block->region);
    if (writing == BY_TRANSFER) {
        return transfer(opaque, block, NULL, length);
    }
    if (writing == BY_WORDS) {
        write_words(block->address, NULL, length);
    } else {
        memset(block->address, 0, length);
    }
    return RMH_OK;
}
