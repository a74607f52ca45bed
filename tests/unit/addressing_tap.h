/* A rig that also remembers the headers of the last frame that each of its two hosts sent. */
#pragma once

#include <errno.h>

#include "rig.h"
#include "wire/parser.h"

struct tapped_rig {
    struct rig rig;
    struct listener listener;
    struct pkt_desc last[2];
    unsigned sent_on_port[2];
};

static inline void note_sent(struct listener *listener, const struct event *event)
{
    struct tapped_rig *tapped = CONTAINER_OF(listener, struct tapped_rig, listener);
    struct pkt_parsed parsed;

    CHECK_EQ(pkt_parse(event->frame, &parsed), REASON_NONE);
    tapped->last[event->host] = parsed.desc;
    tapped->sent_on_port[event->port]++;
}

/* The QPs are left in RESET. */
static inline struct rig *tapped_open(struct tapped_rig *tapped, struct rig_options options)
{
    *tapped = (struct tapped_rig){.listener = {.notify = note_sent, .kinds = EVENT_BIT(EVENT_FRAME_SENT)}};
    options.unconnected = true;
    options.buffer_size = 64 << 10;
    rig_open(&tapped->rig, &options);
    observer_add(&tapped->rig.world->observer, &tapped->listener);
    return &tapped->rig;
}

/* The address of a port of `to`: by its GID of that index, or by its LID alone if the index is negative. */
static inline struct rnicsim_ah_attr address_of(const struct rig_end *to, uint8_t port_num, int gid_index)
{
    struct rnicsim_ah_attr address = {.is_global = gid_index >= 0, .port_num = port_num};
    struct rnicsim_port_attr port = {0};

    CHECK_EQ(rnicsim_query_port(to->device, port_num, &port), 0);
    address.dlid = port.lid;
    if (address.is_global) {
        address.grh.sgid_index = (uint8_t)gid_index;
        CHECK_EQ(rnicsim_query_gid(to->device, port_num, gid_index, &address.grh.dgid), 0);
    }
    return address;
}

static inline void connect_at(struct rig_end *end, const struct rnicsim_qp *remote, struct rnicsim_ah_attr address)
{
    struct rnicsim_qp_attr attr = rig_attr(end, remote);

    attr.ah_attr = address;
    attr.port_num = address.port_num;
    CHECK_EQ(driver_connect_qp(end->qp, &attr), 0);
}

/* Sends the first 100 bytes of the end's buffer, and waits for the completion. */
static inline void send_to(struct rig_end *end, struct rnicsim_ah_attr address, uint32_t remote_qpn)
{
    const struct rnicsim_sge sge = rig_sge(end, 0, 100);
    struct rnicsim_send_wr wr = rig_wr(end, RNICSIM_WR_SEND, 0, &sge);

    REQUIRE_EQ(rnicsim_create_ah(end->pd, &address, &wr.wr.ud.ah), 0);
    wr.wr.ud.remote_qpn = remote_qpn;
    wr.wr.ud.remote_qkey = end->rig->options.attr.qkey;
    CHECK_EQ(rig_execute(end, &wr), RNICSIM_WC_SUCCESS);
    CHECK_EQ(rnicsim_destroy_ah(wr.wr.ud.ah), 0);
}

/* Gives a copy of the end another QP and CQ, so that the rig's functions work on those. */
static inline struct rig_end another_end(const struct rig_end *end)
{
    struct rig_end other = *end;

    CHECK_EQ(rnicsim_create_cq(end->device, &(struct rnicsim_cq_init_attr){.cqe = 16}, &other.cq), 0);
    other.qp = rig_create_qp(&other);
    return other;
}
