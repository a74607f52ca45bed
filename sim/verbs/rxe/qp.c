/* A QP's two rings, through its life. */
#include <stdlib.h>

#include "base/util.h"
#include "verbs/rxe/front.h"

static int offer_rings(struct rxe_context *context, struct rxe_qp *qp, const struct udata *udata)
{
    const struct rnicsim_qp_cap *cap = &qp->uverbs->cap;
    int error = shared_ring_open(&context->file, cap->max_send_wr, rxe_send_entry_size(cap), &qp->sends);

    if (!error && !qp->uverbs->srq)
        error = rxe_rq_open(&qp->receives, cap->max_recv_wr);
    if (error)
        return error;
    shared_ring_offer_room(&qp->sends, 0);

    const struct rxe_create_qp_resp reply = {.rq_mi = shared_ring_mapping(&qp->receives.ring),
                                             .sq_mi = shared_ring_mapping(&qp->sends)};

    return udata_write(udata, &reply, sizeof reply, sizeof reply);
}

int rxe_create_qp(struct uverbs_qp *qp, const struct rnicsim_qp_init_attr *attr, const struct udata *udata)
{
    struct rxe_context *context = rxe_context_of(&qp->object);
    struct rxe_qp *front = qp->front = must_calloc(1, sizeof *front);
    struct rnicsim_qp_init_attr raised = *attr;

    /* Inline data reaches the driver as one segment, and an atomic write as inline data. */
    qp->cap.max_inline_data = raised.cap.max_inline_data = MAX(attr->cap.max_inline_data, RXE_ATOMIC_BYTES);
    qp->cap.max_send_sge = raised.cap.max_send_sge = MAX(attr->cap.max_send_sge, 1);
    *front =
        (struct rxe_qp){.uverbs = qp, .receives = {.context = context, .qp = qp, .max_sge = attr->cap.max_recv_sge}};

    int error = offer_rings(context, front, udata);

    if (!error)
        error = rnicsim_create_qp(qp->pd->pd, &raised, &qp->qp);
    if (error)
        rxe_free_qp(qp);
    else
        rxe_rq_start(&front->receives, &qp->object);
    return error;
}

static struct rxe_rq *receives_of(struct rxe_qp *qp)
{
    return qp->uverbs->srq ? qp->uverbs->srq->front : &qp->receives;
}

void rxe_offer_room(struct rxe_qp *qp)
{
    shared_ring_offer_room(&qp->sends, qp->uverbs->qp->sq.pending.count);
    rxe_rq_offer_room(receives_of(qp));
}

int rxe_modify_qp(struct uverbs_qp *qp, const struct rnicsim_qp_attr *attr, unsigned mask)
{
    struct rxe_qp *front = qp->front;
    const bool resets = mask & RNICSIM_QP_STATE && attr->qp_state == RNICSIM_QPS_RESET;

    /* A message may be on its way already, and this change may let it in. */
    rxe_rq_take(receives_of(front));
    front->emptying = resets;

    const int error = rnicsim_modify_qp(qp->qp, attr, mask);

    front->emptying = false;
    if (resets && !error) {
        list_remove(&front->doomed);
        shared_ring_discard_posted(&front->sends);
        if (!qp->srq)
            shared_ring_discard_posted(&front->receives.ring);
    }
    rxe_offer_room(front);
    rxe_forward_due(rxe_context_of(&qp->object)->rxe);
    return error;
}

int rxe_destroy_qp(struct uverbs_qp *qp)
{
    struct rxe_qp *front = qp->front;

    front->emptying = true;

    const int error = rnicsim_destroy_qp(qp->qp);

    front->emptying = !error;
    if (qp->srq)
        rxe_rq_offer_room(qp->srq->front);
    return error;
}

void rxe_free_qp(struct uverbs_qp *qp)
{
    struct rxe_context *context = rxe_context_of(&qp->object);
    struct rxe_qp *front = qp->front;

    list_remove(&front->doomed);
    shared_ring_close(&context->file, &front->sends);
    rxe_rq_close(&front->receives);
    free(front);
    qp->front = NULL;
}

void rxe_doom_qp(struct rxe_qp *qp)
{
    struct rxe_context *context = rxe_context_of(&qp->uverbs->object);

    if (list_linked(&qp->doomed) || qp->uverbs->qp->attr.qp_state == RNICSIM_QPS_ERR)
        return;
    list_append(&context->doomed_qps, &qp->doomed);
    chores_add(context->uverbs->driver->host->chores, &context->dooming);
}

/* A QP stays in the list while it moves, so that its own flushes do not doom it again. */
void rxe_fail_doomed_qps(struct chore *dooming)
{
    struct list *doomed = &CONTAINER_OF(dooming, struct rxe_context, dooming)->doomed_qps;

    while (!list_empty(doomed)) {
        struct rxe_qp *qp = CONTAINER_OF(doomed->next, struct rxe_qp, doomed);

        if (!rnicsim_modify_qp(qp->uverbs->qp, &(struct rnicsim_qp_attr){.qp_state = RNICSIM_QPS_ERR},
                               RNICSIM_QP_STATE))
            uverbs_raise_async(&qp->uverbs->object, RNICSIM_EVENT_QP_FATAL);
        list_remove(&qp->doomed);
    }
}
