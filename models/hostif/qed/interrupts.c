/* Status blocks, the interrupt unit that watches their counts, and the MSI-X table behind it. */
#include <string.h>

#include "base/bytes.h"
#include "hostif/qed/function_state.h"

#define VECTOR_CONTROL (QED_MSIX_ENTRY_VECTOR / 4)
#define IGU_RUNNING    (QED_IGU_ENABLE | QED_IGU_MSIX)

void qed_interrupts_reset(struct qed_function *function)
{
    for (size_t i = 0; i < QED_STATUS_BLOCKS; i++)
        function->vectors[i].entry[VECTOR_CONTROL] = QED_MSIX_MASKED;
}

void qed_interrupts_forget_counts(struct qed_function *function)
{
    memset(function->blocks, 0, sizeof function->blocks);
    function->attention = (struct qed_attention){0};
}

static bool can_send_messages(const struct qed_function *function)
{
    return qed_config_has(function, QED_PCI_MSIX_CONTROL, QED_MSIX_ENABLE) &&
           qed_config_has(function, QED_PCI_COMMAND, QED_PCI_BUS_MASTER);
}

static void send_if_pending(struct qed_function *function, uint32_t number, picos_t ready)
{
    struct qed_vector *vector = &function->vectors[number];

    if (!vector->pending || vector->entry[VECTOR_CONTROL] & QED_MSIX_MASKED || !can_send_messages(function) ||
        qed_config_has(function, QED_PCI_MSIX_CONTROL, QED_MSIX_MASK_ALL))
        return;
    vector->pending = false;
    pcie_interrupt(function->pcie, number, ready);
}

/* Linux cleans blocks up while their handlers run, so a block that has not counted since may see a stale acknowledge.
 */
static bool is_behind(const struct qed_function *function, uint32_t number)
{
    const struct qed_status_block *block = &function->blocks[number];

    return (block->counting && block->count != block->acknowledged) ||
           (number == QED_ATTENTION_BLOCK && function->attention.count != function->attention.count_seen);
}

void qed_interrupt_if_behind(struct qed_function *function, uint32_t block, picos_t ready)
{
    if (function->blocks[block].masked || !is_behind(function, block) || !can_send_messages(function) ||
        (qed_grc_read(function, QED_GRC_IGU_CONFIG) & IGU_RUNNING) != IGU_RUNNING)
        return;

    const uint32_t mapping = qed_grc_read(function, QED_GRC_IGU_MAPPING(block));
    const uint32_t vector = field_get(mapping, QED_MAPPING_VECTOR);

    if (!(mapping & QED_MAPPING_VALID) || vector >= QED_STATUS_BLOCKS)
        return;
    function->blocks[block].masked = true;
    function->vectors[vector].pending = true;
    send_if_pending(function, vector, ready);
}

void qed_interrupts_recheck(struct qed_function *function)
{
    for (uint32_t i = 0; i < QED_STATUS_BLOCKS; i++) {
        send_if_pending(function, i, function->site->sched->now);
        qed_interrupt_if_behind(function, i, function->site->sched->now);
    }
    qed_attention_update(function);
}

void qed_publish_index(struct qed_function *function, uint16_t status_block, uint8_t slot, uint16_t index,
                       picos_t ready)
{
    const uint64_t address = qed_grc_read64(function, QED_GRC_STATUS_ADDRESS(status_block));
    struct qed_status_block *block = &function->blocks[status_block];
    uint8_t bytes[sizeof(uint32_t)];

    if (!address || !qed_config_has(function, QED_PCI_COMMAND, QED_PCI_BUS_MASTER)) {
        SITE_MISTAKE(function->site, REASON_NOT_SET_UP, "status block %u cannot be written: %s", status_block,
                     address ? "bus mastering is off" : "it has no address");
        return;
    }
    /* Two writes, because a handler that sees the new count must find the new index. */
    store_le16(bytes, index);
    pcie_write(function->pcie, address + QED_STATUS_INDEX(slot), bytes, sizeof index, DMA_STATUS, &ready);
    /* A driver acknowledges whatever count it reads, so this one needs no agreement on its start. */
    if (!block->counting)
        block->count = block->acknowledged = counter_start(function->site->faults, WRAP_STATUS_BLOCK) & QED_ACK_COUNT;
    block->counting = true;
    block->count = (block->count + 1) & QED_ACK_COUNT;
    store_le32(bytes, block->count);
    pcie_write(function->pcie, address + QED_STATUS_COUNT, bytes, sizeof block->count, DMA_STATUS, &ready);
    qed_interrupt_if_behind(function, status_block, ready);
}

