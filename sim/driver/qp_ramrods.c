/* qed's way to modify a QP: each half is created when it is first needed, and has ramrods of its own. */
#include <errno.h>

#include "base/bytes.h"
#include "driver/address.h"
#include "driver/transitions.h"

#define GID_BYTES 16

/* What a QP is to become. */
struct change {
    struct rnicsim_qp *qp;
    struct rnicsim_qp_attr attr;
    unsigned mask;
    struct pkt_route route;
};

static uint32_t flag_if(unsigned condition, uint32_t flag)
{
    return condition ? flag : 0;
}

static uint16_t mtu_bytes(const struct rnicsim_qp_attr *attr)
{
    return (uint16_t)(128U << attr->path_mtu);
}

static uint32_t timeout_milliseconds(uint8_t code)
{
    return code > 8 ? 1U << (code - 8) : code != 0;
}

static uint32_t flavor_of(const struct pkt_route *route)
{
    if (route->encap == ENCAP_ROCE_V1)
        return QED_FLAVOR_ROCE_V1;
    return route->encap == ENCAP_ROCE_V2_IPV6 ? QED_FLAVOR_IPV6 : QED_FLAVOR_IPV4;
}

static void store_gids(uint8_t *gids, const struct pkt_route *route)
{
    for (size_t at = flavor_of(route) == QED_FLAVOR_IPV4 ? GID_BYTES - 4 : 0; at < GID_BYTES; at += 4) {
        store_le32(gids + at, load_be32(route->src_gid + at));
        store_le32(gids + GID_BYTES + at, load_be32(route->dst_gid + at));
    }
}

/* Leaves the route zero until the QP has an address. */
static int resolve(struct change *change)
{
    const struct rnicsim_ah_attr *address = &change->attr.ah_attr;

    return address->is_global ? address_resolve(change->qp->device->host, 1, address, &change->route) : 0;
}

static void store_address(uint8_t *address, const struct pkt_route *route)
{
    for (size_t i = 0; i < sizeof route->src_mac; i += 2) {
        store_le16(address + QED_ADDRESS_SRC_MAC + i, load_be16(route->src_mac + i));
        store_le16(address + QED_ADDRESS_DST_MAC + i, load_be16(route->dst_mac + i));
    }
    store_le16(address + QED_ADDRESS_VLAN, route->vlan_tci);
    store_gids(address + QED_ADDRESS_SRC_GID, route);
}

static int create_half(struct rnicsim_qp *qp, struct work_queue *half, const uint8_t *data, uint32_t size)
{
    struct ramrod ramrod = {.protocol = QED_PROTOCOL_ROCE,
                            .opcode = QED_RDMA_CREATE_QP,
                            .cid = half->icid,
                            .data = data,
                            .data_size = size};
    /* It is still there if an earlier transition failed and so did its undoing. */
    int error = qp_destroy_half(qp, half);

    return error ? error : qp_create_halves(qp, &ramrod, &half, 1);
}

