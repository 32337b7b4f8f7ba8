#include "output.h"
#include "fail.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int real_output = -1;

static void divert(void)
{
    real_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

/* This section runs before the constructors of shared libraries. */
__attribute__((used, section(".preinit_array"))) static void (*const divert_first)(void) = divert;

static void finish(void)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail("cannot write to standard output");
    }
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

void output_claim(void)
{
    fflush(stdout);
    if (dup2(real_output, STDOUT_FILENO) < 0 || atexit(finish) != 0) {
        fail("cannot write to standard output");
    }
}
