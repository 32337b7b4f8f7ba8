#include "alloc/backends/ucx/route.h"
#include "atomics/sync.h"

#include <stdlib.h>

struct connection connection_open(ucp_ep_h endpoint)
{
    ucp_ep_attr_t socket = {.field_mask = UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR};
    bool by_address = ucp_ep_query(endpoint, &socket) == UCS_ERR_NOT_CONNECTED;
    return (struct connection){
        endpoint, by_address ? NULL : ucp_ep_flush_nbx(endpoint, &(ucp_request_param_t){0})};
}

void connection_close(const struct connection *connection)
{
    if (UCS_PTR_IS_PTR(connection->connecting)) {
        ucp_request_free(connection->connecting);
    }
}

ucs_status_t connection_state(const struct connection *connection)
{
    return UCS_PTR_IS_PTR(connection->connecting) ? ucp_request_check_status(connection->connecting)
                                                  : UCS_PTR_STATUS(connection->connecting);
}

/*
 * UCX 1.13 names an endpoint's lanes only in this text, where they read "lane[0]: cm tcp" and
 * "lane[1]:  2:tcp/eth0.0 md[1] ...". Text in any other form counts as having no order.
 */
bool connection_keeps_order(const struct connection *connection)
{
    expects(connection_state(connection) == UCS_OK);
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) {
        return false;
    }
    ucp_ep_print_info(connection->endpoint, stream);
    bool whole = fclose(stream) == 0;
    size_t lanes = 0;
    size_t sockets = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, " lane[") && !strstr(line, "]: cm")) {
            lanes++;
            sockets += strstr(line, ":tcp/") != NULL;
        }
    }
    free(text);
    return whole && lanes == 1 && sockets == 1;
}
