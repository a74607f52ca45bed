/* Where the payload lies in the frame of an EVENT_FRAME_SENT, found without parsing it. */
#pragma once

#include "base/observer.h"
#include "wire/packet.h"

/* Headers come before `start`, and CRCs from `end` on. The pad counts as payload. */
struct payload_span {
    uint32_t start, end;
};

/* A frame without a descriptor is all headers. */
static inline struct payload_span sent_frame_payload(const struct event *event)
{
    uint32_t length = event->frame->length;

    if (!event->packet)
        return (struct payload_span){length, length};

    uint32_t end = length - (event->frame->link == LINK_INFINIBAND ? 4 + 2 : 4); /* the ICRC, and any VCRC */

    return (struct payload_span){end - ((event->packet->payload_length + 3U) & ~3U), end};
}
