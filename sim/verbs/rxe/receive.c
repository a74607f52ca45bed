/* Receives, of a QP or an SRQ. librxe rings no doorbell for them. The preloaded library's wrappers ring the clock's
 * bell instead, but may do so late, so each send also looks at every queue first. */
#include <string.h>

#include "base/util.h"
#include "verbs/rxe/front.h"

struct receive {
    struct rnicsim_recv_wr wr;
    struct rnicsim_sge sges[DRIVER_MAX_SGES];
};

static size_t entry_size(uint32_t max_sge)
{
    return sizeof(struct rxe_recv_wqe) + max_sge * sizeof(struct rxe_sge);
}

int rxe_rq_open(struct rxe_rq *queue, uint32_t capacity)
{
    const int error = shared_ring_open(&queue->context->file, capacity, entry_size(queue->max_sge), &queue->ring);

    if (!error)
        shared_ring_offer_room(&queue->ring, 0);
    return error;
}

static void answer_bell(struct bell *bell, enum bell_kind kind)
{
    struct rxe_rq *queue = CONTAINER_OF(bell, struct rxe_rq, bell);

    if (kind == BELL_RECEIVE)
        rxe_rq_take(queue);
}

void rxe_rq_start(struct rxe_rq *queue, const struct uverbs_object *owner)
{
    queue->bell = (struct bell){.look = answer_bell,
                                .user_handle = owner->async.user_handle,
                                .host = owner->context->driver->host,
                                .qpn = queue->qp ? rnicsim_qp_num(queue->qp->qp) : 0};
    clock_add_bell(owner->window->process->clock, &queue->bell);
    if (queue->ring.capacity)
        list_append(&queue->context->rxe->receive_queues, &queue->link);
}

void rxe_rq_close(struct rxe_rq *queue)
{
    clock_remove_bell(&queue->bell);
    list_remove(&queue->link);
    shared_ring_close(&queue->context->file, &queue->ring);
}

uint32_t rxe_rq_in_use(const struct rxe_rq *queue)
{
    return queue->qp ? queue->qp->qp->rq.pending.count : queue->srq->srq->posted - queue->srq->srq->completed;
}

void rxe_rq_offer_room(struct rxe_rq *queue)
{
    shared_ring_offer_room(&queue->ring, rxe_rq_in_use(queue));
}

/* One that claims too many segments is given none, so that a message which has any bytes fails on it. */
static void take_one(struct rxe_rq *queue, struct receive *receive)
{
    uint8_t bytes[sizeof(struct rxe_recv_wqe) + sizeof receive->sges];
    struct rxe_recv_wqe wqe;

    shared_ring_take(&queue->ring, bytes, entry_size(queue->max_sge));
    memcpy(&wqe, bytes, sizeof wqe);

    const uint32_t count = wqe.dma.num_sge <= queue->max_sge ? wqe.dma.num_sge : 0;

    memcpy(receive->sges, bytes + sizeof wqe, count * sizeof *receive->sges);
    receive->wr = (struct rnicsim_recv_wr){.wr_id = wqe.wr_id, .sg_list = receive->sges, .num_sge = (int)count};
}

static void take_batch(struct rxe_rq *queue, uint32_t count)
{
    struct receive batch[RXE_BATCH];

    for (uint32_t i = 0; i < count; i++) {
        take_one(queue, &batch[i]);
        batch[i].wr.next = i + 1 < count ? &batch[i + 1].wr : NULL;
    }
    /* This fails only in RESET, where librxe posts nothing. */
    if (queue->qp)
        (void)rnicsim_post_recv(queue->qp->qp, &batch[0].wr, NULL);
    else
        (void)rnicsim_post_srq_recv(queue->srq->srq, &batch[0].wr, NULL);
}

void rxe_rq_take(struct rxe_rq *queue)
{
    const uint32_t posted = queue->ring.capacity ? shared_ring_posted(&queue->ring) : 0;
    struct rxe_context *context = queue->context;

    if (!posted || context->stopped || (queue->qp && ((struct rxe_qp *)queue->qp->front)->emptying))
        return;
    for (uint32_t left = posted; left;) {
        const uint32_t room = shared_ring_room(&queue->ring, rxe_rq_in_use(queue));
        const uint32_t count = MIN(MIN(left, room), RXE_BATCH);

        if (!count)
            break;
        take_batch(queue, count);
        left -= count;
    }
    context->rxe->receives_announced = time_max(context->rxe->receives_announced, context->uverbs->driver->host->cpu);
}

void rxe_take_all_receives(struct rxe *rxe)
{
    LIST_FOR_EACH (node, &rxe->receive_queues)
        rxe_rq_take(CONTAINER_OF(node, struct rxe_rq, link));
}
