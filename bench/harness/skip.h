/* Sitting out: for a contender that finds that it cannot run this sample. */
#ifndef BENCH_SKIP_H
#define BENCH_SKIP_H

/* Writes a skipped sample, and exits with EXIT_SKIPPED. */
_Noreturn void skip_sample(const char *reason);

#endif
