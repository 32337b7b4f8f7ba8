/* blob-holder PORT: opens blob 1, writes blob 2 without committing, and waits to be killed. */
#include "client/connection.h"
#include "common/context.h"
#include "common/net.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static connection_t connection;
    static const char bytes[1000];
    const request_t read = {.operation = OP_OPEN, .key = 1};
    const request_t write = {.operation = OP_RESERVE, .key = 2, .size = sizeof bytes};
    struct sockaddr_in server;
    ucp_context_h context;
    remote_buffer_t remote;
    if (argc != 2 || !net_address("127.0.0.1", (uint16_t)strtoul(argv[1], NULL, 10), &server) ||
        context_open(true, &context) != UCS_OK ||
        connection_open(&connection, context, &server) != STATUS_OK ||
        connection_lease(&connection, read, &remote) != STATUS_OK ||
        connection_lease(&connection, write, &remote) != STATUS_OK ||
        connection_put(&connection, &remote, bytes) != STATUS_OK) {
        return EXIT_FAILURE;
    }
    puts("holding");
    fflush(stdout);
    pause();
    return EXIT_FAILURE;
}
