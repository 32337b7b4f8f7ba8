#include "port.h"

#include <rdma/fi_cm.h>

#include <poll.h>
#include <stdlib.h>
#include <string.h>

void give_up(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s (last error: %s)\n", file, line, condition,
            rmh_last_error());
    exit(1);
}

static const char *address_on(const char *provider)
{
    if (strcmp(provider, "verbs") == 0) {
        return "192.0.2.1"; /* the first device of ci/verbs, which has no wire */
    }
    return strcmp(provider, "tcp") == 0 ? "127.0.0.1" : NULL;
}

static struct fi_info *find(const struct setting *setting)
{
    struct fi_info *hints = fi_allocinfo();
    REQUIRE(hints);
    hints->fabric_attr->prov_name = strdup(setting->provider);
    hints->caps = FI_RMA | (setting->atomics ? FI_ATOMIC : 0);
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->mr_mode = setting->mr_mode;
    hints->tx_attr->op_flags = setting->delivery ? FI_DELIVERY_COMPLETE : 0;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = setting->delivery ? 0 : FI_ORDER_WAW;
    hints->tx_attr->size = hints->rx_attr->size = 64;
    const char *node = address_on(setting->provider);
    struct fi_info *info;
    REQUIRE(fi_getinfo(FI_VERSION(1, 9), node, NULL, node ? FI_SOURCE : 0, hints, &info) == 0);
    fi_freeinfo(hints);
    info->domain_attr->mr_mode |= setting->mr_mode;
    return info;
}

void port_open(struct port *port, const struct setting *setting)
{
    *port = (struct port){.info = find(setting)};
    REQUIRE(fi_fabric(port->info->fabric_attr, &port->fabric, NULL) == 0);
    REQUIRE(fi_domain(port->fabric, port->info, &port->domain, NULL) == 0);
    REQUIRE(fi_av_open(port->domain, &(struct fi_av_attr){.count = 2}, &port->addresses, NULL) ==
            0);
    struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_CONTEXT};
    REQUIRE(fi_cq_open(port->domain, &queue, &port->queue, NULL) == 0);
    REQUIRE(fi_endpoint(port->domain, port->info, &port->endpoint, NULL) == 0);
    REQUIRE(fi_ep_bind(port->endpoint, &port->addresses->fid, 0) == 0);
    REQUIRE(fi_ep_bind(port->endpoint, &port->queue->fid, FI_TRANSMIT | FI_RECV) == 0);
    REQUIRE(fi_enable(port->endpoint) == 0);
    REQUIRE(fi_getname(&port->endpoint->fid, &port->name, &(size_t){sizeof port->name}) == 0);
}

void port_close(struct port *port)
{
    REQUIRE(fi_close(&port->endpoint->fid) == 0);
    REQUIRE(fi_close(&port->queue->fid) == 0);
    REQUIRE(fi_close(&port->addresses->fid) == 0);
    REQUIRE(fi_close(&port->domain->fid) == 0); /* busy if a region was left open */
    REQUIRE(fi_close(&port->fabric->fid) == 0);
    fi_freeinfo(port->info);
}

fi_addr_t port_address_of(struct port *port, const struct name *name)
{
    fi_addr_t address;
    REQUIRE(fi_av_insert(port->addresses, name, 1, &address, 0, NULL) == 1);
    return address;
}

void port_progress(struct port *port)
{
    struct fi_cq_entry entry;
    ssize_t count = fi_cq_read(port->queue, &entry, 1);
    if (count == -FI_EAVAIL) {
        count = fi_cq_readerr(port->queue, &(struct fi_cq_err_entry){0}, 0);
        port->failed++;
    }
    port->completed += count == 1;
}

bool readable(int socket)
{
    struct pollfd wanted = {.fd = socket, .events = POLLIN};
    return ppoll(&wanted, 1, &(struct timespec){.tv_nsec = 20000}, NULL) == 1;
}