static int create_responder(const struct change *change)
{
    struct rnicsim_qp *qp = change->qp;
    const struct rnicsim_qp_attr *attr = &change->attr;
    const uint32_t receives = qp->srq ? QED_RESPONDER_USES_SRQ : flag_if(!qp->no_credits, QED_RESPONDER_CREDITS);
    uint8_t data[QED_RESPONDER_BYTES] = {[QED_RESPONDER_READ_DEPTH] = attr->max_dest_rd_atomic,
                                         [QED_RESPONDER_TRAFFIC_CLASS] = change->route.traffic_class,
                                         [QED_RESPONDER_HOP_LIMIT] = change->route.hop_limit};

    store_le32(data + QED_RESPONDER_FLAGS,
               field_put(flavor_of(&change->route), QED_RESPONDER_FLAVOR) |
                   flag_if(qp->privileged, QED_RESPONDER_PRIVILEGED) |
                   field_put(attr->min_rnr_timer, QED_RESPONDER_RNR_TIMER) |
                   (qp_type_is_xrc(qp->type) ? QED_RESPONDER_XRC : receives) |
                   flag_if(attr->qp_access_flags & RNICSIM_ACCESS_REMOTE_READ, QED_RESPONDER_READ) |
                   flag_if(attr->qp_access_flags & RNICSIM_ACCESS_REMOTE_WRITE, QED_RESPONDER_WRITE) |
                   flag_if(attr->qp_access_flags & RNICSIM_ACCESS_REMOTE_ATOMIC, QED_RESPONDER_ATOMIC));
    store_le16(data + QED_RESPONDER_PKEY, DEFAULT_PKEY);
    store_le32(data + QED_RESPONDER_FLOW_LABEL, change->route.flow_label);
    store_le32(data + QED_RESPONDER_DEST_QP, attr->dest_qp_num);
    store_le16(data + QED_RESPONDER_MTU, mtu_bytes(attr));
    store_le32(data + QED_RESPONDER_PSN, attr->rq_psn);
    store_le16(data + QED_RESPONDER_PD, (uint16_t)qp->pd->id);
    store_le16(data + QED_RESPONDER_PAGES, ring_pages(&qp->rq.ring));
    store_le16(data + QED_RESPONDER_SRQ, qp->srq ? (uint16_t)qp->srq->id : 0);
    store_le64(data + QED_RESPONDER_PAGE_LIST, qp->rq.ring.page_list.address);
    store_address(data + QED_RESPONDER_ADDRESS, &change->route);
    store_le64(data + QED_RESPONDER_CQE_HANDLE, qp->cqe_handle);
    store_le64(data + QED_RESPONDER_EVENT_HANDLE, qp->handle);
    store_le16(data + QED_RESPONDER_XRC_DOMAIN, xrcd_number(qp->xrcd));
    store_le32(data + QED_RESPONDER_CQ, work_queue_cq_icid(&qp->rq));
    return create_half(qp, &qp->rq, data, sizeof data);
}

static int create_requester(const struct change *change)
{
    struct rnicsim_qp *qp = change->qp;
    const struct rnicsim_qp_attr *attr = &change->attr;
    uint8_t data[QED_REQUESTER_BYTES] = {[QED_REQUESTER_READ_DEPTH] = attr->max_rd_atomic,
                                         [QED_REQUESTER_TRAFFIC_CLASS] = change->route.traffic_class,
                                         [QED_REQUESTER_HOP_LIMIT] = change->route.hop_limit};

    store_le16(data + QED_REQUESTER_FLAGS, (uint16_t)(field_put(flavor_of(&change->route), QED_REQUESTER_FLAVOR) |
                                                      flag_if(qp_type_is_xrc(qp->type), QED_REQUESTER_XRC) |
                                                      flag_if(qp->privileged, QED_REQUESTER_PRIVILEGED) |
                                                      flag_if(qp->signal_all, QED_REQUESTER_SIGNAL_ALL) |
                                                      field_put(attr->retry_cnt, QED_REQUESTER_RETRY_COUNT) |
                                                      field_put(attr->rnr_retry, QED_REQUESTER_RNR_RETRY)));
    store_le16(data + QED_REQUESTER_PKEY, DEFAULT_PKEY);
    store_le32(data + QED_REQUESTER_FLOW_LABEL, change->route.flow_label);
    store_le32(data + QED_REQUESTER_DEST_QP, attr->dest_qp_num);
    store_le32(data + QED_REQUESTER_TIMEOUT_MS, timeout_milliseconds(attr->timeout));
    store_le32(data + QED_REQUESTER_PSN, attr->sq_psn);
    store_le16(data + QED_REQUESTER_MTU, mtu_bytes(attr));
    store_le16(data + QED_REQUESTER_PD, (uint16_t)qp->pd->id);
    store_le16(data + QED_REQUESTER_PAGES, ring_pages(&qp->sq.ring));
    store_le64(data + QED_REQUESTER_PAGE_LIST, qp->sq.ring.page_list.address);
    store_address(data + QED_REQUESTER_ADDRESS, &change->route);
    store_le32(data + QED_REQUESTER_CQ, qp->sq.cq->icid);
    store_le64(data + QED_REQUESTER_CQE_HANDLE, qp->cqe_handle);
    store_le64(data + QED_REQUESTER_EVENT_HANDLE, qp->handle);
    return create_half(qp, &qp->sq, data, sizeof data);
}

