#include "alloc/memory/crew.h"

#include "alloc/base/error.h"
#include "alloc/memory/pages.h"
#include "atomics/sync.h"

#include <dlfcn.h>
#include <signal.h>

static _Thread_local struct crew *current;

/* Only a process that has loaded CUDA's driver can have a context, so this never loads it. */
static void find_cuda_context(struct crew *crew)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver) {
        return;
    }
    int (*get)(void **context);
    *(void **)&get = dlsym(driver, "cuCtxGetCurrent");
    *(void **)&crew->cuda_push = dlsym(driver, "cuCtxPushCurrent_v2");
    *(void **)&crew->cuda_pop = dlsym(driver, "cuCtxPopCurrent_v2");
    if (!get || !crew->cuda_push || !crew->cuda_pop || get(&crew->cuda_context) != 0) {
        crew->cuda_context = NULL;
    }
    dlclose(driver);
}

void crew_begin(struct crew *crew, const struct settings *settings)
{
    expects(settings->start_threads >= 1 && settings->start_threads <= CREW_MAX);
    *crew =
        (struct crew){.settings = settings, .outer = current, .idle = settings->start_threads - 1};
    current = settings->start_threads > 1 ? crew : NULL;
    if (current) {
        /* Helpers leave the loader alone: a caller in a library's constructor holds its lock. */
        crew->node = nodes_can_bind() ? nodes_here() : 0;
        find_cuda_context(crew);
    }
}

void crew_end(struct crew *crew)
{
    expects(!current || (current == crew &&
                         atom_load(&crew->idle, SEQ_CST) + 1 == crew->settings->start_threads));
    current = crew->outer;
}

size_t crew_size(const struct settings *settings)
{
    return current && current->settings == settings ? settings->start_threads : 1;
}

uint64_t crew_node(void)
{
    return current ? current->node : 0;
}

struct shift {
    struct crew *crew;
    size_t count;
    crew_job_fn *job;
    void *context;
    atom_u64 next;
    atom_u64 done;
    atom_u64 status;           /* of the job that failed first */
    struct error_parcel error; /* written by that job's thread, and read after the joins */
};

static void work(struct shift *shift)
{
    size_t index;
    while (atom_load(&shift->status, SEQ_CST) == RMH_OK &&
           (index = atom_add(&shift->next, 1)) < shift->count) {
        rmh_status_t status = shift->job(shift->context, index);
        uint64_t none = RMH_OK;
        if (status == RMH_OK) {
            atom_add(&shift->done, bit(index));
        } else if (atom_cas(&shift->status, &none, (uint64_t)status)) {
            error_pack(&shift->error);
        }
    }
}

static void *help(void *opaque)
{
    struct shift *shift = opaque;
    struct crew *crew = current = shift->crew;
    nodes_prefer_for_thread(crew->node);
    bool entered = crew->cuda_context && crew->cuda_push(crew->cuda_context) == 0;
    work(shift);
    if (entered) {
        crew->cuda_pop(&(void *){NULL});
    }
    atom_add(&crew->idle, 1);
    return NULL;
}

/* Starts up to `wanted` helpers, and returns how many. The work is done however few there are. */
static size_t start_helpers(struct shift *shift, size_t wanted, pthread_t *helpers)
{
    atom_u64 *idle = &shift->crew->idle;
    uint64_t seen = atom_load(idle, SEQ_CST);
    while (!atom_cas(idle, &seen, seen - min_size(seen, wanted))) {
    }
    size_t taken = min_size(seen, wanted);

    /* A thread's own fault must still reach the program's handler. */
    static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t earlier;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof FAULTS / sizeof *FAULTS; i++) {
        sigdelset(&blocked, FAULTS[i]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &earlier);
    size_t started = 0;
    while (started < taken && pthread_create(&helpers[started], NULL, help, shift) == 0) {
        started++;
    }
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    atom_add(idle, taken - started);
    return started;
}

rmh_status_t crew_run(size_t count, crew_job_fn *job, void *context, uint64_t *done)
{
    expects(count <= CREW_MAX);
    if (!current || count <= 1) {
        rmh_status_t status = RMH_OK;
        *done = 0;
        for (size_t i = 0; i < count && (status = job(context, i)) == RMH_OK; i++) {
            *done |= bit(i);
        }
        return status;
    }
    struct shift shift = {.crew = current, .count = count, .job = job, .context = context};
    pthread_t helpers[CREW_MAX];
    int cancel_state = sync_cancel_disable();
    size_t started = start_helpers(&shift, count - 1, helpers);
    work(&shift);
    for (size_t i = 0; i < started; i++) {
        pthread_join(helpers[i], NULL);
    }
    sync_cancel_restore(cancel_state);
    if (shift.error.failure.sentence) {
        error_unpack(&shift.error);
    }
    *done = atom_load(&shift.done, SEQ_CST);
    return (rmh_status_t)atom_load(&shift.status, SEQ_CST);
}
