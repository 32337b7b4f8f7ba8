#include "tests/process.h"

#include "tests/fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

process_t process_start(char *const argv[])
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execv(argv[0], argv);
        _exit(127);
    }
    close(ends[1]);
    process_t process = {.pid = pid, .output = fdopen(ends[0], "r")};
    assert_non_null(process.output);
    return process;
}

static bool read_line(process_t *process)
{
    if (fgets(process->line, sizeof process->line, process->output) == NULL) {
        return false;
    }
    print_message("  | %s", process->line);
    return true;
}

const char *process_expect(process_t *process, const char *text)
{
    while (read_line(process)) {
        const char *found = strstr(process->line, text);
        if (found != NULL) {
            return found + strlen(text);
        }
    }
    fail_msg("the process never printed '%s'", text);
    return "";
}

int process_wait(process_t *process)
{
    while (read_line(process)) {
    }
    fclose(process->output);
    int status;
    assert_int_equal(waitpid(process->pid, &status, 0), process->pid);
    process->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