/* Fills the fields on which both halves agree, and sends the command. */
static int modify_half(const struct change *change, const struct work_queue *half, uint32_t flags, uint8_t *data,
                       uint32_t size)
{
    struct ramrod ramrod = {.protocol = QED_PROTOCOL_ROCE,
                            .opcode = QED_RDMA_MODIFY_QP,
                            .cid = half->icid,
                            .data = data,
                            .data_size = size};

    store_le16(data + QED_MODIFY_FLAGS,
               (uint16_t)(flags | flag_if(change->attr.qp_state == RNICSIM_QPS_ERR, QED_MODIFY_TO_ERROR)));
    data[QED_MODIFY_TRAFFIC_CLASS] = change->route.traffic_class;
    data[QED_MODIFY_HOP_LIMIT] = change->route.hop_limit;
    store_le16(data + QED_MODIFY_PKEY, DEFAULT_PKEY);
    store_le32(data + QED_MODIFY_FLOW_LABEL, change->route.flow_label);
    return half->offloaded ? device_command(change->qp->device, &ramrod) : 0;
}

static int modify_responder(const struct change *change)
{
    const struct rnicsim_qp_attr *attr = &change->attr;
    uint32_t flags = flag_if(attr->qp_access_flags & RNICSIM_ACCESS_REMOTE_READ, QED_MODIFY_RESPONDER_READ) |
                     flag_if(attr->qp_access_flags & RNICSIM_ACCESS_REMOTE_WRITE, QED_MODIFY_RESPONDER_WRITE) |
                     flag_if(attr->qp_access_flags & RNICSIM_ACCESS_REMOTE_ATOMIC, QED_MODIFY_RESPONDER_ATOMIC) |
                     flag_if(change->mask & RNICSIM_QP_ACCESS_FLAGS, QED_MODIFY_RESPONDER_SET_ACCESS) |
                     flag_if(change->mask & RNICSIM_QP_PKEY_INDEX, QED_MODIFY_RESPONDER_SET_PKEY) |
                     flag_if(change->mask & RNICSIM_QP_AV, QED_MODIFY_RESPONDER_SET_PATH) |
                     flag_if(change->mask & RNICSIM_QP_MAX_DEST_RD_ATOMIC, QED_MODIFY_RESPONDER_SET_READ_DEPTH) |
                     flag_if(change->mask & RNICSIM_QP_MIN_RNR_TIMER, QED_MODIFY_RESPONDER_SET_RNR_TIMER);
    uint8_t data[QED_MODIFY_RESPONDER_BYTES] = {
        [QED_MODIFY_COUNTS] = (uint8_t)field_put(attr->min_rnr_timer, QED_MODIFY_RESPONDER_RNR_TIMER),
        [QED_MODIFY_READ_DEPTH] = attr->max_dest_rd_atomic};

    store_le16(data + QED_MODIFY_RESPONDER_MTU, mtu_bytes(attr));
    store_gids(data + QED_MODIFY_RESPONDER_GIDS, &change->route);
    return modify_half(change, &change->qp->rq, flags, data, sizeof data);
}

