/*
 * Random schedules by priority, after Burckhardt and others' PCT: the runnable thread of highest
 * priority runs, and at a few random steps it drops to the lowest. Freezing builds on the same.
 */
#include "explore.h"
#include "random.h"

#include <inttypes.h>

enum {
    MAX_DROPS = 12,
    MAX_VICTIMS = 2,
    BRIEF_STRIDE = 3
};

struct victim {
    int thread;
    size_t steps; /* that it has left before it is frozen */
    bool froze;
};

struct priorities {
    struct policy policy;
    uint64_t random;
    size_t drop_odds; /* one step in so many drops the running thread */
    long ranks[MAX_THREADS];
    long lowest;

    struct victim victims[MAX_VICTIMS];
    size_t victim_count;
    bool skips_loads;
    unsigned frozen; /* a bit for each thread */
};

/* The threads that may run. Whenever no other can, the earliest victim thaws. */
static unsigned unfrozen(struct priorities *priorities, const struct step *step)
{
    bool counts =
        step->kind != STEP_HANDOVER && !(priorities->skips_loads && step->kind == STEP_LOAD);
    for (size_t i = 0; counts && i < priorities->victim_count; i++) {
        struct victim *victim = &priorities->victims[i];
        if (step->thread == victim->thread && !victim->froze && victim->steps-- == 0) {
            victim->froze = true;
            priorities->frozen |= (unsigned)bit((size_t)victim->thread);
        }
    }
    for (size_t i = 0; !(step->runnable & ~priorities->frozen); i++) {
        if (step->unfinished & ~priorities->frozen) {
            fault("not lock-free: thread %u waits for the frozen thread %u",
                  first_bit(step->unfinished & ~priorities->frozen), first_bit(priorities->frozen));
        }
        priorities->frozen &= ~(unsigned)bit((size_t)priorities->victims[i].thread);
    }
    return step->runnable & ~priorities->frozen;
}

static struct choice choose_highest(struct policy *policy, size_t index, const struct step *step)
{
    (void)index;
    struct priorities *priorities = (struct priorities *)policy;
    bool drops = random_below(&priorities->random, priorities->drop_odds) == 0;
    if (step->thread != NO_THREAD && (drops || step->kind == STEP_PAUSE)) {
        priorities->ranks[step->thread] = --priorities->lowest;
    }
    unsigned allowed = unfrozen(priorities, step);
    int best = (int)first_bit(allowed);
    for (int thread = 0; thread < MAX_THREADS; thread++) {
        if (allowed & 1U << thread && priorities->ranks[thread] > priorities->ranks[best]) {
            best = thread;
        }
    }
    size_t hold = random_below(&priorities->random, step->buffered + 1);
    bool freezes = step->thread != NO_THREAD && priorities->frozen & 1U << step->thread;
    return (struct choice){best, freezes ? 0 : hold};
}

static struct priorities priorities_from(uint64_t seed, size_t typical_steps)
{
    struct priorities priorities = {{choose_highest}, splitmix_scramble(seed)};
    priorities.drop_odds = typical_steps / (1 + random_below(&priorities.random, MAX_DROPS)) + 2;
    for (int thread = 0; thread < MAX_THREADS; thread++) {
        priorities.ranks[thread] = (long)random_below(&priorities.random, 1 << 20);
    }
    return priorities;
}

static size_t typical_steps(const struct sched_case *sched_case)
{
    fault_set_replay("--case %s --mode random", sched_case->name);
    struct priorities priorities = priorities_from(0, MAX_STEPS);
    return case_run(sched_case, &priorities.policy, 0);
}

size_t explore_random(const struct sched_case *sched_case, uint64_t seed, size_t count)
{
    size_t steps = typical_steps(sched_case);
    for (size_t i = 0; i < count; i++) {
        fault_set_replay("--case %s --mode random --seed %" PRIu64 " --count 1", sched_case->name,
                         seed + i);
        struct priorities priorities = priorities_from(seed + i, steps);
        case_run(sched_case, &priorities.policy, seed + i);
    }
    return count;
}

/* With an odd seed the victims run first, each alone, so the others have all to do. */
static struct priorities without_victims(uint64_t seed, size_t typical_steps, bool skip_loads)
{
    struct priorities priorities = priorities_from(seed, seed % 2 ? SIZE_MAX / 2 : typical_steps);
    priorities.skips_loads = skip_loads;
    return priorities;
}

static struct priorities with_victim(struct priorities priorities, int thread, size_t steps,
                                     uint64_t seed)
{
    priorities.ranks[thread] += (long)(seed % 2 * (MAX_VICTIMS - priorities.victim_count)) << 20;
    priorities.victims[priorities.victim_count++] = (struct victim){thread, steps};
    return priorities;
}

/* Returns whether the last victim got as far as the step at which it freezes. */
static bool run_frozen(const struct sched_case *sched_case, struct priorities priorities,
                       uint64_t seed)
{
    case_run(sched_case, &priorities.policy, seed);
    return priorities.victims[priorities.victim_count - 1].froze;
}

/* Freezes one more thread at every `stride`th step from `step` on. Returns how many those are. */
static size_t freeze_at_each_step(const struct sched_case *sched_case, struct priorities start,
                                  int thread, size_t step, size_t stride, uint64_t seed)
{
    size_t points = 0;
    while (run_frozen(sched_case, with_victim(start, thread, step + points * stride, seed), seed)) {
        points++;
    }
    return points;
}

size_t explore_freeze(const struct sched_case *sched_case, uint64_t seed, size_t count,
                      bool skip_loads)
{
    size_t steps = typical_steps(sched_case);
    size_t points = 0;
    for (uint64_t round = seed; round != seed + count; round++) {
        fault_set_replay("--case %s --mode freeze --seed %" PRIu64 " --count 1%s", sched_case->name,
                         round, skip_loads ? " --brief" : "");
        struct priorities start = without_victims(round, steps, skip_loads);
        for (int thread = 0; thread < case_threads(sched_case); thread++) {
            points += freeze_at_each_step(sched_case, start, thread, 0, 1, round);
        }
    }
    return points;
}

static size_t freeze_pairs(const struct sched_case *sched_case, struct priorities start, int first,
                           size_t stride, uint64_t seed)
{
    size_t points = 0;
    for (size_t step = 0;; step++) {
        struct priorities one = with_victim(start, first, step, seed);
        if (!run_frozen(sched_case, one, seed)) {
            return points;
        }
        for (int second = 0; second < case_threads(sched_case); second++) {
            if (second != first) {
                points += freeze_at_each_step(sched_case, one, second, step % stride, stride, seed);
            }
        }
    }
}

size_t explore_freeze_two(const struct sched_case *sched_case, uint64_t seed, size_t count,
                          bool brief)
{
    size_t steps = typical_steps(sched_case);
    size_t points = 0;
    for (uint64_t round = seed; round != seed + count; round++) {
        fault_set_replay("--case %s --mode freeze-two --seed %" PRIu64 " --count 1%s",
                         sched_case->name, round, brief ? " --brief" : "");
        struct priorities start = without_victims(round, steps, brief);
        for (int first = 0; first < case_threads(sched_case); first++) {
            points += freeze_pairs(sched_case, start, first, brief ? BRIEF_STRIDE : 1, round);
        }
    }
    return points;
}
