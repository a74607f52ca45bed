/* The headers of ordinary Ethernet traffic: IP, TCP, UDP and tunnels. Offsets count from the frame's first byte. Any
 * bytes are safe input. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MAC_LENGTH = 6,
    ETHERTYPE_OFFSET = 12,
    SHORTEST_ETHERNET_FRAME = 60, /* with its padding, without the FCS */
    VLAN_ID_MASK = 0xfff,
    NEXT_HEADER_TCP = 6,
    NEXT_HEADER_GRE = 47,
    TCP_LENGTH = 20,
    GRE_HAS_CHECKSUM = 0x80, /* in its first byte */
};

struct inet_headers {
    uint32_t network, transport;
    uint32_t end;     /* of the IP packet, or of the frame if that comes first */
    uint8_t version;  /* 4 or 6; 0 if there is no whole IP header, and then nothing else is set */
    uint8_t protocol; /* of the header at `transport` */
    uint8_t hop_limit;
    bool fragment;
    bool whole; /* the frame has all the bytes that the IP header counts */
};

enum mac_kind {
    MAC_UNICAST,
    MAC_MULTICAST,
    MAC_BROADCAST,
    MAC_KIND_COUNT
};

enum mac_kind mac_kind_of(const uint8_t mac[MAC_LENGTH]);

/* Looks behind any VLAN tags, and behind IPv6's option headers. */
struct inet_headers inet_find_headers(const uint8_t *frame, uint32_t length);

/* Takes `outer` to be VXLAN, Geneve, GRE or IP in IP, whatever its UDP port. */
struct inet_headers inet_find_tunnelled(const uint8_t *frame, uint32_t length, const struct inet_headers *outer);

/* The source address, with the destination right behind it. */
const uint8_t *inet_addresses(const uint8_t *frame, const struct inet_headers *headers);
uint32_t inet_address_length(const struct inet_headers *headers);

/* Where a whole TCP or UDP packet has its checksum; 0 for anything else. */
uint32_t inet_checksum_offset(const struct inet_headers *headers);

/* Each gives a number to store big-endian, which is 0 if the bytes already hold the right checksum. The second
 * includes the pseudo-header. */
uint16_t inet_checksum(const uint8_t *bytes, uint32_t length);
uint16_t inet_transport_checksum(const uint8_t *frame, const struct inet_headers *headers);
