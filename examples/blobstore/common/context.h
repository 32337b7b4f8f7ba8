/*
 * The UCX context of either program.
 *
 * Workers on several threads may share it, which is also what a heap needs of a context.
 */
#ifndef BLOB_CONTEXT_H
#define BLOB_CONTEXT_H

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* With `loopback`, UCX opens no other network device unless UCX_NET_DEVICES names one. */
ucs_status_t context_open(bool loopback, ucp_context_h *context);

#endif
