/* The host: what this machine and process allow a heap. It only reads, and changes nothing. */
#ifndef TOOLS_HOST_H
#define TOOLS_HOST_H

#include <stddef.h>

/* The format of a row's label. */
#define LABEL "  %-20s"

/* SIZE_MAX if there is none. */
size_t host_locked_limit(void);

void host_print(void);

#endif
