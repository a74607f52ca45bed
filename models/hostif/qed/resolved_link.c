#include "hostif/qed/resolved_link.h"

#include "base/bytes.h"
#include "hostif/qed/extension_layout.h"

#define FIRST_DYNAMIC_PORT 0xc000U

uint16_t qed_default_udp_port(uint32_t qpn, uint32_t dest_qp)
{
    uint64_t mixed = ((uint64_t)qpn + dest_qp) * UINT64_C(0x9e3779b97f4a7c15);

    return (uint16_t)(FIRST_DYNAMIC_PORT | mixed >> 50);
}

void qedx_decode_link(const uint8_t *link, uint16_t default_udp_port, struct pkt_route *route, struct verdict *verdict)
{
    uint16_t udp_port = load_le16(link + QEDX_LINK_UDP_PORT);

    route->encap = (uint8_t)verdict_range(verdict, link[QEDX_LINK_ENCAP], 0, ENCAP_COUNT - 1, "encapsulation");
    route->has_vlan = verdict_range(verdict, link[QEDX_LINK_HAS_VLAN], 0, 1, "VLAN flag");
    route->vlan_tci = load_le16(link + QEDX_LINK_VLAN_TCI);
    route->udp_src_port = udp_port ? udp_port : default_udp_port;
    route->src_lid = load_le16(link + QEDX_LINK_SRC_LID);
    memcpy(route->src_mac, link + QEDX_LINK_SRC_MAC, sizeof route->src_mac);
    memcpy(route->dst_mac, link + QEDX_LINK_DST_MAC, sizeof route->dst_mac);
}

void qedx_encode_link(const struct pkt_route *route, uint8_t *link)
{
    link[QEDX_LINK_ENCAP] = route->encap;
    link[QEDX_LINK_HAS_VLAN] = route->has_vlan;
    store_le16(link + QEDX_LINK_VLAN_TCI, route->vlan_tci);
    store_le16(link + QEDX_LINK_UDP_PORT, route->udp_src_port);
    store_le16(link + QEDX_LINK_SRC_LID, route->src_lid);
    memcpy(link + QEDX_LINK_SRC_MAC, route->src_mac, sizeof route->src_mac);
    memcpy(link + QEDX_LINK_DST_MAC, route->dst_mac, sizeof route->dst_mac);
}
