/* The function's life, and the way from a BAR access to the word that it means. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "hostif/qed/function_state.h"

#define GTT_BASE_PAGES 0xfffffU

/* Where an aligned word of a BAR leads. */
struct target {
    enum {
        TARGET_NOWHERE,
        TARGET_INERT, /* reads as 0 and ignores writes: the function's ids, pretend words and windows past the BAR */
        TARGET_WINDOW_BASE,
        TARGET_GRC,
        TARGET_MSIX,
    } kind;
    uint32_t address;
    uint32_t *base;
};

struct qed_function *qed_function_create(const struct site *site, struct pcie *pcie, struct ilt *ilt,
                                         void (*consumed)(void *owner), void *owner)
{
    struct qed_function *function = must_calloc(1, sizeof *function);

    function->site = site;
    function->pcie = pcie;
    function->ilt = ilt;
    function->consumed = consumed;
    function->owner = owner;
    qed_config_reset(function);
    qed_interrupts_reset(function);
    return function;
}

void qed_function_destroy(struct qed_function *function)
{
    if (!function)
        return;
    word_store_release(&function->grc);
    fifo_release(&function->cable.outages);
    free(function);
}

static struct target admin_target(struct qed_function *function, uint32_t offset)
{
    if (offset < QED_BAR0_PTT_BASE(QED_PTT_WINDOWS) && offset % 8 == 0)
        return (struct target){TARGET_WINDOW_BASE, .base = &function->ptt_bases[offset / 8]};
    if (offset >= QED_BAR0_GTT_BASE(0) && offset < QED_BAR0_GTT_BASE(QED_GTT_WINDOWS))
        return (struct target){TARGET_WINDOW_BASE, .base = &function->gtt_bases[(offset - QED_BAR0_GTT_BASE(0)) / 4]};
    return (struct target){.kind = TARGET_INERT};
}

static uint64_t window_base(const struct qed_function *function, uint32_t offset)
{
    if (offset < QED_BAR0_GTT(0))
        return UINT64_C(4) * (function->ptt_bases[(offset - QED_BAR0_PTT(0)) / QED_WINDOW_BYTES] & QED_PTT_BASE_DWORDS);
    return (uint64_t)QED_WINDOW_BYTES *
           (function->gtt_bases[(offset - QED_BAR0_GTT(0)) / QED_WINDOW_BYTES] & GTT_BASE_PAGES);
}

static struct target find_target(struct qed_function *function, unsigned bar, uint32_t offset)
{
    offset -= offset % 4;
    if (bar == QED_MSIX_BAR)
        return (struct target){TARGET_MSIX, .address = offset};
    if (bar == QED_DOORBELL_BAR)
        return (struct target){.kind = TARGET_INERT};
    if (offset < QED_BAR0_PTT(0))
        return admin_target(function, offset);

    const uint64_t address = window_base(function, offset) + offset % QED_WINDOW_BYTES;

    if (address < QED_GRC_BYTES)
        return (struct target){TARGET_GRC, .address = (uint32_t)address};
    SITE_MISTAKE(function->site, REASON_BAD_ACCESS,
                 "the window at 0x%x in BAR 0 leads to 0x%" PRIx64 ", past the registers", offset, address);
    return (struct target){.kind = TARGET_NOWHERE};
}

static uint32_t read_target(const struct qed_function *function, struct target target)
{
    switch (target.kind) {
    case TARGET_WINDOW_BASE:
        return *target.base;
    case TARGET_GRC:
        return qed_grc_read(function, target.address);
    case TARGET_MSIX:
        return qed_msix_read(function, target.address);
    case TARGET_INERT:
        return 0;
    default:
        return UINT32_MAX;
    }
}

static uint32_t read_part(struct qed_function *function, unsigned bar, uint32_t offset, unsigned size)
{
    return field_get(read_target(function, find_target(function, bar, offset)), qed_access_lanes(offset, size));
}

