#include "nic/transmitter.h"

#include <string.h>

#include "queue/multicast.h"
#include "queue/qp1.h"
#include "queue/raw_send.h"
#include "transport/ib/requester.h"
#include "wire/multicast.h"

/* Every packet waits for at least this much room in the MAC, or short frames would keep long ones out for ever. */
#define LONGEST_FRAME (MAX_PATH_MTU + FRAME_HEADROOM)

struct built_packet {
    struct outbound_packet packet;
    picos_t at_mac;
    uint64_t number; /* among the frames that the builder has started */
};

static bool is_for_ourselves(const struct pkt_route *route)
{
    if (route_link_layer(route) == LINK_INFINIBAND)
        return route->dst_lid == route->src_lid;
    return !memcmp(route->dst_mac, route->src_mac, sizeof route->dst_mac);
}

/* The tap finishes frames in order, which two ports need not keep. */
static bool finish_at_tap(struct transmitter *transmitter, const struct built_packet *built)
{
    for (; transmitter->finished <= built->number; transmitter->finished++) {
        if (!transmitter->tap->finish(transmitter->tap, *(struct frame **)fifo_front(&transmitter->unfinished))) {
            sched_halt(transmitter->chip->site.sched);
            return false;
        }
        fifo_pop(&transmitter->unfinished);
    }
    return true;
}

static uint32_t sender_qpn(const struct outbound_packet *packet)
{
    if (!packet->desc.raw)
        return QPN_PREFIX | packet->tag.icid;
    return packet->from_qp1 ? QP1_NUMBER : 0;
}

static void put_on_wire(struct transmitter *transmitter, struct mac *mac, const struct outbound_packet *packet,
                        picos_t now)
{
    struct chip *chip = transmitter->chip;
    struct frame *frame = packet->frame;
    const picos_t start = time_max(mac->wire_free, now);
    const uint32_t qpn = sender_qpn(packet);

    mac->wire_free = start + time_for_bytes(chip->port_byte_time[packet->port], frame_wire_bytes(frame));
    if (packet->tag.request)
        requester_packet_sent(chip, &packet->tag, start);
    frame->serial = ++frame->pool->last_serial;
    SITE_OBSERVE(&chip->site, EVENT_PACKET_LEFT, .frame = frame, .packet = &packet->desc, .qpn = qpn,
                 .repeat = packet->tag.repeat);
    /* The network does not send multicast back, so the sender's own members get it here. */
    if (packet->desc.dest_qp == MULTICAST_QPN && multicast_next_member(chip, &packet->desc.route, &(uint32_t){0})) {
        SITE_OBSERVE(&chip->site, EVENT_FRAME_COPIED, .frame = frame, .length = 2);
        receiver_accept(transmitter->loopback, packet->port, frame_hold(frame), mac->wire_free, true);
    }
    if (is_for_ourselves(&packet->desc.route) || (packet->desc.raw && packet->loops_back)) {
        receiver_accept(transmitter->loopback, packet->port, frame, mac->wire_free, true);
    } else if (mac->wire.deliver) {
        OBSERVE(chip->site.observer, EVENT_FRAME_SENT, .host = chip->site.host, .time = start, .frame = frame,
                .packet = &packet->desc, .qpn = qpn, .port = packet->port, .repeat = packet->tag.repeat);
        mac->wire.deliver(mac->wire.receiver, frame, mac->wire_free);
    } else {
        SITE_OBSERVE(&chip->site, EVENT_FRAME_DROPPED, .frame = frame, .packet = &packet->desc, .qpn = qpn,
                     .reason = REASON_PORT_DOWN);
        frame_release(frame);
    }
}

/* The MAC hands a frame over in the cycle in which the wire falls free, so that frames follow each other exactly. */
static picos_t handover_time(const struct transmitter *transmitter, const struct mac *mac)
{
    const struct built_packet *built = fifo_front(&mac->frames);

    return built ? time_max(built->at_mac, mac->wire_free - transmitter->chip->period + 1) : TIME_NEVER;
}

static void run_mac(struct transmitter *transmitter, struct mac *mac, picos_t now)
{
    while (handover_time(transmitter, mac) <= now) {
        const struct built_packet *built = fifo_front(&mac->frames);

        if (transmitter->tap && !finish_at_tap(transmitter, built))
            return;
        put_on_wire(transmitter, mac, &built->packet, now);
        mac->bytes -= built->packet.length;
        fifo_pop(&mac->frames);
    }
}

