#include "fabric/address.h"

#include "base/bytes.h"

#define FIRST_RANGE       0xc0000201U /* 192.0.2.1 */
#define FIRST_RANGE_HOSTS 254
#define SECOND_RANGE      0xc6120001U /* 198.18.0.1 */
#define MAC_PREFIX        0x0200

void fabric_host_ipv4(uint32_t host, uint8_t ipv4[4])
{
    store_be32(ipv4, host < FIRST_RANGE_HOSTS ? FIRST_RANGE + host : SECOND_RANGE + host - FIRST_RANGE_HOSTS);
}

void fabric_host_gid(uint32_t host, uint8_t gid[16])
{
    memset(gid, 0, 10);
    store_be16(gid + 10, 0xffff);
    fabric_host_ipv4(host, gid + 12);
}

void fabric_host_mac(uint32_t host, uint8_t mac[6])
{
    store_be16(mac, MAC_PREFIX);
    fabric_host_ipv4(host, mac + 2);
}

bool fabric_host_of_mac(const uint8_t mac[6], uint32_t *host)
{
    uint32_t ipv4 = load_be32(mac + 2);

    if (load_be16(mac) != MAC_PREFIX)
        return false;
    if (ipv4 - FIRST_RANGE < FIRST_RANGE_HOSTS)
        *host = ipv4 - FIRST_RANGE;
    else if (ipv4 - SECOND_RANGE < FABRIC_MAX_HOSTS - FIRST_RANGE_HOSTS)
        *host = ipv4 - SECOND_RANGE + FIRST_RANGE_HOSTS;
    else
        return false;
    return true;
}
