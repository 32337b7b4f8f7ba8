#include "skip.h"
#include "fail.h"
#include "output.h"
#include "sample.h"

#include <unistd.h>

void skip_sample(const char *reason)
{
    sample_t sample = {0};
    snprintf(sample.skipped, sizeof sample.skipped, "%s", reason);
    output_claim();
    sample_write(&sample, stdout);
    fflush(stdout);
    _exit(EXIT_SKIPPED);
}
