/*
 * Google Benchmark, from C.
 *
 * It picks the iteration counts, repeats, interleaves, filters and reports.
 * The benchmark does the timing, so the clock never includes the shim.
 */
#ifndef BENCH_SHIM_H
#define BENCH_SHIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shim_state shim_state_t;

/* Calls either shim_set_seconds(), with the time of that many iterations, or shim_set_error(). */
typedef void shim_benchmark_t(shim_state_t *state, uint64_t iterations, void *argument);

void shim_set_seconds(shim_state_t *state, double seconds);
void shim_set_error(shim_state_t *state, const char *message);
void shim_set_counter(shim_state_t *state, const char *name, double value);

/* Takes Google Benchmark's flags out of `argv`. */
void shim_initialize(int *argc, char **argv);
void shim_add_context(const char *key, const char *value);
void shim_register(const char *name, shim_benchmark_t *function, void *argument);

/* Returns how many benchmarks matched the filter. */
size_t shim_run(void);

#ifdef __cplusplus
}
#endif

#endif
