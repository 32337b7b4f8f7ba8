#include "client/keys.h"

#include <stdlib.h>

struct key {
    struct key *next;
    uint64_t region_id;
    ucp_rkey_h rkey;
};

ucs_status_t keys_get(keys_t *keys, ucp_ep_h endpoint, uint64_t region_id, const void *packed,
                      ucp_rkey_h *rkey)
{
    for (const struct key *key = keys->first; key != NULL; key = key->next) {
        if (key->region_id == region_id) {
            *rkey = key->rkey;
            return UCS_OK;
        }
    }
    struct key *key = malloc(sizeof *key);
    ucs_status_t status =
        key != NULL ? ucp_ep_rkey_unpack(endpoint, packed, rkey) : UCS_ERR_NO_MEMORY;
    if (status != UCS_OK) {
        free(key);
        return status;
    }
    *key = (struct key){.next = keys->first, .region_id = region_id, .rkey = *rkey};
    keys->first = key;
    keys->count++;
    return UCS_OK;
}

void keys_clear(keys_t *keys)
{
    while (keys->first != NULL) {
        struct key *key = keys->first;
        keys->first = key->next;
        ucp_rkey_destroy(key->rkey);
        free(key);
    }
    keys->count = 0;
}
