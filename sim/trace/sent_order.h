/* Shows every frame as its sender put it on the wire, in order of first bit and then of host and port: the order in
 * which captures number them. Frames are reported up to a cycle early, so each waits as a copy until time has passed.
 */
#pragma once

#include "base/observer.h"
#include "base/sched.h"

struct sent_order {
    struct listener listener;
    struct observer *observer;
    const struct sched *sched;
    /* The copy is the callee's to change, until it returns. A hollow frame's payload is zeros. */
    void (*show)(struct sent_order *order, struct frame *copy, picos_t time, uint8_t port);
    struct heap waiting;
    struct waiting_frame *spares;
    struct frame_pool copies;
};

/* Takes one that is zeroed but for `show`. The scheduler and the observer are borrowed until it stops. */
void sent_order_start(struct sent_order *order, const struct sched *sched, struct observer *observer);

/* Shows the frames that started before now. */
void sent_order_catch_up(struct sent_order *order);

/* Shows the frames that still wait, and releases everything. */
void sent_order_stop(struct sent_order *order);
