#include "alloc/memory/system.h"

#include "atomics/bits.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where there is no limit, the kernel writes a number near 2^63 or 2^64. */
#define UNLIMITED ((size_t)1 << 62)

struct lines {
    FILE *file;
    char *line;
    size_t room;
};

static struct lines lines_open(const char *root, const char *path)
{
    char whole[PATH_MAX];
    bool fits = snprintf(whole, sizeof whole, "%s%s", root, path) < PATH_MAX;
    return (struct lines){.file = fits ? fopen(whole, "re") : NULL};
}

static bool lines_next(struct lines *lines)
{
    if (!lines->file || getline(&lines->line, &lines->room, lines->file) < 0) {
        return false;
    }
    lines->line[strcspn(lines->line, "\n")] = '\0';
    return true;
}

static void lines_close(struct lines *lines)
{
    free(lines->line);
    if (lines->file) {
        fclose(lines->file);
    }
}

size_t system_figure(const char *root, const char *path, const char *prefix)
{
    size_t figure = SIZE_MAX;
    struct lines lines = lines_open(root, path);
    while (lines_next(&lines)) {
        if (strncmp(lines.line, prefix, strlen(prefix)) == 0) {
            char *digits = lines.line + strlen(prefix);
            char *unit;
            size_t number = strtoull(digits, &unit, 10);
            if (unit != digits && number < UNLIMITED) {
                figure = strcmp(unit, " kB") == 0 ? number * KIB : number;
            }
            break;
        }
    }
    lines_close(&lines);
    return figure;
}

static bool lists_memory(char *list)
{
    for (const char *item; (item = strsep(&list, ","));) {
        if (strcmp(item, "memory") == 0) {
            return true;
        }
    }
    return false;
}

struct cgroup {
    int version; /* 0 if the process is in none */
    char *path;
};

/* A line is "id:controllers:path". Version 2 lists none, and has memory unless version 1 does. */
static struct cgroup find_cgroup(const char *root)
{
    struct cgroup cgroup = {0};
    struct lines lines = lines_open(root, "/proc/self/cgroup");
    while (cgroup.version != 1 && lines_next(&lines)) {
        char *rest = lines.line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (!*controllers || lists_memory(controllers))) {
            free(cgroup.path);
            cgroup = (struct cgroup){*controllers ? 1 : 2, strdup(rest)};
        }
    }
    lines_close(&lines);
    return cgroup;
}

static size_t limit_in(const char *directory, int version)
{
    if (version == 2) {
        return system_figure(directory, "/memory.max", "");
    }
    /* The second also covers the cgroups above, which a container does not see. */
    return min_size(system_figure(directory, "/memory.limit_in_bytes", ""),
                    system_figure(directory, "/memory.stat", "hierarchical_memory_limit "));
}

/* The mount at `point` shows the hierarchy from the cgroup `top` down. */
static size_t least_limit(const char *root, const char *point, const char *top,
                          struct cgroup cgroup)
{
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    const char *below = strncmp(cgroup.path, top, hidden) == 0 ? cgroup.path + hidden : "";
    char directory[PATH_MAX];
    if (snprintf(directory, sizeof directory, "%s%s%s", root, point, below) >= PATH_MAX) {
        return SIZE_MAX;
    }
    size_t limit = limit_in(directory, cgroup.version);
    for (char *slash; (slash = strrchr(directory + strlen(root) + strlen(point), '/'));) {
        *slash = '\0';
        limit = min_size(limit, limit_in(directory, cgroup.version));
    }
    return limit;
}

/* A line is "id parent device top point options... - type source options". */
static size_t limit_through_mount(const char *root, char *line, struct cgroup cgroup)
{
    char *tail = strstr(line, cgroup.version == 1 ? " - cgroup " : " - cgroup2 ");
    if (!tail || (cgroup.version == 1 && !lists_memory(strrchr(tail, ' ') + 1))) {
        return SIZE_MAX;
    }
    const char *fields[5];
    for (size_t i = 0; i < 5; i++) {
        fields[i] = strsep(&line, " ");
    }
    return fields[4] ? least_limit(root, fields[4], fields[3], cgroup) : SIZE_MAX;
}

size_t system_cgroup_limit(const char *root)
{
    size_t limit = SIZE_MAX;
    struct cgroup cgroup = find_cgroup(root);
    struct lines mounts = lines_open(root, "/proc/self/mountinfo");
    while (cgroup.path && lines_next(&mounts)) {
        limit = min_size(limit, limit_through_mount(root, mounts.line, cgroup));
    }
    lines_close(&mounts);
    free(cgroup.path);
    return limit;
}
