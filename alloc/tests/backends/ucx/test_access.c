/* Access: pools, rings and symmetric segments are their owner's alone, unless it shares them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/fixture.h"
#include "support/lone_rank.h"
#include "support/mappings.h"

enum {
    PRIVATE = 0,
    DESCRIPTORS = 1024,
};

static int intrusions; /* how many more segments get a second attachment as they are closed */
static void *intruded[8];
static size_t intruded_count;

/* Stands for a process that attaches a segment at the last moment at which it can. */
int shmctl(int shmid, int cmd, struct shmid_ds *buf)
{
    if (cmd == IPC_SET && intrusions > 0) {
        intrusions--;
        intruded[intruded_count++] = shmat(shmid, NULL, SHM_RDONLY);
    }
    return (int)syscall(SYS_shmctl, shmid, cmd, buf);
}

static void end_intrusions(void)
{
    intrusions = 0;
    while (intruded_count != 0) {
        shmdt(intruded[--intruded_count]);
    }
}

static unsigned mode_of_open_file(uintmax_t inode)
{
    struct stat file = {0};
    for (int descriptor = 0;
         fstat(descriptor, &file) != 0 || file.st_ino != inode || !S_ISREG(file.st_mode);
         descriptor++) {
        require(descriptor < DESCRIPTORS);
    }
    return file.st_mode & ACCESSPERMS;
}

/* The permissions of the segment or file that is mapped there, or PRIVATE. */
static unsigned mode_at(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps != NULL);
    char line[4096];
    do {
        require(fgets(line, sizeof line, maps) != NULL);
    } while (strtoumax(strchr(line, '-') + 1, NULL, 16) <= (uintptr_t)address);
    fclose(maps);
    char word[32];
    require(sscanf(line, "%*s %*s %*s %*s %31s", word) == 1);
    uintmax_t inode = strtoumax(word, NULL, 10);
    if (!strstr(line, "/SYSV")) {
        return inode != 0 ? mode_of_open_file(inode) : PRIVATE;
    }
    struct shmid_ds segment = {0};
    require(shmctl((int)inode, IPC_STAT, &segment) == 0);
    return segment.shm_perm.mode & ACCESSPERMS;
}

static const void *ring;

static rmh_status_t note_ring(const rmh_registration_t *self, const rmh_region_t *region,
                              rmh_keys_t *keys)
{
    (void)self, (void)keys;
    ring = region->is_ring ? region->base : ring;
    return RMH_OK;
}

static void forget(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)self, (void)region, (void)keys;
}

static void assert_modes(const char *transports, uint64_t placement, unsigned mode)
{
    setenv("UCX_TLS", transports, 1);
    rmh_registration_t watcher = {.attach = note_ring, .detach = forget, .kind = RMH_KIND_USER};
    rmh_heap_t *heap = heap_open_with(
        CONFIG(.placement = placement, .registrations = &watcher, .registration_count = 1));
    rmh_block_t block = must_alloc_block(heap, 64);
    assert_int_equal(mode_at(block.address), mode);
    assert_int_equal(block.region->placement, mode & S_IRWXG ? RMH_PLACE_GROUP : 0);
    rmh_peer_t *peer;
    assert_ok(rmh_peer_add_with(heap, RMH_ALL_REGISTRATIONS, 16, &peer));
    assert_int_equal(mode_at(ring), mode);
    rmh_peer_drop(peer);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));

    rmh_symmetric_t *symmetric;
    assert_ok(rmh_symmetric_create(
        &LONE_RANK(.max_bytes = 8 * MIB, .slice_bytes = MIB, .placement = placement), &symmetric));
    assert_ok(rmh_symmetric_alloc(symmetric, 64, 0, 0, &block));
    assert_int_equal(mode_at(block.address), mode);
    assert_int_equal(mode_at(must_alloc_block(rmh_symmetric_slice(symmetric), 64).address), mode);
    assert_ok(rmh_symmetric_destroy(symmetric, RMH_FORCE));
}

static void segments_and_files_are_the_owners_alone(void **state)
{
    (void)state;
    assert_modes("self,sysv", 0, 0600);
    assert_modes("self,posix", 0, 0600);
}

static void segments_can_be_shared_with_the_group(void **state)
{
    (void)state;
    assert_modes("self,sysv", RMH_PLACE_GROUP, 0660);
    assert_modes("self,posix", RMH_PLACE_GROUP, 0600);
}

static void segment_that_was_attached_before_it_was_closed_gets_no_data(void **state)
{
    (void)state;
    setenv("UCX_TLS", "self,sysv", 1);
    const int counts[] = {1, COUNT_OF(intruded)};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        rmh_heap_t *heap = heap_open_with(CONFIG());
        intrusions = counts[i];
        char *base = must_alloc_block(heap, 64).region->base;
        *base = 1;
        assert_int_not_equal(intruded_count, 0);
        for (size_t seen = 0; seen < intruded_count; seen++) {
            assert_int_equal(*(char *)intruded[seen], 0);
        }
        assert_int_equal(mode_at(base), i == 0 ? 0600 : PRIVATE);
        end_intrusions();
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    }
}

static void symmetric_growth_refuses_such_a_segment_and_recovers(void **state)
{
    (void)state;
    setenv("UCX_TLS", "self,sysv", 1);
    rmh_symmetric_t *symmetric;
    assert_ok(rmh_symmetric_create(&LONE_RANK(.max_bytes = 8 * MIB), &symmetric));
    intrusions = 1;
    assert_status(rmh_symmetric_grow(symmetric, MIB), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("other users");
    assert_false(mapping_has_flag(rmh_symmetric_address(symmetric, 0), "sh"));
    end_intrusions();
    assert_ok(rmh_symmetric_grow(symmetric, MIB));
    assert_ok(rmh_symmetric_destroy(symmetric, 0));
}

static void ring_refuses_such_a_segment_and_recovers(void **state)
{
    (void)state;
    setenv("UCX_TLS", "self,sysv", 1);
    rmh_heap_t *heap = heap_open_with(CONFIG());
    rmh_peer_t *peer;
    intrusions = 1;
    assert_status(rmh_peer_add(heap, 16, &peer), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("other users");
    end_intrusions();
    assert_ok(rmh_peer_add(heap, 16, &peer));
    assert_ok(rmh_heap_destroy(heap, 0));
}

int main(void)
{
    umask(0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(segments_and_files_are_the_owners_alone),
        cmocka_unit_test(segments_can_be_shared_with_the_group),
        cmocka_unit_test(segment_that_was_attached_before_it_was_closed_gets_no_data),
        cmocka_unit_test(symmetric_growth_refuses_such_a_segment_and_recovers),
        cmocka_unit_test(ring_refuses_such_a_segment_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
