/* The ways to choose schedules for a case. Each returns how many it ran, or ends at a fault. */
#ifndef SCHED_EXPLORE_H
#define SCHED_EXPLORE_H

#include "case.h"

/* The most that one schedule can hold, preemptions included. */
enum {
    MAX_SWITCHES = 64
};

/* Every schedule with up to `preemptions` preemptions, but for ones equivalent to another. */
size_t explore_exhaustive(const struct sched_case *sched_case, unsigned preemptions);

/* One schedule as a fault printed it. Returns 0 if the text is not one. */
size_t explore_replay(const struct sched_case *sched_case, const char *schedule);

/* One schedule for each of `count` seeds from `seed` on, by random thread priorities. */
size_t explore_random(const struct sched_case *sched_case, uint64_t seed, size_t count);

/*
 * In `count` schedules from `seed` on: freezes each thread at each of its steps in turn. With
 * `skip_loads`, not before a load: to the others that looks the same as freezing at its next write.
 */
size_t explore_freeze(const struct sched_case *sched_case, uint64_t seed, size_t count,
                      bool skip_loads);

/*
 * The same for each ordered pair of threads, at each pair of their steps. The first thaws once no
 * other can run, and must then finish without the second. `brief` also tries only a third of the
 * second's steps for each of the first's.
 */
size_t explore_freeze_two(const struct sched_case *sched_case, uint64_t seed, size_t count,
                          bool brief);

#endif
