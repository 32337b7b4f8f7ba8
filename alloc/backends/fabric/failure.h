/* Failure: hands one of libfabric's errors to rmh_fail, which can name only the system's. */
#ifndef KINDS_FABRIC_FAILURE_H
#define KINDS_FABRIC_FAILURE_H

#include <rmaheap.h>

#include <rdma/fi_errno.h>

/* `result` is negative, as libfabric returns it. Its own codes have only its own words. */
static inline rmh_status_t fabric_fail(rmh_status_t status, const char *cause, int result)
{
    return -result < FI_ERRNO_OFFSET ? rmh_fail(status, cause, -result)
                                     : rmh_fail(status, fi_strerror(-result), 0);
}

#endif
