/* The front end as a whole, and its open files. */
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>

#include "base/util.h"
#include "verbs/rxe/front.h"

static picos_t forward_completions(struct block *block, picos_t now)
{
    (void)now;
    rxe_forward_due(CONTAINER_OF(block, struct rxe, forwarder));
    return TIME_NEVER;
}

struct rxe *rxe_create(struct sched *sched)
{
    struct rxe *rxe = must_calloc(1, sizeof *rxe);

    list_init(&rxe->receive_queues);
    list_init(&rxe->due_cqs);
    sched_add(sched, &rxe->forwarder, PICOS_PER_NS, forward_completions);
    return rxe;
}

void rxe_destroy(struct rxe *rxe)
{
    if (rxe)
        sched_remove(&rxe->forwarder);
    free(rxe);
}

static int open_context(struct uverbs_context *context)
{
    struct rxe_context *front = must_calloc(1, sizeof *front);
    const int error = ring_file_open(&front->file);

    if (error) {
        free(front);
        return error;
    }
    front->rxe = context->provider_context;
    front->uverbs = context;
    front->dooming.run = rxe_fail_doomed_qps;
    list_init(&front->doomed_qps);
    context->file.memory_fd = front->file.fd;
    context->front = front;
    return 0;
}

static int alloc_context(struct uverbs_context *context, const struct udata *udata)
{
    struct rxe_context *front = context->front;

    (void)udata;
    if (front->inline_data.bytes)
        return 0;
    return dma_alloc(context->driver->host, (uint64_t)RXE_BATCH * DRIVER_MAX_INLINE, "inline data",
                     &front->inline_data);
}

static void stop_context(struct uverbs_context *context)
{
    ((struct rxe_context *)context->front)->stopped = true;
}

static void free_context(struct uverbs_context *context)
{
    struct rxe_context *front = context->front;

    list_remove(&front->dooming.link);
    dma_free(context->driver->host, &front->inline_data);
    ring_file_release(&front->file);
    free(front);
}

static int create_ah(struct uverbs_ah *ah, const struct udata *udata)
{
    /* A library that has no room for the number spells out the address in each request. */
    const struct rxe_create_ah_resp reply = {.ah_num = ah->object.handle + 1};

    return udata_write(udata, &reply, sizeof reply, 0);
}

static void describe_device(struct ib_uverbs_query_device_resp *attr)
{
    attr->device_cap_flags |= IB_UVERBS_DEVICE_SRQ_RESIZE;
}

const struct uverbs_provider rxe_provider = {
    .name = "rxe",
    .qp_types = 1U << RNICSIM_QPT_RC | 1U << RNICSIM_QPT_UC | 1U << RNICSIM_QPT_UD,
    .has_windows = true,
    .describe_device = describe_device,
    .open_context = open_context,
    .alloc_context = alloc_context,
    .stop_context = stop_context,
    .free_context = free_context,
    .create_ah = create_ah,
    .create_cq = rxe_create_cq,
    .resize_cq = rxe_resize_cq,
    .req_notify_cq = rxe_req_notify_cq,
    .cq_notified = rxe_cq_notified,
    .free_cq = rxe_free_cq,
    .create_srq = rxe_create_srq,
    .modify_srq = rxe_modify_srq,
    .free_srq = rxe_free_srq,
    .create_qp = rxe_create_qp,
    .modify_qp = rxe_modify_qp,
    .destroy_qp = rxe_destroy_qp,
    .ring_send = rxe_ring_send,
    .free_qp = rxe_free_qp,
};
