/* Resolving a heap's settings: its configuration, the environment and the defaults. */
#ifndef ALLOC_SETUP_SETTINGS_H
#define ALLOC_SETUP_SETTINGS_H

#include "alloc/base/settings.h"

/* `given` may be NULL. */
rmh_status_t settings_resolve(const rmh_config_t *given, struct settings *settings);

#endif
