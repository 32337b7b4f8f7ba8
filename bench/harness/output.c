#include "output.h"
#include "fail.h"
#include "support/stdout.h"

#include <stdio.h>
#include <stdlib.h>

static void finish(void)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail("cannot write to standard output");
    }
}

void output_claim(void)
{
    if (!stdout_claim() || atexit(finish) != 0) {
        fail("cannot write to standard output");
    }
}
