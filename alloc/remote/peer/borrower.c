#include "alloc/remote/peer/borrower.h"

#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/provider/ucx_log.h"
#include "alloc/remote/wire/ring.h"
#include "atomics/atomic.h"

#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

/* UCX unpacks a key without knowing its length, so zeros follow it. */
enum {
    KEY_PADDING = 32 * 1024
};

struct borrower {
    atom_u64 users; /* the table, and each put that is under way */
    struct ring ring;
    ucp_ep_h endpoint;
    ucp_rkey_h rkey;
    atom_u64 *mapped; /* the ring itself, or NULL */
    uint64_t *outbox; /* a copy of the ring, from which puts are sent */
    uint64_t tail;
    uint32_t strays;
    uint64_t freed[]; /* by slot, how many loans */
};

static size_t borrower_bytes(const struct ring *ring)
{
    return sizeof(struct borrower) + ring->max_loans * sizeof(uint64_t) + ring_bytes(ring);
}

static ucs_status_t unpack_key(struct borrower *borrower, const unsigned char *key, size_t length)
{
    unsigned char *padded = calloc(length + KEY_PADDING, 1);
    if (!padded) {
        return UCS_ERR_NO_MEMORY;
    }
    memcpy(padded, key, length);
    struct ucx_log log;
    ucx_log_hold(&log);
    ucs_status_t status = ucp_ep_rkey_unpack(borrower->endpoint, padded, &borrower->rkey);
    void *mapped;
    if (status == UCS_OK &&
        ucp_rkey_ptr(borrower->rkey, borrower->ring.address, &mapped) == UCS_OK) {
        borrower->mapped = mapped;
    }
    ucx_log_resume();
    free(padded);
    return status;
}

rmh_status_t borrower_open(struct ucp_ep *endpoint, const unsigned char *handshake, size_t length,
                           struct borrower **borrower)
{
    *borrower = NULL;
    if (length == 0) {
        return RMH_OK;
    }
    struct ring ring;
    rmh_status_t status = ring_read_handshake(handshake, length, &ring);
    if (status != RMH_OK) {
        return status;
    }
    struct borrower *made = vm_reserve(borrower_bytes(&ring));
    if (!made) {
        return fail_to_map(borrower_bytes(&ring), "loans");
    }
    made->ring = ring;
    made->endpoint = endpoint;
    made->outbox = &made->freed[ring.max_loans];
    ucs_status_t unpacked =
        unpack_key(made, handshake + RING_HANDSHAKE_BYTES, length - RING_HANDSHAKE_BYTES);
    if (unpacked != UCS_OK) {
        vm_release(made, borrower_bytes(&ring));
        return fail(unpacked == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_INVALID,
                    "cannot unpack the key of the ring for frees: {text}",
                    ucs_status_string(unpacked));
    }
    atom_add(&made->users, 1);
    *borrower = made;
    return RMH_OK;
}

void borrower_close(struct borrower *borrower)
{
    if (borrower && atom_sub(&borrower->users, UINT64_C(1)) == 1) {
        ucp_rkey_destroy(borrower->rkey);
        vm_release(borrower, borrower_bytes(&borrower->ring));
    }
}

/* A put that fails later has lost its endpoint, of which UCX tells the application. */
static void put_ended(void *request, ucs_status_t status, void *borrower)
{
    (void)status;
    ucp_request_free(request);
    borrower_close(borrower);
}

static rmh_status_t write_word(struct borrower *borrower, size_t index, uint64_t word)
{
    if (borrower->mapped) {
        /* Release: pairs with the load in collect_one(), so our use of the block comes first. */
        atom_store(&borrower->mapped[index], word, RELEASE);
        return RMH_OK;
    }
    ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = put_ended,
        .user_data = borrower,
    };
    borrower->outbox[index] = word;
    atom_add(&borrower->users, 1);
    ucs_status_ptr_t request =
        ucp_put_nbx(borrower->endpoint, &borrower->outbox[index], sizeof word,
                    borrower->ring.address + index * sizeof word, borrower->rkey, &params);
    if (UCS_PTR_IS_PTR(request)) {
        return RMH_OK;
    }
    atom_sub(&borrower->users, UINT64_C(1));
    ucs_status_t status = UCS_PTR_STATUS(request);
    if (status == UCS_OK) {
        return RMH_OK;
    }
    bool passing = status == UCS_ERR_NO_RESOURCE || status == UCS_ERR_NO_MEMORY;
    return fail(passing ? RMH_ERR_AGAIN : RMH_ERR_IO, "cannot write a free to the owner: {text}",
                ucs_status_string(status));
}

static rmh_status_t report_stray(struct borrower *borrower)
{
    struct ring_entry count = {0, borrower->strays + (borrower->strays != UINT32_MAX)};
    rmh_status_t status =
        write_word(borrower, RING_STRAY_WORD, ring_encode(&borrower->ring, 0, count));
    if (status == RMH_OK) {
        borrower->strays = count.generation;
    }
    return status;
}

rmh_status_t borrower_free(struct borrower *borrower, uint32_t slot, uint32_t generation)
{
    if (!borrower || generation == 0) {
        return fail(RMH_ERR_INVALID, "cannot free a block that is not on loan: use a descriptor "
                                     "from rmh_lend, and apply the owner's news first");
    }
    const struct ring *ring = &borrower->ring;
    if (slot >= ring->max_loans || generation != ring_generation(ring, borrower->freed[slot] + 1)) {
        return report_stray(borrower);
    }
    uint64_t word = ring_encode(ring, borrower->tail, (struct ring_entry){slot, generation});
    rmh_status_t status = write_word(borrower, ring_word(ring, borrower->tail), word);
    if (status == RMH_OK) {
        borrower->freed[slot]++;
        borrower->tail++;
    }
    return status;
}
