/*
 * What the client prints: the way that the bytes went, and how many were moved how fast.
 *
 * The transport is the one that UCX says it chose, not the one that was asked for.
 */
#ifndef BLOB_CLIENT_REPORT_H
#define BLOB_CLIENT_REPORT_H

#include "client/workload.h"

void report_transport(const connection_t *connection);
void report_counts(const counts_t *counts, double seconds);

#endif
