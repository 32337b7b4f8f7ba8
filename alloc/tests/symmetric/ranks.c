#include "ranks.h"

#include "support/check.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

/* links[from][to]. A message keeps its length, so ranks that are out of step are found at once. */
static int links[RANKS][RANKS][2];

static rmh_status_t allgather(void *context, const void *mine, void *all, size_t length,
                              struct ucp_worker *worker)
{
    int rank = *(int *)context;
    for (int to = 0; to < RANKS; to++) {
        require(send(links[rank][to][0], mine, length, MSG_NOSIGNAL) == (ssize_t)length);
    }
    for (int from = 0; from < RANKS; from++) {
        struct pollfd link = {.fd = links[from][rank][1], .events = POLLIN};
        while (poll(&link, 1, worker && ucp_worker_progress(worker) ? 0 : 1) <= 0) {
        }
        require(recv(link.fd, (char *)all + (size_t)from * length, length, MSG_TRUNC) ==
                (ssize_t)length);
    }
    return RMH_OK;
}

/* Then a rank that dies is seen to. */
static void close_links_of_others(int rank)
{
    for (int from = 0; from < RANKS; from++) {
        for (int to = 0; to < RANKS; to++) {
            require(from == rank || close(links[from][to][0]) == 0);
            require(to == rank || close(links[from][to][1]) == 0);
        }
    }
}

int ranks_run(void (*body)(rmh_symmetric_config_t config))
{
    for (int i = 0; i < RANKS * RANKS; i++) {
        require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, links[i / RANKS][i % RANKS]) == 0);
    }
    fflush(NULL);
    for (int rank = 0; rank < RANKS; rank++) {
        pid_t child = fork();
        require(child >= 0);
        if (child == 0) {
            close_links_of_others(rank);
            alarm(200);
            body((rmh_symmetric_config_t){.struct_size = sizeof(rmh_symmetric_config_t),
                                          .rank = rank,
                                          .ranks = RANKS,
                                          .allgather = allgather,
                                          .allgather_context = &rank});
            exit(EXIT_SUCCESS);
        }
    }
    close_links_of_others(-1);
    int failed = 0;
    for (int status; wait(&status) > 0;) {
        failed += status != 0;
    }
    return failed;
}
