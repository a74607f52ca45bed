#include "cm/paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "cm/ip.h"

#define PERMISSIVE_LID  0xffffU
#define ECN_BITS        3U
#define REPLY_HOP_LIMIT 255
#define GID_SIZE        16

static bool has_lids(const struct pkt_route *route)
{
    return route->encap == ENCAP_IB_LOCAL || route->encap == ENCAP_IB_GLOBAL;
}

uint8_t cm_ack_timeout(uint8_t ack_delay, uint8_t packet_lifetime)
{
    int round_trip = packet_lifetime + 1;
    int sum = MAX(round_trip, ack_delay) + (abs(round_trip - ack_delay) <= 1);

    return (uint8_t)MIN(sum, CM_MAX_TIME_CODE);
}

bool cm_path_is_valid(const struct cm_path *path)
{
    return path->port && path->route.encap < ENCAP_COUNT && path->packet_lifetime <= CM_MAX_TIME_CODE &&
           path->rate < BIT(6) && path->route.flow_label < BIT(20) && path->route.service_level < BIT(4);
}

struct cm_wire_path cm_path_to_wire(const struct cm_path *path, uint8_t own_ack_delay)
{
    const struct pkt_route *route = &path->route;
    struct cm_wire_path wire = {
        .flow_label = route->flow_label,
        .local_lid = has_lids(route) ? route->src_lid : PERMISSIVE_LID,
        .remote_lid = has_lids(route) ? route->dst_lid : PERMISSIVE_LID,
        .rate = path->rate,
        .traffic_class = route->traffic_class,
        .hop_limit = route->hop_limit,
        .service_level = route->service_level,
        .ack_timeout = cm_ack_timeout(own_ack_delay, path->packet_lifetime),
        .subnet_local = route->encap == ENCAP_IB_LOCAL || route->hop_limit <= 1,
    };

    memcpy(wire.local_gid, route->src_gid, GID_SIZE);
    memcpy(wire.remote_gid, route->dst_gid, GID_SIZE);
    return wire;
}

bool cm_wire_path_is_given(const struct cm_wire_path *wire)
{
    static const uint8_t no_gid[GID_SIZE];

    return wire->local_lid || memcmp(wire->local_gid, no_gid, GID_SIZE) != 0;
}

struct cm_address cm_return_address(const struct cm_address *from)
{
    struct cm_address to = *from;

    memcpy(to.route.src_gid, from->route.dst_gid, GID_SIZE);
    memcpy(to.route.dst_gid, from->route.src_gid, GID_SIZE);
    memcpy(to.route.src_mac, from->route.dst_mac, sizeof to.route.src_mac);
    memcpy(to.route.dst_mac, from->route.src_mac, sizeof to.route.dst_mac);
    to.route.src_lid = from->route.dst_lid;
    to.route.dst_lid = from->route.src_lid;
    to.route.hop_limit = REPLY_HOP_LIMIT;
    if (!has_lids(&to.route))
        to.route.traffic_class &= (uint8_t)~ECN_BITS; /* a mark belongs to the packet that got it */
    return to;
}

struct cm_timed_path cm_path_from_wire(const struct cm_wire_path *wire, const struct cm_address *from)
{
    struct pkt_route route = cm_return_address(from).route;
    uint8_t ack_timeout = (uint8_t)MAX(wire->ack_timeout, 1);

    memcpy(route.src_gid, wire->remote_gid, GID_SIZE);
    memcpy(route.dst_gid, wire->local_gid, GID_SIZE);
    route.flow_label = wire->flow_label;
    route.traffic_class = wire->traffic_class;
    route.hop_limit = wire->hop_limit;
    route.service_level = wire->service_level;
    if (has_lids(&route) && wire->remote_lid != PERMISSIVE_LID)
        route.src_lid = wire->remote_lid;
    if (has_lids(&route) && wire->local_lid != PERMISSIVE_LID)
        route.dst_lid = wire->local_lid;
    if (!has_lids(&route) && wire->flow_label)
        route.udp_src_port = cm_ip_udp_port(wire->flow_label);
    return (struct cm_timed_path){
        .path = {.route = route, .port = from->port, .rate = wire->rate, .packet_lifetime = (uint8_t)(ack_timeout - 1)},
        .ack_timeout = ack_timeout,
    };
}
