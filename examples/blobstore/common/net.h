/*
 * TCP sockets for the control messages, over IPv4.
 *
 * A call that fails returns -1 and leaves the cause in errno.
 */
#ifndef BLOB_NET_H
#define BLOB_NET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* False unless `host` is a dotted address. */
bool net_address(const char *host, uint16_t port, struct sockaddr_in *address);
bool net_is_loopback(const struct sockaddr_in *address);

/* Port 0 is replaced, in `address`, by the free port that was picked. */
int net_listen(struct sockaddr_in *address);

/* Never blocks. */
int net_accept(int listener);
int net_connect(const struct sockaddr_in *address);

#endif
