/* Peer processes: this program again, with the channel as its standard input. */
#include "scenario.h"
#include "support/child.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t spawn_peer(const scenario_t *scenario, int *channel)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        fault("cannot make a channel to a peer: %s", strerror(errno));
    }
    char *arguments[] = {"rmh-stress", "--as-peer", (char *)scenario->name, NULL};
    pid_t peer;
    int error = child_start("/proc/self/exe", arguments, ends[1], STDIN_FILENO, false, &peer);
    if (error) {
        fault("cannot start a peer: %s", strerror(error));
    }
    *channel = ends[0];
    return peer;
}

void join_peer(pid_t peer, int channel)
{
    close(channel);
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(peer, &status, 0)) != peer || status != 0) {
        fault("the peer failed, with wait status %#x", (unsigned)status);
    }
}
