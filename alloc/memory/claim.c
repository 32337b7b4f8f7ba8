#include "alloc/memory/claim.h"

#include "atomics/sync.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct claim claim_open(const char *directory)
{
    return (struct claim){open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
}

/* The kernel names any one lock in a range, so narrow the range until none is below the last. */
static bool find_lowest(struct claim claim, off_t from, struct flock *lowest)
{
    bool found = false;
    do {
        struct flock other = {
            .l_type = F_WRLCK, .l_start = from, .l_len = found ? lowest->l_start - from : 0};
        /* A lock without an end is not a claim. */
        if (fcntl(claim.directory, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK ||
            other.l_len == 0) {
            break;
        }
        *lowest = other;
        found = true;
    } while (lowest->l_start > from);
    return found;
}

size_t claim_make(struct claim claim, size_t length)
{
    uint64_t thread = (uint64_t)syscall(SYS_gettid);
    uint64_t random = (sync_now() ^ thread << 40) * UINT64_C(0x9e3779b97f4a7c15);
    struct flock lock = {
        .l_type = F_RDLCK, .l_start = (off_t)(random >> 2), .l_len = (off_t)length};
    fcntl(claim.directory, F_OFD_SETLK, &lock);
    size_t others = 0;
    for (off_t from = 0; find_lowest(claim, from, &lock); from = lock.l_start + lock.l_len) {
        others += (size_t)lock.l_len;
    }
    return others;
}

void claim_withdraw(struct claim claim)
{
    fcntl(claim.directory, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

void claim_close(struct claim claim)
{
    if (claim.directory >= 0) {
        /* Closing is not enough, since a child forked meanwhile has the descriptor too. */
        claim_withdraw(claim);
        close(claim.directory);
    }
}
