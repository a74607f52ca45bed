/* What the parts of the fabric share: a cable, and the end of a frame that does not get through. */
#pragma once

#include "base/observer.h"

#define LINK_MAX_VLAN 4094

/* How every host is plugged in. Through a switch, a frame crosses two cables. */
struct link_config {
    uint64_t bits_per_second;
    picos_t delay;
    enum link_layer layer; /* InfiniBand takes at most FABRIC_MAX_INFINIBAND_HOSTS */
    bool second_port;      /* each host's second port is plugged into a second, separate network like the first */
    uint16_t vlan;         /* Ethernet: unless 0, each port also has its GIDs on the VLAN with this id */
};

/* Takes the frame, which has not been parsed. */
static inline void link_drop(const struct observer *observer, uint32_t sender, struct frame *frame, picos_t time,
                             enum reason reason)
{
    OBSERVE(observer, EVENT_FRAME_DROPPED, .host = sender, .time = time, .frame = frame, .reason = reason);
    frame_release(frame);
}
