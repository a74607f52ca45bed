#include "fabric/switch.h"

#include <stdlib.h>
#include <string.h>

#include "base/fifo.h"
#include "base/util.h"
#include "fabric/address.h"
#include "wire/multicast.h"

#define CLOCK_PERIOD PICOS_PER_NS

/* A frame that has been sent on, and holds buffer until `time`. */
struct departure {
    picos_t time;
    uint32_t length;
};

struct switch_port {
    struct net_switch *sw;
    /* Input: the frames still on the cable */
    struct frame *oldest, *newest;
    struct heap_node next_arrival;
    /* Output */
    struct wire_port far_end;
    picos_t free_at;
    struct fifo departures;
    struct heap_node next_departure;
};

struct learned_mac {
    uint8_t mac[6];
    uint32_t port;
};

struct net_switch {
    struct block block;
    struct switch_config config;
    picos_t link_delay;
    byte_time_t byte_time;
    struct observer *observer;
    struct fault_set *faults;
    uint8_t host_port;
    struct heap arrivals, departures; /* of ports, ranked by their numbers */
    uint64_t buffered_bytes;
    struct fifo learned; /* of struct learned_mac */
    bool learns;
    uint32_t port_count;
    struct switch_port ports[];
};

static void receive(void *receiver, struct frame *frame, picos_t time)
{
    struct switch_port *port = receiver;

    frame->arrival = time;
    frame->next = NULL;
    if (!port->oldest || time >= port->newest->arrival) {
        *(port->oldest ? &port->newest->next : &port->oldest) = frame;
        port->newest = frame;
    } else { /* it overtakes one that a fault has delayed */
        struct frame **place = &port->oldest;

        while ((*place)->arrival <= time)
            place = &(*place)->next;
        frame->next = *place;
        *place = frame;
    }
    if (port->oldest == frame) {
        heap_set(&port->sw->arrivals, &port->next_arrival, time);
        block_wake(&port->sw->block, time);
    }
}

static struct frame *take_arrival(struct net_switch *sw, struct switch_port *port)
{
    struct frame *frame = port->oldest;

    port->oldest = frame->next;
    if (port->oldest)
        heap_set(&sw->arrivals, &port->next_arrival, port->oldest->arrival);
    else
        heap_remove(&sw->arrivals, &port->next_arrival);
    return frame;
}

static void free_buffer_until(struct net_switch *sw, picos_t time)
{
    for (struct heap_node *top; (top = heap_top(&sw->departures)) && top->time <= time;) {
        struct fifo *departures = &sw->ports[top->rank].departures;
        const struct departure *departure = fifo_at(departures, 0);

        sw->buffered_bytes -= departure->length;
        fifo_pop(departures);
        if ((departure = fifo_front(departures)))
            heap_set(&sw->departures, top, departure->time);
        else
            heap_remove(&sw->departures, top);
    }
}

static void transmit(struct net_switch *sw, uint32_t sender, uint32_t output, struct frame *frame, picos_t now)
{
    struct switch_port *port = &sw->ports[output];
    /* `now` is the later only if the latency is shorter than a cycle. */
    const picos_t ready = time_max(frame->arrival + sw->config.latency, now);

    if (sw->buffered_bytes + frame->length > sw->config.buffer_bytes) {
        link_drop(sw->observer, sender, frame, frame->arrival, REASON_SWITCH_FULL);
        return;
    }
    port->free_at = time_max(port->free_at, ready) + time_for_bytes(sw->byte_time, frame_wire_bytes(frame));
    sw->buffered_bytes += frame->length;
    if (!port->departures.count)
        heap_set(&sw->departures, &port->next_departure, port->free_at);
    *(struct departure *)fifo_push(&port->departures) = (struct departure){port->free_at, frame->length};
    if (!sw->faults->outages ||
        !fault_set_cuts(sw->faults, (struct endpoint){output, sw->host_port}, sender, frame, port->free_at))
        port->far_end.deliver(port->far_end.receiver, frame, port->free_at + sw->link_delay);
}

static void flood(struct net_switch *sw, uint32_t sender, struct frame *frame, picos_t now)
{
    for (uint32_t output = 0; output < sw->port_count; output++) {
        if (output == sender || !sw->ports[output].far_end.deliver)
            continue;

        struct frame *copy = frame_copy(frame);

        copy->arrival = frame->arrival;
        copy->as_built = frame->as_built;
        OBSERVE(sw->observer, EVENT_FRAME_COPIED, .host = sender, .time = now, .frame = frame, .length = 2);
        transmit(sw, sender, output, copy, now);
    }
    OBSERVE(sw->observer, EVENT_FRAME_COPIED, .host = sender, .time = now, .frame = frame, .length = 0);
    frame_release(frame);
}

