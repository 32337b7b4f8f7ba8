/* Making a memory region: through dma-buf for a GPU's memory if that works, or else by address. */
#ifndef KINDS_VERBS_REGION_H
#define KINDS_VERBS_REGION_H

#include <infiniband/verbs.h>
#include <rmaheap.h>

/* `iova` is the address that the keys take for the first byte. */
rmh_status_t region_register(struct ibv_pd *pd, const rmh_region_t *region, uint64_t iova,
                             unsigned access, struct ibv_mr **mr);

#endif
