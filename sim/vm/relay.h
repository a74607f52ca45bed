/* The host's end of the talk with a guest's agent. A slow reader of our output holds the command up, and never the
 * simulation. The scheduler's run is not stopped from here: the owner looks at the fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "live/loop.h"
#include "vm/message.h"

struct relay {
    bool up, started, settled, ended;
    bool garbled;     /* the guest sent something that is no message */
    int status;       /* of the command, once it has ended */
    int output_error; /* an errno from writing its output, or 0 */

    struct loop *loop;
    const char *prefix;
    struct watch port, input, output;
    struct message incoming, outgoing;
    size_t received, written; /* of `incoming`: with its header, and without */
    size_t sent, to_send;
    bool input_ended;
    char line[MESSAGE_MAX_BYTES];
    size_t line_length;
};

/* Takes the socket. With an empty prefix the command has this process's three streams. Otherwise its input is empty,
 * and each line of its output goes to standard error after the prefix, which is borrowed. */
void relay_open(struct relay *relay, struct loop *loop, int socket, const char *prefix);
void relay_close(struct relay *relay);

/* Starts the command. The guest must be up. */
void relay_start(struct relay *relay);

/* Whether all that the guest said has been dealt with, and it can say no more. */
bool relay_exhausted(const struct relay *relay);
