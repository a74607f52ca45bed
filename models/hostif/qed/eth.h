/* The qed byte formats of the Ethernet queues, and their counters. Any bytes are safe. */
#pragma once

#include "context/command.h"
#include "hostif/qed/eth_layout.h"
#include "hostif/qed/ll2.h"
#include "wire/offload.h"

/* `index` is the BD's place in its frame. The first sets `offloads`, and a later one may add to them. */
struct buffer_descriptor qed_decode_eth_bd(const uint8_t bytes[QED_BD_BYTES], unsigned index,
                                           struct offloads *offloads);

void qed_encode_eth_cqe(const struct ethernet_completion *completion, uint8_t cqe[QED_ETH_CQE_BYTES]);
void qed_encode_eth_answer(const struct command *command, uint8_t cqe[QED_ETH_CQE_BYTES]);

struct ll2_producers qed_eth_producers(const struct qed_function *function, uint8_t queue);

uint8_t qed_multicast_bin(const uint8_t mac[MAC_LENGTH]);

void qed_eth_count_sent(struct qed_function *function, uint8_t block, enum mac_kind kind, uint32_t length);
void qed_eth_count_received(struct qed_function *function, uint8_t block, enum mac_kind kind, uint32_t length);
void qed_eth_count_discarded(struct qed_function *function, uint8_t block, enum qed_eth_discard cause);
