/* Soft-RoCE's recordings: what was asked of each side, how it ended there, and the packets of the connection. */
#pragma once

#include "unit/peer.h"

/* Where Linux leaves the specification, by the names in docs/transport.md. */
enum departure {
    CONFORMS,
    R1_NAK_AFTER_RNR,
    R2_R3_RESUMED_READ,
    R4_LONG_SEND,
};

struct recording {
    const char *name;
    const char *operations; /* in the recording program's words; A is the requester */
    const char *at_a;       /* its completions, or NULL if all succeed and none is an atomic */
    const char *at_b;       /* completions and events, or NULL for none */
    const char *sent_as;    /* the file that also has the lost frames, if not NAME.sent */
    enum departure departure;
    enum rnicsim_qp_type type;                            /* 0 is RC */
    enum rnicsim_mtu mtu;                                 /* 0 is 1024 */
    uint8_t timeout, retry_cnt, rnr_retry, min_rnr_timer; /* 0 is the program's default */
    uint32_t receive_size;                                /* likewise */
    picos_t receives_after;
    bool no_receives, read_only, burst;
    bool foreign_payload; /* from another program, so its bytes are not known */
};

extern const struct recording recordings[];
extern const size_t recording_count;

struct operation {
    enum rnicsim_wr_opcode opcode;
    uint32_t length;
    uint64_t first, second; /* an immediate, or an atomic's operands */
    unsigned flags;
    bool bad_key;
};

#define MAX_OPERATIONS 8

size_t recording_operations(const struct recording *recording, struct operation operations[MAX_OPERATIONS]);

struct recorded_packet {
    struct heard_packet packet; /* its time counts from the first request */
    bool damaged;
};

/* A's requests on its first QP, or B's responses to them; with `lost_too`, as they were sent and not as they arrived.
 * A fifo of struct recorded_packet, which the caller releases. */
struct fifo recording_packets(const struct recording *recording, bool responses, bool lost_too);
