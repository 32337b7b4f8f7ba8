#include "print.h"

#include <locale.h>
#include <string.h>
#include <wchar.h>

static const double MIB = 1 << 20;

void print_input(const race_t *race)
{
    const input_t *input = &race->input;
    const tape_t *tape = race->tape;
    double rate = 0;
    double rate_bytes = 0;
    double live = 0;
    double live_bytes = 0;
    for (size_t i = 0; i < input->count; i++) {
        const entry_t *entry = &input->entries[i];
        double weight = input->is_trace ? 1 : entry->rate;
        double presence = input->is_trace ? (double)(entry->upper - entry->lower) : entry->live;
        rate += weight;
        rate_bytes += weight * (double)entry->size;
        live += presence;
        live_bytes += presence * (double)entry->size;
    }
    printf("A %s of %zu %s. The mean block is %.1f B as allocated and %.1f B while live.\n",
           input->is_trace ? "trace" : "histogram", input->count,
           input->is_trace ? "blocks" : "rows", rate_bytes / rate,
           live > 0 ? live_bytes / live : 0);
    printf("The replay has blocks of %zu to %zu B, and at most %zu B live.\n", tape->least_size,
           tape->most_size, tape->peak.requested_bytes);
    printf(
        "With each block rounded up to a multiple of %d B%s, that is %zu B: %.2f times as much.\n",
        ROUNDING_BYTES, tape->most_alignment > 1 ? " and of its alignment" : "",
        tape->peak.rounded_bytes,
        (double)tape->peak.rounded_bytes / (double)tape->peak.requested_bytes);
    if (input->left_out != 0) {
        printf("Rare sizes over 1 GiB left out: %zu, with %.1f%% of the live bytes.\n",
               input->left_out, input->left_out_share * 100);
    }
    if (tape->bounded) {
        printf("The bound of %d live blocks keeps this below the live bytes asked for.\n",
               MAX_LIVE_BLOCKS);
    }
}

static void print_lane(const race_t *race, const lane_t *lane)
{
    printf("%-16s", lane->contender->name);
    if (lane->outcome != PLAYED) {
        printf(" %s%s\n", lane->outcome == SKIPPED ? "skipped: " : "passed the time limit",
               lane->sample.skipped);
        return;
    }
    printf(" %10.1f %6.0f%%", lane->time.median, lane->time.spread * 100);
    if (lane->contender->kind == CONTENDER_REGISTERED) {
        printf(" %15.2f %10.2f %13.2f", (double)lane->registered_bytes / MIB,
               (double)lane->registered_bytes / (double)lane->requested_bytes,
               (double)lane->metadata_bytes / MIB);
        if (lane->smallest_cap != 0) {
            printf(" %17.3f", (double)lane->smallest_cap / MIB);
        } else if (race->find_cap) {
            printf(" %17s", "none found");
        }
    }
    if (race->tape->most_alignment > 1 && lane->contender->alloc_aligned == NULL) {
        printf("  (aligns by padding)");
    }
    puts(lane->cut_short ? "  (slow, so cut short)" : "");
}

void print_table(const race_t *race)
{
    print_input(race);
    printf("\n%-16s %10s %7s %15s %10s %13s%s\n", "Contender", "ns", "Spread", "Registered MiB",
           "Over live", "Metadata MiB", race->find_cap ? "  Smallest cap MiB" : "");
    for (size_t i = 0; i < race->count; i++) {
        print_lane(race, &race->lanes[i]);
    }
    printf(
        "\nTimes are for one allocation and one free, with blocks untouched: the median of %zu.\n",
        race->repetitions);
    if (race->find_cap) {
        puts(
            "A cap is for a heap that registers all of it at once: set RMH_INITIAL_BYTES to it, as "
            "well as RMH_MAX_BYTES.");
    }
    printf("Best, by speed: %s",
           race->best != NULL ? race->best->contender->name : "none finished");
    for (size_t i = 0; i < race->count; i++) {
        if (race_is_tie(race, &race->lanes[i])) {
            printf(", tied with %s", race->lanes[i].contender->name);
        }
    }
    puts(race->repetitions < 3 ? " (too few repetitions to judge the noise)." : ".");
}

/* A byte that is not part of a UTF-8 character becomes U+FFFD. */
static void print_string(const char *text)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    putchar('"');
    while (*text != '\0') {
        wchar_t code = 0;
        size_t length = mbrtowc(&code, text, strlen(text), &(mbstate_t){0});
        /* glibc reads codes past Unicode's last, and single bytes if it lacks the locale. */
        if (length > 4 || code > 0x10FFFF || (length == 1 && code > 0x7F)) {
            fputs("\\ufffd", stdout);
            length = 1;
        } else if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') {
            printf("\\u%04x", (unsigned)*text);
        } else {
            fwrite(text, 1, length, stdout);
        }
        text += length;
    }
    putchar('"');
}

static void print_numbers(const char *name, const double *numbers, size_t count)
{
    printf(",\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        printf("%s%.6g", i > 0 ? "," : "", numbers[i]);
    }
    putchar(']');
}

static void print_json_lane(const race_t *race, const lane_t *lane)
{
    printf("{\"name\":\"%s\",", lane->contender->name);
    if (lane->outcome == SKIPPED) {
        printf("\"skipped\":");
        print_string(lane->sample.skipped);
        putchar(',');
    }
    printf("\"timed_out\":%s,\"cut_short\":%s,\"tied_with_best\":%s",
           lane->outcome == TIMED_OUT ? "true" : "false", lane->cut_short ? "true" : "false",
           race_is_tie(race, lane) ? "true" : "false");
    print_numbers("ns_per_operation", lane->times, lane->count);
    print_numbers("timed_seconds", lane->seconds, lane->count);
    const peak_t *peak = &race->tape->peak;
    printf(",\"registered_bytes\":%zu,\"requested_bytes\":%zu,\"rounded_bytes\":%zu,"
           "\"metadata_bytes\":%zu",
           lane->registered_bytes, lane->count > 0 ? lane->requested_bytes : peak->requested_bytes,
           lane->count > 0 ? lane->rounded_bytes : peak->rounded_bytes, lane->metadata_bytes);
    if (lane->smallest_cap != 0) {
        printf(",\"smallest_cap_bytes\":%zu", lane->smallest_cap);
    }
    putchar('}');
}

void print_json(const race_t *race)
{
    printf("{\"format\":1,\"file\":");
    print_string(race->path);
    printf(
        ",\"kind\":\"%s\",\"left_out\":%zu,\"left_out_live_share\":%.6g,\"bounded\":%s,\"best\":",
        race->input.is_trace ? "trace" : "histogram", race->input.left_out,
        race->input.left_out_share, race->tape->bounded ? "true" : "false");
    if (race->best != NULL) {
        print_string(race->best->contender->name);
    } else {
        printf("null");
    }
    if (race->input.warning != NULL) {
        printf(",\"warning\":");
        print_string(race->input.warning);
    }
    printf(",\"contenders\":[");
    for (size_t i = 0; i < race->count; i++) {
        fputs(i > 0 ? ",\n" : "\n", stdout);
        print_json_lane(race, &race->lanes[i]);
    }
    puts("]}");
}
