#include "driver/transitions.h"

#include "base/util.h"
#include "driver/driver.h"
#include "wire/packet.h"

#define QP(name) RNICSIM_QP_##name

#define PKEY_TABLE_SIZE 16
#define ALL_QP_ACCESS                                                                                                  \
    (RNICSIM_ACCESS_LOCAL_WRITE | RNICSIM_ACCESS_REMOTE_WRITE | RNICSIM_ACCESS_REMOTE_READ |                           \
     RNICSIM_ACCESS_REMOTE_ATOMIC | RNICSIM_ACCESS_MW_BIND)

/* RC takes the connected and the reliable ones, UC the connected and the unreliable ones. */
struct attribute_sets {
    unsigned connected, reliable, datagram, unreliable;
};

#define WHILE_SENDING                                                                                                  \
    {                                                                                                                  \
        QP(CUR_STATE) | QP(ALT_PATH) | QP(ACCESS_FLAGS) | QP(PATH_MIG_STATE), QP(MIN_RNR_TIMER),                       \
            QP(CUR_STATE) | QP(QKEY), 0                                                                                \
    }
#define OF_INIT                                                                                                        \
    {                                                                                                                  \
        QP(PKEY_INDEX) | QP(PORT) | QP(ACCESS_FLAGS), 0, QP(PKEY_INDEX) | QP(PORT) | QP(QKEY), 0                       \
    }
#define OF_REQUESTER (QP(TIMEOUT) | QP(RETRY_CNT) | QP(RNR_RETRY) | QP(MAX_QP_RD_ATOMIC))
#define OF_RESPONDER (QP(MAX_DEST_RD_ATOMIC) | QP(MIN_RNR_TIMER))

/* Every state may also go to RESET, and every state but RESET to ERR, with no attributes. */
static const struct transition {
    bool legal;
    struct attribute_sets required, optional;
} transitions[RNICSIM_QPS_ERR + 1][RNICSIM_QPS_ERR + 1] = {
    /* clang-format off */
    [RNICSIM_QPS_RESET][RNICSIM_QPS_INIT] = {true, .required = OF_INIT},
    [RNICSIM_QPS_INIT][RNICSIM_QPS_INIT] = {true, .optional = OF_INIT},
    [RNICSIM_QPS_INIT][RNICSIM_QPS_RTR] = {true,
        .required = {QP(AV) | QP(PATH_MTU) | QP(DEST_QPN) | QP(RQ_PSN), OF_RESPONDER, 0, 0},
        .optional = {QP(ALT_PATH) | QP(ACCESS_FLAGS) | QP(PKEY_INDEX), 0, QP(PKEY_INDEX) | QP(QKEY), 0}},
    [RNICSIM_QPS_RTR][RNICSIM_QPS_RTS] = {true,
        .required = {QP(SQ_PSN), OF_REQUESTER, QP(SQ_PSN), 0},
        .optional = WHILE_SENDING},
    [RNICSIM_QPS_RTS][RNICSIM_QPS_RTS] = {true, .optional = WHILE_SENDING},
    [RNICSIM_QPS_RTS][RNICSIM_QPS_SQD] = {true, .optional = {QP(EN_SQD_ASYNC_NOTIFY), 0, QP(EN_SQD_ASYNC_NOTIFY), 0}},
    [RNICSIM_QPS_SQD][RNICSIM_QPS_RTS] = {true, .optional = WHILE_SENDING},
    [RNICSIM_QPS_SQD][RNICSIM_QPS_SQD] = {true,
        .optional = {QP(AV) | QP(ALT_PATH) | QP(ACCESS_FLAGS) | QP(PKEY_INDEX) | QP(PATH_MIG_STATE),
                     QP(PORT) | OF_REQUESTER | OF_RESPONDER, QP(PKEY_INDEX) | QP(QKEY), 0}},
    [RNICSIM_QPS_SQE][RNICSIM_QPS_RTS] = {true,
        .optional = {.unreliable = QP(CUR_STATE) | QP(ACCESS_FLAGS), .datagram = QP(CUR_STATE) | QP(QKEY)}},
    /* clang-format on */
};

static unsigned attributes_for(const struct attribute_sets *sets, enum rnicsim_qp_type type)
{
    if (type == RNICSIM_QPT_UD)
        return sets->datagram;
    if (type == RNICSIM_QPT_XRC_SEND)
        return sets->connected | (sets->reliable & ~(unsigned)OF_RESPONDER);
    if (type == RNICSIM_QPT_XRC_RECV) /* Linux asks for a timeout, though nothing is ever sent */
        return sets->connected | (sets->reliable & (~(unsigned)OF_REQUESTER | QP(TIMEOUT)));
    return sets->connected | (type == RNICSIM_QPT_RC ? sets->reliable : sets->unreliable);
}

unsigned transition_requires(enum rnicsim_qp_type type, enum rnicsim_qp_state from, enum rnicsim_qp_state to)
{
    return attributes_for(&transitions[from][to].required, type);
}

