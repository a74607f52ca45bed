#include "driver/address.h"

#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/transitions.h"
#include "fabric/address.h"

#define DEFAULT_HOP_LIMIT 64
#define IPV4_IN_GID       12
#define IPV4_IN_MAC       2

int rnicsim_query_gid(const struct rnicsim_device *device, uint8_t port_num, int index, struct rnicsim_gid *gid)
{
    if (port_num < 1 || port_num > NIC_PORTS || index != 0)
        return -EINVAL;
    fabric_host_gid(device->host->site.host, gid->raw);
    return 0;
}

int address_resolve(const struct host *host, const struct rnicsim_ah_attr *address, struct pkt_route *route)
{
    *route = (struct pkt_route){.encap = ENCAP_IB_LOCAL,
                                .service_level = address->sl,
                                .src_lid = (uint16_t)(host->site.host + 1),
                                .dst_lid = address->dlid};
    if (!address->is_global)
        return 0;
    fabric_host_gid(host->site.host, route->src_gid);
    memcpy(route->dst_gid, address->grh.dgid.raw, sizeof route->dst_gid);
    if (memcmp(route->dst_gid, route->src_gid, IPV4_IN_GID) != 0)
        return -ENETUNREACH;
    /* In place of ARP: every MAC ends with its host's IPv4 address. */
    fabric_host_mac(host->site.host, route->src_mac);
    memcpy(route->dst_mac, route->src_mac, IPV4_IN_MAC);
    memcpy(route->dst_mac + IPV4_IN_MAC, route->dst_gid + IPV4_IN_GID, 4);
    route->encap = ENCAP_ROCE_V2_IPV4;
    route->flow_label = address->grh.flow_label;
    route->traffic_class = address->grh.traffic_class;
    route->hop_limit = address->grh.hop_limit ? address->grh.hop_limit : DEFAULT_HOP_LIMIT;
    return 0;
}

void address_store_link(uint8_t *link, const struct pkt_route *route)
{
    link[QEDX_LINK_ENCAP] = route->encap;
    store_le16(link + QEDX_LINK_UDP_PORT, route->udp_src_port);
    store_le16(link + QEDX_LINK_SRC_LID, route->src_lid);
    memcpy(link + QEDX_LINK_SRC_MAC, route->src_mac, sizeof route->src_mac);
    memcpy(link + QEDX_LINK_DST_MAC, route->dst_mac, sizeof route->dst_mac);
    memcpy(link + QEDX_LINK_SRC_GID, route->src_gid, sizeof route->src_gid);
}

int address_packet_delay(uint64_t link_bits_per_second, uint8_t static_rate)
{
    /* By enum ibv_rate, from 2. */
    static const uint32_t megabits[] = {0,      0,      2500,   10000, 30000, 5000,   20000,  40000,
                                        60000,  80000,  120000, 14000, 56000, 112000, 168000, 25000,
                                        100000, 200000, 300000, 28000, 50000, 400000, 600000};

    if (static_rate == 0)
        return 0;
    if (static_rate >= ARRAY_SIZE(megabits) || !megabits[static_rate])
        return -EINVAL;

    uint64_t path = megabits[static_rate] * UINT64_C(1000000);

    return path >= link_bits_per_second ? 0 : (int)MIN((link_bits_per_second + path / 2) / path - 1, UINT8_MAX);
}

int rnicsim_create_ah(struct rnicsim_pd *pd, const struct rnicsim_ah_attr *attr, struct rnicsim_ah **ah)
{
    struct pkt_route route;
    int delay = address_packet_delay(pd->device->host->link_rate, attr->static_rate);
    int error = delay >= 0 && address_is_valid(attr) ? address_resolve(pd->device->host, attr, &route) : -EINVAL;

    if (error)
        return error;

    struct rnicsim_ah *created = must_calloc(1, sizeof *created);
    uint8_t *header = created->header;

    header[QEDX_DATAGRAM_PACKET_DELAY] = (uint8_t)delay;
    header[QEDX_DATAGRAM_SERVICE_LEVEL] = route.service_level;
    address_store_link(header + QEDX_DATAGRAM_LINK, &route);
    memcpy(header + QEDX_DATAGRAM_DST_GID, route.dst_gid, sizeof route.dst_gid);
    store_le32(header + QEDX_DATAGRAM_FLOW_LABEL, route.flow_label);
    store_le16(header + QEDX_DATAGRAM_DST_LID, route.dst_lid);
    header[QEDX_DATAGRAM_TRAFFIC_CLASS] = route.traffic_class;
    header[QEDX_DATAGRAM_HOP_LIMIT] = route.hop_limit;
    created->pd = pd;
    pd->users++;
    list_append(&pd->device->address_handles, &created->link);
    *ah = created;
    return 0;
}

int rnicsim_destroy_ah(struct rnicsim_ah *ah)
{
    ah->pd->users--;
    list_remove(&ah->link);
    free(ah);
    return 0;
}
