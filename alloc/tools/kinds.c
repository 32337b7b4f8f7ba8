#include "alloc/tools/kinds.h"

#include "alloc/base/size_text.h"
#include "alloc/tools/host.h"

#include <ctype.h>

struct survey {
    FILE *out;
    const struct kind *kind;
    size_t size;
    size_t devices;
};

/* The text comes from a driver, so it must not be able to end a row or steer a terminal. */
static void print_text(FILE *out, const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (isprint(*byte)) {
            fputc(*byte, out);
        } else {
            fprintf(out, "\\x%02x", *byte);
        }
    }
}

static void try_device(FILE *out, const rmh_registration_t *registration, size_t size)
{
    rmh_config_t config = {.struct_size = sizeof config,
                           .flags = RMH_NO_UCX,
                           .registrations = registration,
                           .registration_count = 1};
    rmh_heap_t *heap;
    rmh_stats_t stats = {.struct_size = sizeof stats};
    rmh_status_t status = rmh_heap_create(&config, &heap);
    status = status == RMH_OK ? rmh_heap_stats(heap, &stats) : status;
    if (registration->max_length && stats.max_pool_bytes && stats.max_pool_bytes < size) {
        size = stats.max_pool_bytes;
    }
    rmh_block_t block;
    status = status == RMH_OK ? rmh_reserve(heap, size, 1) : status;
    status = status == RMH_OK ? rmh_alloc_block(heap, size, 0, 0, &block) : status;
    if (status == RMH_OK) {
        fprintf(out, "passed with %s", size_format(size).text);
    } else {
        fputs("failed: ", out);
        print_text(out, rmh_last_error());
    }
    if (heap) {
        rmh_heap_destroy(heap, RMH_FORCE);
    }
}

static void found(void *context, const char *device, const rmh_registration_t *registration,
                  const char *problem)
{
    struct survey *survey = context;
    FILE *out = survey->out;
    survey->devices++;
    fprintf(out, LABEL, survey->kind->name);
    print_text(out, device);
    fputs(": ", out);
    fflush(out); /* If the driver hangs, the row says which. */
    if (registration) {
        try_device(out, registration, survey->size);
    } else {
        fputs("unavailable: ", out);
        print_text(out, problem);
    }
    fputc('\n', out);
}

void kind_try(FILE *out, const struct kind *kind, size_t size)
{
    struct survey survey = {.out = out, .kind = kind, .size = size};
    if (kind->probe) {
        fflush(out);
        kind->probe(found, &survey);
    }
    if (survey.devices == 0) {
        fprintf(out, LABEL "%s\n", kind->name, kind->probe ? "no device found" : "not built");
    }
}
