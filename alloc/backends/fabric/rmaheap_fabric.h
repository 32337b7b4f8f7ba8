/*
 * libfabric: pools registered on the caller's domains, and frees written through the caller's
 * endpoints. See docs/providers.md. Link with rmaheap-fabric.
 *
 * `info` is always the one that the domain or endpoint was opened with. No pointer to it is kept.
 */
#ifndef RMAHEAP_FABRIC_H
#define RMAHEAP_FABRIC_H

#include <rmaheap_remote.h>

#include <rdma/fabric.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * For `access`: you serialize the calls on the heap and its peers with each other and with all use
 * of the domain, progress included. Under RMH_FIXED, allocating and freeing need not be serialized.
 */
#define RMH_FABRIC_SERIALIZED (UINT64_C(1) << 63)

/*
 * Fills in a registration on `domain`, which outlives the heap and registers synchronously (it has
 * no event queue bound with FI_REG_MR). Its keys have the fid_mr as `handle`, `descriptor` and
 * `remote_key`; `remote_base` is 0 where peers use offsets.
 *
 * `access` is as for fi_mr_reg, and 0 means every send, receive, read and write. A peer's ring has
 * FI_REMOTE_WRITE instead. Without remote access, a pool's `remote_key` is FI_KEY_NOTAVAIL. Only
 * one of FI_REMOTE_READ and FI_REMOTE_WRITE is RMH_ERR_UNSUPPORTED where the provider would grant
 * both, as verbs does while its cache is on.
 *
 * `endpoint` is used only under FI_MR_ENDPOINT, and then is enabled and outlives the heap. Without
 * FI_MR_PROV_KEY, keys are taken in turn from the upper half of what mr_key_size allows, skipping
 * those in use: keep your own in the lower half. On cxi with FI_MR_PROV_KEY, this call turns off
 * the domain's cache of keys.
 *
 * Any thread that grows or trims the heap calls the domain, so without RMH_FABRIC_SERIALIZED the
 * domain must be FI_THREAD_SAFE, and not opx's, which registers without a lock. Raw keys are
 * RMH_ERR_UNSUPPORTED. So is, when the heap grows, any device's memory but CUDA's under FI_HMEM.
 */
rmh_status_t rmh_fabric_registration(struct fid_domain *domain, const struct fi_info *info,
                                     uint64_t access, struct fid_ep *endpoint,
                                     rmh_registration_t *registration);

/*
 * A table whose frees go through `endpoint`, which outlives it, to `owner`. `registration` is the
 * index, in the owner's list, of the domain at that address.
 *
 * A free never overtakes the writes and atomics that have completed on `endpoint`. That takes the
 * first of these that `info` has; with none, this call is RMH_ERR_UNSUPPORTED. So it is if
 * the endpoint cannot inject a write of 8 bytes.
 *
 *   Order      FI_ORDER_WAW, or FI_ORDER_RMA_WAW without FI_ATOMIC, in both msg_order fields; and
 *              max_order_waw_size is no less than max_msg_size. The owner's endpoint asks for
 *              the same order.
 *   Delivery   FI_DELIVERY_COMPLETE in tx_attr->op_flags. Pass it to fi_writemsg and fi_atomicmsg
 *              too, and do not inject into a lent block: no completion tells when that has landed.
 *   Fence      FI_FENCE in caps, without FI_CONTEXT, FI_CONTEXT2 or FI_MR_LOCAL. Each free gives a
 *              completion whose context is NULL, unless the queue has FI_SELECTIVE_COMPLETION.
 *
 * Order and Fence hold only within the host's memory, where the ring is. A write to a GPU's memory
 * has completed, in this sense, only once it has done so with FI_DELIVERY_COMPLETE.
 *
 * Only a fenced free gives a completion, though any counts as a write on a bound counter. It has
 * arrived when rmh_loan_ended or rmh_collect says so on the owner: until you hear that, keep the
 * endpoint open and read its completion queue. Do that also after RMH_ERR_AGAIN, and then repeat.
 */
rmh_status_t rmh_fabric_remote_create(struct fid_ep *endpoint, const struct fi_info *info,
                                      fi_addr_t owner, size_t registration, rmh_remote_t **remote);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
