#include "live/arrivals.h"

static struct arriving_frame *at(const struct fifo *arrivals, uint32_t index)
{
    return fifo_at(arrivals, index);
}

void arrivals_add(struct fifo *arrivals, struct arriving_frame arrival)
{
    uint32_t index = arrivals->count;

    for (fifo_push(arrivals); index && at(arrivals, index - 1)->time > arrival.time; index--)
        *at(arrivals, index) = *at(arrivals, index - 1);
    *at(arrivals, index) = arrival;
}

picos_t arrivals_next(const struct fifo *arrivals)
{
    return arrivals->count ? at(arrivals, 0)->time : TIME_NEVER;
}

struct arriving_frame arrivals_take(struct fifo *arrivals)
{
    const struct arriving_frame soonest = *at(arrivals, 0);

    fifo_pop(arrivals);
    return soonest;
}

void arrivals_release(struct fifo *arrivals)
{
    while (arrivals->count)
        frame_release(arrivals_take(arrivals).frame);
    fifo_release(arrivals);
}
