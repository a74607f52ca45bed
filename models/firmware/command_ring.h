/* The firmware's side of the command ring. It fetches commands in order and serves several at once, each for its own
 * time, so that they can complete out of order. Those with the same cid keep their order. */
#pragma once

#include "firmware/config.h"
#include "queue/chip.h"

struct command_ring {
    struct block block;
    struct chip *chip;
    struct firmware_config config;
    struct list in_service; /* soonest first */
    uint32_t busy_slots;
    uint16_t posted, fetched;
    bool in_use;
    picos_t fetch_at;
};

void command_ring_init(struct command_ring *ring, struct chip *chip, const struct firmware_config *config);
void command_ring_release(struct command_ring *ring);
void command_ring_doorbell(struct command_ring *ring, uint16_t posted);

/* The event ring may have room again. */
void command_ring_resume(struct command_ring *ring);
