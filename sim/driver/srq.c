/* Shared receive queues, and XRC domains. */
#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/handles.h"
#include "driver/user.h"

int rnicsim_open_xrcd(struct rnicsim_device *device, struct rnicsim_xrcd **xrcd)
{
    REFUSE_UNLESS(device, xrcd);

    struct rnicsim_xrcd *opened = must_calloc(1, sizeof *opened);

    opened->device = device;
    if (id_take(&device->xrcds, opened, &opened->id)) {
        *xrcd = opened;
        return 0;
    }
    free(opened);
    return -ENOMEM;
}

int rnicsim_close_xrcd(struct rnicsim_xrcd *xrcd)
{
    REFUSE_UNLESS(xrcd ? xrcd->device : NULL, true);
    if (xrcd->users)
        return -EBUSY;
    id_return(&xrcd->device->xrcds, xrcd->id);
    HANDLE_FREE(xrcd->device->host, xrcd);
    return 0;
}

static void count_as_user(const struct rnicsim_srq *srq, int change)
{
    srq->pd->users += (uint32_t)change;
    if (!srq->xrcd)
        return;
    srq->xrcd->users += (uint32_t)change;
    srq->cq->users += (uint32_t)change;
}

void srq_release(void *object)
{
    struct rnicsim_srq *srq = object;

    events_discard(&srq->events);
    HANDLE_FREE(srq->pd->device->host, srq);
}

static void free_srq(struct rnicsim_srq *srq)
{
    struct rnicsim_device *device = srq->pd->device;

    ring_free(device->host, &srq->ring);
    dma_free(device->host, &srq->producers);
    id_return(&device->srqs, srq->id);
    count_as_user(srq, -1);
    srq_release(srq);
}

struct user_srq {
    struct user_ring ring;
    uint64_t producers;
};

static int alloc_memory(struct rnicsim_srq *srq, struct host *host)
{
    uint32_t ring_bytes = (srq->attr.max_wr + 1) * (1 + srq->attr.max_sge) * QED_ELEMENT_BYTES;
    int error = ring_alloc(host, ring_bytes, "shared receive queue", &srq->ring);

    if (!error)
        error = dma_alloc(host, QED_SRQ_PRODUCERS_BYTES, "SRQ producer pair", &srq->producers);
    if (!error)
        store_le32(srq->producers.bytes + QED_SRQ_PRODUCED_REQUESTS, srq->posted);
    return error;
}

static int borrow_memory(struct rnicsim_srq *srq, struct host *host, const struct user_srq *user)
{
    int error = srq->posted ? -EOPNOTSUPP : ring_borrow(host, user->ring.address, user->ring.length, &srq->ring);

    return error ? error : dma_borrow(host, user->producers, QED_SRQ_PRODUCERS_BYTES, &srq->producers);
}

static int offload(struct rnicsim_srq *srq, const struct user_srq *user)
{
    struct rnicsim_device *device = srq->pd->device;
    const struct sequel sequel = {.undo = {{QED_RDMA_DESTROY_SRQ, .id = srq->id}}, .undo_count = 1};
    uint8_t data[QED_SRQ_BYTES] = {0};
    int error = context_map(&device->registers, ILT_SRQS, srq->id);

    if (!error)
        error = user ? borrow_memory(srq, device->host, user) : alloc_memory(srq, device->host);
    if (error)
        return error;
    store_le64(data + QED_SRQ_PAGE_LIST, srq->ring.page_list.address);
    store_le16(data + QED_SRQ_PAGES, ring_pages(&srq->ring));
    store_le16(data + QED_SRQ_PD, (uint16_t)srq->pd->id);
    store_le16(data + QED_SRQ_ID, (uint16_t)srq->id);
    store_le16(data + QED_SRQ_PAGE_BYTES, HOST_PAGE_SIZE);
    store_le64(data + QED_SRQ_PRODUCERS, srq->producers.address);
    if (srq->xrcd) {
        data[QED_SRQ_FLAGS] = QED_SRQ_XRC;
        store_le16(data + QED_SRQ_XRC_DOMAIN, xrcd_number(srq->xrcd));
        store_le32(data + QED_SRQ_XRC_CQ, srq->cq->icid);
    }
    return device_command_with(device, &RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_CREATE_SRQ, 0, data), &sequel);
}

