/* The commands of rmh-bench. Each takes the whole command line and returns the exit status. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

/* The defaults of `table`, as its options would give them. */
#define TABLE_WORKLOADS "pair,small,medium,large,handoff-small,handoff-big,values,full-large"
#define TABLE_CONTENDERS "rmaheap,jemalloc,jemalloc-deep,jemalloc-ucx,locked-fit,nothing"
#define TABLE_THREADS "1,2"
#define TABLE_REPETITIONS "5"
#define TABLE_SECONDS "0.025"

#define SUITE_SECONDS "0.04"

#define MOST_CACHE_GIB 64

/* Seconds that a sample may spend beyond the time it was asked to run for. */
#define TIME_LIMIT "2"
/* And then to stop, clean up and answer, before its process is killed. */
#define GRACE_SECONDS 2.0

int command_suite(int argc, char **argv);
int command_table(int argc, char **argv);
int command_run(int argc, char **argv);
int command_replay(int argc, char **argv);
int command_remote(int argc, char **argv);
int command_eviction(int argc, char **argv);
int command_check(int argc, char **argv);

#endif
