#include "queue/receive_queue.h"

#include "hostif/qed/rings.h"
#include "queue/qp_error.h"
#include "queue/srq.h"

struct fetch {
    struct qp *qp;
    struct half_context *half;
};

static void check_doorbell(struct chip *chip, struct qp *qp, const struct half_context *half)
{
    if (qp->receives_posted == qp->receives_checked)
        return;
    if (half->attrs.state == QP_RESET || receive_queue_is_shared(half)) {
        SITE_MISTAKE(&chip->site, REASON_DOORBELL_UNREADY_QUEUE, "receive doorbell for QP 0x%x, which %s",
                     qp_number(qp), half->attrs.state == QP_RESET ? "is in RESET" : "has no receive queue");
        qp->receives_posted = qp->receives_checked;
    }
    qp_check_count(chip, qp, half, "receive", &qp->receives_posted, &qp->receives_checked);
}

static void take_receive(void *taker, const uint8_t *elements, uint64_t position, picos_t ready)
{
    const struct fetch *fetch = taker;
    struct fetched_receive *receive = fifo_push(&fetch->qp->receives);

    (void)position;
    qed_decode_receive(elements, &receive->request);
    receive->arrives = ready;
    receive->cq = fetch->half->cq;
    receive->user = qp_key_user(fetch->half);
    receive->queue = COMPLETES_RECEIVE_QUEUE;
    fetch->half->fetched++;
}

/* Tops the on-chip receives up once half of them are used. */
static enum reason fetch_receives(struct chip *chip, struct qp *qp, struct half_context *half, picos_t ready)
{
    static const struct ring_reader reader = {qed_receive_elements, take_receive,
                                              MAX_RECEIVE_SEGMENTS * QED_ELEMENT_BYTES, QED_ELEMENT_BYTES};
    struct fetch fetch = {qp, half};

    check_doorbell(chip, qp, half);
    if (half->fetched == qp->receives_posted)
        return REASON_NO_RECEIVE;
    if (qp->receives.count > chip->receive.prefetch / 2)
        return REASON_NONE;

    uint32_t count = MIN((uint16_t)(qp->receives_posted - half->fetched), chip->receive.prefetch - qp->receives.count);
    enum reason reason =
        ring_fetch(&half->ring, chip->pcie, &reader, &fetch, count, chip->send.fetch_bytes, chip_now(chip), ready);

    SITE_OBSERVE(&chip->site, EVENT_QUEUE_FETCHED, .qpn = qp_number(qp), .receive = true, .count = half->fetched);
    return reason;
}

static uint32_t prefetch(struct chip *chip, struct list *link)
{
    struct qp *qp = CONTAINER_OF(link, struct qp, prefetch_link);
    picos_t ready = chip_now(chip);
    struct half_context *half = qp_half(chip, qp, QP_RESPONDER, &ready);

    engine_end_turn(&chip->prefetch_engine, link, false);
    /* A fetch that fails here is tried again, and answered for, when a packet needs the receive. */
    if (half && half->attrs.state == QP_ERR)
        receive_queue_flush(chip, qp, half, ready);
    else if (half)
        (void)fetch_receives(chip, qp, half, ready);
    qp_settle(chip, qp);
    return 1;
}

picos_t receive_queue_prefetch_step(struct block *block, picos_t now)
{
    struct chip *chip = CONTAINER_OF(block, struct chip, prefetch_engine.block);

    (void)now;
    return chip_run_engine(chip, &chip->prefetch_engine, NULL, prefetch);
}

enum reason receive_queue_take(struct chip *chip, struct qp *qp, struct half_context *half, uint32_t xrc_srq,
                               picos_t ready)
{
    struct fetched_receive receive;
    enum reason reason;

    if (qp->receives.count)
        return REASON_NONE;
    if (!receive_queue_is_shared(half)) {
        reason = fetch_receives(chip, qp, half, ready);
    } else {
        reason = srq_take(chip, half, half->setup.service == IB_XRC ? xrc_srq : half->setup.srq, &receive, ready);
        if (!reason)
            *(struct fetched_receive *)fifo_push(&qp->receives) = receive;
    }
    if (reason == REASON_BAD_WQE)
        SITE_MISTAKE(&chip->site, reason, "the next receive for QP 0x%x", qp_number(qp));
    return reason;
}

void receive_queue_complete(struct chip *chip, struct qp *qp, struct half_context *half, struct completion *completion,
                            picos_t ready)
{
    const struct fetched_receive *receive = fifo_front(&qp->receives);
    bool own_queue = receive->queue == COMPLETES_RECEIVE_QUEUE;

    completion->queue = receive->queue;
    completion->qp_handle = half->setup.completion_handle;
    completion->srq_wr_id = own_queue ? 0 : receive->request.wr_id;
    completion->count = own_queue ? ++half->finished : receive->srq;
    /* Before the CQE, after which a real driver may reuse the request's place at any moment. */
    if (own_queue)
        SITE_OBSERVE(&chip->site, EVENT_QUEUE_FINISHED, .qpn = qp_number(qp), .receive = true, .count = half->finished);
    qp_complete(chip, qp, receive->cq, completion, time_max(ready, receive->arrives));
    fifo_pop(&qp->receives);
    if (own_queue && completion->status == STATUS_SUCCESS)
        (void)fetch_receives(chip, qp, half, chip_now(chip));
}

void receive_queue_flush(struct chip *chip, struct qp *qp, struct half_context *half, picos_t ready)
{
    struct completion completion = {.status = STATUS_FLUSHED};

    check_doorbell(chip, qp, half);
    if (receive_queue_is_shared(half)) {
        qp_report_failed(chip, qp, true, qp->receives.count != 0, REASON_FLUSHED);
        if (qp->receives.count)
            receive_queue_complete(chip, qp, half, &completion, ready);
    } else if (half->finished != qp->receives_posted) {
        qp_report_failed(chip, qp, true, (uint16_t)(qp->receives_posted - half->finished), REASON_FLUSHED);
        completion.queue = COMPLETES_RECEIVE_QUEUE;
        completion.qp_handle = half->setup.completion_handle;
        completion.count = half->finished = half->fetched = qp->receives_posted;
        SITE_OBSERVE(&chip->site, EVENT_QUEUE_FINISHED, .qpn = qp_number(qp), .receive = true, .count = half->finished);
        qp_complete(chip, qp, half->cq, &completion, ready);
    }
    qp_abandon_responses(chip, qp);
}

uint16_t receive_queue_credits(struct chip *chip, struct qp *qp, const struct half_context *half)
{
    check_doorbell(chip, qp, half);
    return (uint16_t)(qp->receives_posted - half->finished);
}
