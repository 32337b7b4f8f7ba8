#include "tally.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

tally_t *tally;

void tally_create(void)
{
    void *memory =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        fault("cannot map memory for the results: %s", strerror(errno));
    }
    tally = memory;
}

void tally_add_paths(const rmh_heap_t *heap)
{
    uint64_t count;
    const char *name;
    for (size_t i = 0; i < MAX_PATHS && (name = rmh_heap_counter(heap, i, &count)); i++) {
        tally->paths[i].name = name;
        tally->paths[i].count += count;
    }
}

void fault(const char *format, ...)
{
    while (tally && atomic_exchange(&tally->faulted, true)) {
        pause(); /* The first thread to find a fault ends the process. */
    }
    char text[sizeof tally->fault];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(tally ? tally->fault : text, sizeof text, format, arguments);
    va_end(arguments);
    if (!tally) {
        fprintf(stderr, "rmh-stress: %s\n", text);
    }
    _exit(EXIT_FAILURE);
}

void *must_calloc(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        fault("the tool itself is out of memory");
    }
    return memory;
}