/* `user` is NULL unless the ring is a program's. */
static int create_srq(struct rnicsim_pd *pd, const struct rnicsim_srq_init_attr *attr, const struct user_srq *user,
                      struct rnicsim_srq **srq)
{
    REFUSE_UNLESS(device_of_pd(pd), attr && srq && !attr->reserved[0] && !attr->reserved[1]);
    if (!attr->attr.max_wr || attr->attr.max_wr > DRIVER_MAX_WRS || attr->attr.max_sge > DRIVER_MAX_SGES)
        return -EINVAL;
    if (attr->xrcd ? attr->xrcd->device != pd->device || !attr->cq || attr->cq->device != pd->device : attr->cq != NULL)
        return -EINVAL;
    if (attr->cq && ring_is_borrowed(&attr->cq->ring) != (user != NULL))
        return -EINVAL;

    struct rnicsim_srq *created = must_calloc(1, sizeof *created);

    if (!id_take(&pd->device->srqs, created, &created->id)) {
        free(created);
        return -ENOMEM;
    }
    created->pd = pd;
    created->attr = (struct rnicsim_srq_attr){.max_wr = attr->attr.max_wr, .max_sge = attr->attr.max_sge};
    created->posted = created->completed = counter_start(&pd->device->host->faults, WRAP_SRQ);
    created->context = attr->srq_context;
    list_init(&created->events);
    created->xrcd = attr->xrcd;
    created->cq = attr->cq;
    count_as_user(created, 1);

    int error = offload(created, user);

    if (error)
        free_srq(created);
    else
        *srq = created;
    return error;
}

int rnicsim_create_srq(struct rnicsim_pd *pd, const struct rnicsim_srq_init_attr *attr, struct rnicsim_srq **srq)
{
    return create_srq(pd, attr, NULL, srq);
}

int driver_create_user_srq(struct rnicsim_pd *pd, const struct rnicsim_srq_init_attr *attr, struct user_ring ring,
                           uint64_t producers, struct rnicsim_srq **srq)
{
    return create_srq(pd, attr, &(struct user_srq){ring, producers}, srq);
}

int rnicsim_modify_srq(struct rnicsim_srq *srq, const struct rnicsim_srq_attr *attr, unsigned attr_mask)
{
    REFUSE_UNLESS(device_of_srq(srq), attr);
    if (attr_mask != RNICSIM_SRQ_LIMIT)
        return attr_mask ? -EOPNOTSUPP : 0;
    if (attr->srq_limit > srq->attr.max_wr)
        return -EINVAL;

    uint8_t data[QED_SRQ_CHANGE_BYTES] = {0};
    uint32_t old_limit = srq->attr.srq_limit;

    store_le16(data + QED_SRQ_CHANGE_ID, (uint16_t)srq->id);
    store_le32(data + QED_SRQ_CHANGE_LIMIT, attr->srq_limit);
    /* Set first: the event that clears it may come with the command's completion. */
    srq->attr.srq_limit = attr->srq_limit;

    int error = device_command(srq->pd->device, &RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_MODIFY_SRQ, 0, data));

    if (error && srq->attr.srq_limit == attr->srq_limit)
        srq->attr.srq_limit = old_limit;
    return error;
}

int rnicsim_destroy_srq(struct rnicsim_srq *srq)
{
    REFUSE_UNLESS(device_of_srq(srq), true);

    uint8_t data[QED_SRQ_CHANGE_BYTES] = {0};

    if (srq->users)
        return -EBUSY;
    store_le16(data + QED_SRQ_CHANGE_ID, (uint16_t)srq->id);

    struct ramrod ramrod = RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_DESTROY_SRQ, 0, data);
    int error = device_command_once(srq->pd->device, &ramrod, &srq->gone);

    if (error && !ramrod_found_bad_state(&ramrod))
        return error;
    if (srq->xrcd && !ring_is_borrowed(&srq->ring))
        cq_purge_xrc_srq(srq);
    free_srq(srq);
    return 0;
}

int rnicsim_query_srq(const struct rnicsim_srq *srq, struct rnicsim_srq_attr *attr)
{
    REFUSE_UNLESS(device_of_srq(srq), attr);
    *attr = srq->attr;
    return 0;
}

uint32_t rnicsim_srq_num(const struct rnicsim_srq *srq)
{
    return srq ? srq->id : 0;
}

void *rnicsim_srq_context(const struct rnicsim_srq *srq)
{
    return srq ? srq->context : NULL;
}
