/* The doorbell queue: the CPU's writes cross PCIe, wait their turn and set an engine going. */
#pragma once

#include "firmware/command_ring.h"

struct doorbells {
    struct block block;
    struct chip *chip;
    struct command_ring *commands;
    struct doorbell_config config;
    struct fifo writes;
    picos_t last_served_at;
};

void doorbells_init(struct doorbells *doorbells, struct chip *chip, struct command_ring *commands,
                    const struct doorbell_config *config);
void doorbells_release(struct doorbells *doorbells);

/* The CPU issues the write at `time`. Returns when it may go on. */
picos_t doorbells_write(struct doorbells *doorbells, picos_t time, uint64_t offset, unsigned size, uint64_t value);
