/*
 * A distributed hash table that counts keys, on the symmetric heap. Every rank holds a share of
 * the buckets. A compare-and-swap claims a bucket, and a fetch-and-add counts in it.
 *
 *     mpicc hash_table.c $(pkg-config --cflags --libs rmaheap ucx) -o hash_table
 *     ./run-isolated 4 ./hash_table
 */
#include <rmaheap_mpi.h>

#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>

#define CHECK(condition) check(condition, #condition)

enum {
    KEYS = 200,    /* from 1 up; 0 marks an empty bucket */
    BUCKETS = 256, /* on each rank */
};

struct bucket {
    uint64_t key;
    uint64_t count;
};

struct table {
    rmh_symmetric_t *heap;
    struct bucket *buckets; /* this rank's; the others are at the same offset */
    uint64_t ranks;
};

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "hash_table: failed: %s\n%s\n", condition, rmh_last_error());
        exit(EXIT_FAILURE);
    }
}

static void finish(ucp_worker_h worker, ucs_status_ptr_t request)
{
    CHECK(!UCS_PTR_IS_ERR(request));
    if (request != NULL) {
        while (ucp_request_check_status(request) == UCS_INPROGRESS) {
            if (!ucp_worker_progress(worker)) {
                sched_yield();
            }
        }
        CHECK(ucp_request_check_status(request) == UCS_OK);
        ucp_request_free(request);
    }
}

/* Acts on `rank`'s copy of `word`, and returns what it held. A swap stores `replacement`. */
static uint64_t atomic(const struct table *table, int rank, const uint64_t *word,
                       ucp_atomic_op_t operation, uint64_t operand, uint64_t replacement)
{
    rmh_target_t target;
    uint64_t offset = rmh_symmetric_offset(table->heap, word);
    CHECK(rmh_symmetric_resolve(table->heap, rank, offset, sizeof *word, &target) == RMH_OK);
    uint64_t reply = replacement;
    ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
        .datatype = ucp_dt_make_contig(sizeof *word),
        .reply_buffer = &reply,
    };
    finish(rmh_symmetric_worker(table->heap),
           ucp_atomic_op_nbx(rmh_symmetric_endpoint(table->heap, rank), operation, &operand, 1,
                             target.address, target.rkey, &params));
    return reply;
}

/* Adds to a key's count, and returns the earlier count. Adding 0 only looks the key up. */
static uint64_t table_add(const struct table *table, uint64_t key, uint64_t amount)
{
    uint64_t hash = key * key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (uint64_t probe = 0; probe < table->ranks * BUCKETS; probe++) {
        int rank = (int)((hash + probe) % table->ranks);
        const struct bucket *bucket = &table->buckets[(hash + probe) / table->ranks % BUCKETS];
        uint64_t found =
            atomic(table, rank, &bucket->key, UCP_ATOMIC_OP_CSWAP, 0, amount ? key : 0);
        if (found == 0 && amount == 0) {
            return 0;
        }
        if (found == 0 || found == key) {
            return atomic(table, rank, &bucket->count, UCP_ATOMIC_OP_ADD, amount, 0);
        }
    }
    fputs("hash_table: the table is full\n", stderr);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm world = MPI_COMM_WORLD;
    rmh_symmetric_config_t config = rmh_mpi_config(&world);
    struct table table = {.ranks = (uint64_t)config.ranks};
    rmh_block_t block;
    CHECK(rmh_symmetric_create(&config, &table.heap) == RMH_OK);
    CHECK(rmh_symmetric_alloc(table.heap, BUCKETS * sizeof(struct bucket), 0, RMH_ZERO, &block) ==
          RMH_OK);
    table.buckets = block.address;

    /* All ranks race to insert the same keys, and then each checks every sum. */
    for (uint64_t key = 1; key <= KEYS; key++) {
        table_add(&table, key, key);
    }
    CHECK(rmh_symmetric_barrier(table.heap) == RMH_OK);
    for (uint64_t key = 1; key <= KEYS; key++) {
        CHECK(table_add(&table, key, 0) == key * table.ranks);
    }
    CHECK(table_add(&table, KEYS + 1, 0) == 0);

    CHECK(rmh_symmetric_free(table.heap, table.buckets) == RMH_OK);
    CHECK(rmh_symmetric_destroy(table.heap, 0) == RMH_OK);
    if (config.rank == 0) {
        printf("%d ranks counted %d keys, and no update was lost\n", config.ranks, KEYS);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
