/* The monotonic clock, in seconds. */
#ifndef STRESS_CLOCK_H
#define STRESS_CLOCK_H

double seconds_now(void);

/* Signals neither shorten nor lengthen it. */
void sleep_seconds(double seconds);

#endif
