/* The transmit path: the arbiter between requests and responses, the packet builder, and a MAC for each port. */
#pragma once

#include "nic/receiver.h"
#include "wire/builder.h"

struct mac {
    struct wire_port wire; /* zero without a cable */
    struct fifo frames;    /* in the builder, or waiting for the wire */
    uint32_t bytes;
    picos_t wire_free;
};

struct transmitter {
    struct block block;
    struct chip *chip;
    struct receiver *loopback;
    struct builder_tap *tap;
    struct fifo unfinished; /* of struct frame *: started at the tap */
    uint64_t finished;
    struct mac macs[NIC_PORTS];
    picos_t builder_free;
    bool responses_first;
};

void transmitter_init(struct transmitter *transmitter, struct chip *chip, struct receiver *loopback);
void transmitter_release(struct transmitter *transmitter);