static struct learned_mac *find_learned(const struct net_switch *sw, const uint8_t *mac)
{
    for (uint32_t i = 0; i < sw->learned.count; i++) {
        struct learned_mac *entry = fifo_at(&sw->learned, i);

        if (!memcmp(entry->mac, mac, sizeof entry->mac))
            return entry;
    }
    return NULL;
}

static void learn(struct net_switch *sw, uint32_t port, const uint8_t *mac)
{
    struct learned_mac *entry = find_learned(sw, mac);
    struct endpoint usual;

    if (!entry) {
        if (mac_is_multicast(mac) ||
            (endpoint_of_mac(mac, &usual) && usual.host == port && usual.port == sw->host_port))
            return;
        if (sw->learned.count == SWITCH_LEARNED_MACS)
            fifo_pop(&sw->learned);
        entry = fifo_push(&sw->learned);
        memcpy(entry->mac, mac, sizeof entry->mac);
    }
    entry->port = port;
}

static bool find_output(struct net_switch *sw, uint32_t sender, const struct frame *frame, struct endpoint *to)
{
    if (sw->learns && frame->length >= ETHERNET_LENGTH) {
        learn(sw, sender, frame->bytes + 6);

        const struct learned_mac *entry = find_learned(sw, frame->bytes);

        if (entry) {
            *to = (struct endpoint){entry->port, sw->host_port};
            return true;
        }
    }
    return frame_destination(frame, to);
}

static void forward(struct net_switch *sw, uint32_t sender, struct frame *frame, picos_t now)
{
    struct endpoint to;

    free_buffer_until(sw, frame->arrival);
    if (find_output(sw, sender, frame, &to) && to.port == sw->host_port && to.host < sw->port_count &&
        sw->ports[to.host].far_end.deliver)
        transmit(sw, sender, to.host, frame, now);
    else if (frame_is_multicast(frame))
        flood(sw, sender, frame, now);
    else
        link_drop(sw->observer, sender, frame, frame->arrival, REASON_NO_ROUTE);
}

static picos_t step(struct block *block, picos_t now)
{
    struct net_switch *sw = CONTAINER_OF(block, struct net_switch, block);
    const struct heap_node *top;

    while ((top = heap_top(&sw->arrivals)) && top->time <= now)
        forward(sw, top->rank, take_arrival(sw, &sw->ports[top->rank]), now);
    return top ? top->time : TIME_NEVER;
}

struct net_switch *switch_create(const struct switch_config *config, const struct link_config *link,
                                 uint32_t port_count, uint8_t host_port, struct sched *sched, struct fault_set *faults)
{
    struct net_switch *sw = must_calloc(1, sizeof *sw + port_count * sizeof sw->ports[0]);

    sw->config = *config;
    sw->link_delay = link->delay;
    sw->byte_time = byte_time_at(link->bits_per_second);
    sw->observer = faults->observer;
    sw->faults = faults;
    sw->host_port = host_port;
    sw->port_count = port_count;
    sw->learned = FIFO_OF(struct learned_mac);
    for (uint32_t i = 0; i < port_count; i++) {
        sw->ports[i] = (struct switch_port){
            .sw = sw, .next_arrival.rank = i, .departures = FIFO_OF(struct departure), .next_departure.rank = i};
    }
    sched_add(sched, &sw->block, CLOCK_PERIOD, step);
    return sw;
}

void switch_destroy(struct net_switch *sw)
{
    if (!sw)
        return;
    for (uint32_t i = 0; i < sw->port_count; i++) {
        while (sw->ports[i].oldest)
            frame_release(take_arrival(sw, &sw->ports[i]));
        fifo_release(&sw->ports[i].departures);
    }
    fifo_release(&sw->learned);
    heap_release(&sw->arrivals);
    heap_release(&sw->departures);
    free(sw);
}

struct wire_port switch_input(struct net_switch *sw, uint32_t port)
{
    return (struct wire_port){receive, &sw->ports[port]};
}

void switch_attach(struct net_switch *sw, uint32_t port, struct wire_port far_end)
{
    sw->ports[port].far_end = far_end;
}

struct wire_port switch_far_end(const struct net_switch *sw, uint32_t port)
{
    return sw->ports[port].far_end;
}

void switch_learn_macs(struct net_switch *sw)
{
    sw->learns = true;
}
