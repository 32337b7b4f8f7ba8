/* What rmh-info makes of machines that this one is not: made-up files, NICs and limits. */
#include "alloc/tools/needs.h"
#include "alloc/tools/pinning.h"
#include "support/check.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define V1_MOUNTS                                                                                  \
    "1 0 0:1 / /cg/cpu rw - cgroup cgroup rw,cpu\n"                                                \
    "2 0 0:2 / /cg/memory rw shared:9 - cgroup cgroup rw,blkio,memory\n"                           \
    "3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n"

static char root[512];

static int make_root(void **state)
{
    (void)state;
    const char *directory = getenv("TMPDIR");
    snprintf(root, sizeof root, "%s/rmh-info.XXXXXX", directory ? directory : "/tmp");
    return !mkdtemp(root);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *path, const char *text)
{
    char whole[1024];
    snprintf(whole, sizeof whole, "%s%s", root, path);
    for (char *slash = whole + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(whole, 0700);
        *slash = '/';
    }
    FILE *file = fopen(whole, "w");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void missing_or_broken_files_mean_no_limit(void **state)
{
    (void)state;
    assert_int_equal(host_limits(root).cgroup, SIZE_MAX);
    put("/proc/self/cgroup", "nonsense\n\n0::/a\n");
    put("/proc/self/mountinfo", " - cgroup2 \n1 0 0:1 / /cg rw - cgroup2 none rw\n");
    put("/cg/a/memory.max", "");
    assert_int_equal(host_limits(root).cgroup, SIZE_MAX);
    assert_int_equal(host_limits(root).system_v_bytes, SIZE_MAX);
}

static void version_2_has_the_least_limit_of_all_above(void **state)
{
    (void)state;
    put("/proc/self/cgroup", "0::/pods/pod:1/box\n");
    put("/proc/self/mountinfo", "1 0 0:1 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
    put("/cg/pods/pod:1/box/memory.max", "max\n");
    assert_int_equal(host_limits(root).cgroup, SIZE_MAX);
    put("/cg/pods/pod:1/memory.max", "2147483648\n");
    put("/cg/pods/other/memory.max", "4096\n");
    assert_int_equal(host_limits(root).cgroup, 2 * GIB);
    put("/cg/memory.max", "1073741824\n");
    assert_int_equal(host_limits(root).cgroup, GIB);
}

static void version_1_is_found_beside_version_2(void **state)
{
    (void)state;
    put("/proc/self/cgroup", "5:cpu:/x\n4:blkio,memory:/a/b\n0::/\n");
    put("/proc/self/mountinfo", V1_MOUNTS);
    put("/cg/memory/a/b/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(host_limits(root).cgroup, SIZE_MAX);
    put("/cg/memory/a/memory.limit_in_bytes", "1073741824\n");
    assert_int_equal(host_limits(root).cgroup, GIB);
}

static void container_sees_only_its_part_of_the_hierarchy(void **state)
{
    (void)state;
    put("/proc/self/cgroup", "4:memory:/docker/id/job\n");
    put("/proc/self/mountinfo", "2 0 0:2 /docker/id /cg ro - cgroup cgroup rw,memory\n");
    put("/cg/job/memory.limit_in_bytes", "2147483648\n");
    assert_int_equal(host_limits(root).cgroup, 2 * GIB);
    put("/cg/memory.stat", "cache 0\nhierarchical_memory_limit 1073741824\n");
    assert_int_equal(host_limits(root).cgroup, GIB);
}

static void system_v_limits_are_in_bytes(void **state)
{
    (void)state;
    put("/proc/sys/kernel/shmmax", "18446744073692774399\n");
    put("/proc/sys/kernel/shmall", "100\n");
    put("/proc/sys/kernel/shmmni", "4096\n");
    struct limits limits = host_limits(root);
    assert_int_equal(limits.segment_bytes, SIZE_MAX);
    assert_int_equal(limits.system_v_bytes, 100 * sysconf(_SC_PAGESIZE));
    assert_int_equal(limits.segments, 4096);
}

static void each_nic_counts_once(void **state)
{
    (void)state;
    struct nics nics = {0};
    pinning_note_resource(&nics, "#  resource 1  :  md 1  dev 1  flags -- tcp/ib0");
    pinning_note_resource(&nics, "#  resource 2  :  md 4  dev 2  flags -- rc_verbs/mlx5_0:1");
    pinning_note_resource(&nics, "#  resource 3  :  md 4  dev 2  flags -- ud_mlx5/mlx5_0:1");
    pinning_note_resource(&nics, "#  resource 4  :  md 4  dev 3  flags -- rc_verbs/mlx5_0:2");
    pinning_note_resource(&nics, "#  resource 10 :  md 14 dev 4  flags -- dc_mlx5/mlx5_1:1");
    assert_int_equal(nics.count, 2);
}

static void relaxed_ordering_follows_the_setting_and_then_the_processor(void **state)
{
    (void)state;
    unsetenv("UCX_IB_PCI_RELAXED_ORDERING");
    unsetenv("UCX_PCI_RELAXED_ORDERING");
    put("/proc/cpuinfo", "processor\t: 0\nvendor_id\t: GenuineIntel\n");
    assert_false(pinning_is_relaxed(root));
    setenv("UCX_PCI_RELAXED_ORDERING", "on", 1);
    assert_true(pinning_is_relaxed(root));
    put("/proc/cpuinfo", "processor\t: 0\nvendor_id\t: AuthenticAMD\n");
    setenv("UCX_IB_PCI_RELAXED_ORDERING", "no", 1);
    assert_false(pinning_is_relaxed(root));
    setenv("UCX_IB_PCI_RELAXED_ORDERING", "auto", 1);
    assert_true(pinning_is_relaxed(root));
}

static const struct needs SERVER = {.heap_bytes = GIB,
                                    .capped = true,
                                    .workers = 4,
                                    .nics = 8,
                                    .relaxed = true,
                                    .uses_system_v = true,
                                    .uses_posix = true};

static const struct limits AMPLE = {SIZE_MAX, SIZE_MAX, SIZE_MAX,
                                    SIZE_MAX, 4096,     {64 * MIB, 64 * MIB, 32 * MIB}};

static bool says(struct needs needs, struct limits limits, const char *words)
{
    char text[4096] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    needs_print_locked(out, &needs);
    needs_print_notes(out, &needs, &limits);
    fclose(out);
    return strstr(text, words);
}

static void eight_relaxed_nics_need_sixteen_times_the_heap(void **state)
{
    (void)state;
    assert_true(says(SERVER, AMPLE, "19 GiB = 16 x (1 GiB of heap + 4 x 48 MiB"));
    struct limits limits = AMPLE;
    limits.locked = 19 * GIB;
    assert_false(says(SERVER, limits, "note"));
    limits.locked = 4 * GIB;
    assert_true(says(SERVER, limits, "keep RMH_MAX_BYTES under 64 MiB"));
    assert_true(says(SERVER, limits, "--ulimit memlock") && says(SERVER, limits, "IPC_LOCK"));
    limits.locked = 8 * MIB;
    assert_true(says(SERVER, limits, "workers alone"));
    assert_int_equal(pinning_need(16, SIZE_MAX / 2, 1), SIZE_MAX);
}

static void what_the_trial_pinned_overrules_the_estimate(void **state)
{
    (void)state;
    struct needs needs = SERVER;
    needs.registered = 64 * MIB;
    needs.pinned = 8 * needs.registered + 64 * KIB;
    assert_true(says(needs, AMPLE, "= 8 x ("));
}

static void each_short_limit_has_its_remedy(void **state)
{
    (void)state;
    struct limits limits = AMPLE;
    limits.cgroup = GIB;
    assert_true(says(SERVER, limits, "MemoryMax="));
    assert_false(says(SERVER, limits, "--shm-size"));
    limits.segment_bytes = 32 * MIB;
    assert_true(says(SERVER, limits, "securityContext.sysctls"));
    assert_true(says(SERVER, limits, "32 MiB to spare") && says(SERVER, limits, "--shm-size"));
    struct needs needs = SERVER;
    needs.workers = 16;
    assert_true(says(needs, AMPLE, "the workers need 84 MiB"));
}

#define WITH_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_ROOT(missing_or_broken_files_mean_no_limit),
        WITH_ROOT(version_2_has_the_least_limit_of_all_above),
        WITH_ROOT(version_1_is_found_beside_version_2),
        WITH_ROOT(container_sees_only_its_part_of_the_hierarchy),
        WITH_ROOT(system_v_limits_are_in_bytes),
        cmocka_unit_test(each_nic_counts_once),
        WITH_ROOT(relaxed_ordering_follows_the_setting_and_then_the_processor),
        cmocka_unit_test(eight_relaxed_nics_need_sixteen_times_the_heap),
        cmocka_unit_test(what_the_trial_pinned_overrules_the_estimate),
        cmocka_unit_test(each_short_limit_has_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
