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

void peer_open(struct peer *peer, const struct rig_options *options)
{
    *peer = (struct peer){.device = &peer->rig.a, .heard = FIFO_OF(struct heard_packet)};
    rig_open(&peer->rig, options);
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
        .syndrome = 0x1f,
        .address = device->buffer.addr,
        .rkey = rnicsim_mr_rkey(device->mr),
        .dma_length = payload_length,
        .qkey = peer->rig.options.attr.qkey,
    };

    return desc;
}

void peer_send(struct peer *peer, const struct pkt_desc *desc)
{
    struct world *world = peer->rig.world;
    struct frame *frame = frame_alloc(&world->frames, desc->payload_length);

    for (uint32_t i = 0; i < desc->payload_length; i++)
        frame_payload_room(frame)[i] = (uint8_t)(desc->psn + i);
    pkt_build(desc, frame);
    peer->sent_at = time_max(peer->sent_at, world->sched.now) +
                    time_for_bytes(byte_time_at(peer->device->host->link_rate), frame_wire_bytes(frame));
    peer->inbound.deliver(peer->inbound.receiver, frame, peer->sent_at);
}

void peer_acknowledge(struct peer *peer, uint32_t psn, uint8_t syndrome)
{
    struct pkt_desc ack = peer_packet(peer, IB_ACK, psn, 0);

    ack.syndrome = syndrome;
    peer_send(peer, &ack);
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
