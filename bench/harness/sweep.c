#include "sweep.h"

static bool is_swept(const workload_t *workload, unsigned cores, unsigned threads)
{
    if (workload->paired && threads % 2 != 0) {
        return false;
    }
    bool doubles = threads < cores && (threads & (threads - 1)) == 0;
    bool fills = threads == (workload->paired ? cores - cores % 2 : cores);
    bool extra = workload->is_server ? threads <= 2 || threads == 16 : threads == 2 * cores;
    return doubles || fills || extra;
}

size_t sweep_threads(const workload_t *workload, unsigned cores, unsigned *counts)
{
    size_t length = 0;
    for (unsigned threads = 1; threads <= MAX_THREADS; threads++) {
        if (is_swept(workload, cores < MAX_THREADS ? cores : MAX_THREADS, threads)) {
            counts[length++] = threads;
        }
    }
    return length;
}
