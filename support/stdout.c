#include "stdout.h"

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

bool stdout_claim(void)
{
    fflush(stdout);
    return dup2(real_output, STDOUT_FILENO) >= 0 && atexit(stdout_give_up) == 0;
}

void stdout_give_up(void)
{
    fflush(stdout);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close(real_output);
    real_output = -1;
}
