/* The probe of CUDA: a registration on each device in turn. */
#include "probe.h"

#include <rmaheap_cuda.h>

#include <stdio.h>

void probe_cuda(probe_fn *found, void *context)
{
    for (int ordinal = 0;; ordinal++) {
        rmh_registration_t registration;
        if (rmh_cuda_registration(RMH_CUDA_DEVICE(ordinal), &registration) != RMH_OK) {
            if (ordinal == 0) {
                found(context, "driver", NULL, rmh_last_error());
            }
            return;
        }
        char name[32];
        snprintf(name, sizeof name, "device %d", ordinal);
        found(context, name, &registration, NULL);
    }
}
