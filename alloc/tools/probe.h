/* Probes: each finds the devices of one kind of registration, and calls `found` for every one. */
#ifndef TOOLS_PROBE_H
#define TOOLS_PROBE_H

#include <rmaheap.h>

/* Takes one device. If it could not be set up, `registration` is NULL and `problem` says why. */
typedef void probe_fn(void *context, const char *device, const rmh_registration_t *registration,
                      const char *problem);

/* A registration lasts until `found` returns. Probes print nothing. */
void probe_verbs(probe_fn *found, void *context);
void probe_fabric(probe_fn *found, void *context);
void probe_cuda(probe_fn *found, void *context);

#endif
