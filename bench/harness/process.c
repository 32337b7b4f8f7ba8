#include "process.h"

#include "fail.h"
#include "support/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *own_path(void)
{
    static char path[PATH_MAX];
    if (path[0] == '\0' && readlink("/proc/self/exe", path, sizeof path - 1) < 0) {
        fail("cannot read /proc/self/exe: %s", strerror(errno));
    }
    return path;
}

FILE *process_start(char *const *argv, bool quiet, pid_t *child)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        fail("cannot open a pipe: %s", strerror(errno));
    }
    int error = child_start(own_path(), argv, ends[1], STDOUT_FILENO, quiet, child);
    FILE *output = fdopen(ends[0], "r");
    if (error != 0 || output == NULL) {
        fail("cannot start %s: %s", own_path(), strerror(error != 0 ? error : errno));
    }
    return output;
}

int process_finish(pid_t child, FILE *output)
{
    fclose(output);
    int status;
    if (waitpid(child, &status, 0) < 0) {
        fail("cannot wait for a measurement: %s", strerror(errno));
    }
    return status;
}
