#include "fields/registers.h"

#include "base/util.h"
#include "context/command.h"
#include "hostif/qed/eth_layout.h"
#include "hostif/qed/ll2_layout.h"
#include "hostif/qed/management_layout.h"
#include "hostif/qed/scratchpad.h"

#define GTT_BASE_PAGES 0xfffffU
#define MAX_SHIFT      0xfU
#define RT_INDICES     0x8900U
#define ILT_LINES      22000U

/* A register, or an array of `count`. A table ends with a row that has no name, and its first match wins. */
struct register_row {
    const char *name;
    uint32_t address, bytes, count;
};

/* clang-format off */
#define GRC(name)              {#name, QED_GRC_##name, 4, 1}
#define GRC_ARRAY(name, count) {#name, QED_GRC_##name(0), QED_GRC_##name(1) - QED_GRC_##name(0), count}
#define RT(name)               {"RT_" #name, QED_GRC_RT(QED_RT_##name), 4, 1}

static const struct register_row grc_registers[] = {
    GRC(EQ_CONSUMER), GRC_ARRAY(CNQ_CONSUMER, QED_QUEUE_ZONES), GRC_ARRAY(IGU_ACK, QED_STATUS_BLOCKS),
    GRC_ARRAY(LL2_PRODUCERS, QED_LL2_QUEUES), GRC_ARRAY(ETH_PRODUCERS, QED_ETH_QUEUES),
    GRC(FUNCTION_HIDE), GRC(CHIP_NUMBER), GRC(SECTION_TABLE_POINTER), GRC(NVM_POINTER),
    GRC_ARRAY(DMAE_GO, QED_DMAE_CHANNELS), GRC_ARRAY(DMAE_COMMAND, QED_DMAE_CHANNELS),
    GRC(DOORBELL_PAGES_START), GRC(DOORBELL_CID_SHIFT), GRC(DOORBELL_PAGE_SHIFT), GRC(DOORBELL_BAR_SIZE),
    GRC(IGU_CONFIG), GRC(IGU_COMMAND_DATA), GRC(IGU_COMMAND), GRC_ARRAY(IGU_CLEANED, DIV_ROUND_UP(QED_STATUS_BLOCKS, 32)),
    GRC_ARRAY(IGU_MAPPING, QED_STATUS_BLOCKS), GRC_ARRAY(STATUS_ADDRESS, QED_STATUS_BLOCKS), GRC_ARRAY(ILT, ILT_LINES),
    {"ATTENTION_ADDRESS", QED_GRC_ATTENTION_ADDRESS, 8, 1}, GRC(ATTENTION_SET), GRC(ATTENTION_CLEAR),
    {"MAILBOX_COMMAND", QED_GRC_MAILBOX + QED_MAILBOX_COMMAND, 4, 1},
    {"MAILBOX_REPLY", QED_GRC_MAILBOX + QED_MAILBOX_REPLY, 4, 1}, {"MAILBOX", QED_GRC_MAILBOX, QED_MAILBOX_BYTES, 1},
    {"SCRATCHPAD", QED_GRC_SCRATCHPAD, QED_GRC_SCRATCHPAD_END - QED_GRC_SCRATCHPAD, 1},
    RT(ROCE_CID_START), RT(ROCE_CID_END), RT(CORE_CID_END), RT(ETHERNET_CID_END),
    RT(REGION_PAGE_SIZE), RT(CONNECTION_PAGE_SIZE), RT(SRQ_PAGE_SIZE),
    RT(CONNECTION_FIRST_LINE), RT(REGION_FIRST_LINE), RT(SRQ_FIRST_LINE), RT(CONNECTION_RECORDS), RT(REGION_RECORDS),
    GRC_ARRAY(RT, RT_INDICES),
    {0},
};

static const struct register_row admin_registers[] = {
    {"PTT_BASE", QED_BAR0_PTT_BASE(0), 8, QED_PTT_WINDOWS}, {"GTT_BASE", QED_BAR0_GTT_BASE(0), 4, QED_GTT_WINDOWS},
    {"OPAQUE_ID", QED_BAR0_OPAQUE_ID, 4, 1}, {"CONCRETE_ID", QED_BAR0_CONCRETE_ID, 4, 1},
    {0},
};

