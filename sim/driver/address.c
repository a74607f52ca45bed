#include "driver/address.h"

#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/handles.h"
#include "driver/transitions.h"
#include "fabric/address.h"
#include "hostif/qed/resolved_link.h"
#include "wire/multicast.h"

#define DEFAULT_HOP_LIMIT   64
#define IPV4_IN_MAC         2
#define VLAN_PRIORITY_SHIFT 13

static struct endpoint endpoint_at(const struct host *host, uint8_t port_num)
{
    return (struct endpoint){host->site.host, (uint8_t)(port_num - 1)};
}

static int gid_table_length(const struct host *host)
{
    if (host->link_layer == LINK_INFINIBAND)
        return 1;
    return host->vlan ? 2 * RNICSIM_GID_INDEX_VLAN : RNICSIM_GID_INDEX_VLAN;
}

static uint8_t encap_of_gid(const struct host *host, int index)
{
    static const uint8_t encaps[] = {[RNICSIM_GID_INDEX_IPV4] = ENCAP_ROCE_V2_IPV4,
                                     [RNICSIM_GID_INDEX_IPV6] = ENCAP_ROCE_V2_IPV6,
                                     [RNICSIM_GID_INDEX_ROCE_V1] = ENCAP_ROCE_V1};

    return host->link_layer == LINK_INFINIBAND ? ENCAP_IB_GLOBAL : encaps[index % RNICSIM_GID_INDEX_VLAN];
}

int rnicsim_query_port(const struct rnicsim_device *device, uint8_t port_num, struct rnicsim_port_attr *attr)
{
    REFUSE_UNLESS(device, attr);

    const struct host *host = device->host;
    const bool infiniband = host->link_layer == LINK_INFINIBAND;

    if (!port_exists(port_num))
        return -EINVAL;
    *attr = (struct rnicsim_port_attr){.gid_tbl_len = gid_table_length(host),
                                       .lid = infiniband ? endpoint_lid(endpoint_at(host, port_num)) : 0,
                                       .link_layer =
                                           infiniband ? RNICSIM_LINK_LAYER_INFINIBAND : RNICSIM_LINK_LAYER_ETHERNET};
    return 0;
}

int rnicsim_query_gid(const struct rnicsim_device *device, uint8_t port_num, int index, struct rnicsim_gid *gid)
{
    REFUSE_UNLESS(device, gid);

    const struct host *host = device->host;

    if (!port_exists(port_num) || index < 0 || index >= gid_table_length(host))
        return -EINVAL;
    endpoint_gid(endpoint_at(host, port_num), gid_kind_of(encap_of_gid(host, index)), gid->raw);
    return 0;
}

/* In place of the subnet administrator. */
static bool find_lid(struct pkt_route *route)
{
    struct endpoint peer;

    if (route->dst_lid || !endpoint_of_gid(route->dst_gid, &peer))
        return route->dst_lid;
    route->dst_lid = endpoint_lid(peer);
    return true;
}

/* Among simulated hosts, an address says what its MAC is. */
static bool find_mac(const struct host *host, uint8_t port, struct pkt_route *route)
{
    struct endpoint peer;
    uint8_t its_gid[16];

    if (gid_is_ipv4(route->dst_gid) != gid_is_ipv4(route->src_gid))
        return false;
    if (gid_is_multicast(route->dst_gid)) {
        multicast_mac(route->dst_gid, route->dst_mac);
        return true;
    }
    if (host->macs && host->macs->find(host->macs, port, route->dst_gid, route->dst_mac))
        return true;
    if (gid_is_ipv4(route->dst_gid)) { /* every MAC ends with its IPv4 address, so one that no host has can be tried */
        memcpy(route->dst_mac, route->src_mac, IPV4_IN_MAC);
        memcpy(route->dst_mac + IPV4_IN_MAC, route->dst_gid + IPV4_IN_GID, 4);
        return true;
    }
    if (!endpoint_of_gid(route->dst_gid, &peer))
        return false;
    endpoint_mac(peer, route->dst_mac);
    endpoint_gid(peer, gid_kind_of(route->encap), its_gid);
    return !memcmp(its_gid, route->dst_gid, sizeof its_gid);
}

