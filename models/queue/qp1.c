#include "queue/qp1.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "queue/raw_receive.h"
#include "wire/layout.h"

enum reason qp1_start_receiving(struct chip *chip, uint32_t cid, const struct raw_queue_attrs *attrs)
{
    if (chip->qp1_receives)
        return REASON_OBJECT_EXISTS;
    chip->qp1_receives = must_calloc(1, sizeof *chip->qp1_receives);
    raw_receive_init(chip, chip->qp1_receives, cid, attrs, QED_BD_BYTES);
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
    struct raw_receive_queue *queue = chip->qp1_receives;
    const uint32_t length = QED_LL2_GRH_BYTES + parsed->desc.payload_length;
    struct buffer_descriptor buffer;
    uint8_t cqe[QED_LL2_CQE_BYTES];
    enum reason reason = queue ? admit(&parsed->desc) : REASON_NO_SUCH_QP;

    if (reason)
        return reason;
    reason = raw_receive_peek(chip, queue, qed_ll2_producers(chip->function, queue->attrs.producers), &buffer, &ready);
    if (reason)
        return reason;
    if (length > buffer.length)
        return REASON_RECEIVE_TOO_SHORT;
    qed_encode_ll2_cqe(&parsed->desc, port, length, cqe);
    /* The datagram waits for the address of its CQE's page. */
    if (!ring_address(&queue->cqes, chip->pcie, &(uint64_t){0}, &ready) ||
        !store_datagram(chip, frame, parsed, buffer.address, &ready) || !raw_receive_complete(chip, queue, cqe, ready))
        return REASON_DMA_FAILED;
    queue->buffers.used++;
    return REASON_NONE;
}