static struct qed_status_block *named_block(struct qed_function *function, uint32_t number, const char *action)
{
    if (number < QED_STATUS_BLOCKS)
        return &function->blocks[number];
    SITE_MISTAKE(function->site, REASON_BAD_ACCESS, "%s of status block %u; the last is %u", action, number,
                 QED_STATUS_BLOCKS - 1);
    return NULL;
}

void qed_interrupts_acknowledge(struct qed_function *function, uint32_t block, uint32_t value)
{
    struct qed_status_block *state = named_block(function, block, "acknowledge");
    const uint32_t masking = field_get(value, QED_ACK_MASKING);

    if (!state)
        return;
    if (value & QED_ACK_UPDATE && !(value & QED_ACK_ATTENTION))
        state->acknowledged = field_get(value, QED_ACK_COUNT);
    if (masking < QED_ACK_LEAVE)
        state->masked = masking == QED_ACK_MASK;
    if (value & QED_ACK_UPDATE && value & QED_ACK_ATTENTION && block == QED_ATTENTION_BLOCK) {
        function->attention.count_seen = (uint16_t)value;
        qed_attention_update(function);
    }
    qed_interrupt_if_behind(function, block, function->site->sched->now);
}

void qed_interrupts_clean_up(struct qed_function *function, uint32_t command)
{
    const uint32_t block = field_get(command, QED_IGU_COMMAND_TARGET) - QED_IGU_FIRST_TARGET;
    struct qed_status_block *state = named_block(function, block, "clean-up");

    if (!state)
        return;

    const uint32_t status = QED_GRC_IGU_CLEANED(block / 32);
    const uint32_t set = field_get(qed_grc_read(function, QED_GRC_IGU_COMMAND_DATA), QED_IGU_CLEANUP_SET);

    *state = (struct qed_status_block){0};
    qed_grc_store(function, status, qed_merge_lanes(qed_grc_read(function, status), 1U << block % 32, set));
}

uint32_t qed_msix_read(const struct qed_function *function, uint32_t offset)
{
    if (offset < QED_MSIX_ENTRY(QED_STATUS_BLOCKS))
        return function->vectors[offset / QED_MSIX_ENTRY_BYTES].entry[offset % QED_MSIX_ENTRY_BYTES / 4];
    if (offset < QED_MSIX_PENDING)
        return 0;

    const uint32_t first = 8 * (offset - QED_MSIX_PENDING);
    uint32_t pending = 0;

    for (uint32_t i = first; i < MIN(first + 32, QED_STATUS_BLOCKS); i++)
        pending |= (uint32_t)function->vectors[i].pending << (i - first);
    return pending;
}

void qed_msix_write(struct qed_function *function, uint32_t offset, uint32_t value)
{
    const uint32_t vector = offset / QED_MSIX_ENTRY_BYTES;
    const uint32_t word = offset % QED_MSIX_ENTRY_BYTES / 4;

    if (vector >= QED_STATUS_BLOCKS) {
        SITE_MISTAKE(function->site, REASON_BAD_ACCESS, "write at 0x%x in BAR %u, past the MSI-X table", offset,
                     QED_MSIX_BAR);
        return;
    }
    function->vectors[vector].entry[word] = word == VECTOR_CONTROL ? value & QED_MSIX_MASKED : value;
    send_if_pending(function, vector, function->site->sched->now);
}