bool port_exists(uint8_t port)
{
    return port >= 1 && port <= NIC_PORTS;
}

bool address_is_valid(const struct rnicsim_ah_attr *address)
{
    return address->sl < 16 && address->src_path_bits < 128 &&
           (!address->is_global || address->grh.flow_label < 1 << 20);
}

static unsigned attributes_out_of_range(const struct rnicsim_qp_attr *attr)
{
    const struct {
        unsigned attribute;
        bool valid;
    } checks[] = {
        {QP(ACCESS_FLAGS), !(attr->qp_access_flags & ~(unsigned)ALL_QP_ACCESS)},
        {QP(PKEY_INDEX), attr->pkey_index < PKEY_TABLE_SIZE},
        {QP(PORT), port_exists(attr->port_num)},
        {QP(AV), address_is_valid(&attr->ah_attr)},
        {QP(PATH_MTU), attr->path_mtu >= RNICSIM_MTU_256 && attr->path_mtu <= RNICSIM_MTU_4096},
        {QP(TIMEOUT), attr->timeout < 32},
        {QP(RETRY_CNT), attr->retry_cnt < 8},
        {QP(RNR_RETRY), attr->rnr_retry < 8},
        {QP(MAX_QP_RD_ATOMIC), attr->max_rd_atomic <= DRIVER_MAX_READ_DEPTH},
        {QP(MAX_DEST_RD_ATOMIC), attr->max_dest_rd_atomic <= DRIVER_MAX_READ_DEPTH},
        {QP(ALT_PATH), address_is_valid(&attr->alt_ah_attr) && port_exists(attr->alt_port_num) &&
                           attr->alt_pkey_index < PKEY_TABLE_SIZE && attr->alt_timeout < 32},
        {QP(MIN_RNR_TIMER), attr->min_rnr_timer < 32},
        {QP(PATH_MIG_STATE), attr->path_mig_state == RNICSIM_MIG_MIGRATED || attr->path_mig_state == RNICSIM_MIG_REARM},
        {QP(DEST_QPN), attr->dest_qp_num <= QPN_MASK},
    };
    unsigned bad = 0;

    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        bad |= checks[i].valid ? 0 : checks[i].attribute;
    return bad;
}

bool transition_allows(enum rnicsim_qp_type type, enum rnicsim_qp_state from, const struct rnicsim_qp_attr *attr,
                       unsigned mask)
{
    enum rnicsim_qp_state to = mask & QP(STATE) ? attr->qp_state : from;

    if ((unsigned)to > RNICSIM_QPS_ERR || (mask & QP(CUR_STATE) && attr->cur_qp_state != from))
        return false;

    const struct transition *transition = &transitions[from][to];
    bool legal = transition->legal || to == RNICSIM_QPS_RESET || (to == RNICSIM_QPS_ERR && from != RNICSIM_QPS_RESET);
    unsigned required = attributes_for(&transition->required, type);
    unsigned allowed = required | attributes_for(&transition->optional, type) | QP(STATE);

    return legal && (mask & required) == required && !(mask & ~allowed) && !(mask & attributes_out_of_range(attr));
}

void qp_attr_merge(struct rnicsim_qp_attr *to, const struct rnicsim_qp_attr *from, unsigned mask)
{
#define MERGE(attribute, field) to->field = (mask & QP(attribute) ? from : to)->field
    MERGE(STATE, qp_state);
    MERGE(ACCESS_FLAGS, qp_access_flags);
    MERGE(PKEY_INDEX, pkey_index);
    MERGE(PORT, port_num);
    MERGE(QKEY, qkey);
    MERGE(AV, ah_attr);
    MERGE(PATH_MTU, path_mtu);
    MERGE(TIMEOUT, timeout);
    MERGE(RETRY_CNT, retry_cnt);
    MERGE(RNR_RETRY, rnr_retry);
    MERGE(RQ_PSN, rq_psn);
    MERGE(MAX_QP_RD_ATOMIC, max_rd_atomic);
    MERGE(ALT_PATH, alt_ah_attr);
    MERGE(ALT_PATH, alt_pkey_index);
    MERGE(ALT_PATH, alt_port_num);
    MERGE(ALT_PATH, alt_timeout);
    MERGE(MIN_RNR_TIMER, min_rnr_timer);
    MERGE(SQ_PSN, sq_psn);
    MERGE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
    MERGE(PATH_MIG_STATE, path_mig_state);
    MERGE(DEST_QPN, dest_qp_num);
#undef MERGE
    /* The request for an event holds for one drain only. */
    to->en_sqd_async_notify = mask & QP(EN_SQD_ASYNC_NOTIFY) && from->en_sqd_async_notify;
    /* As in the kernel, a PSN's excess bits are dropped: callers often pass random numbers. */
    to->rq_psn &= PSN_MASK;
    to->sq_psn &= PSN_MASK;
}
