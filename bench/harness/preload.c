#include "preload.h"
#include "fail.h"
#include "output.h"
#include "process.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef BENCH_SANITIZED
static const bool sanitized = true;
#else
static const bool sanitized = false;
#endif

/* Returns whether that changed anything. A value may be one part of what is already there. */
static bool put_variable(const char *name, const char *value, bool part_will_do)
{
    if (name == NULL || value == NULL) {
        return false;
    }
    const char *old = getenv(name);
    if (old != NULL && (part_will_do ? strstr(old, value) != NULL : strcmp(old, value) == 0)) {
        return false;
    }
    if (setenv(name, value, 1) != 0) {
        fail("cannot set %s: %s", name, strerror(errno));
    }
    return true;
}

const char *preload_enter(const contender_t *contender, char **argv)
{
    if (contender->absent != NULL) {
        return contender->absent;
    }
    if (contender->library != NULL && sanitized) {
        return "a sanitizer owns malloc in this build";
    }
    /* Valgrind adds libraries of its own to LD_PRELOAD. */
    bool new_library = put_variable("LD_PRELOAD", contender->library, true);
    bool new_tuning = put_variable(contender->variable, contender->value, false);
    if (new_library || new_tuning) {
        output_claim();
        execv(own_path(), argv);
        fail("cannot start %s again: %s", own_path(), strerror(errno));
    }
    if (contender->library != NULL && dlopen(contender->library, RTLD_LAZY | RTLD_NOLOAD) == NULL) {
        return "its library is not installed";
    }
    return NULL;
}

void preload_bind(const char *library, const char *symbol, void *function)
{
    void *address = dlsym(RTLD_DEFAULT, symbol);
    Dl_info owner;
    if (address == NULL || dladdr(address, &owner) == 0) {
        fail("%s has no %s", library, symbol);
    }
    if (strstr(owner.dli_fname, library) == NULL) {
        fail("%s comes from %s, not from %s", symbol, owner.dli_fname, library);
    }
    memcpy(function, &address, sizeof address);
}
