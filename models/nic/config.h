/* A NIC profile: the sizes and cycle costs of the device's blocks. */
#pragma once

#include "pcie/pcie.h"

enum payload_mode {
    PAYLOAD_MOVED,  /* real bytes */
    PAYLOAD_ZEROS,  /* host memory is not touched, but frames are whole: for captures and RTL */
    PAYLOAD_HOLLOW, /* timing only */
};

/* Fields named *_cycles count core clock cycles and are at least 1. The comments give the roce-100g values. */
struct nic_config {
    picos_t clock_period; /* 4000 */
    enum payload_mode payload;
    struct pcie_config pcie; /* 4, 16, 256, 512, 256, 32 KiB, 200 ns, 150 ns */

    struct {
        uint32_t cycles;      /* 2: for each doorbell */
        uint32_t queue_depth; /* 64 */
    } doorbell;

    struct {
        uint32_t slots;           /* 4: commands in service at once */
        uint32_t function_cycles; /* 2500 */
        uint32_t region_cycles;   /* 500 */
        uint32_t cq_cycles;       /* 400 */
        uint32_t srq_cycles;      /* 400 */
        uint32_t qp_cycles;       /* 750: create, modify and destroy */
        uint32_t query_cycles;    /* 250 */
    } firmware;

    struct {
        uint32_t contexts;         /* 2048, at least 16: QP halves, CQs, SRQs and regions held on chip */
        uint32_t translations;     /* 1024, a power of two: lines of 32 page addresses */
        uint32_t misses_in_flight; /* 4 */
    } cache;

    struct {
        uint32_t wqe_cycles;        /* 4: to decode a work request */
        uint32_t packet_cycles;     /* 4: to check keys and issue one packet */
        uint32_t fetch_bytes;       /* 512, 64 to 4096: the most of a ring that one DMA read takes */
        uint32_t wqes_in_flight;    /* 256, at most 16384: for each QP */
        uint32_t window;            /* 2048, at most 2^22: unacknowledged packets for each QP */
        uint32_t ack_request_every; /* 16: packets, within a long message */
        uint32_t buffer; /* 64 KiB, at least 8 KiB: payload on its way to the builder, for requests and for responses */
        uint32_t buffer_packets; /* 64: likewise */
        uint32_t mac_buffer;     /* 12 KiB, at least 9 KiB: built frames that wait for the wire */
        uint32_t mac_cycles;     /* 20: MAC and PHY, outbound */
    } send;

    struct {
        uint32_t mac_cycles;    /* 20: PHY and MAC, inbound */
        uint32_t parser_cycles; /* 6 */
        uint32_t packet_cycles; /* 3: for the transport's checks; a packet also takes a cycle for each 64 bytes */
        uint32_t buffer;        /* 1 MiB, at least 16 KiB: frames that wait; more are dropped */
        uint32_t prefetch;      /* 8: receive requests held on chip for each queue */
        uint32_t ack_cycles;    /* 3: to issue a response packet */
        picos_t ack_holdoff;    /* 200 ns, may be 0: ACKs of one QP that fall due within it become one */
        uint32_t cqe_cycles;    /* 4: to form a completion */
    } receive;
};
