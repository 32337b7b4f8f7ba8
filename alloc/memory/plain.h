/* The source under RMH_NO_UCX: the host's memory, placed as asked and registered with nobody. */
#ifndef ALLOC_PLAIN_H
#define ALLOC_PLAIN_H

#include "alloc/memory/source.h"

/* Fills in `provider`. A strict placement is tried on the smallest pool there can be. */
rmh_status_t plain_open(struct source *source, size_t pool_unit, rmh_provider_t *provider);

#endif
