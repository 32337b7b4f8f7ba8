#include "alloc/memory/access.h"

#include "alloc/memory/fork.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>

struct mapping {
    bool is_shared;
    int segment; /* System V's identifier, or -1 */
};

/* A line is "start-end rwxs offset device inode path", and a segment's inode is its identifier. */
static bool parse_line(char *line, uintptr_t address, struct mapping *mapping)
{
    char *rest;
    if (strtoumax(line, &rest, 16) > address || *rest != '-' ||
        strtoumax(rest + 1, &rest, 16) <= address) {
        return false;
    }
    const char *fields[5];
    char *place;
    for (size_t i = 0; i < 5; i++) {
        fields[i] = strtok_r(i == 0 ? rest : NULL, " \n", &place);
    }
    mapping->is_shared = fields[0] && strchr(fields[0], 's');
    bool is_segment = fields[4] && strncmp(fields[4], "/SYSV", strlen("/SYSV")) == 0;
    mapping->segment = is_segment ? (int)strtol(fields[3], NULL, 10) : -1;
    return true;
}

static bool find_mapping(const void *address, struct mapping *mapping)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) {
        return false;
    }
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, maps) > 0) {
        found = parse_line(line, (uintptr_t)address, mapping);
    }
    free(line);
    fclose(maps);
    return found;
}

/* Counts the attachments last, when no other user can add one. */
static bool close_segment(int segment)
{
    struct shmid_ds state;
    if (shmctl(segment, IPC_STAT, &state) != 0) {
        return false;
    }
    state.shm_perm.mode = S_IRUSR | S_IWUSR;
    return shmctl(segment, IPC_SET, &state) == 0 && shmctl(segment, IPC_STAT, &state) == 0 &&
           state.shm_nattch == 1;
}

bool access_restrict(uint64_t placement, rmh_region_t *region)
{
    struct mapping mapping;
    if (!find_mapping(region->base, &mapping)) {
        return false;
    }
    /* UCX's private memory may be malloc's, which would keep the advice after the pool has gone. */
    if (mapping.is_shared) {
        fork_withhold(region);
    }
    if (mapping.segment < 0) {
        return true;
    }
    region->placement |= placement & RMH_PLACE_GROUP;
    return placement & RMH_PLACE_GROUP || close_segment(mapping.segment);
}
