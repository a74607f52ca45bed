#include "record/record.h"

#include <assert.h>

#include "base/frame.h"
#include "base/host_faults.h"
#include "base/host_port.h"

static_assert(DMA_PAYLOAD == 0 && DMA_CQE == 2 && DMA_CONTEXT == 3 && DMA_DMAE == 8 && POINT_EVENT == 4 &&
                  HOST_FAULT_BUSY == 4 && WRAP_MSN == 8 && LINK_INFINIBAND == 1,
              "traces store these numbers: add new ones at the end");

/* clang-format off */
#define NUMBER(member) {#member, offsetof(struct record, member), false}
#define TIME(member)   {#member, offsetof(struct record, member), true}
#define EARLY          NUMBER(early)

static const struct record_layout layouts[RECORD_KIND_LIMIT] = {
    [RECORD_START] = {"start", {NUMBER(count), NUMBER(payload), NUMBER(link), NUMBER(digests_crcs)}},
    [RECORD_HOST] = {.name = "host"},
    [RECORD_SETTING] = {"setting", {NUMBER(value)}},
    [RECORD_ORIGIN] = {"origin", {TIME(at)}},
    [RECORD_PLUG] = {"plug", {EARLY, NUMBER(port), NUMBER(value)}},
    [RECORD_OUTAGE] = {"outage", {EARLY, NUMBER(port), TIME(at), TIME(until)}},
    [RECORD_FAULT] = {"fault", {EARLY, NUMBER(index), NUMBER(point), NUMBER(action), NUMBER(fault_kind), NUMBER(nth),
                                NUMBER(count), NUMBER(value)}},
    [RECORD_WRAP] = {"wrap", {EARLY, NUMBER(index), NUMBER(value)}},
    [RECORD_CONFIG_READ] = {"config_read", {EARLY, NUMBER(address), NUMBER(size), NUMBER(value)}},
    [RECORD_CONFIG_WRITE] = {"config_write", {EARLY, NUMBER(address), NUMBER(size), NUMBER(value)}},
    [RECORD_BAR_READ] = {"bar_read", {EARLY, NUMBER(bar), NUMBER(address), NUMBER(size), NUMBER(value)}},
    [RECORD_BAR_WRITE] = {"bar_write", {EARLY, NUMBER(bar), NUMBER(address), NUMBER(size), NUMBER(value), TIME(at),
                                        TIME(until)}},
    [RECORD_HASTEN] = {"hasten", {EARLY}},
    [RECORD_FRAME_IN] = {"frame_in", {EARLY, NUMBER(port), NUMBER(link), NUMBER(hollow), TIME(at)}},
    [RECORD_DMA_READ] = {"dma_read", {NUMBER(address), NUMBER(size), NUMBER(purpose), NUMBER(refusal)}},
    [RECORD_DMA_WRITE] = {"dma_write", {NUMBER(address), NUMBER(purpose), NUMBER(refusal)}},
    [RECORD_INTERRUPT] = {"interrupt", {NUMBER(value)}},
    [RECORD_FRAME_OUT] = {"frame_out", {NUMBER(port), NUMBER(link), NUMBER(hollow), TIME(at), NUMBER(repeat)}},
    [RECORD_EXCUSE] = {"excuse", {NUMBER(index), NUMBER(value)}},
    [RECORD_INJECTED] = {"injected", {NUMBER(port), NUMBER(link), TIME(at), NUMBER(address), NUMBER(size)}},
    [RECORD_DIGEST] = {"digest", {NUMBER(value)}},
    [RECORD_FAILURE] = {.name = "failure"},
    [RECORD_END] = {"end", {NUMBER(verdict), NUMBER(halted)}},
};
/* clang-format on */

const struct record_layout *record_layout(enum record_kind kind)
{
    return &layouts[kind];
}
