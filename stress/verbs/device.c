#include "device.h"

#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_SKIP = 77
};

void skip_without_verbs(void)
{
    const char *devices = getenv("UCX_NET_DEVICES");
    if (devices) {
        char path[256];
        snprintf(path, sizeof path, "/sys/class/infiniband/%.*s/ports", (int)strcspn(devices, ":,"),
                 devices);
        if (access(path, F_OK) == 0) {
            return;
        }
    }
    puts("skipped: UCX_NET_DEVICES names no verbs device; ci/verbs provides one");
    exit(EXIT_SKIP);
}

size_t pinned_bytes(void)
{
    static const char label[] = "VmPin:";
    FILE *status = fopen("/proc/self/status", "r");
    require(status != NULL);
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, status)) {
        found = strncmp(line, label, strlen(label)) == 0;
    }
    fclose(status);
    require(found);
    return strtoull(line + strlen(label), NULL, 10) * KIB;
}
