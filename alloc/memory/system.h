/*
 * The system's figures about memory, read from the kernel's files. Every path is taken below
 * `root`, which is "" except in tests. SIZE_MAX stands for no limit, and for a missing figure.
 */
#ifndef ALLOC_SYSTEM_H
#define ALLOC_SYSTEM_H

#include <stddef.h>

/* The number on the first line that starts with `prefix`. One that is in kB comes in bytes. */
size_t system_figure(const char *root, const char *path, const char *prefix);

/* The least memory limit of this process's cgroup and those above it, in version 1 or 2. */
size_t system_cgroup_limit(const char *root);

#endif
