/* Transmit queues of frames that the host has built: QP 1's and the Ethernet function's. None exists, or costs
 * anything, until it is started. Their bytes move in every payload mode. */
#pragma once

#include "queue/chip.h"

enum raw_client {
    RAW_QP1, /* has one queue at most */
    RAW_ETHERNET,
};

enum reason raw_send_start(struct chip *chip, enum raw_client client, uint32_t cid,
                           const struct raw_queue_attrs *attrs);

/* False if the client has no queue on that cid. */
bool raw_send_stop(struct chip *chip, enum raw_client client, uint32_t cid);
void raw_send_stop_all(struct chip *chip, enum raw_client client);

void raw_send_ring_doorbell(struct chip *chip, const struct doorbell *doorbell);

/* A raw packet has reached the builder. False if its queue has been stopped since. */
bool raw_send_claim_packet(struct chip *chip, const struct packet_tag *tag);
