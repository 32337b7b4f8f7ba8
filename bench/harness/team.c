#include "team.h"
#include "distance.h"
#include "wait.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

unsigned wait_spins = 4096;

typedef struct member {
    _Alignas(128) worker_t worker; /* first, so that a worker leads to its member */
    team_t *team;
    pthread_t thread;
    double start;
    double end;
    uint64_t operations;
    size_t requested_bytes;
} member_t;

/* The measuring thread and the members take turns, so the plain fields need no lock. */
struct team {
    rally_t rally;
    double round_trip_ns[2];
    pthread_barrier_t turn;
    _Atomic uint64_t arrivals;
    uint64_t rounds;
    uint64_t operations; /* in this round */
    bool finished;
    bool timed;
    bool prefaulting;
    unsigned threads;
    member_t members[];
};

void worker_count_operations(const worker_t *worker, uint64_t operations)
{
    ((member_t *)worker)->operations += operations;
}

void worker_count_requested(const worker_t *worker, size_t bytes)
{
    ((member_t *)worker)->requested_bytes += bytes;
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

/* Only where threads hand each other blocks, and each has a core. */
static void note_distance(const member_t *member, double *round_trip_ns)
{
    const worker_t *worker = &member->worker;
    if (member->team->timed && worker->workload->paired && worker->index < 2 && wait_spins != 0) {
        double ns = distance_measure(&member->team->rally, worker->index == 0);
        if (worker->index == 0) {
            *round_trip_ns = ns;
        }
    }
}

static void play_round(member_t *member)
{
    team_t *team = member->team;
    note_distance(member, &team->round_trip_ns[0]);
    /* Threads wake from a barrier far apart, so they meet again without sleeping. */
    atomic_fetch_add(&team->arrivals, 1);
    wait_for(&team->arrivals, team->rounds * team->threads);
    member->worker.prefaulting =
        team->prefaulting && member->worker.contender->kind != CONTENDER_IDLE;
    member->start = seconds_now();
    if (team->timed) {
        timed_round(&member->worker, team->operations);
    } else {
        member->worker.workload->run(&member->worker, team->operations);
    }
    member->end = seconds_now();
    note_distance(member, &team->round_trip_ns[1]);
}

static void *work(void *argument)
{
    member_t *member = argument;
    worker_t *worker = &member->worker;
    pin(worker);
    bool attaches = !worker->workload->own_threads;
    if (attaches && worker->contender->attach != NULL) {
        worker->local = worker->contender->attach(worker->index);
    }
    if (worker->workload->prepare != NULL) {
        worker->state = worker->workload->prepare(worker);
    }
    for (;;) {
        pthread_barrier_wait(&member->team->turn); /* hands the turn over */
        pthread_barrier_wait(&member->team->turn); /* takes it back */
        if (member->team->finished) {
            break;
        }
        play_round(member);
    }
    if (worker->workload->finish != NULL) {
        worker->workload->finish(worker);
    }
    if (attaches && worker->contender->detach != NULL) {
        worker->contender->detach(worker->local);
    }
    return NULL;
}

team_t *team_start(const plan_t *plan)
{
    team_t *team = zeroed(sizeof *team + plan->threads * sizeof(member_t));
    team->threads = plan->threads;
    if (plan->threads > usable_cores()) {
        wait_spins = 0;
    }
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

round_t team_run(team_t *team, uint64_t operations, bool timed)
{
    uint64_t faults = page_faults();
    team->operations = operations;
    team->timed = timed;
    team->rounds++;
    pthread_barrier_wait(&team->turn);
    pthread_barrier_wait(&team->turn);

    double start = team->members[0].start;
    double end = team->members[0].end;
    for (unsigned i = 1; i < team->threads; i++) {
        start = team->members[i].start < start ? team->members[i].start : start;
        end = team->members[i].end > end ? team->members[i].end : end;
    }
    return (round_t){.operations = (double)operations,
                     .seconds = end - start,
                     .page_faults = page_faults() - faults,
                     .round_trip_ns = {team->round_trip_ns[0], team->round_trip_ns[1]}};
}

void team_prefault(team_t *team, uint64_t operations)
{
    team->prefaulting = true;
    team_run(team, operations, false);
    team->prefaulting = false;
}

size_t team_requested_bytes(const team_t *team)
{
    size_t bytes = 0;
    for (unsigned i = 0; i < team->threads; i++) {
        bytes += team->members[i].requested_bytes;
    }
    return bytes;
}

double team_counted_operations(const team_t *team)
{
    uint64_t operations = 0;
    for (unsigned i = 0; i < team->threads; i++) {
        operations += team->members[i].operations;
    }
    return (double)operations / team->threads;
}

void team_stop(team_t *team)
{
    team->finished = true;
    pthread_barrier_wait(&team->turn);
    for (unsigned i = 0; i < team->threads; i++) {
        pthread_join(team->members[i].thread, NULL);
    }
    pthread_barrier_destroy(&team->turn);
    free(team);
}
