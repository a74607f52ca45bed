/* Sorts the connection manager's messages into exchanges: each begins with a REQ that has a new id. */
#pragma once

#include "import/recording.h"

struct exchange {
    struct judge_connection judged; /* as the REQ describes it */
    struct pkt_desc sample;         /* the REQ's headers */
    struct fifo messages;           /* struct cm_heard; whoever takes them releases them */
    uint32_t id;
    uint32_t last_psn[2];
    bool has_sent[2];
    bool accepted;
};

/* Adds to a fifo of struct exchange. False if the message belongs to none, or is past a limit. */
bool exchanges_hear(struct fifo *exchanges, const struct judge_packet *packet, picos_t time);

/* Whether the connection is the one that the exchange set up. */
bool exchange_made(const struct exchange *exchange, const struct judge_connection *connection);
