/* What one NIC has been told so far, as far as it gives meaning to the bytes that cross its ports: which ring lies at
 * an address, which command the next read belongs to, which QP sent a frame. Any bytes are safe. */
#pragma once

#include "base/frame.h"
#include "base/host_port.h"
#include "decode/owners.h"
#include "fields/registers.h"
#include "hostif/qed/command_layout.h"

struct nic_view {
    uint32_t host;
    struct owners *owners; /* borrowed, and shared by all hosts */
    struct bar_settings bars;
    uint8_t element[QED_SPQE_BYTES]; /* the last that was fetched from the command ring */
    bool awaits_operands;
    struct queue_view *queues; /* by icid */
    uint32_t queue_count;
};

struct dma_access {
    enum dma_purpose purpose;
    uint64_t address;
    const uint8_t *bytes;
    uint32_t length;
    bool write;
};

void view_release(struct nic_view *view);

void view_follow_bar_access(struct nic_view *view, const struct bar_access *access);
void view_follow_dma(struct nic_view *view, const struct dma_access *dma);

/* Each decodes what comes next, before the view has followed it. The first is false if the bytes have no form that we
 * know. */
bool view_decode_dma(const struct nic_view *view, const struct dma_access *dma, struct fields *fields);
void view_decode_frame(const struct nic_view *view, const struct frame *frame, bool sent, struct fields *fields);
