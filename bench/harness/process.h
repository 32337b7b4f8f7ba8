/* Running this program again, as a child whose standard output is a pipe. */
#ifndef BENCH_PROCESS_H
#define BENCH_PROCESS_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* This program's file. The first call must not overlap another. */
const char *own_path(void);

/* Returns the child's standard output. A `quiet` child's standard error is thrown away. */
FILE *process_start(char *const *argv, bool quiet, pid_t *child);

/* Closes `output`, and returns the child's wait status. */
int process_finish(pid_t child, FILE *output);

#endif
