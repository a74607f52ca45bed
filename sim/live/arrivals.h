/* Frames that a wire port has been handed ahead of their time, soonest first. The queue owns them. */
#pragma once

#include "base/fifo.h"
#include "base/frame.h"

struct arriving_frame {
    struct frame *frame;
    picos_t time;
    void *receiver;
};

#define ARRIVALS_EMPTY FIFO_OF(struct arriving_frame)

void arrivals_add(struct fifo *arrivals, struct arriving_frame arrival);

/* TIME_NEVER if there is none. */
picos_t arrivals_next(const struct fifo *arrivals);
struct arriving_frame arrivals_take(struct fifo *arrivals);
void arrivals_release(struct fifo *arrivals);
