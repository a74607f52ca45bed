/* What every block of one host and its NIC shares with the rest of the simulation. All of it is borrowed. */
#pragma once

#include "base/host_faults.h"
#include "base/observer.h"
#include "base/sched.h"

struct site {
    struct sched *sched;
    struct observer *observer;
    struct frame_pool *frames;
    uint32_t host;              /* from 0 */
    struct host_faults *faults; /* this host's own; may be NULL */
};

#define SITE_OBSERVE(site, event_kind, ...)                                                                            \
    OBSERVE((site)->observer, event_kind, .host = (site)->host, .time = (site)->sched->now, __VA_ARGS__)

/* Takes a reason, then a format and its arguments. */
#define SITE_MISTAKE(site, ...) observer_host_mistake((site)->observer, (site)->host, (site)->sched->now, __VA_ARGS__)
