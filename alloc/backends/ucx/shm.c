#include "alloc/backends/ucx/shm.h"

#include "alloc/base/error.h"
#include "alloc/memory/shm.h"
#include "atomics/sync.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <ucp/api/ucp.h>

#define CLAIM_WAIT (2 * SECOND)

/* What UCX tries before it takes private memory. */
enum route {
    NO_FILE,
    SYSTEM_V_THEN_FILE,
    FILE_FIRST,
};

enum answer {
    NO,
    LATER, /* it depends on what becomes of other claims */
    YES,
};

/* Where a memory domain comes in UCX's list of allocators, or NULL. */
static const char *place_of(const char *domain, const char *order)
{
    const char *named = strstr(order, domain);
    const char *any = strstr(order, "md:*");
    return !named || (any && any < named) ? any : named;
}

/* UCX tells a context's transports only as text, in words such as "posix/memory". */
static enum route route_of(ucp_context_h context)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream) {
        return NO_FILE;
    }
    ucp_context_print_info(context, stream);
    fclose(stream);
    const char *order = getenv("UCX_ALLOC_PRIO");
    order = order ? order : "md:sysv,md:posix";
    const char *file = text && strstr(text, " posix/") ? place_of("md:posix", order) : NULL;
    const char *system_v = text && strstr(text, " sysv/") ? place_of("md:sysv", order) : NULL;
    free(text);
    if (!file) {
        return NO_FILE;
    }
    return system_v && system_v <= file ? SYSTEM_V_THEN_FILE : FILE_FIRST;
}

static enum answer judge(enum route route, size_t length, size_t others)
{
    if (route == SYSTEM_V_THEN_FILE) {
        /* First, since even a trial segment could take what another claim counts on. */
        if (others != 0 && !shm_system_v_has_room(length + others)) {
            return LATER;
        }
        if (shm_system_v_grants(length)) {
            return YES;
        }
    }
    size_t writable = shm_writable();
    if (length > writable) {
        return NO;
    }
    return others <= writable - length ? YES : LATER;
}

bool ucx_shm_admit(struct ucp_context *context, size_t length, struct claim *claim)
{
    enum route route = route_of(context);
    if (route == NO_FILE) {
        *claim = (struct claim){-1};
        return true;
    }
    *claim = claim_open(shm_directory());
    struct backoff wait = {0};
    enum answer answer;
    while ((answer = judge(route, length, claim_make(*claim, length))) == LATER) {
        claim_withdraw(*claim);
        if (!backoff_pause(&wait, CLAIM_WAIT)) {
            break;
        }
    }
    if (answer != YES) {
        claim_close(*claim);
    }
    return answer == YES;
}

rmh_status_t ucx_shm_fail(size_t length)
{
    struct sysinfo machine = {0};
    sysinfo(&machine);
    return fail(RMH_ERR_NO_MEMORY,
                "cannot get {size} for a pool: UCX would get no System V memory, /dev/shm has "
                "{size} to spare, and the kernel refuses private memory, with {size} of RAM and "
                "swap in all; ask for less, or check ulimit -v and vm.overcommit_memory",
                length, shm_writable(), (machine.totalram + machine.totalswap) * machine.mem_unit);
}
