/* QP 1: a receive queue for the management datagrams that reach the port, and a transmit queue for frames that the host
 * has built. Neither exists, or costs anything, until it is started. Their bytes move in every payload mode. */
#pragma once

#include "queue/chip.h"
#include "wire/parser.h"

#define QP1_NUMBER 1U

/* A stop that names another cid than the start did is for some other queue, and does nothing. */
enum reason qp1_start_receiving(struct chip *chip, uint32_t cid, const struct qp1_queue_attrs *attrs);
enum reason qp1_start_sending(struct chip *chip, uint32_t cid, const struct qp1_queue_attrs *attrs);
void qp1_stop_receiving(struct chip *chip, uint32_t cid);
void qp1_stop_sending(struct chip *chip, uint32_t cid);

/* Whatever their cids. */
void qp1_forget_receives(struct chip *chip);
void qp1_forget_sends(struct chip *chip);

/* Returns why the packet was discarded, if it was. The caller keeps the frame. */
enum reason qp1_receive(struct chip *chip, const struct frame *frame, const struct pkt_parsed *parsed, uint8_t port,
                        picos_t ready);

void qp1_ring_doorbell(struct chip *chip, const struct doorbell *doorbell);

/* A raw packet has reached the builder. False if its queue has been stopped since. */
bool qp1_claim_packet(struct chip *chip, const struct packet_tag *tag);
