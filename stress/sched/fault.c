#include "fault.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *program_name;
static char replay[4096];

static void say(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0) {
        _exit(1);
    }
}

static _Noreturn void report(const char *what)
{
    say("FAULT: ");
    say(what);
    say("\nreplay: ");
    say(program_name);
    say(" ");
    say(replay);
    say("\n");
    _exit(1);
}

static void on_crash(int number)
{
    (void)number;
    report("the run crashed");
}

void fault_init(const char *program)
{
    static const int CRASHES[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    program_name = program;
    for (size_t i = 0; i < sizeof CRASHES / sizeof *CRASHES; i++) {
        sigaction(CRASHES[i], &(struct sigaction){.sa_handler = on_crash}, NULL);
    }
}

void fault_set_replay(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(replay, sizeof replay, format, arguments);
    va_end(arguments);
}

void fault(const char *format, ...)
{
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    fflush(stdout);
    report(what);
}
