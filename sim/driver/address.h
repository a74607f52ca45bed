/* From a verbs address to what the device needs to know of a path. */
#pragma once

#include "driver/objects.h"
#include "hostif/qed/extension_layout.h"
#include "wire/packet.h"

/* The only entry of the P_Key table, at every index. */
#define DEFAULT_PKEY 0xffff

struct rnicsim_ah {
    struct list link;
    struct rnicsim_pd *pd;
    uint8_t port_num;
    uint8_t header[QEDX_DATAGRAM_PAYLOAD]; /* a datagram request, with only the address filled in */
};

/* -EINVAL if the port has no such source address; -ENETUNREACH if the destination cannot be reached from it. */
int address_resolve(const struct host *host, uint8_t port_num, const struct rnicsim_ah_attr *address,
                    struct pkt_route *route);

/* Writes a route as the extension's QEDX_LINK_ fields. */
void address_store_link(uint8_t *link, const struct pkt_route *route);

/* The silence after each packet, in multiples of its duration, that slows a link to an ibv_rate; or -EINVAL. */
int address_packet_delay(uint64_t link_bits_per_second, uint8_t static_rate);
