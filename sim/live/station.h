/* The frames, other than RDMA, that a simulated host's Ethernet port sends. It has its addresses on every VLAN.
 * Any bytes are safe input. Addresses are in network order, and IPv4 is ::ffff:a.b.c.d. */
#pragma once

#include "fabric/address.h"

struct neighbour {
    uint8_t ip[16], mac[6];
};

/* Who sent an ARP or IP frame. False for any other, and for one whose sender has no address yet. */
bool station_sender(const struct frame *frame, struct neighbour *sender);

/* Each fills `out`, which has room for FRAME_MAX_PAYLOAD bytes, and returns the length. */

/* To an ARP request, a neighbour solicitation, an echo request or a TCP SYN. 0 if the frame calls for no answer. */
uint32_t station_answer(struct endpoint station, const struct frame *frame, uint8_t *out);

/* An ARP request or a neighbour solicitation, tagged unless `vlan` is 0. */
uint32_t station_ask(struct endpoint station, const uint8_t ip[16], uint16_t vlan, uint8_t *out);
