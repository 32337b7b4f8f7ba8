#include "measure.h"
#include "team.h"

#include <unistd.h>

enum {
    FIRST_ROUND_OPERATIONS = 256,
    /* Replacing at random, this leaves under 1% of the first blocks. */
    TURNOVERS = 5,
    TURNOVER_ROUND_OPERATIONS = 512,
    /* Timed rounds, at most, while each faults in a new registration or sees its cores move. */
    DISTURBED_TRIES = 4,
    /* Clearing a huge page takes about 100 us, so even then this is 2% of a thread's time. */
    SETTLED_FAULTS_PER_SECOND = 200
};
static const double WARM_ROUND_SECONDS = 0.005;
/* A heap that has not settled by then is measured as it is: faulting is part of its design. */
static const double WARM_LIMIT_SECONDS = 0.25;
static const double SLOWEST_PREFAULT_BYTES_PER_SECOND = 100e6;

static bool is_settled(const plan_t *plan, round_t round)
{
    return (double)round.page_faults <= SETTLED_FAULTS_PER_SECOND * round.seconds * plan->threads;
}

static uint64_t whole_cycles(const plan_t *plan, uint64_t operations)
{
    uint64_t cycle = plan->workload->cycle != 0 ? plan->workload->cycle : 1;
    return operations <= cycle ? cycle : operations - operations % cycle;
}

/* How many operations should take `seconds`, at the pace of an earlier round. */
static uint64_t operations_for(const plan_t *plan, round_t pace, double seconds)
{
    double operations = pace.operations / pace.seconds * seconds;
    return whole_cycles(plan, operations > 0 ? (uint64_t)operations : 0);
}

/* Rounds start tiny and stay short, so a slow contender overruns no limit. Returns the fastest. */
static round_t warm_up(const plan_t *plan, team_t *team, double until)
{
    uint64_t operations = whole_cycles(plan, FIRST_ROUND_OPERATIONS);
    round_t best = {.seconds = 1};
    for (uint64_t done = 0;;) {
        round_t round = team_run(team, operations, false);
        /* A round shorter than a ring or a cache is faster than the steady state can be. */
        bool faster = round.operations / round.seconds > best.operations / best.seconds;
        best = faster || done < plan->workload->warm_up ? round : best;
        done += operations;
        bool warm = done >= 2 * plan->workload->warm_up && is_settled(plan, round);
        if (out_of_time() || warm || seconds_now() > until) {
            return best;
        }
        uint64_t next = operations_for(plan, round, WARM_ROUND_SECONDS);
        operations = next < 4 * operations ? next : 4 * operations;
    }
}

/* A server's heap is timed only once it is as fragmented as it gets, however long that takes. */
static void turn_over(const plan_t *plan, team_t *team)
{
    const workload_t *workload = plan->workload;
    double live = workload->cap != 0
                      ? (double)workload->cap / mean_size(workload->shape) / plan->threads
                      : workload->shape.slots;
    for (uint64_t done = 0; (double)done < TURNOVERS * live && !out_of_time();
         done += TURNOVER_ROUND_OPERATIONS) {
        team_run(team, TURNOVER_ROUND_OPERATIONS, false);
    }
}

static bool cores_moved(round_t round)
{
    const double *ns = round.round_trip_ns;
    return ns[0] > 2 * ns[1] || ns[1] > 2 * ns[0];
}

/* Sets `cut_short` if the time limit leaves no room for all the work that was asked for. */
static round_t run_timed(const plan_t *plan, team_t *team, round_t pace, bool *cut_short)
{
    uint64_t operations =
        plan->operations != 0 ? plan->operations : operations_for(plan, pace, plan->seconds);
    double left = deadline_seconds_left();
    *cut_short = (double)operations / pace.operations * pace.seconds > left;
    return team_run(team, *cut_short ? operations_for(plan, pace, left) : operations, true);
}

static round_t run_warm(const plan_t *plan, team_t *team, bool *cut_short)
{
    if (plan->workload->prefault != 0) {
        team_prefault(team, plan->workload->prefault);
        deadline_set(plan->time_limit);
    }
    if (plan->workload->is_server) {
        turn_over(plan, team);
    }
    double until = seconds_now() + WARM_LIMIT_SECONDS;
    round_t pace = warm_up(plan, team, until);
    round_t round = pace;
    for (unsigned tries = 1; !out_of_time(); tries++) {
        uint64_t registrations = source_registrations();
        round = run_timed(plan, team, pace, cut_short);
        if (*cut_short || plan->operations != 0) {
            break;
        }
        bool grew = source_registrations() != registrations && !is_settled(plan, round);
        if ((grew || cores_moved(round)) && tries < DISTURBED_TRIES &&
            deadline_seconds_left() > 2 * plan->seconds) {
            continue;
        }
        /* A round that was misjudged, or still met fresh pages, was more warming up. */
        bool long_enough = round.seconds > plan->seconds / 4;
        if (long_enough && (is_settled(plan, round) || seconds_now() > until)) {
            break;
        }
        pace = round;
    }
    return round;
}

