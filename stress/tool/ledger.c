#include "ledger.h"

#include "overlap.h"

static _Thread_local bool changes_forbidden;

void ledger_forbid_pool_changes(bool forbidden)
{
    changes_forbidden = forbidden;
}

static void note_change(ledger_t *ledger, const rmh_region_t *region, const char *change)
{
    if (changes_forbidden) {
        fault("the pool at %p was %s by a call that must not do so", region->base, change);
    }
    if (overlap_clear(region->base, region->length)) {
        fault("the pool at %p was %s with a live block in it", region->base, change);
    }
    uint64_t id = region->id;
    ledger->id_hash ^= random_next(&id);
}

static void on_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    ledger_t *ledger = context;
    if (event == RMH_EVENT_POOL_ADDED) {
        note_change(ledger, region, "added");
        ledger->bytes += region->length;
        if (++ledger->pools > ledger->max_pools) {
            fault("there are more pools than the cap of %zu", ledger->max_pools);
        }
    } else if (event == RMH_EVENT_POOL_RETIRING) {
        note_change(ledger, region, "retired");
        ledger->bytes -= region->length;
        if (ledger->pools-- == 0) {
            fault("the pool at %p retired but was never added", region->base);
        }
    } else if (event == RMH_EVENT_ROOM) {
        ledger->room_notices++;
    }
}

void ledger_attach(ledger_t *ledger, rmh_config_t *config)
{
    ledger->max_pools = config->max_pools ? config->max_pools : SIZE_MAX;
    config->on_event = on_event;
    config->event_context = ledger;
}

void ledger_audit(const ledger_t *ledger, size_t pools, size_t bytes)
{
    if (ledger->pools != pools || ledger->bytes != bytes) {
        fault("the events tell of %zu pools of %zu bytes, but there are %zu of %zu",
              (size_t)ledger->pools, (size_t)ledger->bytes, pools, bytes);
    }
    if (pools == 0 && ledger->id_hash != 0) {
        fault("the pools that retired are not the ones that were added");
    }
}