static int modify_requester(const struct change *change)
{
    const struct rnicsim_qp_attr *attr = &change->attr;
    uint32_t flags = flag_if(attr->qp_state == RNICSIM_QPS_SQD, QED_MODIFY_REQUESTER_TO_SQD) |
                     flag_if(attr->en_sqd_async_notify, QED_MODIFY_REQUESTER_NOTIFY_DRAINED) |
                     flag_if(change->mask & RNICSIM_QP_PKEY_INDEX, QED_MODIFY_REQUESTER_SET_PKEY) |
                     flag_if(change->mask & RNICSIM_QP_AV, QED_MODIFY_REQUESTER_SET_PATH) |
                     flag_if(change->mask & RNICSIM_QP_MAX_QP_RD_ATOMIC, QED_MODIFY_REQUESTER_SET_READ_DEPTH) |
                     flag_if(change->mask & RNICSIM_QP_RNR_RETRY, QED_MODIFY_REQUESTER_SET_RNR_RETRY) |
                     flag_if(change->mask & RNICSIM_QP_RETRY_CNT, QED_MODIFY_REQUESTER_SET_RETRY_COUNT) |
                     flag_if(change->mask & RNICSIM_QP_TIMEOUT, QED_MODIFY_REQUESTER_SET_TIMEOUT);
    uint8_t data[QED_MODIFY_REQUESTER_BYTES] = {
        [QED_MODIFY_COUNTS] = (uint8_t)(field_put(attr->retry_cnt, QED_MODIFY_REQUESTER_RETRY_COUNT) |
                                        field_put(attr->rnr_retry, QED_MODIFY_REQUESTER_RNR_RETRY)),
        [QED_MODIFY_READ_DEPTH] = attr->max_rd_atomic};

    store_le32(data + QED_MODIFY_REQUESTER_TIMEOUT_MS, timeout_milliseconds(attr->timeout));
    store_le16(data + QED_MODIFY_REQUESTER_MTU, mtu_bytes(attr));
    store_gids(data + QED_MODIFY_REQUESTER_GIDS, &change->route);
    return modify_half(change, &change->qp->sq, flags, data, sizeof data);
}

/* qed's own commands carry whole milliseconds. */
static int set_exact_timeout(const struct change *change)
{
    uint8_t data[QEDX_TIMEOUT_BYTES] = {[QEDX_TIMEOUT_CODE] = change->attr.timeout};

    if (!(change->mask & RNICSIM_QP_TIMEOUT) || !change->qp->sq.offloaded)
        return 0;
    return device_command(change->qp->device, &RAMROD(QEDX_PROTOCOL, QEDX_SET_TIMEOUT, change->qp->sq.icid, data));
}

static int start_sending(const struct change *change)
{
    int error = change->qp->type == RNICSIM_QPT_XRC_RECV ? 0 : create_requester(change);

    if (error)
        return error;
    error = set_exact_timeout(change);
    if (!error)
        error = modify_responder(change);
    if (error)
        (void)qp_destroy_half(change->qp, &change->qp->sq);
    return error;
}

static int modify_both(const struct change *change)
{
    int error = modify_responder(change);

    if (!error)
        error = modify_requester(change);
    return error ? error : set_exact_timeout(change);
}

/* After a failure part of the way, the same commands are sent with the old values. */
static int modify_both_or_neither(const struct change *change)
{
    struct change undo = {.qp = change->qp, .attr = change->qp->attr, .mask = change->mask};
    int error = modify_both(change);

    undo.attr.en_sqd_async_notify = false;
    if (error && !resolve(&undo))
        (void)modify_both(&undo);
    return error;
}

static int destroy_both(struct rnicsim_qp *qp)
{
    int error = qp_destroy_half(qp, &qp->rq);

    if (!error)
        error = qp_destroy_half(qp, &qp->sq);
    if (error && (!qp->rq.offloaded || error == -EBUSY))
        qp->attr.qp_state = RNICSIM_QPS_ERR;
    return error;
}

