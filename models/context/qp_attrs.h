/* A QP's attributes, and the mask that says which of them a command sets. Every front end decodes into these. */
#pragma once

#include "base/time.h"
#include "base/util.h"
#include "wire/packet.h"

enum qp_state {
    QP_RESET,
    QP_INIT,
    QP_RTR,
    QP_RTS,
    QP_SQD,
    QP_SQE,
    QP_ERR,
    QP_STATE_COUNT
};

enum qp_migration {
    MIGRATION_MIGRATED,
    MIGRATION_REARM,
    MIGRATION_ARMED,
};

/* The first five have the values of ibv_access_flags. */
enum access {
    ACCESS_LOCAL_WRITE = 1 << 0,
    ACCESS_REMOTE_WRITE = 1 << 1,
    ACCESS_REMOTE_READ = 1 << 2,
    ACCESS_REMOTE_ATOMIC = 1 << 3,
    ACCESS_BIND = 1 << 4,
    ACCESS_LOCAL_READ = 1 << 5,
};

struct qp_path {
    struct pkt_route route;
    picos_t ack_timeout; /* 0 waits for ever */
    uint16_t pkey;
    uint8_t port; /* from 1 */
    uint8_t retry_count;
    uint8_t rnr_retry;          /* 7 is without limit */
    uint8_t inter_packet_delay; /* silence after each packet, in multiples of its duration */
    /* Kept for queries; the front end has resolved their meaning into the fields above. */
    uint8_t timeout_code, pkey_index, gid_index, source_path_bits;
    bool has_grh;
};

struct qp_attrs {
    struct qp_path path, alternate;
    uint32_t qkey;
    uint32_t dest_qp;
    uint32_t send_psn, receive_psn;
    uint16_t mtu;      /* bytes */
    uint8_t state;     /* enum qp_state */
    uint8_t migration; /* enum qp_migration */
    uint8_t access;    /* the remote bits of enum access */
    uint8_t inbound_reads, outbound_reads;
    uint8_t min_rnr_timer;
    bool enabled;
    bool credits;        /* end-to-end flow control */
    bool notify_drained; /* raise an event when the send queue has drained in SQD */
    /* Only kept for queries. */
    uint16_t max_send_wr, max_receive_wr, srq_limit;
    uint8_t rdma_control;
    uint64_t event_log, shared_rq_handle;
};

/* Bit numbers. The alternate path's are QP_FIELD_ALTERNATE higher than the primary's. */
enum qp_field {
    QP_FIELD_PORT,
    QP_FIELD_PKEY, /* and its index */
    QP_FIELD_SERVICE_LEVEL,
    QP_FIELD_HAS_GRH,
    QP_FIELD_RETRY_COUNT,
    QP_FIELD_TIMEOUT, /* the time and its code */
    QP_FIELD_INTER_PACKET_DELAY,
    QP_FIELD_DST_LID,
    QP_FIELD_RNR_RETRY,
    QP_FIELD_SOURCE_PATH_BITS,
    QP_FIELD_TRAFFIC_CLASS,
    QP_FIELD_HOP_LIMIT,
    QP_FIELD_SRC_GID, /* and its index */
    QP_FIELD_FLOW_LABEL,
    QP_FIELD_DST_GID,
    QP_FIELD_LINK, /* encapsulation, MACs, VLAN, UDP source port and source LID */
    QP_FIELD_ALTERNATE,

    QP_FIELD_STATE = 2 * QP_FIELD_ALTERNATE,
    QP_FIELD_QKEY,
    QP_FIELD_DEST_QP,
    QP_FIELD_SEND_PSN,
    QP_FIELD_RECEIVE_PSN,
    QP_FIELD_MTU,
    QP_FIELD_MIGRATION,
    QP_FIELD_ACCESS,
    QP_FIELD_INBOUND_READS,
    QP_FIELD_OUTBOUND_READS,
    QP_FIELD_MIN_RNR_TIMER,
    QP_FIELD_ENABLED,
    QP_FIELD_CREDITS,
    QP_FIELD_NOTIFY_DRAINED,
    QP_FIELD_MAX_SEND_WR,
    QP_FIELD_MAX_RECEIVE_WR,
    QP_FIELD_SRQ_LIMIT,
    QP_FIELD_RDMA_CONTROL,
    QP_FIELD_EVENT_LOG,
    QP_FIELD_SHARED_RQ_HANDLE,
    QP_FIELD_COUNT
};

#define QP_MASK(field)           BIT(QP_FIELD_##field)
#define QP_ALTERNATE_MASK(field) BIT(QP_FIELD_ALTERNATE + QP_FIELD_##field)
#define QP_MASK_ALL              (BIT(QP_FIELD_COUNT) - 1)

/* Copies the fields that `mask` names. */
void qp_attrs_apply(struct qp_attrs *to, const struct qp_attrs *from, uint64_t mask);

const char *qp_state_name(enum qp_state state);
