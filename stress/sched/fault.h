/* Faults: the first one, or a crash, ends the program and prints the command that replays it. */
#ifndef SCHED_FAULT_H
#define SCHED_FAULT_H

void fault_init(const char *program);

/* The options that would repeat the run that is about to start. */
void fault_set_replay(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
