/*
 * Each rank fills blocks of its own slice, reads everyone's and writes the next rank's, knowing
 * only their addresses. It runs twice: owners free the blocks, and then peers do.
 */
#include "support/check.h"
#include "support/endpoint.h"

#include <rmaheap_mpi.h>

#include <stdlib.h>
#include <string.h>

#define works(call) require((call) == RMH_OK || !fprintf(stderr, "%s\n", rmh_last_error()))

static const size_t SIZES[] = {1, 2, 4, 8, 16, 32, 100, 200, 1000, 100000, 1000000};

enum {
    BLOCKS = 10 * COUNT_OF(SIZES),
    LARGEST = 1000000,
};

struct entry {
    unsigned char *address;
    rmh_descriptor_t loan;
};

static rmh_symmetric_config_t config;
static rmh_symmetric_t *heap;
static unsigned char buffer[LARGEST], expected[LARGEST];

static size_t size_of(size_t block)
{
    return SIZES[block % COUNT_OF(SIZES)];
}

static unsigned char *fill(unsigned char *bytes, int writer, size_t block)
{
    enum {
        PERIOD = 251
    };
    size_t size = size_of(block);
    for (size_t i = 0; i < size && i < PERIOD; i++) {
        bytes[i] = (unsigned char)(i + block * 7 + (size_t)writer * 61);
    }
    for (size_t done = PERIOD; done < size; done *= 2) {
        memcpy(bytes + done, bytes, done < size - done ? done : size - done);
    }
    return bytes;
}

static bool holds(const unsigned char *bytes, int writer, size_t block)
{
    return memcmp(bytes, fill(expected, writer, block), size_of(block)) == 0;
}

static void progress(void)
{
    if (!ucp_worker_progress(rmh_symmetric_worker(heap))) {
        sched_yield();
    }
}

static void transfer(bool put, int owner, const void *address, size_t length)
{
    uint64_t offset = rmh_symmetric_offset(heap, address);
    require(rmh_symmetric_owner(heap, offset) == owner);
    rmh_target_t at;
    works(rmh_symmetric_resolve(heap, owner, offset, length, &at));
    require(at.address == (uintptr_t)address);
    ucp_ep_h endpoint = rmh_symmetric_endpoint(heap, owner);
    const ucp_request_param_t defaults = {0};
    void *request = put ? ucp_put_nbx(endpoint, buffer, length, at.address, at.rkey, &defaults)
                        : ucp_get_nbx(endpoint, buffer, length, at.address, at.rkey, &defaults);
    while (request_pending(request)) {
        progress();
    }
    require(request_end(request) == UCS_OK);
}

static size_t live_blocks(void)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    works(rmh_heap_stats(rmh_symmetric_slice(heap), &stats));
    return stats.live_blocks;
}

static void free_as_peer(int owner, const struct entry *entry)
{
    rmh_status_t status;
    while ((status = rmh_remote_free(rmh_symmetric_remote(heap, owner), &entry->loan)) ==
           RMH_ERR_AGAIN) {
        progress();
    }
    works(status);
}

static void read_everyones(struct entry (*all)[BLOCKS])
{
    for (int owner = 0; owner < config.ranks; owner++) {
        for (size_t i = 0; i < BLOCKS; i++) {
            transfer(false, owner, all[owner][i].address, size_of(i));
            require(holds(buffer, owner, i));
        }
    }
    works(rmh_symmetric_barrier(heap));
}

static void run(bool peer_frees, struct entry (*all)[BLOCKS])
{
    rmh_heap_t *slice = rmh_symmetric_slice(heap);
    int next = (config.rank + 1) % config.ranks;
    int previous = (config.rank + config.ranks - 1) % config.ranks;
    struct entry mine[BLOCKS] = {0};
    for (size_t i = 0; i < BLOCKS; i++) {
        mine[i].address = rmh_alloc(slice, size_of(i));
        require(mine[i].address);
        fill(mine[i].address, config.rank, i);
        if (peer_frees) {
            works(rmh_lend(rmh_symmetric_peer(heap, previous), mine[i].address, size_of(i),
                           &mine[i].loan));
        }
    }
    works(rmh_mpi_allgather(config.allgather_context, mine, all, sizeof mine,
                            rmh_symmetric_worker(heap)));
    read_everyones(all);

    for (size_t i = 0; i < BLOCKS; i++) {
        fill(buffer, config.rank, i);
        transfer(true, next, all[next][i].address, size_of(i));
    }
    works(rmh_symmetric_barrier(heap));
    for (size_t i = 0; i < BLOCKS; i++) {
        require(holds(mine[i].address, previous, i));
    }
    require(rmh_collect(slice) == 0 && live_blocks() == BLOCKS);
    works(rmh_symmetric_barrier(heap));

    for (size_t i = 0; i < BLOCKS; i++) {
        if (peer_frees) {
            free_as_peer(next, &all[next][i]);
        } else {
            works(rmh_free(slice, mine[i].address));
        }
    }
    works(rmh_symmetric_barrier(heap));
    require(rmh_collect(slice) == (peer_frees ? BLOCKS : 0) && live_blocks() == 0);
    works(rmh_check(slice));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm world = MPI_COMM_WORLD;
    config = rmh_mpi_config(&world);
    config.slice_bytes = 32 * MIB;
    config.max_loans = BLOCKS;
    config.flags = RMH_SAME_ADDRESS;
    works(rmh_symmetric_create(&config, &heap));
    struct entry(*all)[BLOCKS] = calloc((size_t)config.ranks, sizeof *all);
    require(all);
    run(false, all);
    run(true, all);
    free(all);
    works(rmh_symmetric_destroy(heap, 0));
    MPI_Finalize();
    return EXIT_SUCCESS;
}
