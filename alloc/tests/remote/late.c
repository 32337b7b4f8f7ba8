#include "late.h"
#include "support/mappings.h"

#include <stdio.h>
#include <string.h>

enum {
    RING_ADDRESS_AT = 52, /* in the first news */
    FIRST_ENTRY = 8,
    LATENESS = 8, /* how many peers are added between a drop and its late write */
    STAYING = 16, /* peers that outlast many others, and so split the space into gaps */
    WARM_UP = 600,
};

ringed_t ringed_add(rmh_heap_t *heap, size_t max_loans)
{
    ringed_t added;
    assert_ok(rmh_peer_add(heap, max_loans, &added.peer));
    unsigned char news[RMH_NEWS_BYTES];
    size_t length;
    assert_ok(rmh_peer_news(added.peer, news, sizeof news, &length));
    memcpy(&added.entry, news + RING_ADDRESS_AT, sizeof added.entry);
    added.entry += FIRST_ENTRY;
    return added;
}

__attribute__((no_sanitize("thread"))) void write_late(uint64_t *entry)
{
    *(volatile uint64_t *)entry = UINT64_MAX;
}

static void drop_untouched(ringed_t ringed)
{
    assert_true(!ringed.peer || *ringed.entry == 0);
    rmh_peer_drop(ringed.peer);
}

void come_and_go(rmh_heap_t *heap, size_t count)
{
    ringed_t staying[STAYING] = {0};
    uint64_t *dropped[LATENESS] = {0};
    for (size_t i = 0; i < count; i++) {
        ringed_t added = ringed_add(heap, i % 3 == 0 ? 1024 : 16);
        if (dropped[i % LATENESS]) {
            write_late(dropped[i % LATENESS]);
        }
        ringed_t leaving = added;
        if (i % 7 == 0) {
            leaving = staying[i % STAYING];
            staying[i % STAYING] = added;
        }
        drop_untouched(leaving);
        dropped[i % LATENESS] = leaving.entry;
    }
    for (size_t i = 0; i < STAYING; i++) {
        drop_untouched(staying[i]);
    }
}

static size_t mapping_count(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    require(maps != NULL);
    size_t lines = 0;
    for (int letter; (letter = getc(maps)) != EOF;) {
        lines += letter == '\n';
    }
    fclose(maps);
    return lines;
}

void assert_peers_leave_nothing(rmh_heap_t *heap, size_t count)
{
    come_and_go(heap, WARM_UP);
    size_t mappings = mapping_count();
    size_t resident = process_bytes("VmRSS:");
    size_t page_tables = process_bytes("VmPTE:");
    come_and_go(heap, count);
    if (!RMH_INSTRUMENTED) { /* A sanitizer or an emulator maps memory of its own. */
        assert_in_range(mapping_count(), 0, mappings + 16);
        assert_in_range(process_bytes("VmRSS:"), 0, resident + MIB);
        assert_in_range(process_bytes("VmPTE:"), 0, page_tables + 128 * KIB);
    }
}
