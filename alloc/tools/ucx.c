#include "alloc/tools/ucx.h"

#include "alloc/tools/pinning.h"

#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

const char *ucx_version(void)
{
    return ucp_get_version_string();
}

/* UCX tells a context's transports only as text: each is the last word of a "resource" line. */
void ucx_print_transports(const rmh_heap_t *heap, struct needs *needs)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) {
        return;
    }
    ucp_context_print_info(rmh_heap_ucp_context(heap), stream);
    fclose(stream);
    printf("Transports\n");
    struct nics nics = {0};
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, " resource ")) {
            const char *resource = strrchr(line, ' ') + 1;
            printf("  %s\n", resource);
            pinning_note_resource(&nics, line);
            needs->uses_system_v |= strncmp(resource, "sysv/", 5) == 0;
            needs->uses_posix |= strncmp(resource, "posix/", 6) == 0;
        }
    }
    needs->nics = nics.count;
    free(text);
}
