/* The requester. requester.c turns work requests into packets; acks.c takes the responses and recovers from loss. */
#pragma once

#include "queue/payload.h"
#include "transport/ib/path.h"

#define RNR_RETRY_FOR_EVER 7

/* For a new context, and whenever the send PSN is set. */
void requester_start_at(struct qp *qp, struct requester_context *requester, uint32_t psn);
void requester_reload_retries(struct requester_context *requester);

/* The send engine's step. */
picos_t requester_step(struct block *block, picos_t now);

/* A request packet goes on the wire at `time`. */
void requester_packet_sent(struct chip *chip, const struct packet_tag *tag, picos_t time);

/* Returns why the response was of no use, if it was not. */
enum reason requester_receive(struct chip *chip, struct qp *qp, const struct inbound_packet *packet, picos_t ready);

/* Completes the oldest requests for as long as nothing of them is unacknowledged, and notes when SQD has drained. */
void requester_retire(struct chip *chip, struct qp *qp, struct requester_context *requester, picos_t ready);

/* Fails the oldest request, and with it a reliable QP. An unreliable one enters SQE. */
void requester_fail(struct chip *chip, struct qp *qp, struct requester_context *requester,
                    enum completion_status status, enum reason reason, picos_t ready);

/* Whether the request's answer carries data, so that no ACK can complete it. */
static inline bool work_awaits_data(const struct work_request *request)
{
    return request->op == WORK_READ || request->op == WORK_COMPARE_SWAP || request->op == WORK_FETCH_ADD;
}

static inline bool work_takes_receive(const struct work_request *request)
{
    return request->op == WORK_SEND || (request->op == WORK_WRITE && (request->flags & WORK_WITH_IMMEDIATE));
}

static inline struct buffer_list work_buffers(const struct half_context *half, const struct work_request *request)
{
    return (struct buffer_list){request->segments, request->segment_count, qp_key_user(half),
                                work_awaits_data(request) ? ACCESS_LOCAL_WRITE : ACCESS_LOCAL_READ};
}
