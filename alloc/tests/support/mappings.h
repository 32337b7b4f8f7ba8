/* Mappings: what the kernel says about memory. Nothing here asks the heap or UCX. */
#ifndef RMH_TEST_MAPPINGS_H
#define RMH_TEST_MAPPINGS_H

#include <stdbool.h>
#include <stddef.h>

/* A figure of the mapping that holds `address`, such as "Rss:" in /proc/self/smaps, in bytes. */
size_t mapping_bytes(const void *address, const char *field);

/* Whether its VmFlags have `flag`, such as "dd". */
bool mapping_has_flag(const void *address, const char *flag);

/* The node of the page, which this faults in; or -1 if the kernel will not say. */
int node_of(const void *address);

/* A figure of the whole process, such as "VmPin:" in /proc/self/status, in bytes. */
size_t process_bytes(const char *field);

#endif
