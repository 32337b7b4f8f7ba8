/* Uses the one kind that a KIND_ macro names, and that kind's own library. It needs no device. */
#include <rmaheap.h>
#include <stdio.h>

#if defined KIND_verbs
#include <infiniband/verbs.h>
#include <rmaheap_verbs.h>
#define REFUSED (ibv_wc_status_str(0) && rmh_verbs_registration(NULL, 0, NULL) == RMH_ERR_INVALID)
#elif defined KIND_fabric
#include <rdma/fabric.h>
#include <rmaheap_fabric.h>
#define REFUSED                                                                                    \
    (fi_version() && rmh_fabric_registration(NULL, NULL, 0, NULL, NULL) == RMH_ERR_INVALID)
#elif defined KIND_cuda
#include <rmaheap_cuda.h>
#define REFUSED (rmh_cuda_registration(0, NULL) == RMH_ERR_INVALID)
#else
#define REFUSED 0
#endif

int main(void)
{
    return !REFUSED || !*rmh_last_error() || puts(rmh_last_error()) < 0;
}
