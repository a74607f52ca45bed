/* What rnicsim and the agent in a guest say to each other, over one virtio port. Both are always of the same build. */
#pragma once

#include <stdint.h>

/* So much can be written to a pipe that has room, without blocking. */
#define MESSAGE_MAX_BYTES 4096

enum message_kind {
    /* To the guest */
    MESSAGE_START,
    MESSAGE_INPUT, /* an empty one ends the input */
    /* From the guest */
    MESSAGE_UP,
    MESSAGE_SETTLED, /* the command waits for something, as a server does once it listens */
    MESSAGE_OUTPUT,
    MESSAGE_ERROR_OUTPUT,
    MESSAGE_ENDED, /* one byte: the status, as a shell gives it */
};

struct message_header {
    uint16_t kind, length;
};

struct message {
    struct message_header header;
    uint8_t bytes[MESSAGE_MAX_BYTES];
};
