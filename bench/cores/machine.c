/* The cores' turns, and which cores hold each cache line. */
#include "machine.h"
#include "harness/fail.h"

#include <asm/hwcap2.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <ucontext.h>
#include <unistd.h>

/* Callers must not learn which registers such a function uses: other cores run inside it. */
#define OPAQUE __attribute__((noipa)) /* NOLINT(clang-diagnostic-unknown-attributes) */

enum {
    LINE_BITS = 6,
    TABLE_BITS = 20,
    ADDRESS_BITS = 47,
    STACK_BYTES = 256 << 10
};

typedef struct core {
    void *resume[5];         /* for __builtin_longjmp() */
    pthread_t lender;        /* an idle thread, whose thread-local storage this core uses */
    const uint32_t *counter; /* the core takes turns only while this is at least `least` */
    uint32_t least;
} core_t;

static core_t cores[MOST_CORES + 1]; /* the one after the last stands for the caller */
static unsigned core_count, running, unfinished, accesses_left;
static uint64_t rounds, transfers;
static void (*core_program)(unsigned);
static uint64_t *holders[1 << (ADDRESS_BITS - LINE_BITS - TABLE_BITS)]; /* a bit for each core */

bool machine_is_supported(void)
{
    return (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
}

unsigned machine_core(void)
{
    return running;
}

uint64_t machine_rounds(void)
{
    return rounds;
}

uint64_t machine_transfers(void)
{
    return transfers;
}

/* On x86-64, a pthread_t is the base of that thread's storage. */
OPAQUE __attribute__((noreturn)) static void enter(unsigned core)
{
    running = core;
    accesses_left = TURN_ACCESSES;
    __asm__ volatile("wrfsbase %0" : : "r"(cores[core].lender) : "memory");
    __builtin_longjmp(cores[core].resume, 1);
}

OPAQUE static void switch_to(unsigned core)
{
    if (__builtin_setjmp(cores[running].resume) == 0) {
        enter(core);
    }
}

void machine_end_turn(void)
{
    unsigned next = running;
    do {
        if (++next == core_count) {
            next = 0;
            rounds++;
        }
    } while (*cores[next].counter < cores[next].least);
    switch_to(next);
}

void machine_await(const uint32_t *counter, uint32_t least)
{
    cores[running].counter = counter;
    cores[running].least = least;
    machine_end_turn();
    cores[running].least = 0;
}

static uint64_t *holders_of(uintptr_t line)
{
    uint64_t **table = &holders[line >> TABLE_BITS];
    if (*table == NULL && (*table = calloc(1 << TABLE_BITS, sizeof **table)) == NULL) {
        fail("no memory for the model's cache lines");
    }
    return &(*table)[line % (1 << TABLE_BITS)];
}

/* A line that nobody holds comes from memory, which is no transfer. */
static bool must_move(uint64_t held_by, uint64_t me, bool writes)
{
    return (held_by & ~me) != 0 && (writes || (held_by & me) == 0);
}

void machine_access(const volatile void *address, size_t bytes, bool writes)
{
    const uint64_t me = UINT64_C(1) << running;
    const uintptr_t end = (uintptr_t)address + bytes;
    for (uintptr_t line = (uintptr_t)address >> LINE_BITS; line << LINE_BITS < end; line++) {
        uint64_t *held_by = holders_of(line);
        if (--accesses_left == 0 || must_move(*held_by, me, writes)) {
            machine_end_turn();
            transfers += must_move(*held_by, me, writes);
        }
        *held_by = writes ? me : *held_by | me;
    }
}

static void *stay_idle(void *started)
{
    pthread_barrier_wait(started);
    for (;;) {
        pause();
    }
    return NULL;
}

static void live(void)
{
    switch_to(core_count);
    core_program(running);
    if (--unfinished == 0) {
        enter(core_count);
    }
    machine_await(&unfinished, UINT32_MAX);
}

/* The core runs on its own stack as far as its first switch, which comes back here. */
OPAQUE static void boot(unsigned core)
{
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = zeroed(STACK_BYTES), .ss_size = STACK_BYTES};
    makecontext(&start, live, 0);
    if (__builtin_setjmp(cores[core_count].resume) == 0) {
        running = core;
        setcontext(&start);
    }
}

void machine_run(unsigned count, void (*program)(unsigned core))
{
    static pthread_barrier_t started;
    pthread_barrier_init(&started, NULL, count + 1);
    mallopt(M_ARENA_MAX, 2 * MOST_CORES); /* The default depends on the host's cores. */
    core_count = unfinished = count;
    core_program = program;
    cores[count].lender = pthread_self();
    for (unsigned core = 0; core < count; core++) {
        if (pthread_create(&cores[core].lender, NULL, stay_idle, &started) != 0) {
            fail("cannot start a thread for core %u", core);
        }
        cores[core].counter = &unfinished;
        boot(core);
    }
    pthread_barrier_wait(&started);
    switch_to(0);
}
