/* A program's doorbells. */
#include "driver/user.h"

#include <inttypes.h>

#include "base/util.h"
#include "driver/objects.h"

uint16_t driver_cq_icid(const struct rnicsim_cq *cq)
{
    return (uint16_t)cq->icid;
}

uint16_t driver_queue_icid(const struct rnicsim_qp *qp, bool receive)
{
    return receive ? qp->rq.icid : qp->sq.icid;
}

void driver_ring_user_queue(struct rnicsim_qp *qp, bool receive, uint64_t value)
{
    struct work_queue *queue = receive ? &qp->rq : &qp->sq;
    struct host *host = qp->device->host;
    const struct site *site = &host->site;
    const char *name = receive ? "receive" : "send";

    if (value > UINT32_MAX || field_get((uint32_t)value, QED_DOORBELL_ICID) != queue->icid) {
        SITE_MISTAKE(site, REASON_BAD_DOORBELL, "the %s doorbell of QP 0x%x holds 0x%" PRIx64 ", but its icid is 0x%x",
                     name, rnicsim_qp_num(qp), value, queue->icid);
        return;
    }
    /* A library may post to a QP that went to ERR before it had this half, and such requests are never flushed. */
    if (!receive && !queue->offloaded && qp->attr.qp_state != RNICSIM_QPS_ERR) {
        SITE_MISTAKE(site, REASON_DOORBELL_UNREADY_QUEUE, "send doorbell for QP 0x%x, which has not reached RTS",
                     rnicsim_qp_num(qp));
        return;
    }

    const uint16_t posted = (uint16_t)field_get((uint32_t)value, QED_DOORBELL_PRODUCER);
    const uint32_t fresh = MIN((uint16_t)(posted - queue->posted), queue->ring.size / QED_ELEMENT_BYTES);

    host_spend(host, fresh * host->config.post);
    queue->posted = posted;
    qp_announce(qp, queue);
}

void driver_ring_user_cq(struct rnicsim_cq *cq, uint64_t value)
{
    if (field_get((uint32_t)value, QED_DOORBELL_ICID) != cq->icid)
        SITE_MISTAKE(&cq->device->host->site, REASON_BAD_DOORBELL,
                     "the doorbell of CQ 0x%x holds 0x%" PRIx64 ", which names another icid", cq->icid, value);
    else if (!cq->gone)
        device_ring(cq->device, QED_DOORBELL_CQ, 8, value);
}

bool driver_user_cq_has_entry(const struct rnicsim_cq *cq, uint32_t consumed)
{
    const uint32_t slots = cq->capacity + 1;
    const uint64_t address = cq->ring.memory.address + (uint64_t)(consumed % slots) * QED_CQE_BYTES + QED_CQE_FLAGS;
    uint8_t flags;

    return window_read(&cq->device->host->windows, address, &flags, sizeof flags) == WINDOW_MOVED &&
           (flags & QED_CQE_PHASE) != consumed / slots % 2;
}

void driver_delay_qp_number_reuse(struct rnicsim_device *device, uint32_t count)
{
    id_pool_delay_reuse(&device->qps, count);
}
