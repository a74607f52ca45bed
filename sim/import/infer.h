/* The stages of recording_infer(), in their order. */
#pragma once

#include "import/recording.h"

void infer_handshake(struct recording *recording, struct connection *connection);

/* Marks the stray packets, and divides the rest into passes. */
void infer_passes(struct recording *recording, struct flow *flow);
void infer_operations(struct recording *recording, struct flow *flow);

/* Why each pass ended. It also learns the timeout, and whether the capture shows lost frames. */
void infer_endings(struct recording *recording, struct flow *flow);
void infer_failure(struct recording *recording, struct flow *flow);
void infer_losses(struct recording *recording, struct flow *flow);

/* When each operation completed, and so how they overlapped. */
void infer_completions(struct flow *flow);

/* The PSNs that a request takes. */
int32_t request_psns(const struct flow *flow, const struct heard *packet);

/* NULL if none has that PSN. */
struct operation *operation_at(const struct flow *flow, int32_t psn);

static inline struct heard *flow_packet(const struct flow *flow, uint32_t index)
{
    return fifo_at(&flow->packets, index);
}

static inline struct pass *flow_last_pass(const struct flow *flow)
{
    return flow->passes.count ? fifo_at(&flow->passes, flow->passes.count - 1) : NULL;
}

static inline bool operation_takes_receive(const struct operation *operation)
{
    return operation->flags & (OPCODE_SEND | OPCODE_IMM);
}

static inline bool operation_is_answered_with_data(const struct operation *operation)
{
    return operation && operation->flags & (OPCODE_READ | OPCODE_ATOMIC);
}
