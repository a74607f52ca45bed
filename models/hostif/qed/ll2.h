/* The qed byte formats of QP 1's queues. Any bytes are safe. */
#pragma once

#include "hostif/qed/function.h"
#include "hostif/qed/ll2_layout.h"
#include "wire/packet.h"

struct buffer_descriptor {
    uint64_t address;
    uint16_t length;
    /* Of a frame's first transmit BD */
    uint8_t count; /* of the frame's BDs; 0 if this is not its first */
    uint8_t port;  /* from 0 */
    bool infiniband, add_ip_checksum, loops_back, discard;
};

struct ll2_producers {
    uint16_t buffers, cqes;
};

static inline struct ll2_producers qed_decode_producers(uint32_t word)
{
    return (struct ll2_producers){(uint16_t)word, (uint16_t)(word >> 16)};
}

struct buffer_descriptor qed_decode_bd(const uint8_t bytes[QED_BD_BYTES]);

/* `length` counts the room for the GRH. */
void qed_encode_ll2_cqe(const struct pkt_desc *packet, uint8_t port, uint32_t length, uint8_t cqe[QED_LL2_CQE_BYTES]);

struct ll2_producers qed_ll2_producers(const struct qed_function *function, uint8_t queue);
void qed_ll2_zero_producers(struct qed_function *function, uint8_t queue);
