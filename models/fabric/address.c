#include "fabric/address.h"

#include "base/bytes.h"
#include "wire/multicast.h"

#define FIRST_RANGE_HOSTS 254
#define MAC_PREFIX        0x0200
#define IPV6_PREFIX       UINT64_C(0x20010db800000000) /* plus the port */
#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)
#define LIDS_PER_PORT     (FABRIC_MAX_INFINIBAND_HOSTS + 1)

/* Documentation ranges first, then the halves of the benchmarking range of RFC 2544. */
static const uint32_t first_range[FABRIC_MAX_PORTS] = {0xc0000201, 0xc6336401};
static const uint32_t second_range[FABRIC_MAX_PORTS] = {0xc6120001, 0xc6130001};

static uint32_t ipv4_of(struct endpoint endpoint)
{
    return endpoint.host < FIRST_RANGE_HOSTS ? first_range[endpoint.port] + endpoint.host
                                             : second_range[endpoint.port] + endpoint.host - FIRST_RANGE_HOSTS;
}

static bool endpoint_of_ipv4(uint32_t ipv4, struct endpoint *endpoint)
{
    for (uint8_t port = 0; port < FABRIC_MAX_PORTS; port++) {
        if (ipv4 - first_range[port] < FIRST_RANGE_HOSTS)
            *endpoint = (struct endpoint){ipv4 - first_range[port], port};
        else if (ipv4 - second_range[port] < FABRIC_MAX_HOSTS - FIRST_RANGE_HOSTS)
            *endpoint = (struct endpoint){ipv4 - second_range[port] + FIRST_RANGE_HOSTS, port};
        else
            continue;
        return true;
    }
    return false;
}

enum gid_kind gid_kind_of(unsigned encap)
{
    return encap == ENCAP_ROCE_V2_IPV4 ? GID_IPV4 : encap == ENCAP_ROCE_V2_IPV6 ? GID_IPV6 : GID_LINK_LOCAL;
}

void endpoint_mac(struct endpoint endpoint, uint8_t mac[6])
{
    store_be16(mac, MAC_PREFIX);
    store_be32(mac + 2, ipv4_of(endpoint));
}

void endpoint_gid(struct endpoint endpoint, enum gid_kind kind, uint8_t gid[16])
{
    const uint64_t ipv4 = ipv4_of(endpoint);

    switch (kind) {
    case GID_IPV4:
        store_be64(gid, 0);
        store_be64(gid + 8, UINT64_C(0xffff) << 32 | ipv4);
        break;
    case GID_IPV6:
        store_be64(gid, IPV6_PREFIX + endpoint.port);
        store_be64(gid + 8, endpoint.host + 1);
        break;
    case GID_LINK_LOCAL: /* EUI-64 inverts the MAC's "local" bit, and puts ff:fe in its middle */
        store_be64(gid, LINK_LOCAL_PREFIX);
        store_be64(gid + 8, ipv4 >> 24 << 40 | UINT64_C(0xfffe) << 24 | (ipv4 & 0xffffff));
        break;
    }
}

uint16_t endpoint_lid(struct endpoint endpoint)
{
    return (uint16_t)(endpoint.port * (uint32_t)LIDS_PER_PORT + endpoint.host + 1);
}

bool endpoint_of_mac(const uint8_t mac[6], struct endpoint *endpoint)
{
    return load_be16(mac) == MAC_PREFIX && endpoint_of_ipv4(load_be32(mac + 2), endpoint);
}

bool endpoint_of_gid(const uint8_t gid[16], struct endpoint *endpoint)
{
    const uint64_t prefix = load_be64(gid), suffix = load_be64(gid + 8);

    if (gid_is_ipv4(gid))
        return endpoint_of_ipv4((uint32_t)suffix, endpoint);
    if (prefix == LINK_LOCAL_PREFIX)
        return !load_be16(gid + 8) && load_be16(gid + 11) == 0xfffe &&
               endpoint_of_ipv4((uint32_t)gid[10] << 24 | (suffix & 0xffffff), endpoint);
    if (prefix - IPV6_PREFIX >= FABRIC_MAX_PORTS || suffix - 1 >= FABRIC_MAX_HOSTS)
        return false;
    *endpoint = (struct endpoint){(uint32_t)suffix - 1, (uint8_t)(prefix - IPV6_PREFIX)};
    return true;
}

bool endpoint_of_lid(uint16_t lid, struct endpoint *endpoint)
{
    if (lid >= FIRST_MULTICAST_LID || lid % LIDS_PER_PORT == 0)
        return false;
    *endpoint = (struct endpoint){(uint32_t)lid % LIDS_PER_PORT - 1, (uint8_t)(lid / LIDS_PER_PORT)};
    return true;
}

/* Either kind of destination lies within a frame's first six bytes. */
static bool has_destination(const struct frame *frame)
{
    return frame->length >= 6;
}

bool frame_destination(const struct frame *frame, struct endpoint *endpoint)
{
    return has_destination(frame) &&
           (frame->link == LINK_INFINIBAND ? endpoint_of_lid(load_be16(frame->bytes + 2), endpoint)
                                           : endpoint_of_mac(frame->bytes, endpoint));
}

bool frame_is_multicast(const struct frame *frame)
{
    return has_destination(frame) && (frame->link == LINK_INFINIBAND ? lid_is_multicast(load_be16(frame->bytes + 2))
                                                                     : mac_is_multicast(frame->bytes));
}

void fabric_host_gid(uint32_t host, uint8_t gid[16])
{
    endpoint_gid((struct endpoint){host, 0}, GID_IPV4, gid);
}

void fabric_host_mac(uint32_t host, uint8_t mac[6])
{
    endpoint_mac((struct endpoint){host, 0}, mac);
}

bool fabric_host_of_mac(const uint8_t mac[6], uint32_t *host)
{
    struct endpoint endpoint;

    if (!endpoint_of_mac(mac, &endpoint))
        return false;
    *host = endpoint.host;
    return true;
}
