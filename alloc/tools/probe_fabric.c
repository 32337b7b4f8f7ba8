/* Finds each libfabric provider and domain that offers RMA. It opens no endpoint. */
#include "alloc/tools/probe.h"

#include <rmaheap_fabric.h>

#include <rdma/fi_domain.h>

#include <stdbool.h>
#include <string.h>

struct listener {
    probe_fn *found;
    void *context;
    char device[256];
};

static void report_failure(const struct listener *listener, const char *call, int result)
{
    char problem[256];
    snprintf(problem, sizeof problem, "%s failed: %s; FI_LOG_LEVEL=warn may say why", call,
             fi_strerror(-result));
    listener->found(listener->context, listener->device, NULL, problem);
}

static void try_domain(const struct listener *listener, struct fid_domain *domain,
                       const struct fi_info *info)
{
    rmh_registration_t registration;
    const char *problem = NULL;
    if (info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        problem = "not tried: its regions need an endpoint (FI_MR_ENDPOINT)";
    } else if (rmh_fabric_registration(domain, info, 0, NULL, &registration) != RMH_OK) {
        problem = rmh_last_error();
    }
    /* The listener may call the library, which can overwrite the text of rmh_last_error(). */
    char copy[512];
    snprintf(copy, sizeof copy, "%s", problem ? problem : "");
    listener->found(listener->context, listener->device, problem ? NULL : &registration,
                    problem ? copy : NULL);
}

static void open_and_try(const struct listener *listener, struct fi_info *info)
{
    struct fid_fabric *fabric;
    int result = fi_fabric(info->fabric_attr, &fabric, NULL);
    if (result != 0) {
        report_failure(listener, "fi_fabric", result);
        return;
    }
    struct fid_domain *domain;
    result = fi_domain(fabric, info, &domain, NULL);
    if (result != 0) {
        report_failure(listener, "fi_domain", result);
    } else {
        try_domain(listener, domain, info);
        fi_close(&domain->fid);
    }
    fi_close(&fabric->fid);
}

static const char *domain_name(const struct fi_info *info)
{
    return info->domain_attr->name ? info->domain_attr->name : "";
}

/* A domain is listed again for each address and type of endpoint. */
static bool listed_before(const struct fi_info *list, const struct fi_info *info)
{
    for (; list != info; list = list->next) {
        if (strcmp(list->fabric_attr->prov_name, info->fabric_attr->prov_name) == 0 &&
            strcmp(domain_name(list), domain_name(info)) == 0) {
            return true;
        }
    }
    return false;
}

/* The hints accept every mode, so that a domain that cannot be used is listed with the reason. */
static int list_domains(struct fi_info **list)
{
    struct fi_info *hints = fi_allocinfo();
    if (!hints) {
        return -FI_ENOMEM;
    }
    hints->caps = FI_RMA;
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_ASYNC_IOV | FI_RX_CQ_DATA;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
                                  FI_MR_PROV_KEY | FI_MR_MMU_NOTIFY | FI_MR_RMA_EVENT |
                                  FI_MR_ENDPOINT;
    int result =
        fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, hints, list);
    fi_freeinfo(hints);
    return result;
}

void probe_fabric(probe_fn *found, void *context)
{
    struct listener listener = {found, context, "libfabric"};
    struct fi_info *list;
    int result = list_domains(&list);
    if (result != 0) {
        if (result != -FI_ENODATA) {
            report_failure(&listener, "fi_getinfo", result);
        }
        return;
    }
    for (struct fi_info *info = list; info; info = info->next) {
        if (!listed_before(list, info)) {
            snprintf(listener.device, sizeof listener.device, "%s %s", info->fabric_attr->prov_name,
                     domain_name(info));
            open_and_try(&listener, info);
        }
    }
    fi_freeinfo(list);
}
