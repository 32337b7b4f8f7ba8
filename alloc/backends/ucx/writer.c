#include "alloc/backends/ucx/route.h"

#include "alloc/base/vm.h"
#include "atomics/sync.h"

/* How words reach the ring; route.h says when each way waits. */
enum way {
    WAY_UNKNOWN, /* until the connection has connected */
    WAY_STORE,
    WAY_PUT,
    WAY_FLUSH_AND_PUT,
};

enum progress {
    FLUSHING,
    FLUSHED, /* but UCX has refused the put */
    WRITTEN,
    BROKEN, /* the flush has failed */
    NEXT_USE
};

/* One word of the ring, on its way. A put is sent from here. */
struct letter {
    uint64_t word;
    atom_u64 progress; /* plus NEXT_USE for each use of the letter */
    struct ucx_writer *writer;
};

struct ucx_writer {
    struct writer base;
    atom_u64 users; /* the table, and each flush or put that is under way */
    atom_u64 closed;
    size_t mapped_bytes;
    const struct connection *connection; /* only until it is closed */
    ucp_ep_h endpoint;
    struct unpacked_key key;
    enum way way;
    struct letter letters[];
};

static void let_go(struct ucx_writer *writer)
{
    expects(atom_load(&writer->users, SEQ_CST) != 0);
    if (atom_sub(&writer->users, UINT64_C(1)) == 1) {
        key_close(&writer->key);
        vm_release(writer, writer->mapped_bytes);
    }
}

static void close_writer(struct writer *base)
{
    struct ucx_writer *writer = (struct ucx_writer *)base;
    atom_store(&writer->closed, 1, SEQ_CST);
    let_go(writer);
}

/* Parameters for a request, which holds a reference to the writer. `ended` drops it, or started()
 * does if the request ends at once. */
static ucp_request_param_t on_behalf_of(struct letter *letter, ucp_send_nbx_callback_t ended)
{
    atom_add(&letter->writer->users, 1);
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = ended,
        .user_data = letter,
    };
}

static ucs_status_t started(struct ucx_writer *writer, ucs_status_ptr_t request)
{
    if (UCS_PTR_IS_PTR(request)) {
        return UCS_INPROGRESS;
    }
    atom_sub(&writer->users, UINT64_C(1));
    return UCS_PTR_STATUS(request);
}

/* Ignores the status: a put fails this late only if its endpoint has, and UCX reports that to the
 * application. */
static void put_ended(void *request, ucs_status_t status, void *letter)
{
    (void)status;
    ucp_request_free(request);
    let_go(((struct letter *)letter)->writer);
}

/* Sets the letter's progress, unless the letter has arrived and been used again since `seen`. */
static void advance(struct letter *letter, uint64_t seen, enum progress progress)
{
    atom_cas(&letter->progress, &seen, seen - seen % NEXT_USE + progress);
}

static ucs_status_t send_letter(struct letter *letter)
{
    expects(letter->writer->way != WAY_UNKNOWN);
    uint64_t seen = atom_load(&letter->progress, SEQ_CST);
    struct ucx_writer *writer = letter->writer;
    size_t index = (size_t)(letter - writer->letters);
    ucs_status_t status = UCS_OK;
    if (writer->way == WAY_STORE) {
        /* Release: pairs with the load in collect_one(), so our use of the block comes first. */
        atom_store((atom_u64 *)writer->key.pointer + index, letter->word, RELEASE);
    } else {
        ucp_request_param_t params = on_behalf_of(letter, put_ended);
        status = started(writer, ucp_put_nbx(writer->endpoint, &letter->word, sizeof letter->word,
                                             writer->key.base + index * sizeof letter->word,
                                             writer->key.handle, &params));
        status = status == UCS_INPROGRESS ? UCS_OK : status;
    }
    advance(letter, seen, status == UCS_OK ? WRITTEN : FLUSHED);
    return status;
}

/* Sends the letter that waited for this flush. No put is made after the table is destroyed, since
 * the endpoint may be closing. */
