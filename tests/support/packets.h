/* Packets for tests that need some traffic between numbered hosts, whatever it says. */
#pragma once

#include "base/frame.h"
#include "wire/packet.h"

/* An RC SEND ONLY over RoCEv2 and IPv4, to QP 0x11 with PSN 0. Its headers take 54 bytes and its ICRC 4. */
struct pkt_desc test_packet(uint32_t from_host, uint32_t to_host, uint16_t payload_length);

/* Builds it round a payload of `fill` bytes. */
struct frame *test_frame(struct frame_pool *pool, const struct pkt_desc *packet, uint8_t fill, bool hollow);
