/* The addresses of host number n, in network order. Hosts and ports count from 0 here; verbs counts ports from 1.
 *
 *                      first port                          second port
 *     IPv4, n < 254    192.0.2.(n+1)                       198.51.100.(n+1)
 *     IPv4, others     198.18.0.1 onwards                  198.19.0.1 onwards
 *     IPv6             2001:db8::(n+1)                     2001:db8:0:1::(n+1)
 *     LID              n+1                                 0x6000 + n+1
 *     MAC              02:00, then the IPv4 address
 *     link-local GID   fe80::, then the MAC's EUI-64: for RoCEv1 and InfiniBand */
#pragma once

#include "base/frame.h"

#define FABRIC_MAX_HOSTS            65536
#define FABRIC_MAX_INFINIBAND_HOSTS 0x5fff /* both ports' LIDs must fit below the multicast range */
#define FABRIC_MAX_PORTS            2

struct endpoint {
    uint32_t host;
    uint8_t port;
};

enum gid_kind {
    GID_IPV4, /* ::ffff:a.b.c.d */
    GID_IPV6,
    GID_LINK_LOCAL,
};

/* The kind that an enum pkt_encap carries. */
enum gid_kind gid_kind_of(unsigned encap);

void endpoint_mac(struct endpoint endpoint, uint8_t mac[6]);
void endpoint_gid(struct endpoint endpoint, enum gid_kind kind, uint8_t gid[16]);
uint16_t endpoint_lid(struct endpoint endpoint);

/* Each is false if no host number has this address. */
bool endpoint_of_mac(const uint8_t mac[6], struct endpoint *endpoint);
bool endpoint_of_gid(const uint8_t gid[16], struct endpoint *endpoint);
bool endpoint_of_lid(uint16_t lid, struct endpoint *endpoint);

/* By the frame's destination MAC or LID. */
bool frame_destination(const struct frame *frame, struct endpoint *endpoint);
bool frame_is_multicast(const struct frame *frame);

/* The same for a host's first port. */
void fabric_host_gid(uint32_t host, uint8_t gid[16]); /* GID_IPV4 */
void fabric_host_mac(uint32_t host, uint8_t mac[6]);

/* The host that has this address on either port. */
bool fabric_host_of_mac(const uint8_t mac[6], uint32_t *host);
