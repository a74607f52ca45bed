/* A CQ's life: create, resize, arm and destroy. */
#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/handles.h"
#include "driver/user.h"

#define NOTIFICATION_PATIENCE (50 * PICOS_PER_MS)

static void cqe_landed(struct memory_watch *watch)
{
    struct rnicsim_cq *cq = CONTAINER_OF(watch, struct rnicsim_cq, watch);

    if (cq->awaited)
        waiter_wake(&cq->device->waiter);
    if (cq->written)
        cq->written(cq->written_context);
}

static int alloc_next_ring(struct rnicsim_cq *cq, uint32_t cqe)
{
    struct host *host = cq->device->host;
    int error = ring_alloc(host, (cqe + 1) * QED_CQE_BYTES, "completion queue", &cq->next_ring);

    if (error)
        return error;
    memory_allocation_at(&host->memory, cq->next_ring.memory.address)->watch = &cq->watch;
    cq->next_capacity = cq->exact ? cqe : cq->next_ring.size / QED_CQE_BYTES - 1;
    return 0;
}

static int borrow_next_ring(struct rnicsim_cq *cq, uint32_t cqe, const struct user_ring *ring)
{
    if (ring->length / QED_CQE_BYTES <= cqe)
        return -EINVAL;
    if (cq->consumed)
        return -EOPNOTSUPP;
    cq->next_capacity = (uint32_t)(ring->length / QED_CQE_BYTES - 1);
    return ring_borrow(cq->device->host, ring->address, ring->length, &cq->next_ring);
}

static bool next_toggle(const struct rnicsim_device *device, uint32_t icid)
{
    return bitmap_test(&device->toggles, icid) == ((device->quirks & RNICSIM_QUIRK_NO_TOGGLE_FLIP) != 0);
}

/* The device has run a create or a resize. If the CQ is still there, it moves to the ring that the command named. */
static void follow_device(struct rnicsim_device *device, void *subject, uint32_t icid)
{
    struct rnicsim_cq *cq = subject;

    bitmap_assign(&device->toggles, icid, next_toggle(device, icid));
    if (!cq)
        return;
    /* The old ring's last CQE landed before the command's event did. */
    if (cq->capacity)
        cq_hold_unread(cq);
    ring_free(device->host, &cq->ring);
    cq->ring = cq->next_ring;
    cq->next_ring = (struct ring){0};
    cq->capacity = cq->next_capacity;
    cq->offset = 0;
    cq->phase = QED_CQE_PHASE;
}

static int offload(struct rnicsim_cq *cq, const struct rnicsim_cq_init_attr *attr)
{
    const struct sequel sequel = {.ran = follow_device, .undo = {{QED_RDMA_DESTROY_CQ, cq->icid}}, .undo_count = 1};
    uint8_t data[QED_CQ_BYTES] = {
        [QED_CQ_CNQ] = (uint8_t)attr->comp_vector, [QED_CQ_TOGGLE] = next_toggle(cq->device, cq->icid)};

    store_le64(data + QED_CQ_HANDLE, cq->handle);
    store_le64(data + QED_CQ_PAGE_LIST, cq->next_ring.page_list.address);
    store_le32(data + QED_CQ_MAX_ENTRIES, cq->next_capacity);
    store_le16(data + QED_CQ_PAGES, ring_pages(&cq->next_ring));
    store_le16(data + QED_CQ_MODERATION_US, attr->cq_period);
    return device_command_with(cq->device, &RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_CREATE_CQ, cq->icid, data), &sequel);
}

void cq_release(void *object)
{
    struct rnicsim_cq *cq = object;

    events_discard(&cq->events);
    fifo_release(&cq->held);
    HANDLE_FREE(cq->device->host, cq);
}

static void free_cq(struct rnicsim_cq *cq)
{
    ring_free(cq->device->host, &cq->ring);
    ring_free(cq->device->host, &cq->next_ring);
    id_return(&cq->device->cqs, cq->icid);
    cq_release(cq);
}

