/*
 * Child processes for tests, with stdout and stderr captured.
 *
 * A child is killed if the test program dies first. Any failure here fails the test.
 */
#ifndef BLOB_PROCESS_H
#define BLOB_PROCESS_H

#include <stdio.h>
#include <sys/types.h>

typedef struct process {
    pid_t pid; /* 0 once it has been waited for */
    FILE *output;
    char line[1024];
} process_t;

process_t process_start(char *const argv[]);

/* Reads on to a line that holds `text`, and returns what follows the text. */
const char *process_expect(process_t *process, const char *text);

/* The exit status, or 128 plus the signal that ended it. */
int process_wait(process_t *process);

#endif
