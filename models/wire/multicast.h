/* What marks an address as a group's. */
#pragma once

#include <string.h>

#include "wire/layout.h"

#define MULTICAST_QPN       0xffffffU
#define FIRST_MULTICAST_LID 0xc000
#define PERMISSIVE_LID      0xffff

static inline bool lid_is_multicast(uint16_t lid)
{
    return lid >= FIRST_MULTICAST_LID && lid != PERMISSIVE_LID;
}

static inline bool mac_is_multicast(const uint8_t mac[6])
{
    return mac[0] & 1;
}

static inline bool gid_is_ipv4(const uint8_t gid[16])
{
    return !memcmp(gid, "\0\0\0\0\0\0\0\0\0\0\xff\xff", IPV4_IN_GID);
}

/* ff00::/8, or 224.0.0.0/4 mapped into a GID. */
static inline bool gid_is_multicast(const uint8_t gid[16])
{
    return gid[0] == 0xff || (gid_is_ipv4(gid) && gid[IPV4_IN_GID] >> 4 == 0xe);
}

/* As RFC 1112 maps an IPv4 group, and RFC 2464 any other. */
static inline void multicast_mac(const uint8_t gid[16], uint8_t mac[6])
{
    const uint8_t of_ipv4[6] = {0x01, 0x00, 0x5e, gid[13] & 0x7f, gid[14], gid[15]};
    const uint8_t of_ipv6[6] = {0x33, 0x33, gid[12], gid[13], gid[14], gid[15]};

    memcpy(mac, gid_is_ipv4(gid) ? of_ipv4 : of_ipv6, 6);
}
