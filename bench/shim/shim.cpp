#include "shim.h"

#include <benchmark/benchmark.h>

struct shim_state {
    benchmark::State &state;
};

void shim_set_seconds(shim_state_t *state, double seconds)
{
    while (state->state.KeepRunningBatch(state->state.max_iterations)) {
        state->state.SetIterationTime(seconds);
    }
}

void shim_set_error(shim_state_t *state, const char *message)
{
    state->state.SkipWithError(message);
}

void shim_set_counter(shim_state_t *state, const char *name, double value)
{
    state->state.counters[name] = value;
}

void shim_initialize(int *argc, char **argv)
{
    benchmark::Initialize(argc, argv);
}

void shim_add_context(const char *key, const char *value)
{
    benchmark::AddCustomContext(key, value);
}

void shim_register(const char *name, shim_benchmark_t *function, void *argument)
{
    auto run = [=](benchmark::State &state) {
        shim_state wrapped{state};
        function(&wrapped, static_cast<uint64_t>(state.max_iterations), argument);
    };
#ifndef __clang_analyzer__ // It cannot see the library take ownership, and reports a leak.
    benchmark::RegisterBenchmark(name, run)->UseManualTime();
#else
    (void)name, (void)run;
#endif
}

size_t shim_run(void)
{
    size_t matched = benchmark::RunSpecifiedBenchmarks();
    benchmark::Shutdown();
    return matched;
}
