/* The time limit of the row that this process measures. Once passed, it stays passed. */
#ifndef BENCH_DEADLINE_H
#define BENCH_DEADLINE_H

#include <stdbool.h>

/* Seconds on the monotonic clock. */
double seconds_now(void);

/* Call before any other thread starts. 0 means no limit. */
void deadline_set(double seconds);

double deadline_seconds_left(void);

/* For long loops to poll, at a few nanoseconds each. Answering true marks the row as timed out. */
bool out_of_time(void);

/* Whether out_of_time() has told anyone to stop. */
bool deadline_was_hit(void);

#endif
