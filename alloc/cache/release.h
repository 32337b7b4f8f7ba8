/* Giving a list of free blocks back to the store, with neighbours in one step. */
#ifndef ALLOC_RELEASE_H
#define ALLOC_RELEASE_H

#include "alloc/store/store.h"

/* The blocks are all of that class. */
void release_blocks(struct store *store, unsigned size_class, void *const *entry, size_t count,
                    struct op *op);

#endif
