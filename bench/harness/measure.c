#include "measure.h"
#include "wait.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

/*
 * Warming up ends with a round that is nearly free of page faults, or at the time limit.
 * A fault costs a microsecond or two, so this rate is about 1% of a thread's time.
 */
enum {
    LEAST_WARM_ROUNDS = 2,
    SETTLED_FAULTS_PER_SECOND = 5000
};
static const double WARM_LIMIT_SECONDS = 0.3;

typedef struct team team_t;

typedef struct member {
    _Alignas(128) worker_t worker;
    team_t *team;
    pthread_t thread;
    double start;
    double end;
} member_t;

/* The measuring thread and the members take turns, so the plain fields need no lock. */
struct team {
    pthread_barrier_t turn;
    _Atomic uint64_t arrivals;
    uint64_t rounds;
    uint64_t operations; /* in this round; 0 to finish */
    bool timed;
    unsigned threads;
    member_t members[];
};

typedef struct round {
    double seconds;
    uint64_t page_faults;
} round_t;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static uint64_t page_faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

unsigned usable_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1;
}

/* A run is too short for the scheduler to be trusted to spread its threads. */
static void pin(const worker_t *worker)
{
    cpu_set_t cores;
    if (worker->threads == 1 || worker->threads > usable_cores() ||
        sched_getaffinity(0, sizeof cores, &cores) != 0) {
        return;
    }
    unsigned seen = 0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &cores) && seen++ != worker->index) {
            CPU_CLR(core, &cores);
        }
    }
    sched_setaffinity(0, sizeof cores, &cores);
}

/* A frame that profilers can name, as in callgrind's --toggle-collect='timed_round*'. */
__attribute__((noinline)) static void timed_round(const worker_t *worker, uint64_t operations)
{
    worker->workload->run(worker, operations);
    __asm__ volatile(""); /* keeps the call from becoming a jump */
}

static void play_round(member_t *member)
{
    team_t *team = member->team;
    /* Threads wake from a barrier far apart, so they meet again without sleeping. */
    atomic_fetch_add(&team->arrivals, 1);
    wait_for(&team->arrivals, team->rounds * team->threads);
    member->start = now();
    if (team->timed) {
        timed_round(&member->worker, team->operations);
    } else {
        member->worker.workload->run(&member->worker, team->operations);
    }
    member->end = now();
}

static void *work(void *argument)
{
    member_t *member = argument;
    worker_t *worker = &member->worker;
    pin(worker);
    if (worker->contender->attach != NULL) {
        worker->local = worker->contender->attach(worker->index);
    }
    if (worker->workload->prepare != NULL) {
        worker->state = worker->workload->prepare(worker);
    }
    for (;;) {
        pthread_barrier_wait(&member->team->turn); /* hands the turn over */
        pthread_barrier_wait(&member->team->turn); /* takes it back */
        if (member->team->operations == 0) {
            break;
        }
        play_round(member);
    }
    if (worker->workload->finish != NULL) {
        worker->workload->finish(worker);
    }
    if (worker->contender->detach != NULL) {
        worker->contender->detach(worker->local);
    }
    return NULL;
}

static team_t *team_start(const plan_t *plan)
{
    team_t *team = zeroed(sizeof *team + plan->threads * sizeof(member_t));
    team->threads = plan->threads;
    pthread_barrier_init(&team->turn, NULL, plan->threads + 1);
    for (unsigned i = 0; i < plan->threads; i++) {
        member_t *member = &team->members[i];
        member->team = team;
        member->worker = (worker_t){
            .workload = plan->workload,
            .contender = plan->contender,
            .index = i,
            .threads = plan->threads,
            .seed = plan->seed * MAX_THREADS + i,
        };
        int error = pthread_create(&member->thread, NULL, work, member);
        if (error != 0) {
            fail("cannot start thread %u of %u: %s", i + 1, plan->threads, strerror(error));
        }
    }
    pthread_barrier_wait(&team->turn);
    return team;
}

static round_t team_run(team_t *team, uint64_t operations)
{
    uint64_t faults = page_faults();
    team->operations = operations;
    team->rounds++;
    pthread_barrier_wait(&team->turn);
    pthread_barrier_wait(&team->turn);

    double start = team->members[0].start;
    double end = team->members[0].end;
    for (unsigned i = 1; i < team->threads; i++) {
        start = team->members[i].start < start ? team->members[i].start : start;
        end = team->members[i].end > end ? team->members[i].end : end;
    }
    return (round_t){.seconds = end - start, .page_faults = page_faults() - faults};
}

static void team_stop(team_t *team)
{
    team->operations = 0;
    pthread_barrier_wait(&team->turn);
    for (unsigned i = 0; i < team->threads; i++) {
        pthread_join(team->members[i].thread, NULL);
    }
    pthread_barrier_destroy(&team->turn);
    free(team);
}

/* Returns the operations per second of the fastest round. */
static double warm_up(team_t *team, uint64_t operations)
{
    double limit = now() + WARM_LIMIT_SECONDS;
    double best = 0;
    for (unsigned rounds = 1;; rounds++) {
        round_t round = team_run(team, operations);
        double rate = (double)operations / round.seconds;
        best = rate > best ? rate : best;
        double fault_rate = (double)round.page_faults / round.seconds / team->threads;
        bool settled = fault_rate <= SETTLED_FAULTS_PER_SECOND;
        if (rounds >= LEAST_WARM_ROUNDS && (settled || now() > limit)) {
            return best;
        }
    }
}

static void add_usage(sample_t *sample, contender_usage_t usage)
{
    sample_add(sample, "registered_bytes", (double)usage.registered_bytes);
    sample_add(sample, "registrations", (double)usage.registrations);
    sample_add(sample, "metadata_bytes", (double)usage.metadata_bytes);
}

bool plan_applies(const plan_t *plan)
{
    return plan->contender->kind >= plan->workload->needs &&
           (!plan->workload->paired || plan->threads % 2 == 0);
}

void measure(const plan_t *plan, sample_t *sample)
{
    if (plan->contender->open != NULL) {
        plan->contender->open(&plan->memory);
    }
    team_t *team = team_start(plan);
    bool warm = !plan->cold && plan->workload->warm_up != 0;
    double rate = warm ? warm_up(team, plan->workload->warm_up) : 0;
    uint64_t operations =
        plan->operations != 0 ? plan->operations : (uint64_t)(rate * plan->seconds) + 1;
    team->timed = true;
    round_t round = team_run(team, operations);

    sample_add(sample, "ns_per_operation", round.seconds * 1e9 / (double)operations);
    sample_add(sample, "operations", (double)operations);
    sample_add(sample, "page_faults", (double)round.page_faults);
    if (plan->contender->usage != NULL) {
        add_usage(sample, plan->contender->usage());
    }
    team_stop(team);
    if (plan->workload->report != NULL) {
        plan->workload->report(sample);
    }
    if (plan->contender->close != NULL) {
        plan->contender->close();
    }
}
