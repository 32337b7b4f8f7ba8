#include "server/report.h"

#include <inttypes.h>

void report_write(buffers_t *buffers, FILE *out, bool json)
{
    buffers_report(buffers, out, json);
    if (!json) {
        buffers_stats_t stats = buffers_stats(buffers);
        fprintf(out, "writes parked at the cap: %" PRIu64 ", of which refused: %" PRIu64 "\n",
                stats.parked, stats.gave_up);
    }
    fflush(out);
}