static const struct register_row msix_registers[] = {
    {"MSIX_ENTRY", 0, QED_MSIX_ENTRY_BYTES, QED_STATUS_BLOCKS},
    {"MSIX_PENDING", QED_MSIX_PENDING, QED_MSIX_BAR_BYTES - QED_MSIX_PENDING, 1},
    {0},
};

static const struct register_row config_registers[] = {
    {"VENDOR_ID", 0x00, 2, 1}, {"DEVICE_ID", 0x02, 2, 1}, {"COMMAND", QED_PCI_COMMAND, 2, 1}, {"STATUS", 0x06, 2, 1},
    {"CLASS_REVISION", 0x08, 4, 1}, {"HEADER_TYPE", 0x0e, 1, 1}, {"BAR", QED_PCI_BAR(0), 4, 6},
    {"SUBSYSTEM", 0x2c, 4, 1}, {"ROM", 0x30, 4, 1}, {"CAPABILITIES", 0x34, 1, 1}, {"INTERRUPT", 0x3c, 2, 1},
    {"DEVICE_CONTROL", QED_PCI_DEVICE_CONTROL, 2, 1}, {"MSIX_CONTROL", QED_PCI_MSIX_CONTROL, 2, 1},
    {"PM", QED_PCI_PM, 8, 1}, {"EXPRESS", QED_PCI_EXPRESS, 60, 1}, {"MSIX", QED_PCI_MSIX, 12, 1},
    {0},
};
/* clang-format on */

/* The headline becomes "NAME", "NAME[index]" or either with "+offset". False if the address has no name. */
static bool name_register(struct fields *fields, const struct register_row *row, uint64_t address)
{
    char index[16] = "", rest[16] = "";

    while (row->name && address - row->address >= (uint64_t)row->bytes * row->count)
        row++;
    if (!row->name)
        return false;

    const uint32_t offset = (uint32_t)(address - row->address);

    if (row->count > 1)
        (void)snprintf(index, sizeof index, "[%u]", offset / row->bytes);
    if (offset % row->bytes)
        (void)snprintf(rest, sizeof rest, "+0x%x", offset % row->bytes);
    fields_headline(fields, "%s%s%s", row->name, index, rest);
    return true;
}

/* False unless the access goes through a window. */
static bool find_grc_address(const struct bar_settings *settings, const struct bar_access *access, uint64_t *address)
{
    const uint64_t offset = access->offset;

    if (access->bar != QED_REGISTER_BAR || offset < QED_BAR0_PTT(0) || offset >= QED_REGISTER_BAR_BYTES)
        return false;
    if (offset < QED_BAR0_GTT(0))
        *address =
            UINT64_C(4) * (settings->ptt_bases[(offset - QED_BAR0_PTT(0)) / QED_WINDOW_BYTES] & QED_PTT_BASE_DWORDS);
    else
        *address = (uint64_t)QED_WINDOW_BYTES *
                   (settings->gtt_bases[(offset - QED_BAR0_GTT(0)) / QED_WINDOW_BYTES] & GTT_BASE_PAGES);
    *address += offset % QED_WINDOW_BYTES;
    return true;
}

void bar_settings_follow(struct bar_settings *settings, const struct bar_access *access)
{
    const uint64_t offset = access->offset;
    const uint32_t value = (uint32_t)access->value;
    uint64_t address;

    if (!access->write || access->bar != QED_REGISTER_BAR)
        return;
    if (find_grc_address(settings, access, &address)) {
        if (address == QED_GRC_DOORBELL_PAGES_START)
            settings->doorbell_pages_start = value;
        if (address == QED_GRC_DOORBELL_CID_SHIFT)
            settings->doorbell_cid_shift = value & MAX_SHIFT;
    } else if (offset < QED_BAR0_PTT_BASE(QED_PTT_WINDOWS) && offset % 8 == 0) {
        settings->ptt_bases[offset / 8] = value;
    } else if (offset >= QED_BAR0_GTT_BASE(0) && offset < QED_BAR0_GTT_BASE(QED_GTT_WINDOWS)) {
        settings->gtt_bases[(offset - QED_BAR0_GTT_BASE(0)) / 4] = value;
    }
}

static bool is_in_doorbell_page(const struct bar_settings *settings, const struct bar_access *access)
{
    return access->write && access->bar == QED_DOORBELL_BAR && settings->doorbell_pages_start &&
           access->offset >= (uint64_t)QED_WINDOW_BYTES * settings->doorbell_pages_start;
}