static round_t run_rounds(const plan_t *plan, team_t *team, bool *cut_short)
{
    if (!plan->workload->once && !plan->cold && plan->workload->warm_up != 0) {
        return run_warm(plan, team, cut_short);
    }
    round_t round = team_run(team, plan->operations, true);
    if (plan->workload->once) {
        round.operations = team_counted_operations(team);
    }
    return round;
}

void impose_cap(source_settings_t *memory, const char *workload, size_t bytes)
{
    if (memory->max_bytes != 0 && memory->max_bytes < bytes) {
        refuse("%s needs --max-bytes of %zu or more", workload, bytes);
    }
    memory->max_bytes = bytes;
}

/* A heap may be twice what is expected, and should leave half of the machine's memory. */
static bool fits_in_memory(size_t expected_bytes)
{
    return expected_bytes / (size_t)sysconf(_SC_PAGESIZE) <= (size_t)sysconf(_SC_PHYS_PAGES) / 4;
}

source_settings_t plan_settings(const plan_t *plan)
{
    const shape_t unknown = {.slots = 256, .least = 1, .most = 4 * MIB};
    const shape_t shape = plan->workload->shape.most != 0 ? plan->workload->shape : unknown;
    source_settings_t memory = plan->memory;
    memory.unbacked = plan->workload->is_server;
    memory.opaque = plan->workload->is_server;
    memory.crosses_threads = plan->workload->shares_blocks && plan->threads > 1;
    /* A contender of one size is checked with the largest, which has room for every block. */
    bool pads = plan->workload->is_check && plan->contender->one_size;
    memory.least_size = pads ? shape.most : shape.least;
    memory.most_size = shape.most;
    memory.expected_bytes = ((size_t)shape.most + 63) / 64 * 64 * shape.slots * plan->threads;
    if (plan->workload->configure != NULL) {
        plan->workload->configure(&memory, plan->threads);
    }
    memory.resident =
        plan->workload->prefault != 0 && !plan->cold && fits_in_memory(memory.expected_bytes);
    if (memory.fixed_bytes != 0) {
        impose_cap(&memory, plan->workload->name, memory.fixed_bytes);
    }
    if (plan->workload->cap != 0) {
        impose_cap(&memory, plan->workload->name, plan->workload->cap);
    }
    return memory;
}

static void add_round(sample_t *sample, round_t round)
{
    if (round.operations > 0) {
        sample_add(sample, "ns_per_operation", round.seconds * 1e9 / round.operations);
    }
    sample_add(sample, "operations", round.operations);
    sample_add(sample, "page_faults", (double)round.page_faults);
    if (round.round_trip_ns[0] != 0) {
        sample_add(sample, "core_round_trip_ns",
                   (round.round_trip_ns[0] + round.round_trip_ns[1]) / 2);
    }
}

static void add_usage(sample_t *sample, contender_usage_t usage)
{
    size_t peak = source_peak_bytes();
    peak = usage.registered_bytes > peak ? usage.registered_bytes : peak;
    sample_add(sample, "registered_bytes", (double)peak);
    sample_add(sample, "registrations", (double)usage.registrations);
    sample_add(sample, "metadata_bytes", (double)usage.metadata_bytes);
}

void add_conditions(sample_t *sample, const plan_t *plan, bool timed_out)
{
    sample_add(sample, "timed_out", timed_out);
    sample_add(sample, "oversubscribed", plan->threads > usable_cores());
}

static bool has_one_size(const plan_t *plan)
{
    const source_settings_t memory = plan_settings(plan);
    return memory.least_size == memory.most_size;
}

bool plan_applies(const plan_t *plan)
{
    const workload_t *workload = plan->workload;
    if (workload->is_server) {
        return plan->contender->runs_servers;
    }
    return plan->contender->kind >= workload->needs &&
           (workload->is_check || workload->shape.most >= plan->contender->unit) &&
           (!plan->contender->one_size || has_one_size(plan)) &&
           (!workload->paired || plan->threads % 2 == 0);
}

double plan_prefault_seconds(const plan_t *plan)
{
    if (plan->workload->prefault == 0 || plan->cold) {
        return 0;
    }
    return (double)plan_settings(plan).expected_bytes / SLOWEST_PREFAULT_BYTES_PER_SECOND;
}

void measure(const plan_t *plan, sample_t *sample)
{
    const source_settings_t memory = plan_settings(plan);
    if (plan->contender->open != NULL) {
        plan->contender->open(&memory);
    }
    deadline_set(plan->time_limit);
    team_t *team = team_start(plan);
    bool cut_short = false;
    add_round(sample, run_rounds(plan, team, &cut_short));
    add_conditions(sample, plan, cut_short || deadline_was_hit());
    if (plan->contender->usage != NULL) {
        add_usage(sample, plan->contender->usage());
    }
    if (team_requested_bytes(team) != 0) {
        sample_add(sample, "requested_bytes", (double)team_requested_bytes(team));
    }
    team_stop(team);
    if (plan->workload->report != NULL) {
        plan->workload->report(sample);
    }
    if (plan->contender->close != NULL) {
        plan->contender->close();
    }
}
