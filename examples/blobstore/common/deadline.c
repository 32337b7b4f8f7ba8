#include "common/deadline.h"

#include <time.h>

deadline_t deadline_after(int milliseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (deadline_t)now.tv_sec * 1000 + now.tv_nsec / 1000000 + milliseconds;
}

bool deadline_passed(deadline_t deadline)
{
    return deadline_after(0) >= deadline;
}
