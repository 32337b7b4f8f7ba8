/* Port: a domain with one endpoint, on loopback, shm or Soft-RoCE. A failure ends the process. */
#ifndef FABRIC_TESTS_PORT_H
#define FABRIC_TESTS_PORT_H

#include <rmaheap_fabric.h>

#include <rdma/fi_endpoint.h>

#include <stdbool.h>

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

struct setting {
    char provider[8];
    int mr_mode;   /* that the domain is opened with, whether or not the provider needs it */
    bool delivery; /* ask for FI_DELIVERY_COMPLETE instead of order */
    bool atomics;
};

struct name {
    char bytes[256];
};

struct port {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_cq *queue;
    struct fid_ep *endpoint;
    struct name name;
    size_t completed; /* with the failed ones */
    size_t failed;
};

_Noreturn void give_up(const char *file, int line, const char *condition);

void port_open(struct port *port, const struct setting *setting);
void port_close(struct port *port);
fi_addr_t port_address_of(struct port *port, const struct name *name);
void port_progress(struct port *port);

/* Whether `socket` becomes readable within a moment. With -1 it only pauses. */
bool readable(int socket);

#endif
