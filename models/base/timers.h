/* Deadlines. One block serves any number of timers, and sleeps while none runs. */
#pragma once

#include "base/sched.h"

/* Set `fire` and zero the rest. A timer must be stopped before its memory is freed. */
struct timer {
    struct heap_node node;
    picos_t deadline;
    void (*fire)(void *owner, struct timer *timer);
};

struct timers {
    struct block block;
    struct heap running;
    void *owner; /* handed to every `fire` */
};

void timers_init(struct timers *timers, struct sched *sched, picos_t period, void *owner);
void timers_release(struct timers *timers);

/* Starts the timer or moves its deadline, which lies after the present instant. */
void timer_start(struct timers *timers, struct timer *timer, picos_t deadline);

/* Accepts a timer that is not running. */
void timer_stop(struct timers *timers, struct timer *timer);

static inline bool timer_running(const struct timer *timer)
{
    return timer->node.position != 0;
}
