#include "alloc/tools/pinning.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* `resource` is a transport and a device, such as "rc_verbs/mlx5_0:1". */
static bool is_rdma(const char *resource)
{
    return strncmp(resource, "rc_", 3) == 0 || strncmp(resource, "dc_", 3) == 0 ||
           strncmp(resource, "ud_", 3) == 0 || strncmp(resource, "srd", 3) == 0 ||
           strncmp(resource, "gga", 3) == 0;
}

void pinning_note_resource(struct nics *nics, const char *line)
{
    const char *field = strstr(line, " md ");
    if (field && is_rdma(strrchr(line, ' ') + 1)) {
        size_t domain = strtoul(field + strlen(" md "), NULL, 10) % DOMAINS_MAX;
        nics->count += !nics->seen[domain];
        nics->seen[domain] = true;
    }
}

/*
 * UCX chooses relaxed ordering on some processors of AMD and Fujitsu (implementer 0x46). Its list
 * grows, so every processor of theirs counts here.
 */
static bool processor_prefers_relaxed(const char *root)
{
    char line[4096];
    snprintf(line, sizeof line, "%s/proc/cpuinfo", root);
    FILE *file = fopen(line, "r");
    if (!file) {
        return false;
    }
    bool prefers = false;
    while (!prefers && fgets(line, sizeof line, file) && line[0] != '\n') {
        prefers = strstr(line, "AuthenticAMD") ||
                  (strstr(line, "CPU implementer") && strstr(line, "0x46"));
    }
    fclose(file);
    return prefers;
}

bool pinning_is_relaxed(const char *root)
{
    const char *setting = getenv("UCX_IB_PCI_RELAXED_ORDERING");
    setting = setting ? setting : getenv("UCX_PCI_RELAXED_ORDERING");
    if (!setting || strcasecmp(setting, "auto") == 0) {
        return processor_prefers_relaxed(root);
    }
    return strcasecmp(setting, "off") != 0 && !strchr("nN0", setting[0]);
}

size_t pinning_charges(size_t nics, bool relaxed, size_t registered, size_t pinned)
{
    size_t measured = registered ? pinned / registered : 0;
    return measured ? measured : nics * (relaxed ? 2 : 1);
}

size_t pinning_need(size_t charges, size_t heap_bytes, size_t workers)
{
    size_t bytes;
    bool too_large = __builtin_mul_overflow(workers, WORKER_BYTES, &bytes) ||
                     __builtin_add_overflow(bytes, heap_bytes, &bytes) ||
                     __builtin_mul_overflow(bytes, charges, &bytes);
    return too_large ? SIZE_MAX : bytes;
}
