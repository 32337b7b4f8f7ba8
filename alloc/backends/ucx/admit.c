/* Admits an allocation by UCX only if shared memory has room for it. See shm.h. */
#include "alloc/backends/ucx/shm.h"
#include "alloc/base/error.h"
#include "atomics/sync.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

/* Finds the first reservation from `from` on. The kernel names any one, so narrow the range. */
static bool find_lowest(struct shm_reservation reservation, off_t from, struct flock *lowest)
{
    bool found = false;
    do {
        struct flock other = {
            .l_type = F_WRLCK, .l_start = from, .l_len = found ? lowest->l_start - from : 0};
        /* A lock without an end is not a reservation. */
        if (fcntl(reservation.directory, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK ||
            other.l_len == 0) {
            break;
        }
        *lowest = other;
        found = true;
    } while (lowest->l_start > from);
    return found;
}

/* Reserves `length` bytes, and returns the sum of all other reservations. */
static size_t reservation_make(struct shm_reservation reservation, size_t length)
{
    expects(length != 0);
    uint64_t thread = (uint64_t)syscall(SYS_gettid);
    uint64_t random = (sync_now() ^ thread << 40) * UINT64_C(0x9e3779b97f4a7c15);
    struct flock lock = {
        .l_type = F_RDLCK, .l_start = (off_t)(random >> 2), .l_len = (off_t)length};
    fcntl(reservation.directory, F_OFD_SETLK, &lock);
    size_t others = 0;
    for (off_t from = 0; find_lowest(reservation, from, &lock); from = lock.l_start + lock.l_len) {
        others += (size_t)lock.l_len;
    }
    return others;
}

static void reservation_withdraw(struct shm_reservation reservation)
{
    fcntl(reservation.directory, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

void shm_reservation_close(struct shm_reservation reservation)
{
    if (reservation.directory >= 0) {
        /* Closing is not enough, since a child forked meanwhile has the descriptor too. */
        reservation_withdraw(reservation);
        close(reservation.directory);
    }
}

#define RESERVATION_WAIT (2 * SECOND)

enum answer {
    NO,
    LATER, /* it depends on what becomes of other reservations */
    YES,
};

/* Where a memory domain comes in UCX's list of allocators, or NULL. */
static const char *place_of(const char *domain, const char *order)
{
    const char *named = strstr(order, domain);
    const char *any = strstr(order, "md:*");
    return !named || (any && any < named) ? any : named;
}

/* UCX lists a context's transports only as text, in words such as "posix/memory". */
rmh_status_t ucx_shm_read_order(struct ucp_context *context, enum shm_order *found)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (stream) {
        ucp_context_print_info(context, stream);
        fclose(stream);
    }
    if (!text) {
        return fail(RMH_ERR_NO_MEMORY, "cannot list the transports of a UCX context: free memory");
    }
    const char *order = getenv("UCX_ALLOC_PRIO");
    order = order ? order : "md:sysv,md:posix";
    const char *file = strstr(text, " posix/") ? place_of("md:posix", order) : NULL;
    const char *system_v = strstr(text, " sysv/") ? place_of("md:sysv", order) : NULL;
    free(text);
    enum shm_order with_file =
        system_v && file && system_v <= file ? SHM_SYSTEM_V_THEN_FILE : SHM_FILE_FIRST;
    *found = file ? with_file : SHM_NO_FILE;
    return RMH_OK;
}

static enum answer judge(enum shm_order order, size_t length, size_t others)
{
    expects(order != SHM_NO_FILE);
    if (order == SHM_SYSTEM_V_THEN_FILE) {
        /* Check this first: even a trial segment could take room that another thread has reserved.
         */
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

bool ucx_shm_admit(enum shm_order order, size_t length, struct shm_reservation *reservation)
{
    if (order == SHM_NO_FILE) {
        *reservation = (struct shm_reservation){-1};
        return true;
    }
    reservation->directory = open(shm_directory(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct backoff wait = {0};
    enum answer answer;
    while ((answer = judge(order, length, reservation_make(*reservation, length))) == LATER) {
        reservation_withdraw(*reservation);
        if (!backoff_pause(&wait, RESERVATION_WAIT)) {
            break;
        }
    }
    if (answer != YES) {
        shm_reservation_close(*reservation);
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
