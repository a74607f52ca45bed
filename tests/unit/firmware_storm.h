/* What the parts of the storm share: two hosts with connected QPs of every kind, and the commands that made them. */
#pragma once

#include "base/rng.h"
#include "check/ring_checker.h"
#include "driver/objects.h"
#include "driver_log.h"

#define BUFFER_BYTES (1 << 16)
#define MAX_PAUSE    (20 * PICOS_PER_US)
#define QP_KINDS     6
#define ABUSE_KINDS  9

struct side {
    struct rig_end *end;
    struct rnicsim_cq *cqs[2];
    struct rnicsim_srq *srq;
    struct rnicsim_qp *qps[QP_KINDS];
    struct rnicsim_mr *fast, *large;
    struct rnicsim_mw *window;
    struct rnicsim_ah *ah;
};

struct recorded_command {
    uint8_t protocol, opcode;
    uint32_t cid;
    uint8_t data[SPQ_BUFFER_BYTES];
};

struct storm {
    struct rig rig;
    struct rng rng;
    struct side sides[2];
    struct fifo commands; /* of struct recorded_command: all that host a's driver sent, bring-up included */
    struct ring_checker *checker;
    double mutation_rate;
    unsigned completions;
};

static inline uint32_t below(struct storm *storm, uint64_t bound)
{
    return (uint32_t)rng_below(&storm->rng, bound);
}

static inline bool one_in(struct storm *storm, unsigned count)
{
    return below(storm, count) == 0;
}

#define PICK(storm, array) (array)[below(storm, ARRAY_SIZE(array))]

/* The storm must be zeroed, and must not move afterwards. */
void storm_open(struct storm *storm, uint64_t seed);
void storm_close(struct storm *storm);

/* One action: traffic, or one of the kinds of abuse whose bits are set. It lets no time pass. */
void storm_act(struct storm *storm, unsigned enabled);
