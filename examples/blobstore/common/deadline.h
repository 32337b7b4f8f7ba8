/* Deadlines: milliseconds on the monotonic clock. */
#ifndef BLOB_DEADLINE_H
#define BLOB_DEADLINE_H

#include <stdbool.h>
#include <stdint.h>

typedef int64_t deadline_t;
#define NO_DEADLINE INT64_MAX

deadline_t deadline_after(int milliseconds);
bool deadline_passed(deadline_t deadline);

#endif