/* When the outbox's oldest packet can start, as things stand. A full MAC is stepped in any case. */
static picos_t start_time(const struct transmitter *transmitter, const struct outbox *outbox)
{
    const struct outbound_packet *packet = fifo_front(&outbox->packets);

    if (!packet ||
        transmitter->macs[packet->port].bytes + MAX(LONGEST_FRAME, packet->length) > transmitter->chip->send.mac_buffer)
        return TIME_NEVER;
    return time_max(packet->ready, transmitter->builder_free);
}

static void build(struct transmitter *transmitter, const struct outbound_packet *packet, picos_t now)
{
    const struct chip *chip = transmitter->chip;
    const struct pkt_cycles cycles = pkt_cycles_for(packet->length);
    struct mac *mac = &transmitter->macs[packet->port];
    struct built_packet *built = fifo_push(&mac->frames);

    built->packet = *packet;
    built->at_mac = now + chip_cycles(chip, cycles.done + chip->send.mac_cycles);
    mac->bytes += packet->length;
    transmitter->builder_free = now + chip_cycles(chip, cycles.busy);
    if (transmitter->tap) {
        built->number = transmitter->finished + transmitter->unfinished.count;
        *(struct frame **)fifo_push(&transmitter->unfinished) = packet->frame;
        transmitter->tap->start(transmitter->tap, now / chip->period, &packet->desc, packet->frame);
    } else {
        pkt_build(&packet->desc, packet->frame);
        packet->frame->as_built = !packet->desc.raw; /* a host may have put any lengths in its headers */
    }
}

static void feed_builder(struct transmitter *transmitter, struct outbox *outbox, picos_t now)
{
    struct outbound_packet *packet = fifo_front(&outbox->packets);

    /* What a QP issued before it went back, failed or was reset is discarded here, at a cycle apiece. */
    if (!(packet->desc.raw ? raw_send_claim_packet(transmitter->chip, &packet->tag)
                           : qp_claim_packet(transmitter->chip, &packet->tag))) {
        SITE_OBSERVE(&transmitter->chip->site, EVENT_PACKET_WITHDRAWN, .qpn = QPN_PREFIX | packet->tag.icid);
        frame_release(packet->frame);
        transmitter->builder_free = now + transmitter->chip->period;
    } else {
        build(transmitter, packet, now);
    }
    outbox_pop(outbox);
    transmitter->responses_first = outbox == &transmitter->chip->requests;
}

static picos_t step(struct block *block, picos_t now)
{
    struct transmitter *transmitter = CONTAINER_OF(block, struct transmitter, block);
    struct chip *chip = transmitter->chip;

    for (unsigned port = 0; port < NIC_PORTS; port++)
        run_mac(transmitter, &transmitter->macs[port], now);

    picos_t request = start_time(transmitter, &chip->requests), response = start_time(transmitter, &chip->responses);

    if (time_min(request, response) <= now) {
        bool respond = response <= now && (request > now || transmitter->responses_first);

        feed_builder(transmitter, respond ? &chip->responses : &chip->requests, now);
        request = start_time(transmitter, &chip->requests);
        response = start_time(transmitter, &chip->responses);
    }

    picos_t next = time_min(request, response);

    for (unsigned port = 0; port < NIC_PORTS; port++)
        next = time_min(next, handover_time(transmitter, &transmitter->macs[port]));
    return next;
}

void transmitter_init(struct transmitter *transmitter, struct chip *chip, struct receiver *loopback)
{
    *transmitter = (struct transmitter){
        .chip = chip, .loopback = loopback, .unfinished = FIFO_OF(struct frame *), .responses_first = true};
    for (unsigned port = 0; port < NIC_PORTS; port++)
        transmitter->macs[port].frames = FIFO_OF(struct built_packet);
    sched_add(chip->site.sched, &transmitter->block, chip->period, step);
}

/* Both kinds of queue begin each item with a packet. */
static void release_packets(struct fifo *packets)
{
    for (uint32_t i = 0; i < packets->count; i++)
        frame_release(((struct outbound_packet *)fifo_at(packets, i))->frame);
    fifo_release(packets);
}

void transmitter_release(struct transmitter *transmitter)
{
    release_packets(&transmitter->chip->requests.packets);
    release_packets(&transmitter->chip->responses.packets);
    for (unsigned port = 0; port < NIC_PORTS; port++)
        release_packets(&transmitter->macs[port].frames);
    fifo_release(&transmitter->unfinished);
}
