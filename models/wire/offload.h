/* What a NIC does to a frame that its host has built: checksums, a VLAN tag and TCP segmentation. Any bytes are safe.
 * A checksum is left out if the frame lacks the header for it. */
#pragma once

#include "wire/inet.h"

struct offloads {
    uint16_t vlan_tci;
    uint16_t mss;
    bool insert_vlan, segment;
    bool ip_checksum, transport_checksum; /* in a tunnel, those of the inner packet */
    bool tunnel, outer_ip_checksum, outer_transport_checksum;
};

/* Turns one frame of the host's, whose bytes it borrows, into one or more for the wire. A zeroed job is done. */
struct offload_job {
    struct offloads offloads;
    const uint8_t *bytes;
    uint32_t length;
    uint32_t header_length; /* what each segment repeats */
    uint32_t position, segments;
    struct inet_headers outer, inner;
};

/* False, and the job is done, if the frame is to be segmented but is not TCP with a payload, or the MSS is 0. The
 * frame has at least an Ethernet header. */
bool offload_begin(struct offload_job *job, const struct offloads *offloads, const uint8_t *bytes, uint32_t length);

/* 0 when the job is done. No frame is longer than the first. */
uint32_t offload_next_length(const struct offload_job *job);
void offload_write_next(struct offload_job *job, uint8_t *frame);
