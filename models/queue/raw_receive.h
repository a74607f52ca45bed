/* The rings of a queue that receives whole frames or datagrams, QP 1's or an Ethernet one: buffer descriptors in linked
 * pages, and CQEs behind a page list. The host's producers are in a register, which the caller reads. */
#pragma once

#include "hostif/qed/ll2.h"
#include "queue/chip.h"
#include "queue/ring.h"

struct buffer_cursor {
    uint64_t page;
    uint16_t used; /* the links count too */
};

struct raw_receive_queue {
    struct raw_queue_attrs attrs;
    struct ring cqes;
    struct buffer_cursor buffers;
    uint32_t cid;
    uint16_t cqes_written;
    uint8_t bd_bytes;
};

void raw_receive_init(struct chip *chip, struct raw_receive_queue *queue, uint32_t cid,
                      const struct raw_queue_attrs *attrs, uint8_t bd_bytes);

/* Reads the next BD, following a link if need be, and leaves it unused. It must have a free CQE to go with it. */
enum reason raw_receive_peek(struct chip *chip, struct raw_receive_queue *queue, struct ll2_producers posted,
                             struct buffer_descriptor *buffer, picos_t *ready);

/* Writes the next CQE and announces it. False if its page list cannot be read. */
bool raw_receive_complete(struct chip *chip, struct raw_receive_queue *queue, const uint8_t cqe[QED_LL2_CQE_BYTES],
                          picos_t ready);
