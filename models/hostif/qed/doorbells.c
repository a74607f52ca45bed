/* The doorbell BAR: one doorbell for each cid at its start, and after them the pages through which RDMA queues are
 * rung. */
#include <inttypes.h>

#include "hostif/qed/function_state.h"

#define MAX_SHIFT 0xfU

/* What a write turned out to be: a doorbell, nothing, or a mistake in words. */
struct outcome {
    bool rings;
    const char *mistake;
};

static const struct outcome rings = {.rings = true};
static const struct outcome silent = {.rings = false};

static struct outcome wrong(const char *mistake)
{
    return (struct outcome){.mistake = mistake};
}

static uint32_t cid_bound(const struct qed_function *function, uint32_t index)
{
    return QED_CID_UNIT * (uint16_t)qed_grc_read(function, QED_GRC_RT(index));
}

void qed_doorbells_configure(struct qed_function *function)
{
    function->doorbells = (struct qed_doorbell_map){
        .pages_start = UINT64_C(4096) * qed_grc_read(function, QED_GRC_DOORBELL_PAGES_START),
        .page_bytes = UINT64_C(4096) << (qed_grc_read(function, QED_GRC_DOORBELL_PAGE_SHIFT) & MAX_SHIFT),
        .cid_shift = 2 + (qed_grc_read(function, QED_GRC_DOORBELL_CID_SHIFT) & MAX_SHIFT),
        .roce_start = cid_bound(function, QED_RT_ROCE_CID_START),
        .core_start = cid_bound(function, QED_RT_ROCE_CID_END),
        .cid_end = MAX(cid_bound(function, QED_RT_CORE_CID_END), cid_bound(function, QED_RT_ETHERNET_CID_END)),
    };
}

static struct outcome decode_by_cid(const struct qed_doorbell_map *map, uint32_t offset, unsigned size, uint32_t value,
                                    struct doorbell *doorbell)
{
    const uint32_t cid = offset >> map->cid_shift;

    if (size != 4 || cid << map->cid_shift != offset)
        return wrong("a cid's doorbell is one aligned write of 4 bytes");
    if (cid < map->core_start || cid >= map->cid_end)
        return wrong("that is not the doorbell of a core or Ethernet cid");
    *doorbell = (struct doorbell){cid == map->core_start ? DOORBELL_COMMAND : DOORBELL_RAW, cid,
                                  field_get(value, QED_DOORBELL_PRODUCER), CQ_ARM_NONE};
    return rings;
}

static struct outcome decode_producer(enum doorbell_kind kind, uint32_t value, struct doorbell *doorbell)
{
    const bool send = kind == DOORBELL_SEND;

    *doorbell = (struct doorbell){kind, field_get(value, QED_DOORBELL_ICID), field_get(value, QED_DOORBELL_PRODUCER),
                                  CQ_ARM_NONE};
    if ((doorbell->id & 1) != send)
        return wrong(send ? "a send queue has an odd icid" : "a receive queue has an even icid");
    return rings;
}

/* The request is in the ring too, so the header serves as its doorbell and the rest of the burst is dropped. That takes
 * no state, and bursts may interleave in any way. */
static struct outcome decode_push(unsigned size, uint64_t value, struct doorbell *doorbell)
{
    const uint32_t parameters = (uint32_t)(value >> 32);

    if (size != 8)
        return wrong("a push doorbell's header is one write of 8 bytes");
    if (field_get(parameters, QED_PUSH_TYPE) > QED_PUSH_INLINE)
        return wrong("the push doorbell's type is not an RDMA one");
    return decode_producer(DOORBELL_SEND, (uint32_t)value, doorbell);
}

static struct outcome decode_cq(unsigned size, uint64_t value, struct doorbell *doorbell)
{
    if (size != 8)
        return wrong("a CQ doorbell is one write of 8 bytes");
    *doorbell = (struct doorbell){DOORBELL_CQ, field_get((uint32_t)value, QED_DOORBELL_ICID), (uint32_t)(value >> 32),
                                  CQ_ARM_NONE};
    if (value & QED_DOORBELL_ARM_ANY)
        doorbell->arm = CQ_ARM_ANY;
    else if (value & QED_DOORBELL_ARM_SOLICITED)
        doorbell->arm = CQ_ARM_SOLICITED;
    return rings;
}

static struct outcome decode_in_window(uint32_t offset, unsigned size, uint64_t value, struct doorbell *doorbell)
{
    switch (offset) {
    case QED_DOORBELL_PUSH:
        return decode_push(size, value, doorbell);
    case QED_DOORBELL_CQ:
        return decode_cq(size, value, doorbell);
    case QED_DOORBELL_SQ:
    case QED_DOORBELL_RQ:
        if (size != 4)
            return wrong("a send or receive doorbell is one write of 4 bytes");
        return decode_producer(offset == QED_DOORBELL_SQ ? DOORBELL_SEND : DOORBELL_RECEIVE, (uint32_t)value, doorbell);
    default:
        return offset < QED_DOORBELL_PUSH_END ? silent : wrong("a doorbell page has nothing at that offset");
    }
}

static struct outcome decode(const struct qed_function *function, uint64_t offset, unsigned size, uint64_t value,
                             struct doorbell *doorbell)
{
    const struct qed_doorbell_map *map = &function->doorbells;

    if (!qed_config_has(function, QED_PCI_COMMAND, QED_PCI_MEMORY))
        return wrong("memory decoding is off");
    if (offset >= QED_DOORBELL_BAR_BYTES)
        return wrong("it is outside the BAR");
    if (!map->pages_start)
        return wrong("the start of the doorbell pages has not been set");
    if (offset < map->pages_start)
        return decode_by_cid(map, (uint32_t)offset, size, (uint32_t)value, doorbell);
    if (map->pages_start + ((offset - map->pages_start) | (map->page_bytes - 1)) >= QED_DOORBELL_BAR_BYTES)
        return wrong("it is past the last whole doorbell page");

    const struct outcome outcome = decode_in_window(offset % QED_DOORBELL_WINDOW_BYTES, size, value, doorbell);

    if (outcome.rings && (doorbell->id < map->roce_start || doorbell->id >= map->core_start))
        return wrong("the icid is outside the RoCE range");
    return outcome;
}

bool qed_decode_doorbell(struct qed_function *function, uint64_t offset, unsigned size, uint64_t value,
                         struct doorbell *doorbell)
{
    const struct outcome outcome = decode(function, offset, size, value, doorbell);

    if (outcome.mistake)
        SITE_MISTAKE(function->site, REASON_BAD_DOORBELL,
                     "write of 0x%" PRIx64 " (%u bytes) at 0x%" PRIx64 " in BAR %u: %s", value, size, offset,
                     QED_DOORBELL_BAR, outcome.mistake);
    return outcome.rings;
}
