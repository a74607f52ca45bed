/* What the driver sent, read back from its command ring. */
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
