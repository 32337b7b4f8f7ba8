/* A deferred free that a UCX flush completes. */
#include <rmaheap_remote.h>

#include "alloc/base/error.h"

#include <stdlib.h>
#include <ucp/api/ucp.h>

struct flush {
    rmh_heap_t *heap;
    void *address;
    rmh_flushed_fn *flushed;
    void *context;
};

static void end_flush(struct flush *record, ucs_status_t outcome)
{
    struct flush flush = *record;
    free(record);
    rmh_status_t status = outcome == UCS_OK
                              ? rmh_drained(flush.heap, flush.address)
                              : fail(RMH_ERR_IO,
                                     "the flush before freeing {hex} failed ({text}), so the "
                                     "block is kept; close the endpoint, then call rmh_drained",
                                     flush.address, ucs_status_string(outcome));
    flush.flushed(flush.context, flush.address, status);
}

static void on_flushed(void *request, ucs_status_t outcome, void *record)
{
    ucp_request_free(request);
    end_flush(record, outcome);
}

rmh_status_t rmh_free_after_flush(rmh_heap_t *heap, void *address, struct ucp_worker *worker,
                                  struct ucp_ep *endpoint, rmh_flushed_fn *flushed, void *context)
{
    if (!heap || !address) {
        return fail_null("rmh_free_after_flush", heap ? "address" : "heap");
    }
    if (!worker || !flushed) {
        return fail_null("rmh_free_after_flush", worker ? "flushed" : "worker");
    }
    struct flush *record = malloc(sizeof *record);
    if (!record) {
        return fail(RMH_ERR_NO_MEMORY,
                    "cannot allocate the record of a flush: use rmh_free_deferred and a flush of "
                    "your own");
    }
    rmh_status_t status = rmh_free_deferred(heap, address);
    if (status != RMH_OK) {
        free(record);
        return status;
    }
    *record = (struct flush){heap, address, flushed, context};
    ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_flushed,
        .user_data = record,
    };
    ucs_status_ptr_t request =
        endpoint ? ucp_ep_flush_nbx(endpoint, &param) : ucp_worker_flush_nbx(worker, &param);
    if (!UCS_PTR_IS_PTR(request)) {
        end_flush(record, UCS_PTR_STATUS(request));
    }
    return RMH_OK;
}
