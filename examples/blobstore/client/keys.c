#include "client/keys.h"

#include <stdbool.h>
#include <stdlib.h>

struct key {
    struct key *next;
    uint64_t region_id;
    ucp_rkey_h rkey;
};

static void drop(struct key **link)
{
    struct key *key = *link;
    *link = key->next;
    ucp_rkey_destroy(key->rkey);
    free(key);
}

/* Moves the region's key to the front. Without one, makes room for it and returns false. */
static bool promote(keys_t *keys, uint64_t region_id)
{
    size_t seen = 0;
    for (struct key **link = &keys->first; *link != NULL; link = &(*link)->next) {
        struct key *key = *link;
        if (key->region_id == region_id) {
            *link = key->next;
            key->next = keys->first;
            keys->first = key;
            return true;
        }
        if (++seen == MAX_KEYS) {
            drop(link);
            break;
        }
    }
    return false;
}

ucs_status_t keys_get(keys_t *keys, ucp_ep_h endpoint, uint64_t region_id, const void *packed,
                      ucp_rkey_h *rkey)
{
    if (promote(keys, region_id)) {
        *rkey = keys->first->rkey;
        return UCS_OK;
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
        drop(&keys->first);
    }
    keys->count = 0;
}
