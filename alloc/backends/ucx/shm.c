#include "alloc/backends/ucx/shm.h"

#include "alloc/memory/system.h"
#include "atomics/bits.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Room for four workers, of 4.2 MiB each, to start above the floor. */
#define LEAST_KEPT (SHM_FLOOR + 16 * MIB)

enum {
    SHARE_KEPT = 16
};

const char *shm_directory(void)
{
    const char *directory = getenv("UCX_POSIX_DIR");
    return directory ? directory : "/dev/shm";
}

struct shm_space shm_space(void)
{
    struct statfs system;
    if (statfs(shm_directory(), &system) != 0) {
        return (struct shm_space){0};
    }
    if (system.f_blocks == 0) {
        return (struct shm_space){SIZE_MAX, SIZE_MAX, SIZE_MAX};
    }
    size_t size = system.f_blocks * (size_t)system.f_bsize;
    size_t free = system.f_bavail * (size_t)system.f_bsize;
    size_t kept = max_size(LEAST_KEPT, size / SHARE_KEPT);
    return (struct shm_space){size, free, free - min_size(free, kept)};
}

static size_t memory_available(void)
{
    size_t memory = system_figure("", "/proc/meminfo", "MemAvailable:");
    size_t swap = system_figure("", "/proc/meminfo", "SwapFree:");
    return min_size(max_size(memory, swap) == SIZE_MAX ? SIZE_MAX : memory + swap,
                    system_cgroup_limit(""));
}

size_t shm_writable(void)
{
    struct statfs system;
    bool on_disk = statfs(shm_directory(), &system) == 0 && system.f_type != TMPFS_MAGIC &&
                   system.f_type != RAMFS_MAGIC;
    return min_size(shm_space().spare, on_disk ? SIZE_MAX : memory_available());
}

bool shm_system_v_has_room(size_t length)
{
    struct shminfo limits;
    struct shm_info use;
    return shmctl(0, IPC_INFO, (struct shmid_ds *)&limits) >= 0 &&
           shmctl(0, SHM_INFO, (struct shmid_ds *)&use) >= 0 &&
           use.shm_tot + divide_up(length, (size_t)sysconf(_SC_PAGESIZE)) <= limits.shmall;
}

static bool try_segment(size_t length, int flags)
{
    int segment = shmget(IPC_PRIVATE, length, IPC_CREAT | SHM_R | SHM_W | flags);
    if (segment >= 0) {
        shmctl(segment, IPC_RMID, NULL);
    }
    return segment >= 0;
}

/* UCX also tries reserved huge pages, which the limit on overcommitting does not count. */
bool shm_system_v_grants(size_t length)
{
    return try_segment(length, 0) || try_segment(length, SHM_HUGETLB);
}
