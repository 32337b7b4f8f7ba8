/* Mock: a domain and an endpoint that record their calls, and fail when they are told to. */
#ifndef FABRIC_TESTS_MOCK_H
#define FABRIC_TESTS_MOCK_H

#include "alloc/backends/fabric/abi.h"

#include <rmaheap_fabric.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

enum {
    PROVIDER_KEY = 77, /* the first that is given under FI_MR_PROV_KEY */
};

struct mock {
    int register_result, dmabuf_result, bind_result, enable_result, write_result, control_result;
    bool hides_key;
    bool repeats_key;         /* as a cache does */
    const size_t *inject_rma; /* FI_OPT_INJECT_RMA_SIZE, or NULL if the endpoint has none */
    bool in_use[256];         /* by the key's low byte */
    size_t open, enabled;
    struct fid *bound;
    uint64_t access, flags; /* of the last region */
    bool key_cache_is_off;
    struct fi_mr_attr attr;   /* of the last fi_mr_regattr */
    struct abi_dmabuf dmabuf; /* likewise; without FI_MR_DMABUF, the range and an `fd` of -1 */
    size_t injected;
    uint64_t write_flags;
};

extern struct mock mock;
extern struct fi_info *info;
extern struct fid_domain domain;
extern struct fid_ep endpoint;
extern rmh_registration_t registration;
extern const rmh_region_t pool;

int set_up(void **state);
int tear_down(void **state);

void assert_fails(rmh_status_t status, rmh_status_t expected, const char *words);

/* Fills in `registration`, for peers to read. */
rmh_status_t use_mode(int mode);

rmh_keys_t attach_and_detach(const rmh_region_t *region);
rmh_heap_t *create_heap(void);

#endif
