/* Hand-made traffic between hosts A and B, fed to a judge. */
#pragma once

#include "base/frame.h"
#include "judge/judge.h"
#include "wire/opcode.h"

#define QP_OF_A 0x11
#define QP_OF_B 0x22

struct judge_bench {
    struct judge *judge;
    struct frame_pool pool;
    uint64_t frames, closed, merged;
    int64_t time_ns;
    uint32_t snap_length; /* 0 for none */
    char found[1024];     /* such as "3 psn_gap, 5 bad_length!": all but notes, with a mark on violations */
    char text[4096];      /* of every finding, while they fit */
};

void judge_bench_open(struct judge_bench *bench, bool sees_everything);
const char *judge_bench_close(struct judge_bench *bench); /* returns `found` */

/* A request goes from A to B, a response from B to A. */
struct pkt_desc judge_bench_packet(uint8_t opcode, uint32_t psn, uint16_t length);

/* Each frame comes 3 us after the last. */
void judge_bench_feed(struct judge_bench *bench, struct frame *frame); /* and releases it */
void judge_bench_send(struct judge_bench *bench, const struct pkt_desc *packet, uint8_t fill);
void judge_bench_cm(struct judge_bench *bench, bool from_a, const struct cm_message *message);

/* REQ and REP, for an MTU of 1024. */
void judge_bench_connect(struct judge_bench *bench, uint32_t id, uint32_t psn_of_a, uint32_t psn_of_b);
