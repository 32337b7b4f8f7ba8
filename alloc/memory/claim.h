/*
 * Claims: how much shared memory the threads and processes of this machine are about to take.
 *
 * A claim is a read lock on as many bytes of a directory, at a random offset. So it blocks no one,
 * needs no file, and ends with its process. Of two that overlap in time, at least one sees the
 * other.
 */
#ifndef ALLOC_CLAIM_H
#define ALLOC_CLAIM_H

#include <stddef.h>

struct claim {
    int directory; /* or -1, and then it sees no others and none see it */
};

struct claim claim_open(const char *directory);

/* Claims `length` bytes, and returns the sum of everyone else's claims. */
size_t claim_make(struct claim claim, size_t length);

void claim_withdraw(struct claim claim);

/* Also withdraws it. */
void claim_close(struct claim claim);

#endif
