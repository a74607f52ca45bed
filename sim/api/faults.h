/* The public names of host faults. */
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

/* What has become of a host fault so far. Valid until the next one is added. */
const struct host_fault *fault_state(const struct rnicsim *sim, int number);