/* `user` is NULL unless the ring is a program's. */
static int create_cq(struct rnicsim_device *device, const struct rnicsim_cq_init_attr *attr,
                     const struct user_ring *user, struct rnicsim_cq **cq)
{
    REFUSE_UNLESS(device, attr && cq);
    if (!attr->cqe || attr->cqe > DRIVER_MAX_CQES || attr->comp_vector >= COMPLETION_VECTORS ||
        attr->create_flags & ~(unsigned)RNICSIM_CQ_CREATE_EXACT_SIZE)
        return -EINVAL;

    struct rnicsim_cq *created = must_calloc(1, sizeof *created);
    uint32_t icid;

    if (!id_take(&device->cqs, created, &icid)) {
        free(created);
        return -ENOMEM;
    }
    *created = (struct rnicsim_cq){.device = device,
                                   .consumed = counter_start(&device->host->faults, WRAP_CQ),
                                   .exact = attr->create_flags & RNICSIM_CQ_CREATE_EXACT_SIZE,
                                   .held = FIFO_OF(struct held_cqe),
                                   .handle = device_new_handle(device, icid),
                                   .icid = icid,
                                   .context = attr->cq_context,
                                   .watch.written = cqe_landed};
    list_init(&created->events);

    int error = device_settle(device);

    if (!error)
        error = context_map(&device->registers, ILT_CONNECTIONS, icid);
    if (!error)
        error = user ? borrow_next_ring(created, attr->cqe, user) : alloc_next_ring(created, attr->cqe);
    if (!error)
        error = offload(created, attr);
    if (error) {
        free_cq(created);
        return error;
    }
    follow_device(device, created, icid);
    *cq = created;
    return 0;
}

int rnicsim_create_cq(struct rnicsim_device *device, const struct rnicsim_cq_init_attr *attr, struct rnicsim_cq **cq)
{
    return create_cq(device, attr, NULL, cq);
}

int driver_create_user_cq(struct rnicsim_device *device, const struct rnicsim_cq_init_attr *attr, struct user_ring ring,
                          struct rnicsim_cq **cq)
{
    return create_cq(device, attr, &ring, cq);
}

static int send_resize(struct rnicsim_cq *cq)
{
    uint8_t data[QED_RESIZE_BYTES] = {[QED_RESIZE_FLAGS] = next_toggle(cq->device, cq->icid)};
    uint8_t result[QED_RESULT_BYTES];
    struct ramrod ramrod = RAMROD(QED_PROTOCOL_ROCE, QED_RDMA_RESIZE_CQ, cq->icid, data);

    ramrod.result = result;
    ramrod.result_size = sizeof result;
    ramrod.result_field = QED_RESIZE_RESULT;
    store_le16(data + QED_RESIZE_PAGES, ring_pages(&cq->next_ring));
    store_le32(data + QED_RESIZE_MAX_ENTRIES, cq->next_capacity);
    store_le64(data + QED_RESIZE_PAGE_LIST, cq->next_ring.page_list.address);
    return device_command_with(cq->device, &ramrod, &(struct sequel){.ran = follow_device, .subject = cq});
}

int rnicsim_resize_cq(struct rnicsim_cq *cq, uint32_t cqe)
{
    REFUSE_UNLESS(device_of_cq(cq), true);

    int error = cqe && cqe <= DRIVER_MAX_CQES ? device_settle(cq->device) : -EINVAL;

    if (error)
        return error;
    ring_free(cq->device->host, &cq->next_ring);
    error = alloc_next_ring(cq, cqe);
    if (!error)
        error = send_resize(cq);
    if (!error)
        follow_device(cq->device, cq, cq->icid);
    else if (!cq->device->doubt.open)
        ring_free(cq->device->host, &cq->next_ring);
    return error;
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
    REFUSE_UNLESS(device_of_cq(cq), true);
    if (cq->users)
        return -EBUSY;

    uint8_t result[QED_RESULT_BYTES] = {0};
    struct ramrod ramrod = RAMROD_FOR_RESULT(QED_PROTOCOL_ROCE, QED_RDMA_DESTROY_CQ, cq->icid, result);
    int error = device_command_once(cq->device, &ramrod, &cq->gone);

    if (error && !ramrod_found_bad_state(&ramrod))
        return error;

    struct notification_count count = {cq, load_le16(result + QED_DESTROYED_CQ_NOTIFICATIONS)};

    /* The CQ is gone whatever comes of this: a notification that is later still finds no owner of its handle. */
    (void)device_await(cq->device, all_notifications_seen, &count, NOTIFICATION_PATIENCE);
    free_cq(cq);
    return 0;
}

int rnicsim_req_notify_cq(struct rnicsim_cq *cq, int solicited_only)
{
    REFUSE_UNLESS(device_of_cq(cq), true);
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
    return cq ? cq->capacity : 0;
}

void *rnicsim_cq_context(const struct rnicsim_cq *cq)
{
    return cq ? cq->context : NULL;
}
