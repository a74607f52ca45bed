/* The checksums of a frame. The two CRCs go on the wire least significant byte first. */
#pragma once

#include <stdint.h>

/* The invariant CRC of a frame whose ICRC belongs at `icrc_offset`, which is no earlier than the end of its BTH. */
uint32_t pkt_icrc(const uint8_t *frame, unsigned encap, uint32_t network_offset, uint32_t icrc_offset);

/* InfiniBand's variant CRC of `length` bytes, from the LRH to the ICRC. */
uint16_t pkt_vcrc(const uint8_t *frame, uint32_t length);

/* Of a 20-byte header, as a number to store big-endian: 0 if the header already holds the right checksum. */
uint16_t pkt_ipv4_checksum(const uint8_t *header);
