#include "child.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

int child_start(const char *path, char *const *argv, int end, int stream, bool quiet, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, end, stream);
    if (quiet) {
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    }
    error = error ? error : posix_spawn(child, path, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(end);
    return error;
}
