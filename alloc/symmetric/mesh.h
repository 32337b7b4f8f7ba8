/* Mesh: this rank's worker, and its endpoint to every rank, itself included. */
#ifndef ALLOC_MESH_H
#define ALLOC_MESH_H

#include "alloc/symmetric/group.h"

struct mesh {
    struct ucp_worker *worker;
    struct ucp_ep **endpoints;
};

/* Collective, and so is closing, which must follow even a failure. */
rmh_status_t mesh_open(struct mesh *mesh, struct group *group, struct ucp_context *context);
void mesh_close(struct mesh *mesh, struct group *group);

/* Completes this rank's transfers. */
rmh_status_t mesh_flush(const struct mesh *mesh);

#endif