static void flush_ended(void *request, ucs_status_t status, void *opaque)
{
    struct letter *letter = opaque;
    struct ucx_writer *writer = letter->writer;
    ucp_request_free(request);
    if (status == UCS_OK && (writer->way == WAY_STORE || atom_equals(&writer->closed, 0))) {
        send_letter(letter);
    } else {
        advance(letter, atom_load(&letter->progress, SEQ_CST), BROKEN);
    }
    let_go(writer);
}

/* Sends the letter behind earlier transfers. UCS_INPROGRESS means that flush_ended() will send it.
 */
static ucs_status_t send_in_order(struct letter *letter)
{
    struct ucx_writer *writer = letter->writer;
    if (writer->way == WAY_PUT) {
        return send_letter(letter);
    }
    ucp_request_param_t params = on_behalf_of(letter, flush_ended);
    ucs_status_t status = started(writer, ucp_ep_flush_nbx(writer->endpoint, &params));
    return status == UCS_OK ? send_letter(letter) : status;
}

static rmh_status_t answer(ucs_status_t status)
{
    if (status == UCS_OK) {
        return RMH_OK;
    }
    if (status == UCS_INPROGRESS) {
        return fail(RMH_ERR_AGAIN, "the free waits for earlier transfers to arrive: progress the "
                                   "worker and repeat");
    }
    bool passing = status == UCS_ERR_NO_RESOURCE || status == UCS_ERR_NO_MEMORY;
    return fail(passing ? RMH_ERR_AGAIN : RMH_ERR_IO, "cannot write a free to the owner: {text}",
                ucs_status_string(status));
}

static rmh_status_t write_word(struct writer *base, size_t index, uint64_t word, bool ordered,
                               bool *taken)
{
    struct ucx_writer *writer = (struct ucx_writer *)base;
    *taken = false;
    if (writer->way == WAY_UNKNOWN) {
        rmh_status_t settled = key_settle(&writer->key, writer->connection);
        if (settled != RMH_OK) {
            return settled;
        }
        if (writer->key.pointer) {
            writer->way = WAY_STORE;
        } else {
            writer->way = connection_keeps_order(writer->connection) ? WAY_PUT : WAY_FLUSH_AND_PUT;
        }
    }
    expects(atom_equals(&writer->closed, 0) &&
            sizeof *writer + (index + 1) * sizeof(struct letter) <= writer->mapped_bytes);
    struct letter *letter = &writer->letters[index];
    letter->writer = writer;
    letter->word = word;
    uint64_t uses = atom_load(&letter->progress, SEQ_CST) / NEXT_USE;
    atom_store(&letter->progress, (uses + 1) * NEXT_USE + FLUSHING, SEQ_CST);
    ucs_status_t status = ordered ? send_in_order(letter) : send_letter(letter);
    *taken = status == UCS_OK || status == UCS_INPROGRESS;
    return *taken && writer->way == WAY_STORE ? RMH_OK : answer(status);
}

static rmh_status_t answer_again(struct writer *base, size_t index)
{
    struct letter *letter = &((struct ucx_writer *)base)->letters[index];
    switch (atom_load(&letter->progress, SEQ_CST) % NEXT_USE) {
    case FLUSHING:
        return answer(UCS_INPROGRESS);
    case FLUSHED:
        return answer(send_letter(letter));
    case WRITTEN:
        return RMH_OK;
    default:
        return fail(RMH_ERR_IO, "cannot write a free to the owner: the flush before it has failed");
    }
}

rmh_status_t writer_open(const struct connection *connection, const struct ring *ring,
                         const struct listed_key *key, struct writer **writer)
{
    size_t bytes =
        sizeof(struct ucx_writer) + ring_bytes(ring) / sizeof(uint64_t) * sizeof(struct letter);
    struct ucx_writer *made = vm_reserve(bytes);
    if (!made) {
        return fail_to_map(bytes, "loans");
    }
    rmh_status_t status = key_open(&made->key, connection, key);
    if (status != RMH_OK) {
        vm_release(made, bytes);
        return status;
    }
    made->base = (struct writer){write_word, answer_again, close_writer};
    made->mapped_bytes = bytes;
    made->connection = connection;
    made->endpoint = connection->endpoint;
    atom_add(&made->users, 1);
    *writer = &made->base;
    return RMH_OK;
}
