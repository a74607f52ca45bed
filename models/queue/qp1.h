/* QP 1's receive queue, for the management datagrams that reach the port; raw_send.h has its transmit queue. It does
 * not exist, or cost anything, until it is started. Its bytes move in every payload mode. */
#pragma once

#include "queue/chip.h"
#include "wire/parser.h"

#define QP1_NUMBER 1U

/* A stop that names another cid than the start did is for some other queue, and does nothing. */
enum reason qp1_start_receiving(struct chip *chip, uint32_t cid, const struct raw_queue_attrs *attrs);
void qp1_stop_receiving(struct chip *chip, uint32_t cid);

/* Whatever its cid. */
void qp1_forget_receives(struct chip *chip);

/* Returns why the packet was discarded, if it was. The caller keeps the frame. */
enum reason qp1_receive(struct chip *chip, const struct frame *frame, const struct pkt_parsed *parsed, uint8_t port,
                        picos_t ready);
