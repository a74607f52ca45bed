/* A user's program that drives hosts from outside the scheduler, through the public library. It is told of each wait,
 * so that it can refuse one, bring memory up to date after it and notice a hang. Scenarios have none. */
#pragma once

#include "base/time.h"

struct host;

struct program {
    picos_t time_limit; /* a wait that reaches it halts the scheduler */
    /* 0, or the error with which any verb, or a wait, fails at once. */
    int (*may_call)(struct program *program);
    int (*may_wait)(struct program *program);
    void (*waited)(struct program *program, int error);
    /* A poll has found nothing: lets some time pass. 0, or the error that the poll returns. */
    int (*found_nothing)(struct program *program, struct host *host);
};
