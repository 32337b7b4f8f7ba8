#include "deadline.h"

#include <math.h>
#include <stdatomic.h>
#include <time.h>

static double deadline = INFINITY;
static atomic_bool hit;

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double seconds_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void deadline_set(double seconds)
{
    deadline = seconds > 0 ? seconds_now() + seconds : INFINITY;
}

double deadline_seconds_left(void)
{
    return deadline - seconds_now();
}

bool out_of_time(void)
{
    if (read_clock(CLOCK_MONOTONIC_COARSE) < deadline) {
        return false;
    }
    atomic_store(&hit, true);
    return true;
}

bool deadline_was_hit(void)
{
    return atomic_load(&hit);
}
