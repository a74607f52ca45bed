/* Send queues. By the time that we see a request the program has been told that it is posted. So one that makes no
 * sense cannot be refused: in its place the device gets one that it will fail, in its turn and with all that follows.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "verbs/rxe/front.h"

#define KEY_TAG 0xffU

/* As in libibverbs. */
#define WR_ATOMIC_WRITE 15
#define WC_ATOMIC_WRITE 9

_Static_assert(sizeof(struct rxe_sge) == sizeof(struct rnicsim_sge) &&
                   offsetof(struct rxe_sge, lkey) == offsetof(struct rnicsim_sge, lkey),
               "segments are copied as they are");

/* A private copy of a ring's entry. */
struct entry {
    const struct rxe_send_wr *wr;
    uint32_t length, num_sge;
    const uint8_t *payload; /* segments or inline data */
};

struct request {
    struct rnicsim_send_wr wr;
    struct rnicsim_sge sges[DRIVER_MAX_SGES];
    struct rnicsim_ah *own_ah; /* or NULL */
    bool is_atomic_write;
};

/* The driver refuses it. */
#define NO_OPCODE ((enum rnicsim_wr_opcode)0xff)

size_t rxe_send_entry_size(const struct rnicsim_qp_cap *cap)
{
    return sizeof(struct rxe_send_wqe) + MAX(cap->max_send_sge * sizeof(struct rxe_sge), cap->max_inline_data);
}

static bool sends_data(enum rnicsim_wr_opcode opcode)
{
    return opcode <= RNICSIM_WR_SEND_WITH_IMM || opcode == RNICSIM_WR_SEND_WITH_INV;
}

/* `slot` says which part of the context's buffer is this request's. */
static bool translate_payload(const struct uverbs_qp *qp, const struct entry *entry, uint32_t slot,
                              struct request *request)
{
    const struct dma *buffer = &rxe_context_of(&qp->object)->inline_data;
    const size_t offset = (size_t)slot * DRIVER_MAX_INLINE;

    /* ibv_wr_set_inline_data() sets no flag. */
    if (!entry->length || !(entry->wr->send_flags & RNICSIM_SEND_INLINE || !entry->num_sge)) {
        const uint32_t count = entry->wr->send_flags & RNICSIM_SEND_INLINE ? 0 : entry->num_sge;

        if (count > qp->cap.max_send_sge)
            return false;
        memcpy(request->sges, entry->payload, count * sizeof *request->sges);
        request->wr.num_sge = (int)count;
        return true;
    }
    if (entry->length > qp->cap.max_inline_data || !sends_data(request->wr.opcode))
        return false;
    memcpy(buffer->bytes + offset, entry->payload, entry->length);
    request->sges[0] = (struct rnicsim_sge){.addr = buffer->address + offset, .length = entry->length};
    request->wr.num_sge = 1;
    request->wr.send_flags |= RNICSIM_SEND_INLINE;
    return true;
}

/* A request names a handle by the number that we gave it, or, from an older library, spells the address out. */
static struct rnicsim_ah *find_ah(const struct uverbs_qp *qp, const struct rxe_send_wr *wr, struct request *request)
{
    if (wr->wr.ud.ah_num) {
        const struct uverbs_ah *ah = uverbs_find_ah(qp->object.context, wr->wr.ud.ah_num - 1);

        return ah ? ah->ah : NULL;
    }

    const struct rxe_av *av = &wr->wr.ud.av;
    struct rnicsim_ah_attr attr = {.grh = {.flow_label = av->grh.flow_label,
                                           .sgid_index = av->grh.sgid_index,
                                           .hop_limit = av->grh.hop_limit,
                                           .traffic_class = av->grh.traffic_class},
                                   .is_global = 1,
                                   .port_num = av->port_num};

    memcpy(attr.grh.dgid.raw, av->grh.dgid.raw, sizeof attr.grh.dgid.raw);
    return rnicsim_create_ah(qp->pd->pd, &attr, &request->own_ah) ? NULL : request->own_ah;
}

/* Only the tag of the new key is the program's to choose. */
static void translate_bind(const struct uverbs_qp *qp, const struct rxe_send_wr *from, struct rnicsim_send_wr *wr)
{
    struct rnicsim_mw *mw = uverbs_find_mw(qp->object.context, from->wr.mw.mw_rkey);
    struct rnicsim_mr *mr = uverbs_find_mr(qp->object.context, from->wr.mw.mr_lkey);

    if (!mw || !mr || rnicsim_mr_lkey(mr) != from->wr.mw.mr_lkey || from->wr.mw.length > DRIVER_MAX_REGION_SIZE) {
        /* No region has this key, so the status is the one of a failed bind. */
        wr->opcode = RNICSIM_WR_LOCAL_INV;
        wr->invalidate_rkey = UINT32_MAX;
        return;
    }
    wr->bind_mw.mw = mw;
    wr->bind_mw.rkey = (from->wr.mw.mw_rkey & ~KEY_TAG) | (from->wr.mw.rkey & KEY_TAG);
    wr->bind_mw.bind_info = (struct rnicsim_mw_bind_info){mr, from->wr.mw.addr, from->wr.mw.length, from->wr.mw.access};
}

