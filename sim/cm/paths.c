/* Between IP addresses, the CM's paths and the verbs' addresses. */
#include <errno.h>

#include "cm/agent.h"
#include "driver/address.h"
#include "fabric/address.h"
#include "wire/inet.h"
#include "wire/multicast.h"

struct cm_ip_address ip_address_of(const struct rnicsim_cm_addr *addr)
{
    struct cm_ip_address address = {.port = addr->port};

    memcpy(address.ip, addr->ip.raw, sizeof address.ip);
    return address;
}

struct cm_ip_flow flow_of(const struct rnicsim_cm_id *id)
{
    return (struct cm_ip_flow){id->space, ip_address_of(&id->local), ip_address_of(&id->peer)};
}

void path_select_vlan(struct host *host, const struct cm_path *path)
{
    if (host->macs && path->route.has_vlan)
        host->vlan = path->route.vlan_tci & VLAN_ID_MASK;
}

struct rnicsim_ah_attr path_address(const struct cm_path *path)
{
    static const uint8_t indices[ENCAP_COUNT] = {[ENCAP_ROCE_V2_IPV4] = RNICSIM_GID_INDEX_IPV4,
                                                 [ENCAP_ROCE_V2_IPV6] = RNICSIM_GID_INDEX_IPV6,
                                                 [ENCAP_ROCE_V1] = RNICSIM_GID_INDEX_ROCE_V1};
    const struct pkt_route *route = &path->route;
    struct rnicsim_ah_attr address = {
        .grh = {.flow_label = route->flow_label,
                .sgid_index = (uint8_t)(indices[route->encap] + (route->has_vlan ? RNICSIM_GID_INDEX_VLAN : 0)),
                .hop_limit = route->hop_limit,
                .traffic_class = route->traffic_class},
        .dlid = route->dst_lid,
        .sl = route->service_level,
        .is_global = route->encap != ENCAP_IB_LOCAL,
        .port_num = path->port};

    memcpy(address.grh.dgid.raw, route->dst_gid, sizeof route->dst_gid);
    return address;
}

/* Completes a path that has its encapsulation, VLAN and qualities of service. */
static int lay_path(const struct rnicsim_cm_id *id, uint8_t own_port, struct endpoint peer, struct cm_path *path)
{
    const uint8_t encap = path->route.encap;

    path->port = (uint8_t)(own_port + 1);
    path->route.dst_lid = 0;
    endpoint_gid(peer, gid_kind_of(encap), path->route.dst_gid);

    struct rnicsim_ah_attr address = path_address(path);

    address.is_global = true; /* a REQ has GIDs even if its packets will not */

    const int error = address_resolve(id->agent->host, path->port, &address, &path->route);

    path->route.encap = encap;
    path->route.udp_src_port = cm_ip_udp_port(path->route.flow_label);
    if (encap == ENCAP_IB_LOCAL)
        path->route.hop_limit = 0;
    return error;
}

static uint8_t encap_for(const struct rnicsim_cm_id *id)
{
    if (id->agent->host->link_layer == LINK_INFINIBAND)
        return id->wants_grh ? ENCAP_IB_GLOBAL : ENCAP_IB_LOCAL;
    if (id->options.roce_v1)
        return ENCAP_ROCE_V1;
    return gid_is_ipv4(id->peer.ip.raw) ? ENCAP_ROCE_V2_IPV4 : ENCAP_ROCE_V2_IPV6;
}

int path_primary(const struct rnicsim_cm_id *id, struct cm_path *path)
{
    const struct cm_ip_flow flow = flow_of(id);
    const uint8_t encap = encap_for(id);
    const bool over_udp = encap == ENCAP_ROCE_V2_IPV4 || encap == ENCAP_ROCE_V2_IPV6;
    struct endpoint self, peer;

    if (!endpoint_of_gid(id->local.ip.raw, &self) || !endpoint_of_gid(id->peer.ip.raw, &peer))
        return -ENETUNREACH;
    *path = (struct cm_path){.route = {.encap = encap,
                                       .flow_label = over_udp ? cm_ip_flow_label(&flow) : 0,
                                       .traffic_class = id->options.tos,
                                       .service_level = id->options.sl,
                                       .has_vlan = id->options.vlan},
                             .packet_lifetime = id->options.packet_lifetime};
    return lay_path(id, self.port, peer, path);
}

int path_alternate(const struct rnicsim_cm_id *id, const struct cm_path *primary, struct cm_path *path)
{
    struct endpoint peer;

    if (id->qp && !id->qp->uses_block)
        return -EOPNOTSUPP;
    if (!endpoint_of_gid(primary->route.dst_gid, &peer))
        return -ENETUNREACH;
    peer.port = !peer.port;
    *path = *primary;
    return lay_path(id, primary->port == 1, peer, path);
}

bool path_resolve(void *agent, struct cm_path *path, bool alternate)
{
    struct host *host = ((struct agent *)agent)->host;
    struct pkt_route resolved;
    struct endpoint self;

    if (!endpoint_of_gid(path->route.src_gid, &self) || self.host != host->site.host)
        return false;
    path->port = (uint8_t)(self.port + 1);
    path_select_vlan(host, path);

    const struct rnicsim_ah_attr address = path_address(path);

    if (address_resolve(host, path->port, &address, &resolved))
        return false;
    if (alternate) {
        memcpy(path->route.src_mac, resolved.src_mac, sizeof resolved.src_mac);
        memcpy(path->route.dst_mac, resolved.dst_mac, sizeof resolved.dst_mac);
    }
    return true;
}
