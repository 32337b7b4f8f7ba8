/*
 * The transport: a free is one RDMA write on the caller's queue pair.
 *
 * Its fence holds it back until the earlier reads and atomics have completed. No flag does that for
 * writes, which a device may place out of order (MLX5DV_QP_CREATE_OOO_DP, adaptive routing), so the
 * caller waits for those.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <rmaheap_verbs.h>
#include <stdlib.h>

#include "atomics/sync.h"

struct sender {
    struct ibv_qp *qp;
    uint64_t wr_id;
};

static rmh_status_t query(struct ibv_qp *qp, int mask, struct ibv_qp_attr *attributes)
{
    struct ibv_qp_init_attr unused;
    int error = ibv_query_qp(qp, attributes, mask, &unused);
    return error ? rmh_fail(RMH_ERR_IO,
                            "cannot query the queue pair: check that its device is still there, "
                            "and that this process, not its parent, opened it",
                            error)
                 : RMH_OK;
}

/* Fails unless the queue pair can send. A driver may accept a request before then, and lose it. */
static rmh_status_t check_connected(struct ibv_qp *qp)
{
    struct ibv_qp_attr now = {.qp_state = qp->state};
    /* qp->state is out of date if the kernel made the connection, so ask unless it says RTS. */
    rmh_status_t status = now.qp_state == IBV_QPS_RTS ? RMH_OK : query(qp, IBV_QP_STATE, &now);
    if (status != RMH_OK || now.qp_state == IBV_QPS_RTS || now.qp_state == IBV_QPS_SQD) {
        return status;
    }
    return now.qp_state < IBV_QPS_RTS
               ? rmh_fail(RMH_ERR_AGAIN, "the queue pair cannot send yet; connect it and repeat", 0)
               : rmh_fail(RMH_ERR_IO,
                          "the queue pair has failed; have the owner drop this peer, which ends "
                          "its loans",
                          0);
}

static rmh_status_t write_word(void *context, uint64_t address, uint64_t key, uint64_t word)
{
    const struct sender *sender = context;
    expects(sender->qp->qp_type == IBV_QPT_RC);
    rmh_status_t status = check_connected(sender->qp);
    if (status != RMH_OK) {
        return status;
    }
    /* Inline, so that the word needs no key. Signalled, since only completions empty the queue. */
    struct ibv_send_wr request = {
        .wr_id = sender->wr_id,
        .sg_list = &(struct ibv_sge){.addr = (uintptr_t)&word, .length = sizeof word},
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .send_flags = IBV_SEND_INLINE | IBV_SEND_FENCE | IBV_SEND_SIGNALED,
        .wr.rdma = {.remote_addr = address, .rkey = (uint32_t)key},
    };
    struct ibv_send_wr *refused;
    /* Some drivers negate the errno. */
    int error = abs(ibv_post_send(sender->qp, &request, &refused));
    if (error == ENOMEM) {
        return rmh_fail(RMH_ERR_AGAIN, "the send queue is full; poll its completions and repeat",
                        0);
    }
    return error ? rmh_fail(RMH_ERR_IO,
                            "ibv_post_send has refused it; have the owner drop this peer, which "
                            "ends its loans",
                            error)
                 : RMH_OK;
}

rmh_status_t rmh_verbs_remote_create(struct ibv_qp *qp, size_t registration, uint64_t wr_id,
                                     rmh_remote_t **remote)
{
    if (!remote) {
        return rmh_fail(RMH_ERR_INVALID, "rmh_verbs_remote_create: remote is NULL", 0);
    }
    *remote = NULL;
    if (!qp) {
        return rmh_fail(RMH_ERR_INVALID,
                        "rmh_verbs_remote_create: qp is NULL; get one from ibv_create_qp", 0);
    }
    /* Refuses a queue pair that can never post a free. Its driver might answer ENOMEM each time,
     * which write_word() would take for a full queue. */
    if (qp->qp_type != IBV_QPT_RC) {
        return rmh_fail(RMH_ERR_INVALID,
                        "the queue pair cannot keep a free in order: create it as IBV_QPT_RC; "
                        "EFA has no such type, so use rmh_fabric_remote_create there",
                        0);
    }
    struct ibv_qp_attr has;
    rmh_status_t status = query(qp, IBV_QP_CAP, &has);
    if (status == RMH_OK && (has.cap.max_send_wr == 0 || has.cap.max_send_sge == 0 ||
                             has.cap.max_inline_data < sizeof(uint64_t))) {
        return rmh_fail(RMH_ERR_INVALID,
                        "the queue pair has no room for a free: create it with a max_inline_data "
                        "of at least 8, and a max_send_wr and max_send_sge of at least 1; "
                        "Omni-Path has no inline data, so use rmh_fabric_remote_create there",
                        0);
    }
    if (status != RMH_OK) {
        return status;
    }
    struct sender *sender = malloc(sizeof *sender);
    if (!sender) {
        return rmh_fail(RMH_ERR_NO_MEMORY, "malloc has no room for a table: free some memory", 0);
    }
    *sender = (struct sender){qp, wr_id};
    const rmh_transport_t transport = {
        .struct_size = sizeof transport,
        .context = sender,
        .registration = registration,
        .kind = RMH_KIND_VERBS,
        .write = write_word,
        .close = free,
    };
    status = rmh_remote_create_on(&transport, remote);
    if (status != RMH_OK) {
        free(sender);
    }
    return status;
}