static int send_ramrods(const struct change *change, enum rnicsim_qp_state from)
{
    switch (change->attr.qp_state) {
    case RNICSIM_QPS_RESET:
        return destroy_both(change->qp);
    case RNICSIM_QPS_INIT:
        return 0;
    case RNICSIM_QPS_RTR:
        return create_responder(change);
    case RNICSIM_QPS_RTS:
        return from == RNICSIM_QPS_RTR ? start_sending(change) : modify_both_or_neither(change);
    case RNICSIM_QPS_SQD:
        return from == RNICSIM_QPS_RTS ? modify_requester(change) : modify_both_or_neither(change);
    default:
        return modify_both(change);
    }
}

/* The ramrods know one port and one path, and cannot change the MAC, encapsulation or VLAN tag of a QP that exists. */
static bool ramrods_can_express(const struct change *change)
{
    const struct rnicsim_qp *qp = change->qp;
    const struct rnicsim_ah_attr *old = &qp->attr.ah_attr, *new = &change->attr.ah_attr;
    bool moves = memcmp(&old->grh.dgid, &new->grh.dgid, GID_BYTES) != 0 || old->grh.sgid_index != new->grh.sgid_index ||
                 (old->sl != new->sl && old->grh.sgid_index >= RNICSIM_GID_INDEX_VLAN);

    return !(change->mask & RNICSIM_QP_ALT_PATH) && change->attr.path_mig_state == RNICSIM_MIG_MIGRATED &&
           change->attr.port_num <= 1 && !(moves && qp->attr.qp_state != RNICSIM_QPS_INIT);
}

int qp_ramrods_modify(struct rnicsim_qp *qp, const struct rnicsim_qp_attr *attr, unsigned mask)
{
    enum rnicsim_qp_state from = qp->attr.qp_state;
    struct change change = {.qp = qp, .attr = qp->attr, .mask = mask};

    if (!transition_allows(qp->type, from, attr, mask) || (mask & RNICSIM_QP_AV && !attr->ah_attr.is_global))
        return -EINVAL;
    qp_attr_merge(&change.attr, attr, mask);
    if (!ramrods_can_express(&change))
        return -EOPNOTSUPP;

    int error = resolve(&change);

    if (!error)
        error = send_ramrods(&change, from);
    if (error)
        return error;
    /* A fatal event may have come meanwhile. */
    if (qp->attr.qp_state == RNICSIM_QPS_ERR && change.attr.qp_state != RNICSIM_QPS_RESET)
        change.attr.qp_state = RNICSIM_QPS_ERR;
    qp->attr = change.attr;
    /* The device has not heard of the receives that were posted in INIT. */
    if (from == RNICSIM_QPS_INIT && (qp->of_program ? qp->rq.posted : qp->rq.pending.count))
        qp_announce(qp, &qp->rq);
    return 0;
}

static int query_half(struct rnicsim_qp *qp, const struct work_queue *half, uint32_t *psn, uint32_t *flags)
{
    if (!half->offloaded)
        return 0;

    uint8_t result[QED_RESULT_BYTES];
    int error =
        device_command(qp->device, &RAMROD_FOR_RESULT(QED_PROTOCOL_ROCE, QED_RDMA_QUERY_QP, half->icid, result));

    if (error)
        return error;
    *psn = load_le32(result + QED_QUERIED_PSN);
    *flags |= load_le32(result + QED_QUERIED_FLAGS);
    return 0;
}

int qp_ramrods_query(struct rnicsim_qp *qp, struct rnicsim_qp_attr *attr)
{
    uint32_t flags = 0;
    int error = query_half(qp, &qp->rq, &attr->rq_psn, &flags);

    if (!error)
        error = query_half(qp, &qp->sq, &attr->sq_psn, &flags);
    attr->qp_state = flags & QED_QUERIED_ERROR ? RNICSIM_QPS_ERR : qp->attr.qp_state;
    attr->sq_draining = (flags & QED_QUERIED_DRAINING) != 0;
    return error;
}
