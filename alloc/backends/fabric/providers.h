/*
 * Where libfabric's providers register otherwise than their fi_info says. A provider that is not
 * named in providers.c is taken at its word.
 */
#ifndef ALLOC_FABRIC_PROVIDERS_H
#define ALLOC_FABRIC_PROVIDERS_H

#include <rmaheap.h>

#include <rdma/fabric.h>

#include <stdbool.h>

/* The flags that keep a region out of the provider's cache, so that fi_close deregisters it. */
uint64_t provider_uncached_flags(const struct fi_info *info);

/* Whether the provider reads FI_MR_DMABUF, and needs the descriptor only while it registers. */
bool provider_takes_dmabuf(const struct fi_info *info);

/* Why a heap's threads cannot call the domain, and the remedy; or NULL if they can. */
const char *provider_threading_problem(const struct fi_info *info, bool serialized);

/* Makes sure that a key of `domain` ends at fi_close and gives peers only `access`, or fails. */
rmh_status_t provider_secure_keys(struct fid_domain *domain, const struct fi_info *info,
                                  uint64_t access);

#endif
