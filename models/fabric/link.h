/* What the parts of the fabric share: a cable, and the end of a frame that does not get through. */
#pragma once

#include "base/observer.h"

/* One cable. Through a switch, a frame crosses two. */
struct link_config {
    uint64_t bits_per_second;
    picos_t delay;
};

/* Takes the frame. `packet` is NULL unless the frame has been parsed. */
static inline void link_drop(const struct observer *observer, uint32_t sender, struct frame *frame,
                             const struct pkt_desc *packet, picos_t time, enum reason reason)
{
    OBSERVE(observer, EVENT_FRAME_DROPPED, .host = sender, .time = time, .frame = frame, .packet = packet,
            .reason = reason);
    frame_release(frame);
}