static void write_part(struct qed_function *function, unsigned bar, uint32_t offset, unsigned size, uint32_t value)
{
    const struct target target = find_target(function, bar, offset);
    const uint32_t word = qed_merge_lanes(read_target(function, target), qed_access_lanes(offset, size), value);

    if (target.kind == TARGET_WINDOW_BASE)
        *target.base = word;
    else if (target.kind == TARGET_GRC)
        qed_grc_write(function, target.address, word);
    else if (target.kind == TARGET_MSIX)
        qed_msix_write(function, target.address, word);
}

static const char *access_fault(const struct qed_function *function, unsigned bar, uint64_t offset, unsigned size)
{
    static const uint32_t bar_bytes[] = {[QED_REGISTER_BAR] = QED_REGISTER_BAR_BYTES,
                                         [QED_DOORBELL_BAR] = QED_DOORBELL_BAR_BYTES,
                                         [QED_MSIX_BAR] = QED_MSIX_BAR_BYTES};

    if (!qed_config_has(function, QED_PCI_COMMAND, QED_PCI_MEMORY))
        return "memory decoding is off";
    if (bar >= ARRAY_SIZE(bar_bytes) || !bar_bytes[bar])
        return "there is no such BAR";
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return "an access has 1, 2, 4 or 8 bytes";
    if (offset > bar_bytes[bar] - size)
        return "it is outside the BAR";
    return offset % MIN(size, 4) ? "it is misaligned" : NULL;
}

static bool check_access(const struct qed_function *function, const char *verb, unsigned bar, uint64_t offset,
                         unsigned size)
{
    const char *fault = access_fault(function, bar, offset, size);

    if (fault)
        SITE_MISTAKE(function->site, REASON_BAD_ACCESS, "%s of %u bytes at 0x%" PRIx64 " in BAR %u: %s", verb, size,
                     offset, bar, fault);
    return !fault;
}

uint64_t qed_bar_read(struct qed_function *function, unsigned bar, uint64_t offset, unsigned size)
{
    if (!check_access(function, "read", bar, offset, size))
        return size < 8 ? BIT(8 * size) - 1 : UINT64_MAX;

    const uint64_t low = read_part(function, bar, (uint32_t)offset, MIN(size, 4));

    return size < 8 ? low : (uint64_t)read_part(function, bar, (uint32_t)offset + 4, 4) << 32 | low;
}

bool qed_bar_write(struct qed_function *function, unsigned bar, uint64_t offset, unsigned size, uint64_t value)
{
    if (!check_access(function, "write", bar, offset, size))
        return false;
    function->restarted = false;
    write_part(function, bar, (uint32_t)offset, MIN(size, 4), (uint32_t)value);
    if (size == 8)
        write_part(function, bar, (uint32_t)offset + 4, 4, (uint32_t)(value >> 32));
    return function->restarted;
}

/* Returns why the address cannot be read, or NULL. */
static const char *locate_command_ring_context(const struct qed_function *function, uint64_t *record)
{
    if (!qed_config_has(function, QED_PCI_COMMAND, QED_PCI_BUS_MASTER))
        return "bus mastering is off";
    if (function->ilt->blocks[ILT_CONNECTIONS].record_size < QED_CONTEXT_COMMAND_RING + sizeof(uint64_t))
        return "connection contexts are too small to hold it";
    if (!ilt_locate(function->ilt, ILT_CONNECTIONS, function->doorbells.core_start, record))
        return "the ILT does not map that context";
    return NULL;
}

bool qed_command_ring_address(struct qed_function *function, uint64_t *address, picos_t *ready)
{
    uint8_t bytes[sizeof *address];
    uint64_t record = 0;
    const char *fault = locate_command_ring_context(function, &record);

    if (!fault) {
        /* The host reports a read that it refuses, and one that a fault took is nobody's mistake. */
        if (!pcie_read(function->pcie, record + QED_CONTEXT_COMMAND_RING, bytes, sizeof bytes, DMA_CONTEXT, ready))
            return false;
        *address = load_le64(bytes);
        fault = *address ? NULL : "it is 0";
    }
    if (fault)
        SITE_MISTAKE(function->site, REASON_NOT_SET_UP, "the command ring's address, in the context of cid %u: %s",
                     function->doorbells.core_start, fault);
    return !fault;
}
