#include "peer.h"

#include <string.h>

#include "wire/builder.h"
#include "wire/parser.h"

#define PATIENCE (100 * PICOS_PER_US)

static void hear(void *receiver, struct frame *frame, picos_t time)
{
    struct peer *peer = receiver;
    struct heard_packet *heard = fifo_push(&peer->heard);
    struct pkt_parsed parsed;

    CHECK_EQ(pkt_parse(frame, &parsed), REASON_NONE);
    CHECK_EQ(pkt_check_crcs(frame, &parsed), REASON_NONE);
    heard->desc = parsed.desc;
    heard->time = time;
    memcpy(heard->payload, frame->bytes + parsed.payload_offset, parsed.desc.payload_length);
    frame_release(frame);
    sched_stop(&peer->rig.world->sched);
}

static void note_reason(struct listener *listener, const struct event *event)
{
    struct peer *peer = CONTAINER_OF(listener, struct peer, listener);

    *(event->kind == EVENT_FRAME_DROPPED ? &peer->dropped : &peer->failed) = event->reason;
}

struct rig_options peer_options(uint32_t psn)
{
    struct rig_options options = rig_defaults();

    options.attr.sq_psn = options.attr.rq_psn = psn;
    options.attr.path_mtu = RNICSIM_MTU_1024;
    return options;
}

void peer_open(struct peer *peer, const struct rig_options *options)
{
    *peer = (struct peer){.device = &peer->rig.a, .heard = FIFO_OF(struct heard_packet)};
    rig_open(&peer->rig, options);
    peer->listener =
        (struct listener){.notify = note_reason, .kinds = EVENT_BIT(EVENT_FRAME_DROPPED) | EVENT_BIT(EVENT_QP_ERROR)};
    observer_add(&peer->rig.world->observer, &peer->listener);
    peer->inbound =
        nic_connect(peer->device->host->nic, 0, peer->device->host->link_rate, (struct wire_port){hear, peer});
}

void peer_close(struct peer *peer)
{
    fifo_release(&peer->heard);
    rig_close(&peer->rig);
}

struct pkt_desc peer_packet(const struct peer *peer, uint8_t opcode, uint32_t psn, uint32_t payload_length)
{
    const struct rig_end *device = peer->device;
    struct pkt_desc desc = {
        .route = {.encap = ENCAP_ROCE_V2_IPV4,
                  .hop_limit = 64,
                  .udp_src_port = 0xc000,
                  .src_gid = {[10] = 0xff, 0xff, 192, 0, 2, 2},
                  .dst_gid = {[10] = 0xff, 0xff, 192, 0, 2, 1},
                  .src_mac = {2, 0, 0, 0, 0, 2},
                  .dst_mac = {2, 0, 0, 0, 0, 1}},
        .opcode = opcode,
        .psn = psn & PSN_MASK,
        .payload_length = (uint16_t)payload_length,
        .ack_request = (opcode_table[opcode].flags & (OPCODE_LAST | OPCODE_RESPONSE)) == OPCODE_LAST,
        .pkey = 0xffff,
        .dest_qp = rnicsim_qp_num(device->qp),
        .syndrome = SYNDROME_ACK,
        .address = device->buffer.addr,
        .rkey = rnicsim_mr_rkey(device->mr),
        .dma_length = payload_length,
        .qkey = peer->rig.options.attr.qkey,
    };

    return desc;
}

void peer_send(struct peer *peer, const struct pkt_desc *desc)
{
    struct frame *frame = frame_alloc(&peer->rig.world->frames, desc->payload_length);

    for (uint32_t i = 0; i < desc->payload_length; i++)
        frame_payload_room(frame)[i] = (uint8_t)(desc->psn + i);
    pkt_build(desc, frame);
    peer_send_frame(peer, frame);
}

void peer_send_frame(struct peer *peer, struct frame *frame)
{
    peer->sent_at = time_max(peer->sent_at, peer->rig.world->sched.now) +
                    time_for_bytes(byte_time_at(peer->device->host->link_rate), frame_wire_bytes(frame));
    peer->inbound.deliver(peer->inbound.receiver, frame, peer->sent_at);
}

void peer_acknowledge(struct peer *peer, uint32_t psn, uint8_t syndrome)
{
    struct pkt_desc ack = peer_packet(peer, IB_ACK, psn, 0);

    ack.syndrome = syndrome;
    peer_send(peer, &ack);
}

static enum reason outcome(struct peer *peer)
{
    peer->dropped = REASON_NONE;
    rig_run_for(&peer->rig, 20 * PICOS_PER_US);
    return peer->dropped;
}

enum reason peer_offer(struct peer *peer, const struct pkt_desc *desc)
{
    peer_send(peer, desc);
    return outcome(peer);
}

enum reason peer_offer_plain(struct peer *peer, uint8_t opcode, uint32_t psn, uint32_t payload_length)
{
    const struct pkt_desc desc = peer_packet(peer, opcode, psn, payload_length);

    return peer_offer(peer, &desc);
}

enum reason peer_offer_ack(struct peer *peer, uint32_t psn, uint8_t syndrome)
{
    peer_acknowledge(peer, psn, syndrome);
    return outcome(peer);
}

struct heard_packet peer_next_within(struct peer *peer, picos_t patience)
{
    struct sched *sched = &peer->rig.world->sched;
    const picos_t limit = sched->now + patience;
    struct heard_packet heard = {.desc.opcode = PEER_NO_PACKET};

    while (!peer->heard.count && sched_run(sched, limit) == SCHED_STOPPED)
        continue;
    if (peer->heard.count) {
        heard = *(struct heard_packet *)fifo_front(&peer->heard);
        fifo_pop(&peer->heard);
    } else {
        sched_advance(sched, limit);
    }
    return heard;
}

struct heard_packet peer_expect(struct peer *peer, uint8_t opcode, uint32_t psn)
{
    const struct heard_packet heard = peer_next_within(peer, PATIENCE);

    CHECK_MSG(heard.desc.opcode == opcode && heard.desc.psn == (psn & PSN_MASK),
              "expected opcode 0x%02x with PSN 0x%x, heard 0x%02x with 0x%x", opcode, psn & PSN_MASK, heard.desc.opcode,
              heard.desc.psn);
    return heard;
}

bool peer_hears_nothing(struct peer *peer)
{
    return peer_next_within(peer, PATIENCE).desc.opcode == PEER_NO_PACKET;
}

int peer_next_event(struct peer *peer)
{
    struct rnicsim_async_event event;

    return rnicsim_get_async_event(peer->device->device, PATIENCE, &event) ? PEER_NO_EVENT : (int)event.event_type;
}

struct rnicsim_wc peer_completes(struct peer *peer, uint64_t wr_id, enum rnicsim_wc_status status)
{
    const struct rnicsim_wc wc = rig_next(peer->device);

    CHECK_MSG(wc.wr_id == wr_id && wc.status == status, "expected request %u with %s, found %u with %s",
              (unsigned)wr_id, rnicsim_wc_status_name(status), (unsigned)wc.wr_id, rnicsim_wc_status_name(wc.status));
    return wc;
}

struct rnicsim_mr *peer_register(struct peer *peer, unsigned access)
{
    const struct rig_end *device = peer->device;
    struct rnicsim_mr *mr = NULL;

    CHECK_EQ(rnicsim_reg_mr(device->pd, device->buffer.addr, device->buffer.length, access, &mr), 0);
    return mr;
}
