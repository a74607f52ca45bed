#include <stdlib.h>

#include "base/bytes.h"
#include "hostif/qed/ll2.h"
#include "queue/qp1.h"
#include "wire/layout.h"

struct qp1_receive_queue {
    struct qp1_queue_attrs attrs;
    struct ring cqes;
    uint64_t buffer_page;
    uint32_t cid;
    uint16_t buffers_used, cqes_written;
};

enum reason qp1_start_receiving(struct chip *chip, uint32_t cid, const struct qp1_queue_attrs *attrs)
{
    if (chip->qp1_receives)
        return REASON_OBJECT_EXISTS;

    struct qp1_receive_queue *queue = chip->qp1_receives = must_calloc(1, sizeof *queue);

    *queue = (struct qp1_receive_queue){.attrs = *attrs, .buffer_page = attrs->first_buffer_page, .cid = cid};
    ring_init(&queue->cqes, chip->pcie, &attrs->ring.ring, chip_now(chip));
    if (attrs->zero_producers)
        qed_ll2_zero_producers(chip->function, attrs->producers);
    return REASON_NONE;
}

void qp1_forget_receives(struct chip *chip)
{
    free(chip->qp1_receives);
    chip->qp1_receives = NULL;
}

void qp1_stop_receiving(struct chip *chip, uint32_t cid)
{
    if (chip->qp1_receives && chip->qp1_receives->cid == cid)
        qp1_forget_receives(chip);
}

/* Reads the next BD, following a link if need be, and leaves it unused. */
static enum reason peek_buffer(struct chip *chip, struct qp1_receive_queue *queue, struct buffer_descriptor *buffer,
                               picos_t *ready)
{
    const struct ll2_producers posted = qed_ll2_producers(chip->function, queue->attrs.producers);

    while (posted.buffers != queue->buffers_used && posted.cqes != queue->cqes_written) {
        const uint64_t slot = queue->buffers_used % QED_BDS_PER_PAGE;
        uint8_t bytes[QED_BD_BYTES];

        if (!pcie_read(chip->pcie, queue->buffer_page + slot * sizeof bytes, bytes, sizeof bytes, DMA_WQE, ready))
            return REASON_DMA_FAILED;
        *buffer = qed_decode_bd(bytes);
        if (slot != QED_BDS_PER_PAGE - 1)
            return REASON_NONE;
        queue->buffer_page = buffer->address;
        queue->buffers_used++;
    }
    return REASON_NO_RECEIVE;
}

static bool store_datagram(struct chip *chip, const struct frame *frame, const struct pkt_parsed *parsed,
                           uint64_t address, picos_t *ready)
{
    const struct pkt_desc *desc = &parsed->desc;
    const uint32_t header = desc->route.encap == ENCAP_ROCE_V2_IPV4 ? IPV4_LENGTH : GRH_LENGTH;
    const uint32_t length = QED_LL2_GRH_BYTES + desc->payload_length;
    uint8_t bytes[QED_LL2_GRH_BYTES + MAX_PATH_MTU];

    memset(bytes, 0, length);
    if (desc->route.encap != ENCAP_IB_LOCAL)
        memcpy(bytes + QED_LL2_GRH_BYTES - header, frame->bytes + parsed->network_offset, header);
    if (!frame->hollow)
        memcpy(bytes + QED_LL2_GRH_BYTES, frame->bytes + parsed->payload_offset, desc->payload_length);
    return pcie_write_early(chip->pcie, address, bytes, length, DMA_PAYLOAD, ready);
}

static enum reason admit(const struct pkt_desc *desc)
{
    if (desc->opcode != IB_OPCODE_UD_SEND_ONLY)
        return REASON_WRONG_SERVICE;
    if (desc->qkey != QED_QP1_QKEY)
        return REASON_BAD_QKEY;
    return desc->payload_length > MAX_PATH_MTU ? REASON_DATAGRAM_TOO_LONG : REASON_NONE;
}

enum reason qp1_receive(struct chip *chip, const struct frame *frame, const struct pkt_parsed *parsed, uint8_t port,
                        picos_t ready)
{
    struct qp1_receive_queue *queue = chip->qp1_receives;
    const uint32_t length = QED_LL2_GRH_BYTES + parsed->desc.payload_length;
    struct buffer_descriptor buffer;
    uint8_t cqe[QED_LL2_CQE_BYTES];
    uint64_t cqe_address;
    enum reason reason = queue ? admit(&parsed->desc) : REASON_NO_SUCH_QP;

    if (reason || (reason = peek_buffer(chip, queue, &buffer, &ready)))
        return reason;
    if (length > buffer.length)
        return REASON_RECEIVE_TOO_SHORT;
    if (!ring_address(&queue->cqes, chip->pcie, &cqe_address, &ready) ||
        !store_datagram(chip, frame, parsed, buffer.address, &ready))
        return REASON_DMA_FAILED;
    qed_encode_ll2_cqe(&parsed->desc, port, length, cqe);
    pcie_write(chip->pcie, cqe_address, cqe, sizeof cqe, DMA_CQE, &ready);
    ring_seek(&queue->cqes, chip->pcie, queue->cqes.position + sizeof cqe, chip_now(chip));
    queue->buffers_used++;
    qed_publish_index(chip->function, queue->attrs.ring.status_block, queue->attrs.ring.status_slot,
                      ++queue->cqes_written, ready);
    return REASON_NONE;
}
