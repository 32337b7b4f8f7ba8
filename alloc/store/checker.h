/*
 * Checker: tells AddressSanitizer and Valgrind which bytes of a pool the program may touch.
 *
 * In a watched pool those are the bytes of live blocks, and only a block's holder closes any.
 * Without RMH_MEMORY_CHECKERS every call here compiles to nothing.
 */
#ifndef ALLOC_CHECKER_H
#define ALLOC_CHECKER_H

#include "alloc/store/store.h"

#ifdef RMH_MEMORY_CHECKERS

/* Whether the process runs under either checker. */
bool checker_is_running(void);

/* Closes a pool that has no block yet, unless the CPU cannot write to it. */
void checker_add_pool(struct pool *pool);

/* Opens the whole pool, and forgets its blocks. */
void checker_remove_pool(struct pool *pool);

/* The caller holds the block in these four. A resize comes before a tail is given back. */
void checker_alloc(const rmh_block_t *block);
void checker_resize(const rmh_block_t *block, size_t usable);
void checker_free(const struct map *map, uintptr_t address, size_t usable);
/* Closes the bytes past `requested`, for a caller who is not told the usable size. */
void checker_narrow(const rmh_block_t *block, size_t requested);

/* Opens them again, for a caller who is told it now. Another thread may be freeing the block. */
void checker_widen(const struct map *map, uintptr_t address, size_t usable);

#else

#define checker_is_running() false
#define checker_add_pool(pool) ((void)0)
#define checker_remove_pool(pool) ((void)0)
#define checker_alloc(block) ((void)0)
#define checker_resize(block, usable) ((void)0)
#define checker_free(map, address, usable) ((void)0)
#define checker_narrow(block, requested) ((void)0)
#define checker_widen(map, address, usable) ((void)0)

#endif

#endif
