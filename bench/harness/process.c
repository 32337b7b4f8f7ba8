#include "process.h"

#include "fail.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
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
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (quiet) {
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    }
    int error = posix_spawn(child, own_path(), &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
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
