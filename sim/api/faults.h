/* The public names and numbers of faults. */
#pragma once

#include "api/simulation.h"

#define LONGEST_FAULT_DELAY (86400 * PICOS_PER_S)

/* A public point has the value 1 << point, and a public action 1 << (action - 1). */
static inline unsigned point_bit(enum fault_point point)
{
    return 1U << point;
}

static inline unsigned action_bit(enum host_fault_action action)
{
    return 1U << action >> 1;
}

/* Returns the public number of a fault that has just been added. `host` is NULL for one on the wire. */
int number_fault(struct rnicsim *sim, struct host *host, uint32_t index);

/* What has become of a host fault so far. Valid until the next one is added. */
const struct host_fault *fault_state(const struct rnicsim *sim, int number);
