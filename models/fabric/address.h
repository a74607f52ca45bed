/* The addresses of host number n (from 0), in network order.
 * IPv4: 192.0.2.(n+1) for the first 254 hosts, then 198.18.0.1 onwards (the benchmarking range of RFC 2544).
 * MAC: the locally administered prefix 02:00, then the IPv4 address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FABRIC_MAX_HOSTS 65536

void fabric_host_ipv4(uint32_t host, uint8_t ipv4[4]);
void fabric_host_gid(uint32_t host, uint8_t gid[16]); /* ::ffff:a.b.c.d */
void fabric_host_mac(uint32_t host, uint8_t mac[6]);

/* False if no host number has this address. */
bool fabric_host_of_mac(const uint8_t mac[6], uint32_t *host);