int address_resolve(const struct host *host, uint8_t port_num, const struct rnicsim_ah_attr *address,
                    struct pkt_route *route)
{
    const struct rnicsim_global_route *grh = &address->grh;
    const struct endpoint self = endpoint_at(host, port_num);
    const bool infiniband = host->link_layer == LINK_INFINIBAND;

    if (!port_exists(port_num) || (address->is_global ? grh->sgid_index >= gid_table_length(host) : !infiniband))
        return -EINVAL;
    *route = (struct pkt_route){.encap = ENCAP_IB_LOCAL,
                                .service_level = address->sl,
                                .src_lid = infiniband ? endpoint_lid(self) : 0,
                                .dst_lid = address->dlid};
    if (!address->is_global)
        return 0;
    route->encap = encap_of_gid(host, grh->sgid_index);
    endpoint_gid(self, gid_kind_of(route->encap), route->src_gid);
    memcpy(route->dst_gid, grh->dgid.raw, sizeof route->dst_gid);
    route->flow_label = grh->flow_label;
    route->traffic_class = grh->traffic_class;
    route->hop_limit = grh->hop_limit ? grh->hop_limit : DEFAULT_HOP_LIMIT;
    if (infiniband)
        return find_lid(route) ? 0 : -ENETUNREACH;
    route->has_vlan = grh->sgid_index >= RNICSIM_GID_INDEX_VLAN;
    if (route->has_vlan)
        route->vlan_tci = (uint16_t)(address->sl << VLAN_PRIORITY_SHIFT | host->vlan);
    endpoint_mac(self, route->src_mac);
    return find_mac(host, self.port, route) ? 0 : -ENETUNREACH;
}

void address_store_link(uint8_t *link, const struct pkt_route *route)
{
    qedx_encode_link(route, link);
    memcpy(link + QEDX_LINK_SRC_GID, route->src_gid, sizeof route->src_gid);
}

uint64_t driver_static_rate(uint8_t static_rate)
{
    /* By enum ibv_rate, from 2. */
    static const uint32_t megabits[] = {0,      0,      2500,   10000, 30000, 5000,   20000,  40000,
                                        60000,  80000,  120000, 14000, 56000, 112000, 168000, 25000,
                                        100000, 200000, 300000, 28000, 50000, 400000, 600000};

    return static_rate < ARRAY_SIZE(megabits) ? megabits[static_rate] * UINT64_C(1000000) : 0;
}

int address_packet_delay(uint64_t link_bits_per_second, uint8_t static_rate)
{
    const uint64_t path = driver_static_rate(static_rate);

    if (!path)
        return static_rate ? -EINVAL : 0;
    return path >= link_bits_per_second ? 0 : (int)MIN((link_bits_per_second + path / 2) / path - 1, UINT8_MAX);
}

int rnicsim_create_ah(struct rnicsim_pd *pd, const struct rnicsim_ah_attr *attr, struct rnicsim_ah **ah)
{
    REFUSE_UNLESS(device_of_pd(pd), attr && ah);

    struct pkt_route route;
    const uint8_t port_num = attr->port_num ? attr->port_num : 1;
    int delay = address_packet_delay(pd->device->host->link_rate, attr->static_rate);
    int error =
        delay >= 0 && address_is_valid(attr) ? address_resolve(pd->device->host, port_num, attr, &route) : -EINVAL;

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
    created->port_num = port_num;
    pd->users++;
    list_append(&pd->device->address_handles, &created->link);
    *ah = created;
    return 0;
}

int rnicsim_destroy_ah(struct rnicsim_ah *ah)
{
    REFUSE_UNLESS(ah ? device_of_pd(ah->pd) : NULL, true);
    ah->pd->users--;
    list_remove(&ah->link);
    HANDLE_FREE(ah->pd->device->host, ah);
    return 0;
}
