#include "queue/srq.h"

#include "hostif/qed/register_layout.h"
#include "hostif/qed/rings.h"

/* Linux gives an SRQ only 64 bytes, too few for a whole `struct ring`. */
struct srq_context {
    uint64_t page_list, page_address;
    uint64_t producers_address;
    uint32_t position;
    uint16_t page_count;
    uint8_t page_shift;
    bool page_known;
    uint32_t posted; /* as last read */
    uint32_t taken;
    uint32_t limit; /* 0 while not armed */
    struct cq_binding cq;
    uint16_t pd, xrc_domain;
    bool xrc, privileged;
};

_Static_assert(sizeof(struct srq_context) <= QED_SRQ_RECORD_BYTES, "an SRQ's context must fit its record");

static struct ring unpack_ring(const struct srq_context *srq)
{
    return (struct ring){
        .attrs = {.pages = {.address = srq->page_list, .page_shift = srq->page_shift}, .page_count = srq->page_count},
        .position = srq->position,
        .page = srq->position >> srq->page_shift,
        .page_address = srq->page_address,
        .page_known = srq->page_known,
    };
}

static void pack_ring(struct srq_context *srq, const struct ring *ring)
{
    srq->page_list = ring->attrs.pages.address;
    srq->page_shift = ring->attrs.pages.page_shift;
    srq->page_count = (uint16_t)ring->attrs.page_count;
    srq->position = (uint32_t)ring->position;
    srq->page_address = ring->page_address;
    srq->page_known = ring->page_known;
}

enum reason srq_create(struct chip *chip, uint32_t id, const struct srq_attrs *attrs, picos_t *ready)
{
    struct cq_binding cq = {0};
    struct ring ring = {0};

    if (context_exists(&chip->contexts, CONTEXT_SRQ, id))
        return REASON_OBJECT_EXISTS;
    if (attrs->xrc && !cq_bind(chip, attrs->cq, &cq, ready))
        return REASON_CQ_GONE;

    struct srq_context *srq = context_create(&chip->contexts, CONTEXT_SRQ, id, sizeof *srq);

    if (!srq)
        return REASON_CONTEXT_UNMAPPED;
    ring_init(&ring, chip->pcie, &attrs->ring, chip_now(chip));
    pack_ring(srq, &ring);
    srq->producers_address = attrs->producers_address;
    srq->posted = srq->taken = counter_start(chip->site.faults, WRAP_SRQ);
    srq->limit = attrs->limit;
    srq->cq = cq;
    srq->pd = attrs->pd;
    srq->xrc_domain = attrs->xrc_domain;
    srq->xrc = attrs->xrc;
    srq->privileged = attrs->privileged;
    if (context_write_back(&chip->contexts, CONTEXT_SRQ, id, ready))
        return REASON_NONE;
    context_erase(&chip->contexts, CONTEXT_SRQ, id);
    return REASON_DMA_FAILED;
}

enum reason srq_set_limit(struct chip *chip, uint32_t id, uint32_t limit, picos_t *ready)
{
    struct srq_context *srq = context_edit(&chip->contexts, CONTEXT_SRQ, id, ready);

    if (!srq)
        return REASON_OBJECT_MISSING;
    srq->limit = limit;
    return REASON_NONE;
}

enum reason srq_destroy(struct chip *chip, uint32_t id)
{
    if (!context_exists(&chip->contexts, CONTEXT_SRQ, id))
        return REASON_OBJECT_MISSING;
    context_erase(&chip->contexts, CONTEXT_SRQ, id);
    return REASON_NONE;
}

static bool serves(const struct srq_context *srq, const struct half_context *responder)
{
    if (responder->setup.service == IB_XRC)
        return srq && srq->xrc && srq->xrc_domain == responder->setup.xrc_domain;
    return srq && !srq->xrc;
}

bool srq_xrc_pd(struct chip *chip, const struct half_context *responder, uint32_t id, uint16_t *pd, picos_t *ready)
{
    const struct srq_context *srq = context_read(&chip->contexts, CONTEXT_SRQ, id, ready);

    if (!serves(srq, responder))
        return false;
    *pd = srq->pd;
    return true;
}

static enum reason read_producer(struct chip *chip, uint32_t id, struct srq_context *srq, picos_t *ready)
{
    uint8_t producers[QED_SRQ_PRODUCERS_BYTES];

    if (!pcie_read(chip->pcie, srq->producers_address, producers, sizeof producers, DMA_WQE, ready))
        return pcie_refusal(chip->pcie);

    uint32_t posted = qed_decode_srq_producers(producers);

    if (posted - srq->taken > ((uint64_t)srq->page_count << srq->page_shift) / QED_ELEMENT_BYTES) {
        SITE_MISTAKE(&chip->site, REASON_DOORBELL_PAST_END, "the producer of SRQ %u counts %u requests, with %u taken",
                     id, posted, srq->taken);
        return REASON_DOORBELL_PAST_END;
    }
    srq->posted = posted;
    return REASON_NONE;
}

static void take_receive(void *taker, const uint8_t *elements, uint64_t position, picos_t ready)
{
    struct fetched_receive *receive = taker;

    (void)position;
    qed_decode_srq(elements, &receive->request);
    receive->arrives = ready;
}

enum reason srq_take(struct chip *chip, const struct half_context *responder, uint32_t id,
                     struct fetched_receive *receive, picos_t ready)
{
    static const struct ring_reader reader = {qed_srq_elements, take_receive,
                                              (1 + MAX_RECEIVE_SEGMENTS) * QED_ELEMENT_BYTES, 0};
    struct srq_context *srq = context_edit(&chip->contexts, CONTEXT_SRQ, id, &ready);
    enum reason reason = REASON_NONE;

    if (!serves(srq, responder))
        return REASON_OBJECT_MISSING;
    if (srq->posted - srq->taken <= srq->limit)
        reason = read_producer(chip, id, srq, &ready);
    if (!reason && srq->posted == srq->taken)
        reason = REASON_NO_RECEIVE;
    if (reason)
        return reason;

    struct ring ring = unpack_ring(srq);

    reason = ring_fetch(&ring, chip->pcie, &reader, receive, 1, chip->send.fetch_bytes, chip_now(chip), ready);
    pack_ring(srq, &ring);
    if (reason)
        return reason;
    receive->cq = srq->xrc ? srq->cq : responder->cq;
    receive->user = (struct key_user){srq->pd, srq->xrc ? srq->privileged : responder->setup.privileged};
    receive->srq = (uint16_t)id;
    receive->queue = srq->xrc ? COMPLETES_XRC_SRQ : COMPLETES_SRQ;
    if (srq->posted - ++srq->taken < srq->limit) {
        srq->limit = 0;
        notify_async(&chip->notifier, ASYNC_SRQ_LIMIT, id, ready);
    }
    return REASON_NONE;
}
