#include "tools/host.h"

#include "alloc/base/size_text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

size_t host_locked_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return SIZE_MAX;
    }
    return limit.rlim_cur;
}

/* Prints the rest of the first line of a file that starts with `prefix`. */
static void print_from_file(const char *label, const char *path, const char *prefix)
{
    char line[256];
    const char *value = "unknown";
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, prefix, strlen(prefix)) == 0) {
            value = line + strlen(prefix);
            value += strspn(value, " ");
            break;
        }
    }
    printf(LABEL "%.*s\n", label, (int)strcspn(value, "\n"), value);
    if (file) {
        fclose(file);
    }
}

void host_print(void)
{
    size_t limit = host_locked_limit();
    printf("Host\n" LABEL "%s\n", "locked-memory limit",
           limit == SIZE_MAX ? "none" : size_format(limit).text);
    printf(LABEL "%s\n", "page size", size_format((size_t)sysconf(_SC_PAGESIZE)).text);
    print_from_file("huge page size", "/proc/meminfo", "Hugepagesize:");
    print_from_file("huge pages reserved", "/proc/meminfo", "HugePages_Total:");
    print_from_file("huge pages free", "/proc/meminfo", "HugePages_Free:");
    print_from_file("transparent huge", "/sys/kernel/mm/transparent_hugepage/enabled", "");
    print_from_file("NUMA nodes", "/sys/devices/system/node/online", "");
}
