/* Giving up when rmaheap refuses a call, with its own sentence. */
#ifndef BENCH_STATUS_H
#define BENCH_STATUS_H

#include "fail.h"

#include <rmaheap.h>

static inline _Noreturn void fail_with_last_error(void)
{
    fail("rmaheap: %s", rmh_last_error());
}

static inline void require_ok(rmh_status_t status)
{
    if (status != RMH_OK) {
        fail_with_last_error();
    }
}

#endif
