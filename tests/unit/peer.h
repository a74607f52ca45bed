/* A fixture: the rig's host a, with a script in place of its peer. The test writes that peer's packets by hand and
 * reads the device's answers, so the transport is judged against the specification and not against itself. */
#pragma once

#include "rig.h"
#include "wire/opcode.h"
#include "wire/packet.h"

#define PEER_NO_PACKET 0xff /* the opcode that peer_next() gives if the device stays silent */
#define PEER_NO_EVENT  (-1)

/* AETH syndromes, written out here so that they do not come from the code under test. */
enum {
    SYNDROME_ACK = 0x1f, /* without a credit count */
    SYNDROME_RNR = 0x20, /* plus a timer code */
    SYNDROME_SEQUENCE = 0x60,
    SYNDROME_INVALID = 0x61,
    SYNDROME_ACCESS = 0x62,
    SYNDROME_OPERATION = 0x63,
};

struct heard_packet {
    struct pkt_desc desc;
    picos_t time; /* of its last bit, at the device's port */
    uint8_t payload[4096];
};

struct peer {
    struct rig rig;
    struct rig_end *device;
    struct wire_port inbound;
    struct fifo heard;
    picos_t sent_at; /* when the last bit of the script's latest packet reached the device */
    struct listener listener;
    enum reason dropped, failed; /* why the device last dropped a frame, and last failed a QP */
};

/* The rig's defaults at MTU 1024, with both directions starting at `psn`. */
struct rig_options peer_options(uint32_t psn);

/* NULL means the rig's defaults. The peer must not move afterwards. */
void peer_open(struct peer *peer, const struct rig_options *options);
void peer_close(struct peer *peer);

/* A well-addressed packet for the device's QP. An RDMA request aims at the start of its buffer. */
struct pkt_desc peer_packet(const struct peer *peer, uint8_t opcode, uint32_t psn, uint32_t payload_length);

/* Byte i of the payload is the low byte of `psn` + i. Packets sent together arrive back to back. */
void peer_send(struct peer *peer, const struct pkt_desc *desc);
void peer_send_frame(struct peer *peer, struct frame *frame); /* takes it */
void peer_acknowledge(struct peer *peer, uint32_t psn, uint8_t syndrome);

/* Each sends a packet and lets 20 us pass. Returns why the device dropped it, if it did. Answers wait to be heard. */
enum reason peer_offer(struct peer *peer, const struct pkt_desc *desc);
enum reason peer_offer_plain(struct peer *peer, uint8_t opcode, uint32_t psn, uint32_t payload_length);
enum reason peer_offer_ack(struct peer *peer, uint32_t psn, uint8_t syndrome);

/* Runs until the device sends a packet, for at most `patience`. */
struct heard_packet peer_next_within(struct peer *peer, picos_t patience);

/* These wait for up to 100 us. The first checks the next packet's opcode and PSN, and returns it. */
struct heard_packet peer_expect(struct peer *peer, uint8_t opcode, uint32_t psn);
bool peer_hears_nothing(struct peer *peer);

/* The device's next asynchronous event (enum rnicsim_event_type), or PEER_NO_EVENT. */
int peer_next_event(struct peer *peer);

/* Checks the device's next completion, and returns it. */
struct rnicsim_wc peer_completes(struct peer *peer, uint64_t wr_id, enum rnicsim_wc_status status);

/* Another region over the whole of the device's buffer. */
struct rnicsim_mr *peer_register(struct peer *peer, unsigned access);
