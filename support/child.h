/* Starting a program, with one of its standard streams joined to this process. */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * The descriptor `end` becomes the child's `stream`, and is closed here. A `quiet` child's standard
 * error is thrown away. Returns 0 or an error number.
 */
int child_start(const char *path, char *const *argv, int end, int stream, bool quiet, pid_t *child);

#endif
