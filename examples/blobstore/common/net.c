#include "common/net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

/* Send at once, and notice within a minute a host that went without closing. */
static bool tune(int fd)
{
    return set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
           set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) &&
           set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30) &&
           set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10) &&
           set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 60 * 1000);
}

static int give_up(int fd)
{
    int cause = errno;
    if (fd >= 0) {
        close(fd);
    }
    errno = cause;
    return -1;
}

bool net_address(const char *host, uint16_t port, struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    return inet_pton(AF_INET, host, &address->sin_addr) == 1;
}

bool net_is_loopback(const struct sockaddr_in *address)
{
    return ntohl(address->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int net_listen(struct sockaddr_in *address)
{
    socklen_t length = sizeof *address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ready = fd >= 0 && set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
                 bind(fd, (struct sockaddr *)address, length) == 0 && listen(fd, SOMAXCONN) == 0 &&
                 getsockname(fd, (struct sockaddr *)address, &length) == 0;
    return ready ? fd : give_up(fd);
}

int net_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return fd >= 0 && tune(fd) ? fd : give_up(fd);
}

int net_connect(const struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ready =
        fd >= 0 && tune(fd) && connect(fd, (const struct sockaddr *)address, sizeof *address) == 0;
    return ready ? fd : give_up(fd);
}
