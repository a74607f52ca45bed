/* For the driver's tests: what it sent, read back from its command ring, and a fresh connection. */
#pragma once

#include "base/bytes.h"
#include "driver/device.h"
#include "hostif/qed/extension_layout.h"
#include "rig.h"

struct sent_command {
    uint8_t protocol, opcode;
    uint32_t cid;
    const uint8_t *data;
};

static inline uint16_t commands_sent(const struct rig_end *end)
{
    return end->device->spq.produced;
}

/* 1 is the last. */
static inline struct sent_command command_before(const struct rig_end *end, unsigned back)
{
    size_t slot = (commands_sent(end) - back) % QED_SPQ_ELEMENTS;
    const uint8_t *element = end->device->spq.ring.bytes + slot * QED_SPQE_BYTES;

    return (struct sent_command){element[QED_SPQE_PROTOCOL], element[QED_SPQE_OPCODE],
                                 load_le32(element + QED_SPQE_CID),
                                 host_bytes(end->host, load_le64(element + QED_SPQE_DATA), 1)};
}

static inline bool command_was(const struct rig_end *end, unsigned back, uint8_t opcode, uint32_t cid)
{
    struct sent_command command = command_before(end, back);

    return command.opcode == opcode && command.cid == cid;
}

/* Gives host a a new CQ, and a new connection that completes in it. */
static inline void rig_use_cq(struct rig *rig, const struct rnicsim_cq_init_attr *attr)
{
    REQUIRE_EQ(rnicsim_create_cq(rig->a.device, attr, &rig->a.cq), 0);
    rig->a.qp = rig_create_qp(&rig->a);
    rig->b.qp = rig_create_qp(&rig->b);
    rig_connect(rig, rig->a.qp, rig->b.qp);
}

/* Through a window that the driver does not use. */
static inline uint32_t register_read(const struct rig_end *end, uint32_t address)
{
    host_bar_write(end->host, QED_REGISTER_BAR, (uint32_t)QED_BAR0_PTT_BASE(1), 4, address / 4);
    return (uint32_t)host_bar_read(end->host, QED_REGISTER_BAR, QED_BAR0_PTT(1), 4);
}
