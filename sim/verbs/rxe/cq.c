/* Completions go from the device's CQ to the program's ring as soon as they land. So it is that ring which overruns. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "verbs/rxe/front.h"

static struct ib_uverbs_wc translate(const struct rnicsim_wc *wc, uint8_t port_num)
{
    struct ib_uverbs_wc entry = {.wr_id = wc->wr_id,
                                 .status = wc->status,
                                 .opcode = wc->opcode,
                                 .vendor_err = wc->vendor_err,
                                 .byte_len = wc->byte_len,
                                 .qp_num = wc->qp_num,
                                 .src_qp = wc->src_qp,
                                 .wc_flags = wc->wc_flags,
                                 .slid = wc->slid,
                                 .port_num = port_num};

    if (wc->wc_flags & RNICSIM_WC_WITH_IMM)
        entry.ex.imm_data = htonl(wc->imm_data);
    else if (wc->wc_flags & RNICSIM_WC_WITH_INV)
        entry.ex.invalidate_rkey = wc->invalidated_rkey;
    return entry;
}

static void deliver(struct rxe_cq *cq, const struct rnicsim_wc *wc)
{
    const struct uverbs_qp *owner = wc->qp_context;
    struct rxe_qp *qp = owner->front;

    if (qp->emptying)
        return;
    /* First, since the program may post again the moment that it sees the completion. */
    rxe_offer_room(qp);
    if (!cq->overrun && shared_ring_unread(&cq->ring) >= cq->ring.capacity) {
        cq->overrun = true;
        uverbs_raise_async(&cq->uverbs->object, RNICSIM_EVENT_CQ_ERR);
    }
    if (cq->overrun) {
        rxe_doom_qp(qp);
        return;
    }

    const struct ib_uverbs_wc entry = translate(wc, owner->qp->attr.port_num);

    shared_ring_put(&cq->ring, &entry, sizeof entry);
}

static void forward(struct rxe_cq *cq)
{
    struct rxe_context *context = rxe_context_of(&cq->uverbs->object);
    struct rnicsim_wc wcs[RXE_BATCH];

    if (!list_linked(&cq->due))
        return;
    list_remove(&cq->due);
    for (int count = RXE_BATCH; count == RXE_BATCH;) {
        count = rnicsim_poll_cq(cq->uverbs->cq, RXE_BATCH, wcs);
        for (int i = 0; i < count && !context->stopped; i++)
            deliver(cq, &wcs[i]);
    }
    clock_memory_changed(cq->uverbs->object.window->process->clock);
}

void rxe_forward_due(struct rxe *rxe)
{
    while (!list_empty(&rxe->due_cqs))
        forward(CONTAINER_OF(rxe->due_cqs.next, struct rxe_cq, due));
}

static void note_landing(void *subject)
{
    struct rxe_cq *cq = subject;
    struct rxe *rxe = rxe_context_of(&cq->uverbs->object)->rxe;

    if (!list_linked(&cq->due))
        list_append(&rxe->due_cqs, &cq->due);
    block_wake(&rxe->forwarder, rxe->forwarder.sched->now + 1);
}

/* The replies to a create and to a resize are alike. */
static int offer_ring(struct ring_file *file, uint32_t cqe, const struct udata *udata, struct shared_ring *ring)
{
    const int error = shared_ring_open(file, cqe, sizeof(struct ib_uverbs_wc), ring);

    if (error)
        return error;

    const struct rxe_create_cq_resp reply = {shared_ring_mapping(ring)};

    return udata_write(udata, &reply, sizeof reply, sizeof reply);
}

int rxe_create_cq(struct uverbs_cq *cq, const struct rnicsim_cq_init_attr *attr, const struct udata *udata)
{
    struct rxe_cq *front = cq->front = must_calloc(1, sizeof *front);
    int error = offer_ring(&rxe_context_of(&cq->object)->file, attr->cqe, udata, &front->ring);

    front->uverbs = cq;
    if (!error)
        error = rnicsim_create_cq(cq->object.context->driver, attr, &cq->cq);
    if (error) {
        rxe_free_cq(cq);
        return error;
    }
    cq->cqe = attr->cqe;
    driver_watch_cq(cq->cq, note_landing, front);
    return 0;
}

/* librxe reads no completion meanwhile, but more may come while the device resizes. */
int rxe_resize_cq(struct uverbs_cq *cq, uint32_t cqe, const struct udata *udata)
{
    struct rxe_cq *front = cq->front;
    struct ring_file *file = &rxe_context_of(&cq->object)->file;
    struct shared_ring ring = {0};

    forward(front);
    if (front->overrun || shared_ring_unread(&front->ring) > cqe)
        return -EINVAL;

    int error = rnicsim_resize_cq(cq->cq, cqe);

    if (!error)
        error = shared_ring_unread(&front->ring) > cqe ? -EINVAL : offer_ring(file, cqe, udata, &ring);
    if (error) {
        shared_ring_close(file, &ring);
        if (rnicsim_cq_capacity(cq->cq) < cq->cqe)
            (void)rnicsim_resize_cq(cq->cq, cq->cqe);
        return error;
    }
    shared_ring_inherit(&ring, &front->ring);
    shared_ring_close(file, &front->ring);
    front->ring = ring;
    cq->cqe = cqe;
    return 0;
}

/* A completion is either in the ring when this returns, or still unread in the eyes of the device, which then
 * notifies. */
int rxe_req_notify_cq(struct uverbs_cq *cq, bool solicited_only)
{
    forward(cq->front);
    return rnicsim_req_notify_cq(cq->cq, solicited_only);
}

void rxe_cq_notified(struct uverbs_cq *cq)
{
    forward(cq->front);
    uverbs_raise_completion(cq);
}

void rxe_free_cq(struct uverbs_cq *cq)
{
    struct rxe_cq *front = cq->front;

    list_remove(&front->due);
    shared_ring_close(&rxe_context_of(&cq->object)->file, &front->ring);
    free(front);
    cq->front = NULL;
}
