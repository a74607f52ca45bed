#include "context/qp_attrs.h"

#include <string.h>

struct field_span {
    uint8_t field; /* enum qp_field; one may cover several members */
    uint16_t offset, size;
};

#define SPAN(type, field, member)                                                                                      \
    {                                                                                                                  \
        QP_FIELD_##field, offsetof(type, member), sizeof(((type *)NULL)->member)                                       \
    }
#define PATH(field, member) SPAN(struct qp_path, field, member)
#define ATTR(field, member) SPAN(struct qp_attrs, field, member)

static const struct field_span path_spans[] = {
    PATH(PORT, port),
    PATH(PKEY, pkey),
    PATH(PKEY, pkey_index),
    PATH(SERVICE_LEVEL, route.service_level),
    PATH(HAS_GRH, has_grh),
    PATH(RETRY_COUNT, retry_count),
    PATH(TIMEOUT, ack_timeout),
    PATH(TIMEOUT, timeout_code),
    PATH(INTER_PACKET_DELAY, inter_packet_delay),
    PATH(DST_LID, route.dst_lid),
    PATH(RNR_RETRY, rnr_retry),
    PATH(SOURCE_PATH_BITS, source_path_bits),
    PATH(TRAFFIC_CLASS, route.traffic_class),
    PATH(HOP_LIMIT, route.hop_limit),
    PATH(SRC_GID, route.src_gid),
    PATH(SRC_GID, gid_index),
    PATH(FLOW_LABEL, route.flow_label),
    PATH(DST_GID, route.dst_gid),
    PATH(LINK, route.encap),
    PATH(LINK, route.src_mac),
    PATH(LINK, route.dst_mac),
    PATH(LINK, route.has_vlan),
    PATH(LINK, route.vlan_tci),
    PATH(LINK, route.udp_src_port),
    PATH(LINK, route.src_lid),
    PATH(LINK, route.virtual_lane),
};

static const struct field_span attr_spans[] = {
    ATTR(STATE, state),
    ATTR(QKEY, qkey),
    ATTR(DEST_QP, dest_qp),
    ATTR(SEND_PSN, send_psn),
    ATTR(RECEIVE_PSN, receive_psn),
    ATTR(MTU, mtu),
    ATTR(MIGRATION, migration),
    ATTR(ACCESS, access),
    ATTR(INBOUND_READS, inbound_reads),
    ATTR(OUTBOUND_READS, outbound_reads),
    ATTR(MIN_RNR_TIMER, min_rnr_timer),
    ATTR(ENABLED, enabled),
    ATTR(CREDITS, credits),
    ATTR(NOTIFY_DRAINED, notify_drained),
    ATTR(MAX_SEND_WR, max_send_wr),
    ATTR(MAX_RECEIVE_WR, max_receive_wr),
    ATTR(SRQ_LIMIT, srq_limit),
    ATTR(RDMA_CONTROL, rdma_control),
    ATTR(EVENT_LOG, event_log),
    ATTR(SHARED_RQ_HANDLE, shared_rq_handle),
};

static void copy_spans(void *to, const void *from, const struct field_span *spans, size_t count, uint64_t mask)
{
    for (const struct field_span *span = spans; span < spans + count; span++) {
        if (mask & BIT(span->field))
            memcpy((char *)to + span->offset, (const char *)from + span->offset, span->size);
    }
}

void qp_attrs_apply(struct qp_attrs *to, const struct qp_attrs *from, uint64_t mask)
{
    copy_spans(&to->path, &from->path, path_spans, ARRAY_SIZE(path_spans), mask);
    copy_spans(&to->alternate, &from->alternate, path_spans, ARRAY_SIZE(path_spans), mask >> QP_FIELD_ALTERNATE);
    copy_spans(to, from, attr_spans, ARRAY_SIZE(attr_spans), mask);
}

const char *qp_state_name(enum qp_state state)
{
    static const char *const names[QP_STATE_COUNT] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};

    return names[state];
}
