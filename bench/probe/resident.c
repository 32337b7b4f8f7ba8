/* Resident metadata, as the kernel counts it. Blocks have no memory, so all growth is the heap's.
 */
#include "harness/fail.h"
#include "probes.h"
#include "stock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Replacing blocks spreads their starts over more of the metadata than filling does. */
enum {
    REPLACEMENTS = 1 << 19
};

/* This file walks the page tables, whereas the counters in /proc/self/status may lag. */
static size_t anonymous_bytes(void)
{
    static const char path[] = "/proc/self/smaps_rollup";
    static const char label[] = "\nAnonymous:";
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        fail("cannot read %s: %s", path, strerror(errno));
    }
    char text[4096];
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *line = strstr(text, label);
    if (line == NULL) {
        fail("%s does not give the anonymous memory", path);
    }
    return strtoull(line + strlen(label), NULL, 10) * KIB;
}

void probe_resident(uint32_t least, uint32_t most, uint64_t live_bytes)
{
    const uint64_t slots = 2 * live_bytes / ((uint64_t)least + most);
    if (slots == 0 || slots > UINT32_MAX) {
        fail("the live bytes must make from 1 to 2^32 - 1 blocks");
    }
    stock_t stock = stock_create((shape_t){.slots = slots, .least = least, .most = most});
    const size_t before = anonymous_bytes();
    stock_open(&stock, (rmh_config_t){0});
    stock_fill(&stock);
    stock_churn(&stock, REPLACEMENTS);
    const size_t resident = anonymous_bytes() - before;
    const rmh_stats_t stats = stock_stats(&stock);
    printf("resident_bytes %zu\nregistered_bytes %zu\nlive_bytes %zu\n", resident,
           stats.registered_bytes, stats.live_bytes);
    stock_destroy(&stock);
}
