/*
 * The device: whether there is one, and what the kernel has pinned for it.
 *
 * Nothing here asks the heap or UCX.
 */
#ifndef RMH_VERBS_DEVICE_H
#define RMH_VERBS_DEVICE_H

#include <stddef.h>

/* Ends the program as skipped unless UCX_NET_DEVICES starts with a verbs device of this host. */
void skip_without_verbs(void);

/* This process's VmPin. */
size_t pinned_bytes(void);

#endif
