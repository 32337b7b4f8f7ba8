/*
 * Refusals: what an errno from registering means, and what to do about it.
 *
 * The status is RMH_ERR_REGISTER only if a smaller region might be accepted.
 */
#ifndef KINDS_VERBS_REFUSAL_H
#define KINDS_VERBS_REFUSAL_H

#include <infiniband/verbs.h>
#include <rmaheap.h>

/* `error` is from ibv_reg_mr. */
rmh_status_t refusal_explain(struct ibv_context *device, int error, size_t length);

/* For a GPU's memory, which ibv_reg_dmabuf_mr has refused first with `dmabuf_error`. */
rmh_status_t refusal_explain_gpu(struct ibv_context *device, int error, int dmabuf_error,
                                 size_t length);

#endif
