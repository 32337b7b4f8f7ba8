#include "common/context.h"

#include <stdlib.h>

ucs_status_t context_open(bool loopback, ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK) {
        return status;
    }
    /* UCX's TCP transport has listeners of its own, on every device that it opens. */
    if (loopback && getenv("UCX_NET_DEVICES") == NULL) {
        status = ucp_config_modify(config, "NET_DEVICES", "lo");
    }
    if (status == UCS_OK) {
        const ucp_params_t params = {
            .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
            .features = UCP_FEATURE_RMA | UCP_FEATURE_STREAM | UCP_FEATURE_WAKEUP,
            .mt_workers_shared = 1,
        };
        status = ucp_init(&params, config, context);
    }
    ucp_config_release(config);
    return status;
}
