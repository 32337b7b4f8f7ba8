#include "client/report.h"

#include <inttypes.h>
#include <stdio.h>

void report_transport(const connection_t *connection)
{
    printf("transport%s, regions %s, %zu messages of news on the first connection\n",
           connection->lanes.names, connection->mapped ? "mapped" : "not mapped", connection->news);
}

void report_counts(const counts_t *counts, double seconds)
{
    uint64_t operations =
        counts->writes + counts->reads + counts->deletes + counts->misses + counts->refusals;
    printf("%" PRIu64 " writes, %" PRIu64 " reads, %" PRIu64 " deletes, %" PRIu64
           " misses, %" PRIu64 " refusals\n",
           counts->writes, counts->reads, counts->deletes, counts->misses, counts->refusals);
    printf("verified %" PRIu64 " bytes, %.0f operations per second\n", counts->verified_bytes,
           (double)operations / seconds);
    uint64_t lookups = counts->reads + counts->missed_reads;
    if (lookups > 0) {
        printf("hit rate %.1f%%\n", 100 * (double)counts->reads / (double)lookups);
    }
}