static void translate_operands(const struct uverbs_qp *qp, const struct rxe_send_wr *from, struct request *request)
{
    struct rnicsim_send_wr *wr = &request->wr;

    if (wr->opcode == RNICSIM_WR_LOCAL_INV || wr->opcode == RNICSIM_WR_SEND_WITH_INV)
        wr->invalidate_rkey = from->ex.invalidate_rkey;
    else
        wr->imm_data = ntohl(from->ex.imm_data);
    if (qp->type == RNICSIM_QPT_UD) {
        wr->wr.ud.ah = find_ah(qp, from, request);
        wr->wr.ud.remote_qpn = from->wr.ud.remote_qpn & RNICSIM_MULTICAST_QPN;
        wr->wr.ud.remote_qkey = from->wr.ud.remote_qkey;
    } else if (wr->opcode == RNICSIM_WR_BIND_MW) {
        translate_bind(qp, from, wr);
    } else if (wr->opcode == RNICSIM_WR_ATOMIC_CMP_AND_SWP || wr->opcode == RNICSIM_WR_ATOMIC_FETCH_AND_ADD) {
        wr->wr.atomic.remote_addr = from->wr.atomic.remote_addr;
        wr->wr.atomic.compare_add = from->wr.atomic.compare_add;
        wr->wr.atomic.swap = from->wr.atomic.swap;
        wr->wr.atomic.rkey = from->wr.atomic.rkey;
    } else {
        wr->wr.rdma.remote_addr = from->wr.rdma.remote_addr;
        wr->wr.rdma.rkey = from->wr.rdma.rkey;
    }
}

/* The device has no atomic write, and librxe offers one without asking. But the device stores an aligned word whole, so
 * a WRITE of one has the same effect. */
static enum rnicsim_wr_opcode translate_opcode(const struct uverbs_qp *qp, const struct entry *entry)
{
    const struct rxe_send_wr *wr = entry->wr;

    if (wr->opcode <= RNICSIM_WR_SEND_WITH_INV)
        return (enum rnicsim_wr_opcode)wr->opcode;
    if (wr->opcode != WR_ATOMIC_WRITE || qp->type != RNICSIM_QPT_RC || entry->length != RXE_ATOMIC_BYTES)
        return NO_OPCODE;
    return wr->wr.rdma.remote_addr % RXE_ATOMIC_BYTES ? NO_OPCODE : RNICSIM_WR_RDMA_WRITE;
}

static void take_one(struct rxe_qp *qp, uint32_t slot, struct request *request)
{
    const unsigned flags = RNICSIM_SEND_FENCE | RNICSIM_SEND_SIGNALED | RNICSIM_SEND_SOLICITED;
    uint8_t bytes[sizeof(struct rxe_send_wqe) + DRIVER_MAX_INLINE];
    struct rxe_send_wqe wqe;

    shared_ring_take(&qp->sends, bytes, rxe_send_entry_size(&qp->uverbs->cap));
    memcpy(&wqe, bytes, sizeof wqe);

    const struct entry entry = {&wqe.wr, wqe.dma.length, wqe.dma.num_sge, bytes + sizeof wqe};

    request->own_ah = NULL;
    request->is_atomic_write = wqe.wr.opcode == WR_ATOMIC_WRITE;
    request->wr = (struct rnicsim_send_wr){.wr_id = wqe.wr.wr_id,
                                           .sg_list = request->sges,
                                           .opcode = translate_opcode(qp->uverbs, &entry),
                                           .send_flags = wqe.wr.send_flags & flags};
    if (translate_payload(qp->uverbs, &entry, slot, request))
        translate_operands(qp->uverbs, &wqe.wr, request);
    else
        request->wr.opcode = NO_OPCODE;
}

static void take_batch(struct rxe_qp *qp, uint32_t count)
{
    struct request batch[RXE_BATCH];

    for (uint32_t i = 0; i < count; i++) {
        take_one(qp, i, &batch[i]);
        batch[i].wr.next = i + 1 < count ? &batch[i + 1].wr : NULL;
    }
    for (const struct rnicsim_send_wr *wr = &batch[0].wr; wr && rnicsim_post_send(qp->uverbs->qp, wr, &wr);
         wr = wr->next)
        driver_post_nonsense(qp->uverbs->qp, wr->wr_id);

    const struct fifo *pending = &qp->uverbs->qp->sq.pending; /* which now ends with the batch */

    for (uint32_t i = 0; i < count; i++) {
        if (batch[i].own_ah)
            (void)rnicsim_destroy_ah(batch[i].own_ah);
        if (batch[i].is_atomic_write)
            ((struct pending *)fifo_at(pending, pending->count - count + i))->opcode = WC_ATOMIC_WRITE;
    }
}

int rxe_ring_send(struct uverbs_qp *qp)
{
    struct rxe_qp *front = qp->front;
    struct rxe *rxe = rxe_context_of(&qp->object)->rxe;
    struct host *host = qp->object.context->driver->host;

    if (qp->qp->attr.qp_state < RNICSIM_QPS_RTS) {
        shared_ring_discard_posted(&front->sends);
        rxe_offer_room(front);
        return -EINVAL;
    }

    /* In this order: whatever receives were posted before these requests, by anyone, are then known. A host that has
     * just been given many is still busy announcing them, and in real time it had finished before we began. */
    const uint32_t posted = shared_ring_posted(&front->sends);

    rxe_take_all_receives(rxe);
    host->cpu = time_max(host->cpu, rxe->receives_announced);
    for (uint32_t left = MIN(posted, shared_ring_room(&front->sends, qp->qp->sq.pending.count)); left;) {
        const uint32_t count = MIN(left, RXE_BATCH);

        take_batch(front, count);
        left -= count;
    }
    return 0;
}
