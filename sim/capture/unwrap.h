/* Takes off what taps, mirrors and tunnels put round a frame. VLAN tags, padding and an FCS are left to the judge. */
#pragma once

#include "judge/judge.h"

enum wrapping {
    WRAPPING_ERSPAN,
    WRAPPING_GRE,
    WRAPPING_VXLAN,
    WRAPPING_COUNT
};

#define WRAPPING_BIT(wrapping) (1U << (wrapping))

const char *wrapping_name(enum wrapping wrapping);

/* What the wrappings say besides. */
struct unwrapped {
    unsigned wrappings;
    uint32_t lost_before; /* frames that the capturing card dropped */
};

/* Link types go by libpcap's numbers or by those in files. NULL for one that cannot be read. */
const char *link_type_name(int link_type);

/* Takes a frame as its record has it, and narrows it to the innermost one; `link` is set, and the tap may
 * be refined. One that cannot hold RDMA may be left with no bytes. */
struct unwrapped unwrap(int link_type, struct judge_frame *frame);
