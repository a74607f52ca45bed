/* The Ethernet function: one vport with its filters and receive queues; raw_send.h has its transmit queues. It does not
 * exist, or cost anything, until the vport is started. Its bytes move in every payload mode. */
#pragma once

#include "queue/chip.h"

#define ETHERNET_PORT 0U

/* Any other command does nothing. */
enum reason ethernet_execute(struct chip *chip, const struct command *command, struct command_result *result,
                             picos_t ready);

/* Stops the vport and every queue, if there are any. */
void ethernet_forget(struct chip *chip);

/* Needs a started vport. Returns why the frame was discarded, if it was. The caller keeps the frame. */
enum reason ethernet_receive(struct chip *chip, const struct frame *frame, picos_t ready);
