/*
 * For the test of fixed_buffers.c, and no part of the example. It plays a kernel that unpins late:
 * after a slot is cleared, the next few attempts to fill one meet the locked-memory limit.
 */
#include <dlfcn.h>
#include <errno.h>
#include <liburing.h>
#include <string.h>

enum {
    REFUSALS = 5 /* more than the heap makes attempts, as it halves a pool */
};

int io_uring_register_buffers_update_tag(struct io_uring *ring, unsigned off,
                                         const struct iovec *iovecs, const __u64 *tags, unsigned nr)
{
    static int refusals_left;
    if (!iovecs->iov_base) {
        refusals_left = REFUSALS;
    } else if (refusals_left > 0) {
        refusals_left--;
        return -ENOMEM;
    }
    int (*real)(struct io_uring *, unsigned, const struct iovec *, const __u64 *, unsigned);
    void *found = dlsym(RTLD_NEXT, __func__);
    memcpy(&real, &found, sizeof real);
    return real(ring, off, iovecs, tags, nr);
}
