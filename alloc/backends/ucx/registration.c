/* A further UCX context as a registration: it adopts each region, as the heap's own would. */
#include <rmaheap_ucx.h>

#include "alloc/backends/ucx/provider.h"
#include "alloc/base/error.h"

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    rmh_region_t adopted = {.base = region->base, .length = region->length};
    rmh_status_t status = ucx_register(self->context, &adopted);
    keys->handle = adopted.memh;
    keys->local_key = adopted.memory_type;
    keys->packed = adopted.rkey;
    keys->packed_length = adopted.rkey_length;
    return status;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    expects(keys->handle);
    rmh_region_t adopted = {.base = region->base,
                            .length = region->length,
                            .memh = keys->handle,
                            .rkey = keys->packed,
                            .memory_type = keys->local_key};
    ucx_deregister(self->context, &adopted);
}

rmh_status_t rmh_ucx_registration(struct ucp_context *context, rmh_registration_t *registration)
{
    if (!context || !registration) {
        return fail_null("rmh_ucx_registration", context ? "registration" : "context");
    }
    rmh_status_t status = ucx_check_context(context);
    if (status == RMH_OK) {
        *registration = (rmh_registration_t){
            .attach = attach, .detach = detach, .context = context, .kind = RMH_KIND_UCX};
    }
    return status;
}
