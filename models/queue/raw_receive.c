#include "queue/raw_receive.h"

#define PAGE_BYTES 4096U
#define LINK_BYTES 16U

void raw_receive_init(struct chip *chip, struct raw_receive_queue *queue, uint32_t cid,
                      const struct raw_queue_attrs *attrs, uint8_t bd_bytes)
{
    *queue = (struct raw_receive_queue){
        .attrs = *attrs, .buffers.page = attrs->first_buffer_page, .cid = cid, .bd_bytes = bd_bytes};
    ring_init(&queue->cqes, chip->pcie, &attrs->ring.ring, chip_now(chip));
}

enum reason raw_receive_peek(struct chip *chip, struct raw_receive_queue *queue, struct ll2_producers posted,
                             struct buffer_descriptor *buffer, picos_t *ready)
{
    struct buffer_cursor *cursor = &queue->buffers;

    while (posted.buffers != cursor->used && posted.cqes != queue->cqes_written) {
        const uint32_t offset = (uint32_t)cursor->used * queue->bd_bytes % PAGE_BYTES;
        uint8_t bytes[QED_BD_BYTES] = {0};

        if (!pcie_read(chip->pcie, cursor->page + offset, bytes, queue->bd_bytes, DMA_WQE, ready))
            return REASON_DMA_FAILED;
        *buffer = qed_decode_bd(bytes);
        if (offset < PAGE_BYTES - LINK_BYTES)
            return REASON_NONE;

        const uint16_t link = (uint16_t)(LINK_BYTES / queue->bd_bytes);

        if ((uint16_t)(posted.buffers - cursor->used) < link)
            break;
        *cursor = (struct buffer_cursor){buffer->address, (uint16_t)(cursor->used + link)};
    }
    return REASON_NO_RECEIVE;
}

bool raw_receive_complete(struct chip *chip, struct raw_receive_queue *queue, const uint8_t cqe[QED_LL2_CQE_BYTES],
                          picos_t ready)
{
    const struct notify_ring_attrs *ring = &queue->attrs.ring;
    uint64_t address;

    if (!ring_address(&queue->cqes, chip->pcie, &address, &ready))
        return false;
    pcie_write(chip->pcie, address, cqe, QED_LL2_CQE_BYTES, DMA_CQE, &ready);
    ring_seek(&queue->cqes, chip->pcie, queue->cqes.position + QED_LL2_CQE_BYTES, chip_now(chip));
    qed_publish_index(chip->function, ring->status_block, ring->status_slot, ++queue->cqes_written, ready);
    return true;
}
