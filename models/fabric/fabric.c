#include "fabric/fabric.h"

#include <assert.h>
#include <stdlib.h>

#include "base/util.h"

/* The direction of a host's cable that leads away from it. */
struct uplink {
    struct fabric *fabric;
    struct wire_port far_end;
    picos_t delay;
    uint32_t host;
};

struct fabric {
    struct observer *observer;
    struct fault_set faults;
    struct net_switch *sw; /* NULL if two hosts share a cable */
    uint32_t host_count;
    struct uplink uplinks[];
};

static void propagate(void *receiver, struct frame *frame, picos_t time)
{
    const struct uplink *link = receiver;

    if (link->far_end.deliver)
        link->far_end.deliver(link->far_end.receiver, frame, time + link->delay);
    else
        link_drop(link->fabric->observer, link->host, frame, NULL, time, REASON_NO_ROUTE);
}

static void enter(void *receiver, struct frame *frame, picos_t time)
{
    struct uplink *link = receiver;

    if (link->fabric->faults.live)
        fault_set_apply(&link->fabric->faults, link->host, frame, time, (struct wire_port){propagate, link});
    else
        propagate(link, frame, time);
}

struct fabric *fabric_create(const struct fabric_config *config, struct sched *sched, struct observer *observer)
{
    assert(config->host_count >= 1 && config->host_count <= FABRIC_MAX_HOSTS);

    struct fabric *fabric = must_calloc(1, sizeof *fabric + config->host_count * sizeof fabric->uplinks[0]);

    fabric->observer = observer;
    fabric->faults = (struct fault_set){.seed = config->seed, .observer = observer};
    fabric->host_count = config->host_count;
    if (config->host_count != 2)
        fabric->sw = switch_create(&config->switching, &config->link, config->host_count, sched, observer);
    for (uint32_t host = 0; host < config->host_count; host++) {
        fabric->uplinks[host] = (struct uplink){.fabric = fabric, .delay = config->link.delay, .host = host};
        if (fabric->sw)
            fabric->uplinks[host].far_end = switch_input(fabric->sw, host);
    }
    return fabric;
}

void fabric_destroy(struct fabric *fabric)
{
    if (!fabric)
        return;
    switch_destroy(fabric->sw);
    fault_set_release(&fabric->faults);
    free(fabric);
}

struct wire_port fabric_entry(struct fabric *fabric, uint32_t host)
{
    assert(host < fabric->host_count);
    return (struct wire_port){enter, &fabric->uplinks[host]};
}

void fabric_attach(struct fabric *fabric, uint32_t host, struct wire_port inbound)
{
    assert(host < fabric->host_count);
    if (fabric->sw)
        switch_attach(fabric->sw, host, inbound);
    else
        fabric->uplinks[1 - host].far_end = inbound;
}

uint32_t fabric_add_fault(struct fabric *fabric, const struct wire_fault *fault)
{
    return fault_set_add(&fabric->faults, fault);
}

struct fault_tally fabric_fault_tally(const struct fabric *fabric, uint32_t number)
{
    return fault_set_tally(&fabric->faults, number);
}
