/* The attention block, through which the management processor says that its event mailbox has news.
 * One round: the bit is raised; the driver reads the mailbox and acknowledges the bit; the bit drops; the driver clears
 * its acknowledgement. News that comes meanwhile starts another round. */
#include "base/bytes.h"
#include "hostif/qed/function_state.h"
#include "hostif/qed/scratchpad.h"

static bool has_news(const struct qed_function *function)
{
    return qed_grc_read(function, QED_GRC_EVENTS + QED_EVENTS_RAISED) !=
           qed_grc_read(function, QED_GRC_EVENTS + QED_EVENTS_SEEN);
}

static void write_block(struct qed_function *function, uint64_t address, picos_t *ready)
{
    const struct qed_attention *attention = &function->attention;
    uint8_t bytes[2 * sizeof(uint32_t)];

    store_le32(bytes + QED_ATTENTION_RAISED, attention->raised);
    store_le32(bytes + QED_ATTENTION_ACKNOWLEDGED, attention->acknowledged);
    pcie_write(function->pcie, address, bytes, sizeof bytes, DMA_STATUS, ready);
    store_le16(bytes, attention->count);
    pcie_write(function->pcie, address + QED_ATTENTION_COUNT, bytes, sizeof attention->count, DMA_STATUS, ready);
}

/* Linux stores the count that it has read back into the block. So we write only after it has acknowledged the last. */
static void publish(struct qed_function *function)
{
    struct qed_attention *attention = &function->attention;
    const uint64_t address = qed_grc_read64(function, QED_GRC_ATTENTION_ADDRESS);
    picos_t ready = function->site->sched->now;

    if (!attention->changed || attention->count != attention->count_seen || !address ||
        !(qed_grc_read(function, QED_GRC_IGU_CONFIG) & QED_IGU_ATTENTIONS) ||
        !qed_config_has(function, QED_PCI_COMMAND, QED_PCI_BUS_MASTER))
        return;
    attention->changed = false;
    attention->count++;
    write_block(function, address, &ready);
    qed_interrupt_if_behind(function, QED_ATTENTION_BLOCK, ready);
}

void qed_attention_update(struct qed_function *function)
{
    struct qed_attention *attention = &function->attention;

    if (!((attention->raised | attention->acknowledged) & QED_ATTENTION_MANAGEMENT) && has_news(function)) {
        attention->raised |= QED_ATTENTION_MANAGEMENT;
        attention->changed = true;
    }
    publish(function);
}

void qed_attention_acknowledge(struct qed_function *function, uint32_t acknowledged)
{
    struct qed_attention *attention = &function->attention;

    attention->changed |= acknowledged != attention->acknowledged;
    attention->acknowledged = acknowledged;
    attention->raised &= ~acknowledged;
    qed_attention_update(function);
}
