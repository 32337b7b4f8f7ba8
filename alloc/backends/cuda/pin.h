/*
 * The pins that this library has made.
 *
 * A pin that the driver refuses to end is stale: its pool is unmapped all the same, and CUDA goes
 * on sending transfers at those addresses to the old pages. A stale pin is remembered, with a
 * reference to its context, until a later attempt ends it.
 */
#ifndef KINDS_CUDA_PIN_H
#define KINDS_CUDA_PIN_H

#include <rmaheap.h>
#include <stdbool.h>

struct pin;

/* Needs the primary context of `device` to be current. Returns a CUresult. */
int pin_make(const rmh_region_t *region, int device, unsigned flags, struct pin **made);

/* Ends the pin, or else keeps it as stale. Does nothing for NULL. */
void pin_end(struct pin *pin);

/* Tries again to end each stale pin. Returns whether `region` is now clear of them all. */
bool pin_clear_stale(const rmh_region_t *region);

#endif
