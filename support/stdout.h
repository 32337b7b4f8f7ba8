/*
 * Standard output holds results and nothing else.
 *
 * UCX logs there, even while it loads and unloads. So in a program that uses these calls it leads
 * to standard error from before any library starts until stdout_claim(), and again at exit.
 */
#ifndef SUPPORT_STDOUT_H
#define SUPPORT_STDOUT_H

#include <stdbool.h>

/* Call once, when this process will make no more UCX calls. False, with errno, if it cannot. */
bool stdout_claim(void);

/* Undoes that for good, as in a child that calls UCX. */
void stdout_give_up(void);

#endif
