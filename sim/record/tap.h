/* Stands at the two ports of every NIC of a simulation, and turns all that crosses them into records. */
#pragma once

#include "nic/nic.h"
#include "record/record.h"

struct taps;

/* Borrows its arguments. */
struct taps *taps_create(const struct sched *sched, struct observer *observer, uint32_t host_count,
                         struct record_sink *sink);

/* For each host, before time passes. The faults that it has so far, and its counters' starts, are recorded at once. */
void taps_attach(struct taps *taps, uint32_t host, struct nic *nic, struct host_faults *faults);

/* Leaves the NICs, which must still exist, as they were. Accepts NULL. */
void taps_destroy(struct taps *taps);
