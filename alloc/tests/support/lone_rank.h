/* A symmetric heap of one rank, which needs no other process. */
#ifndef RMH_TEST_LONE_RANK_H
#define RMH_TEST_LONE_RANK_H

#include <rmaheap_symmetric.h>
#include <string.h>

static inline rmh_status_t gather_alone(void *context, const void *mine, void *all, size_t length,
                                        struct ucp_worker *worker)
{
    (void)context, (void)worker;
    memcpy(all, mine, length);
    return RMH_OK;
}

/* An rmh_symmetric_config_t with the given designated fields. */
#define LONE_RANK(...)                                                                             \
    ((rmh_symmetric_config_t){.struct_size = sizeof(rmh_symmetric_config_t),                       \
                              .ranks = 1,                                                          \
                              .allgather = gather_alone,                                           \
                              __VA_ARGS__})

#endif
