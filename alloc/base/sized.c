#include "alloc/base/sized.h"

#include "alloc/base/error.h"
#include "atomics/bits.h"

#include <string.h>

/* Anything larger was never initialised. */
enum {
    STRUCT_SIZE_MAX = 4096
};

static rmh_status_t read_size(const char *type, const void *theirs, size_t *size)
{
    memcpy(size, theirs, sizeof *size);
    if (*size == 0 || *size > STRUCT_SIZE_MAX || *size % sizeof(size_t) != 0) {
        return fail(RMH_ERR_INVALID, "{text}.struct_size is {count}: set it to sizeof({text})",
                    type, *size, type);
    }
    return RMH_OK;
}

rmh_status_t sized_read(const char *type, void *ours, size_t our_size, const void *theirs)
{
    size_t size;
    rmh_status_t status = read_size(type, theirs, &size);
    if (status != RMH_OK) {
        return status;
    }
    for (size_t offset = our_size; offset < size; offset++) {
        if (((const char *)theirs)[offset] != 0) {
            return fail(RMH_ERR_INVALID,
                        "{text} has an unknown field set at byte {count} of its struct_size: "
                        "zero it, or use a newer rmaheap",
                        type, offset);
        }
    }
    memset(ours, 0, our_size);
    memcpy(ours, theirs, min_size(size, our_size));
    return RMH_OK;
}

rmh_status_t sized_write(const char *type, const void *ours, size_t our_size, void *theirs)
{
    size_t size;
    rmh_status_t status = read_size(type, theirs, &size);
    if (status == RMH_OK) {
        memset(theirs, 0, size);
        memcpy(theirs, ours, min_size(size, our_size));
        memcpy(theirs, &size, sizeof size);
    }
    return status;
}

unsigned rmh_version(void)
{
    return RMH_VERSION;
}

const char *rmh_version_string(void)
{
    return RMH_VERSION_STRING;
}
