/* Faults on the sender's link. At most one acts on a frame: the earliest added that fires. So a drop and a corruption
 * aimed at one PSN take its first and its second copy. Each fault has a random stream of its own, and a loss draws
 * once for every frame that it matches, even one that another fault took. */
#pragma once

#include "base/observer.h"

enum fault_action {
    FAULT_DROP,
    FAULT_CORRUPT, /* flips one bit that the ICRC covers, in the payload if there is one */
    FAULT_LOSS,    /* drops each matching frame with the probability `rate` */
};

enum fault_match_field {
    FAULT_MATCH_FROM = 1 << 0,
    FAULT_MATCH_CONNECTION = 1 << 1,
    FAULT_MATCH_PSN = 1 << 2,
    FAULT_MATCH_OPCODE = 1 << 3,
};

/* One direction of a connection: the frames that `host` sends to the QP `dest_qp` of the other direction's host. */
struct fault_direction {
    uint32_t host;
    uint32_t dest_qp;
};

/* A frame matches if it agrees in all of `fields`; with none, every frame does. */
struct fault_match {
    uint32_t fields; /* of enum fault_match_field */
    uint32_t from;   /* the sending host */
    struct fault_direction connection[2];
    uint32_t psn;
    uint8_t opcode;
};

#define FAULT_TIMES_ALL UINT64_MAX

struct wire_fault {
    enum fault_action action;
    struct fault_match match;
    uint64_t times; /* how often it may fire; a loss usually has FAULT_TIMES_ALL */
    double rate;    /* FAULT_LOSS only: 0 to 1 */
};

struct fault_tally {
    uint64_t matched; /* frames that matched before the fault was spent; 0 means that it was aimed at nothing */
    uint64_t fired;
};

/* The faults of one fabric. Set `seed` and `observer` in a zeroed set. */
struct fault_set {
    uint64_t seed;
    struct observer *observer;
    struct armed_fault *faults;
    uint32_t count, capacity;
    /* Chains of faults, so that a frame meets only those of its own connection and those that name none. */
    uint32_t *by_direction; /* `capacity` hash buckets */
    uint32_t general;
    bool any_on_connection;
    uint32_t live; /* those not yet spent: while there are none, fault_set_apply() can be skipped */
};

uint32_t fault_set_add(struct fault_set *set, const struct wire_fault *fault);
struct fault_tally fault_set_tally(const struct fault_set *set, uint32_t number);
void fault_set_release(struct fault_set *set);

/* Takes a frame that `host` finishes sending at `time`, and passes on to `onward` whatever survives: the frame itself,
 * or a changed copy if someone else still holds it. */
void fault_set_apply(struct fault_set *set, uint32_t host, struct frame *frame, picos_t time, struct wire_port onward);
