/*
 * Binding memory to NUMA nodes, given as one bit each. libnuma is loaded on first use, and without
 * it nothing can be bound.
 */
#ifndef ALLOC_NODES_H
#define ALLOC_NODES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A thread's memory policy, with room for as many nodes as Linux can have. */
struct node_policy {
    int mode;
    unsigned long nodes[16];
};

/* The node that this thread is running on, or none if that is not known. */
uint64_t nodes_here(void);

/* True if the kernel confirms that no page of the range lies, or will lie, on another node. */
bool nodes_bind(void *start, size_t length, uint64_t nodes);

/* Binds what this thread faults in from now on. If it returns true, restore `earlier` later. */
bool nodes_bind_thread(uint64_t nodes, struct node_policy *earlier);
void nodes_restore_thread(const struct node_policy *earlier);

#endif
