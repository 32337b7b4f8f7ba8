#include "output.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int real_output;
static FILE *log_stream;

static void divert(void)
{
    real_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* This runs before the constructors of shared libraries. */
__attribute__((used, section(".preinit_array"))) static void (*divert_at_load)(void) = divert;

void output_claim(void)
{
    FILE *results = fdopen(real_output, "w");
    if (!results) {
        perror("rmh-stress: cannot write to standard output");
        exit(EXIT_FAILURE);
    }
    fflush(stdout);
    log_stream = stdout;
    stdout = results;
}

void output_give_up(void)
{
    fclose(stdout);
    stdout = log_stream;
}
