#include "mappings.h"

#include "check.h"

#include <linux/mempolicy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The rest of the field's line, good until the next call. The address must be mapped. */
static const char *read_field(const void *address, const char *field)
{
    static char line[4096];
    FILE *file = fopen("/proc/self/smaps", "r");
    require(file != NULL);
    bool inside = false;
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        char *rest;
        uintptr_t start = strtoul(line, &rest, 16);
        if (*rest == '-') {
            inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoul(rest + 1, NULL, 16);
        }
        found = inside && strncmp(line, field, strlen(field)) == 0;
    }
    fclose(file);
    assert_true(found);
    return line + strlen(field);
}

size_t mapping_bytes(const void *address, const char *field)
{
    return strtoul(read_field(address, field), NULL, 10) * KIB;
}

bool mapping_has_flag(const void *address, const char *flag)
{
    return strstr(read_field(address, "VmFlags:"), flag) != NULL;
}

int node_of(const void *address)
{
    int node = -1;
    syscall(SYS_get_mempolicy, &node, NULL, 0UL, address, MPOL_F_NODE | MPOL_F_ADDR);
    return node;
}

size_t process_bytes(const char *field)
{
    FILE *file = fopen("/proc/self/status", "r");
    require(file != NULL);
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) {
        found = strncmp(line, field, strlen(field)) == 0;
    }
    fclose(file);
    require(found);
    return strtoull(line + strlen(field), NULL, 10) * KIB;
}
