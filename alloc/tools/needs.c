#include "alloc/tools/needs.h"

#include "alloc/base/size_text.h"
#include "alloc/tools/pinning.h"
#include "atomics/bits.h"

#define REMEDY "        %-12s"

/* What one UCX worker takes of System V shared memory, and again of POSIX shared memory. */
#define WORKER_SHARED_BYTES (4352 * KIB)

static size_t charges_of(const struct needs *needs)
{
    return pinning_charges(needs->nics, needs->relaxed, needs->registered, needs->pinned);
}

void needs_print_locked(FILE *out, const struct needs *needs)
{
    fprintf(out, "Locked memory\n" LABEL "%zu\n", "NICs in use", needs->nics);
    if (needs->nics == 0) {
        fprintf(out, LABEL "none\n", "needed");
        return;
    }
    size_t charges = charges_of(needs);
    fprintf(out, LABEL "%s\n", "relaxed ordering", needs->relaxed ? "expected" : "not expected");
    fprintf(out, LABEL "%s, for %s registered\n", "the trial pinned",
            size_format(needs->pinned).text, size_format(needs->registered).text);
    fprintf(out, LABEL "%s = %zu x (%s of heap + %zu x %s for workers)\n", "needed",
            size_format(pinning_need(charges, needs->heap_bytes, needs->workers)).text, charges,
            size_format(needs->heap_bytes).text, needs->workers, size_format(WORKER_BYTES).text);
}

static void print_remedies(FILE *out, const char *docker, const char *kubernetes,
                           const char *systemd)
{
    fprintf(out, REMEDY "%s\n" REMEDY "%s\n" REMEDY "%s\n", "Docker", docker, "Kubernetes",
            kubernetes, "systemd", systemd);
}

static void note_locked(FILE *out, const struct needs *needs, size_t limit)
{
    /* Assume one NIC even if UCX found none here, since the server may have one. */
    size_t charges = max_size(charges_of(needs), 1);
    if (limit == SIZE_MAX ||
        (needs->capped && pinning_need(charges, needs->heap_bytes, needs->workers) <= limit)) {
        return;
    }
    size_t share = limit / charges;
    size_t left = share - min_size(share, pinning_need(1, 0, needs->workers));
    fprintf(out,
            "  note: an RDMA device can pin only %s for an unprivileged process; raise the\n"
            "        limit (ulimit -l, or LimitMEMLOCK= in systemd), ",
            size_format(limit).text);
    if (left != 0) {
        fprintf(out, "or keep RMH_MAX_BYTES under %s\n", size_format(left).text);
    } else {
        fprintf(out, "which workers alone would use up\n");
    }
    print_remedies(out, "--ulimit memlock=-1",
                   "add IPC_LOCK to securityContext.capabilities, or raise the runtime's limit",
                   "LimitMEMLOCK=infinity");
}

static void note_cgroup(FILE *out, const struct needs *needs, size_t limit)
{
    if (limit == SIZE_MAX || (needs->capped && needs->heap_bytes < limit)) {
        return;
    }
    fprintf(out,
            "  note: the cgroup allows %s of memory, and past that the kernel kills the process;\n"
            "        raise the limit, or keep RMH_MAX_BYTES well under it\n",
            size_format(limit).text);
    print_remedies(out, "--memory", "resources.limits.memory", "MemoryMax=");
}

static size_t with_workers(const struct needs *needs)
{
    return min_size(needs->heap_bytes, SIZE_MAX / 2) + needs->workers * WORKER_SHARED_BYTES;
}

static bool system_v_is_short(const struct needs *needs, const struct limits *limits)
{
    return limits->segment_bytes < max_size(needs->heap_bytes, WORKER_SHARED_BYTES) ||
           limits->system_v_bytes < with_workers(needs) || limits->segments <= 2 * needs->workers;
}

static void note_system_v(FILE *out)
{
    fprintf(out, "  note: the System V limits are too low for this heap and its workers; raise\n"
                 "        kernel.shmmax, kernel.shmall and kernel.shmmni, or set UCX_TLS=^sysv\n");
    print_remedies(out, "--sysctl kernel.shmmax=BYTES, and so on", "securityContext.sysctls",
                   "a file in /etc/sysctl.d");
}

static void note_directory(FILE *out, const struct needs *needs, struct shm_space space,
                           bool holds_pools)
{
    size_t for_workers = SHM_FLOOR + needs->workers * WORKER_SHARED_BYTES;
    if (space.free < for_workers) {
        fprintf(out, "  note: %s has %s free, and the workers need %s; enlarge it\n",
                shm_directory(), size_format(space.free).text, size_format(for_workers).text);
    } else if (holds_pools && space.spare < with_workers(needs)) {
        fprintf(out,
                "  note: %s has %s to spare; pools beyond that are private memory, which\n"
                "        peers on this node cannot reach directly; enlarge it\n",
                shm_directory(), size_format(space.spare).text);
    } else {
        return;
    }
    print_remedies(out, "--shm-size", "an emptyDir with medium: Memory, mounted at /dev/shm",
                   "TemporaryFileSystem=/dev/shm:size=SIZE,mode=1777, or size= in /etc/fstab");
}

void needs_print_notes(FILE *out, const struct needs *needs, const struct limits *limits)
{
    note_locked(out, needs, limits->locked);
    note_cgroup(out, needs, limits->cgroup);
    bool is_short = needs->uses_system_v && system_v_is_short(needs, limits);
    if (is_short) {
        note_system_v(out);
    }
    /* Newer UCX drops its POSIX transport if the directory is nearly full, so note that too. */
    if (needs->uses_posix || limits->directory.free < SHM_FLOOR) {
        note_directory(out, needs, limits->directory, is_short || !needs->uses_system_v);
    }
}
