/* How a verb blocks: by running the scheduler until something it waits for has happened. */
#pragma once

#include "host/host.h"

struct waiter {
    struct host *host;
    bool asleep;
};

/* When a wait of `timeout` that begins now ends; TIME_NEVER if that is beyond the end of time. */
picos_t waiter_deadline(const struct waiter *waiter, picos_t timeout);

/* Asks `done` at first and after each waiter_wake(), so that waiting costs no events. Returns 0, -ETIMEDOUT,
 * -ECANCELED if the scheduler is halted, or -EDEADLK if it falls idle with no deadline. `done` may be NULL. */
int waiter_sleep(struct waiter *waiter, bool (*done)(void *subject), void *subject, picos_t deadline);

/* The same for a wait in which no command is under way, so that the simulation's chores can run meanwhile. */
int waiter_idle(struct waiter *waiter, bool (*done)(void *subject), void *subject, picos_t deadline);

/* Returns at once if `done` is true; else waits idly for `timeout`, or with 0 lets a poll's time pass. */
int waiter_await(struct waiter *waiter, bool (*done)(void *subject), void *subject, picos_t timeout);

/* 0, or the error with which a wait would fail at once. */
static inline int waiter_refusal(const struct waiter *waiter)
{
    struct program *program = waiter->host->program;

    return program ? program->may_wait(program) : 0;
}

/* After a look that found nothing, so that a program that spins lets time pass. 0, or the error to return. */
static inline int waiter_found_nothing(const struct waiter *waiter)
{
    struct program *program = waiter->host->program;

    return program ? program->found_nothing(program, waiter->host) : 0;
}

static inline void waiter_wake(const struct waiter *waiter)
{
    if (waiter->asleep)
        sched_stop(waiter->host->site.sched);
}
