/* A CQ's life: create, resize, arm and destroy. */
#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/objects.h"

#define NOTIFICATION_PATIENCE (50 * PICOS_PER_MS)

static void cqe_landed(struct memory_watch *watch)
{
    struct rnicsim_cq *cq = CONTAINER_OF(watch, struct rnicsim_cq, watch);

    if (cq->awaited)
        waiter_wake(&cq->device->waiter);
    if (cq->written)
        cq->written(cq->written_context);
}

static int alloc_cq_ring(struct rnicsim_cq *cq, uint32_t cqe, struct ring *ring)
{
    struct host *host = cq->device->host;
    int error = ring_alloc(host, (cqe + 1) * QED_CQE_BYTES, "completion queue", ring);

    if (!error)
        memory_allocation_at(&host->memory, ring->memory.address)->watch = &cq->watch;
    return error;
}

static uint32_t capacity_of(const struct ring *ring)
{
    return ring->size / QED_CQE_BYTES - 1;
}

/* Sends the icid's toggle flipped, in bit 0 of `toggle`, and keeps the flip only if the command succeeds. */
static int send_toggled(struct rnicsim_cq *cq, struct ramrod *ramrod, uint8_t *toggle)
{
    bool flipped = !bitmap_test(&cq->device->toggles, cq->icid);

    *toggle = flipped;

    int error = device_command(cq->device, ramrod);

    if (!error)
        bitmap_assign(&cq->device->toggles, cq->icid, flipped);
    return error;
}

static int offload(struct rnicsim_cq *cq, const struct rnicsim_cq_init_attr *attr)
{
    uint8_t data[QED_CQ_BYTES] = {[QED_CQ_CNQ] = (uint8_t)attr->comp_vector};

    store_le64(data + QED_CQ_HANDLE, cq->handle);
    store_le64(data + QED_CQ_PAGE_LIST, cq->ring.page_list.address);
    store_le32(data + QED_CQ_MAX_ENTRIES, capacity_of(&cq->ring));
    store_le16(data + QED_CQ_PAGES, ring_pages(&cq->ring));
    store_le16(data + QED_CQ_MODERATION_US, attr->cq_period);
    return send_toggled(cq, &RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_CREATE_CQ, cq->icid, data), data + QED_CQ_TOGGLE);
}

void cq_release(void *object)
{
    struct rnicsim_cq *cq = object;

    events_discard(&cq->events);
    fifo_release(&cq->held);
    free(cq);
}

static void free_cq(struct rnicsim_cq *cq)
{
    ring_free(cq->device->host, &cq->ring);
    id_return(&cq->device->cqs, cq->icid);
    cq_release(cq);
}

int rnicsim_create_cq(struct rnicsim_device *device, const struct rnicsim_cq_init_attr *attr, struct rnicsim_cq **cq)
{
    if (!attr->cqe || attr->cqe > DRIVER_MAX_CQES || attr->comp_vector >= COMPLETION_VECTORS)
        return -EINVAL;

    struct rnicsim_cq *created = must_calloc(1, sizeof *created);
    uint32_t icid;

    if (!id_take(&device->cqs, created, &icid)) {
        free(created);
        return -ENOMEM;
    }
    *created = (struct rnicsim_cq){.device = device,
                                   .consumed = counter_start(&device->host->faults, WRAP_CQ),
                                   .phase = QED_CQE_PHASE,
                                   .held = FIFO_OF(struct held_cqe),
                                   .handle = device_new_handle(device, icid),
                                   .icid = icid,
                                   .context = attr->cq_context,
                                   .watch.written = cqe_landed};
    list_init(&created->events);

    int error = context_map(&device->registers, ILT_CONNECTIONS, icid);

    if (!error)
        error = alloc_cq_ring(created, attr->cqe, &created->ring);
    if (!error)
        error = offload(created, attr);
    if (error)
        free_cq(created);
    else
        *cq = created;
    return error;
}

static int move_to_ring(struct rnicsim_cq *cq, const struct ring *ring)
{
    uint8_t data[QED_RESIZE_BYTES] = {0}, result[QED_RESULT_BYTES];
    struct ramrod ramrod = RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_RESIZE_CQ, cq->icid, data);

    ramrod.result = result;
    ramrod.result_size = sizeof result;
    ramrod.result_field = QED_RESIZE_RESULT;
    store_le16(data + QED_RESIZE_PAGES, ring_pages(ring));
    store_le32(data + QED_RESIZE_MAX_ENTRIES, capacity_of(ring));
    store_le64(data + QED_RESIZE_PAGE_LIST, ring->page_list.address);
    return send_toggled(cq, &ramrod, data + QED_RESIZE_FLAGS);
}

int rnicsim_resize_cq(struct rnicsim_cq *cq, uint32_t cqe)
{
    struct ring ring = {0};
    int error = cqe && cqe <= DRIVER_MAX_CQES ? alloc_cq_ring(cq, cqe, &ring) : -EINVAL;

    if (!error)
        error = move_to_ring(cq, &ring);
    if (error) {
        ring_free(cq->device->host, &ring);
        return error;
    }
    /* The old ring's last CQE landed before the command's event did. */
    cq_hold_unread(cq);
    ring_free(cq->device->host, &cq->ring);
    cq->ring = ring;
    cq->offset = 0;
    cq->phase = QED_CQE_PHASE;
    return 0;
}

struct notification_count {
    const struct rnicsim_cq *cq;
    uint16_t issued;
};

static bool all_notifications_seen(void *subject)
{
    const struct notification_count *count = subject;

    return (int16_t)(count->issued - count->cq->notifications) <= 0;
}

int rnicsim_destroy_cq(struct rnicsim_cq *cq)
{
    if (cq->users)
        return -EBUSY;

    uint8_t result[QED_RESULT_BYTES];
    int error = device_command_destroy(
        cq->device, &RAMROD_FOR_RESULT(QED_PROTOCOL_ROCE, QED_RDMA_DESTROY_CQ, cq->icid, result), &cq->unanswered);

    if (error)
        return error;

    struct notification_count count = {cq, load_le16(result + QED_DESTROYED_CQ_NOTIFICATIONS)};

    /* The CQ is gone whatever comes of this: a notification that is later still finds no owner of its handle. */
    (void)device_await(cq->device, all_notifications_seen, &count, NOTIFICATION_PATIENCE);
    free_cq(cq);
    return 0;
}

int rnicsim_req_notify_cq(struct rnicsim_cq *cq, int solicited_only)
{
    cq->armed = true;
    cq_ring(cq, solicited_only ? QED_DOORBELL_ARM_SOLICITED : QED_DOORBELL_ARM_ANY);
    return 0;
}

void cq_notified(struct rnicsim_device *device, uint64_t handle)
{
    struct rnicsim_cq *cq = cq_of_handle(device, handle);

    if (!cq)
        return;
    cq->notifications++;
    cq->armed = false;
    events_add_completion(&device->events, &cq->events, cq);
}

void driver_watch_cq(struct rnicsim_cq *cq, void (*written)(void *context), void *context)
{
    cq->written = written;
    cq->written_context = context;
}

uint32_t rnicsim_cq_capacity(const struct rnicsim_cq *cq)
{
    return capacity_of(&cq->ring);
}

void *rnicsim_cq_context(const struct rnicsim_cq *cq)
{
    return cq->context;
}
