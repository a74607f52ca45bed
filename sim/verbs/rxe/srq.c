/* The device cannot resize an SRQ. So each is made as large as can be, in memory that costs nothing until it is used,
 * and the program's ring alone has the size that was asked for. */
#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "verbs/rxe/front.h"

int rxe_create_srq(struct uverbs_srq *srq, struct rnicsim_pd *pd, struct rnicsim_srq_init_attr *attr,
                   const struct udata *udata)
{
    if (attr->xrcd)
        return -EOPNOTSUPP;

    struct rxe_context *context = rxe_context_of(&srq->object);
    struct rxe_rq *queue = srq->front = must_calloc(1, sizeof *queue);
    struct rnicsim_srq_init_attr largest = *attr;

    *queue = (struct rxe_rq){.context = context, .srq = srq, .max_sge = attr->attr.max_sge};
    largest.attr.max_wr = DRIVER_MAX_WRS;

    int error = rxe_rq_open(queue, attr->attr.max_wr);
    const struct rxe_create_srq_resp reply = {.mi = shared_ring_mapping(&queue->ring)};

    if (!error)
        error = udata_write(udata, &reply, sizeof reply, sizeof reply.mi);
    if (!error)
        error = rnicsim_create_srq(pd, &largest, &srq->srq);
    if (error)
        rxe_free_srq(srq);
    else
        rxe_rq_start(queue, &srq->object);
    return error;
}

/* Tells the program where to map a ring of another size. */
static int offer_ring(struct rxe_rq *queue, uint32_t max_wr, const struct udata *udata)
{
    struct rxe_modify_srq_cmd request;
    int error = udata_read(udata, &request, sizeof request, sizeof request);

    if (!error)
        error =
            max_wr && max_wr <= DRIVER_MAX_WRS && max_wr >= rxe_rq_in_use(queue) ? rxe_rq_open(queue, max_wr) : -EINVAL;
    if (error)
        return error;

    const struct mminfo mapping = shared_ring_mapping(&queue->ring);

    return process_write(udata->call->process, request.mmap_info_addr, &mapping, sizeof mapping) ? 0 : -EFAULT;
}

/* librxe posts nothing during a resize, so the old ring stays empty once it has been taken. */
int rxe_modify_srq(struct uverbs_srq *srq, const struct rnicsim_srq_attr *attr, unsigned mask,
                   const struct udata *udata)
{
    struct rxe_context *context = rxe_context_of(&srq->object);
    struct rxe_rq *queue = srq->front;
    struct rxe_rq resized = {.context = context, .srq = srq, .max_sge = queue->max_sge};
    const bool resizes = mask & RNICSIM_SRQ_MAX_WR;
    const uint32_t max_wr = resizes ? attr->max_wr : queue->ring.capacity;
    const uint32_t limit = mask & RNICSIM_SRQ_LIMIT ? attr->srq_limit : srq->srq->attr.srq_limit;

    if (limit > max_wr)
        return -EINVAL;
    rxe_rq_take(queue);

    int error = resizes ? offer_ring(&resized, max_wr, udata) : 0;

    if (!error)
        error = rnicsim_modify_srq(srq->srq, attr, mask & ~(unsigned)RNICSIM_SRQ_MAX_WR);
    if (error || !resizes) {
        shared_ring_close(&context->file, &resized.ring);
        return error;
    }
    shared_ring_close(&context->file, &queue->ring);
    queue->ring = resized.ring;
    srq->max_wr = max_wr;
    rxe_rq_offer_room(queue);
    return 0;
}

void rxe_free_srq(struct uverbs_srq *srq)
{
    rxe_rq_close(srq->front);
    free(srq->front);
    srq->front = NULL;
}
