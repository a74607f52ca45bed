/* The part of a path that a driver resolves, in the extension's format: QEDX_LINK_ in extension_layout.h. */
#pragma once

#include "hostif/verdict.h"
#include "wire/packet.h"

/* The UDP source port for a driver that names none. Both ends of a connection get the same one. */
uint16_t qed_default_udp_port(uint32_t qpn, uint32_t dest_qp);

/* Sets the encapsulation, MACs, VLAN, UDP source port and source LID. */
void qedx_decode_link(const uint8_t *link, uint16_t default_udp_port, struct pkt_route *route, struct verdict *verdict);
void qedx_encode_link(const struct pkt_route *route, uint8_t *link);
