#include "alloc/tools/host.h"

#include "alloc/base/size_text.h"
#include "alloc/memory/system.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static size_t locked_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return SIZE_MAX;
    }
    return limit.rlim_cur;
}

struct limits host_limits(const char *root)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t pages = system_figure(root, "/proc/sys/kernel/shmall", "");
    return (struct limits){
        .locked = locked_limit(),
        .cgroup = system_cgroup_limit(root),
        .segment_bytes = system_figure(root, "/proc/sys/kernel/shmmax", ""),
        .system_v_bytes = pages > SIZE_MAX / page ? SIZE_MAX : pages * page,
        .segments = system_figure(root, "/proc/sys/kernel/shmmni", ""),
        .directory = shm_space(),
    };
}

size_t host_pinned(void)
{
    size_t bytes = system_figure("", "/proc/self/status", "VmPin:");
    return bytes == SIZE_MAX ? 0 : bytes;
}

static void print_limit(const char *label, size_t limit)
{
    printf(LABEL "%s\n", label, limit == SIZE_MAX ? "none" : size_format(limit).text);
}

static void print_directory(struct shm_space space)
{
    printf("  %-19s ", shm_directory());
    if (space.size == 0 || space.size == SIZE_MAX) {
        printf("%s\n", space.size ? "no limit" : "missing");
    } else {
        printf("%s, with %s free and %s to spare for pools\n", size_format(space.size).text,
               size_format(space.free).text, size_format(space.spare).text);
    }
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

void host_print(const struct limits *limits)
{
    printf("Host\n");
    print_limit("locked-memory limit", limits->locked);
    print_limit("cgroup memory limit", limits->cgroup);
    print_limit("System V shmmax", limits->segment_bytes);
    print_limit("System V shmall", limits->system_v_bytes);
    print_from_file("System V shmmni", "/proc/sys/kernel/shmmni", "");
    print_directory(limits->directory);
    printf(LABEL "%s\n", "page size", size_format((size_t)sysconf(_SC_PAGESIZE)).text);
    print_from_file("huge page size", "/proc/meminfo", "Hugepagesize:");
    print_from_file("huge pages reserved", "/proc/meminfo", "HugePages_Total:");
    print_from_file("huge pages free", "/proc/meminfo", "HugePages_Free:");
    print_from_file("transparent huge", "/sys/kernel/mm/transparent_hugepage/enabled", "");
    print_from_file("NUMA nodes", "/sys/devices/system/node/online", "");
}
