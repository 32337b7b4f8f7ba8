#include "device.h"

#include "support/mappings.h"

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
    return process_bytes("VmPin:");
}