bool bar_rings_work_queue(const struct bar_settings *settings, const struct bar_access *access, uint16_t *icid,
                          uint16_t *posted)
{
    const uint64_t offset = access->offset % QED_DOORBELL_WINDOW_BYTES;

    *icid = (uint16_t)field_get((uint32_t)access->value, QED_DOORBELL_ICID);
    *posted = (uint16_t)field_get((uint32_t)access->value, QED_DOORBELL_PRODUCER);
    return is_in_doorbell_page(settings, access) &&
           (offset == QED_DOORBELL_SQ || offset == QED_DOORBELL_RQ || offset == QED_DOORBELL_PUSH);
}

static void add_cq_doorbell(struct fields *fields, uint64_t value)
{
    const char *arm = value & QED_DOORBELL_ARM_SOLICITED ? "solicited" : "none";

    fields_headline(fields, "CQ doorbell");
    fields_number(fields, "icid", STYLE_DECIMAL, field_get((uint32_t)value, QED_DOORBELL_ICID));
    fields_number(fields, "consumed", STYLE_DECIMAL, value >> 32);
    fields_text(fields, "arm", value & QED_DOORBELL_ARM_ANY ? "any" : arm);
}

/* False if it is no doorbell. */
static bool add_doorbell(struct fields *fields, const struct bar_settings *settings, const struct bar_access *access)
{
    const uint64_t offset = access->offset % QED_DOORBELL_WINDOW_BYTES;
    uint16_t icid, posted;

    fields_group(fields, "doorbell");
    if (bar_rings_work_queue(settings, access, &icid, &posted)) {
        const char *send = offset == QED_DOORBELL_SQ ? "send" : "push";

        fields_headline(fields, "%s doorbell", offset == QED_DOORBELL_RQ ? "receive" : send);
        fields->qp = QPN_PREFIX | (icid & ~1U);
        fields_number(fields, "icid", STYLE_DECIMAL, icid)->detail = true;
        fields_number(fields, "posted", STYLE_DECIMAL, posted);
    } else if (!is_in_doorbell_page(settings, access)) {
        fields_headline(fields, "cid doorbell");
        fields_number(fields, "cid", STYLE_DECIMAL, (uint32_t)access->offset >> (2 + settings->doorbell_cid_shift));
        fields_number(fields, "posted", STYLE_DECIMAL, posted);
    } else if (offset == QED_DOORBELL_CQ) {
        add_cq_doorbell(fields, access->value);
    } else if (offset < QED_DOORBELL_PUSH_END) {
        fields_headline(fields, "pushed bytes");
    }
    fields_end_group(fields);
    return fields->what[0] &&
           (offset == QED_DOORBELL_PUSH || offset >= QED_DOORBELL_PUSH_END || !is_in_doorbell_page(settings, access));
}

static void add_value(struct fields *fields, unsigned size, uint64_t value, bool detail)
{
    fields_number(fields, "size", STYLE_DECIMAL, size)->detail = detail || size == sizeof(uint32_t);
    fields_number(fields, "value", STYLE_WIDE, value)->detail = detail;
}

void fields_of_bar_access(struct fields *fields, const struct bar_settings *settings, const struct bar_access *access)
{
    uint64_t address = 0;
    const bool windowed = find_grc_address(settings, access, &address);
    bool named = false, rings = false;

    if (windowed)
        named = name_register(fields, grc_registers, address);
    else if (access->bar == QED_REGISTER_BAR)
        named = name_register(fields, admin_registers, access->offset);
    else if (access->bar == QED_MSIX_BAR)
        named = name_register(fields, msix_registers, access->offset);
    else if (access->bar == QED_DOORBELL_BAR && access->write)
        rings = add_doorbell(fields, settings, access);
    fields_number(fields, "bar", STYLE_DECIMAL, access->bar)->detail = named || rings || windowed;
    fields_number(fields, "offset", STYLE_HEX, access->offset)->detail = named || rings || windowed;
    if (windowed)
        fields_number(fields, "grc_address", STYLE_HEX, address)->detail = named;
    add_value(fields, access->size, access->value, rings);
}

void fields_of_config_access(struct fields *fields, uint64_t offset, unsigned size, uint64_t value)
{
    const bool named = name_register(fields, config_registers, offset);

    fields_number(fields, "offset", STYLE_HEX, offset)->detail = named;
    add_value(fields, size, value, false);
}
