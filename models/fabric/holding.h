/* Frames that are held back so that others overtake them. */
#pragma once

#include "base/list.h"
#include "base/sched.h"
#include "fabric/address.h"

/* Set `sched` and `host_count` in a zeroed one. It has no block and no memory until holding_prepare(). */
struct holding {
    struct sched *sched;
    uint32_t host_count;
    struct block block;
    struct heap deadlines;
    struct list *by_sender;
    uint32_t next_rank;
};

void holding_prepare(struct holding *holding);
void holding_release(struct holding *holding);

/* Takes the frame. It goes on to `onward` behind the last of its overtakers, or else at the deadline. */
void holding_add(struct holding *holding, struct endpoint sender, struct frame *frame, uint32_t overtakers,
                 picos_t deadline, struct wire_port onward);

/* A frame has gone on, with its last bit at `time`. */
void holding_overtake(struct holding *holding, struct endpoint sender, picos_t time);
