/* qed's own QP ramrods, each of which names one half. */
#include "base/bytes.h"
#include "hostif/qed/command_layout.h"
#include "hostif/qed/ramrods.h"
#include "hostif/qed/resolved_link.h"
#include "wire/opcode.h"

#define GID_BYTES     16
#define VLAN_PRIORITY 0xe000U
#define ONE_MS_CODE   8 /* Linux sends timeout code t as 2^(t - 8) ms */

/* What a modify's "path" flag covers, and what both creates set. */
#define ADDRESS_VECTOR_MASK                                                                                            \
    (QP_MASK(TRAFFIC_CLASS) | QP_MASK(HOP_LIMIT) | QP_MASK(FLOW_LABEL) | QP_MASK(SRC_GID) | QP_MASK(DST_GID) |         \
     QP_MASK(MTU))
#define CREATE_MASK                                                                                                    \
    (ADDRESS_VECTOR_MASK | QP_MASK(STATE) | QP_MASK(ENABLED) | QP_MASK(PORT) | QP_MASK(PKEY) | QP_MASK(HAS_GRH) |      \
     QP_MASK(SERVICE_LEVEL) | QP_MASK(LINK) | QP_MASK(DEST_QP))

/* Where the fields that both creates have lie in one of them. */
struct create_layout {
    uint8_t traffic_class, hop_limit, pkey, flow_label, dest_qp, mtu, address, pd, cq, cqe_handle, event_handle;
    uint32_t flavor_mask, priority_mask, xrc_mask, privileged_mask;
};

#define CREATE_LAYOUT(HALF)                                                                                            \
    {                                                                                                                  \
        QED_##HALF##_TRAFFIC_CLASS, QED_##HALF##_HOP_LIMIT, QED_##HALF##_PKEY, QED_##HALF##_FLOW_LABEL,                \
            QED_##HALF##_DEST_QP, QED_##HALF##_MTU, QED_##HALF##_ADDRESS, QED_##HALF##_PD, QED_##HALF##_CQ,            \
            QED_##HALF##_CQE_HANDLE, QED_##HALF##_EVENT_HANDLE, QED_##HALF##_FLAVOR, QED_##HALF##_PRIORITY,            \
            QED_##HALF##_XRC, QED_##HALF##_PRIVILEGED                                                                  \
    }

static const struct create_layout responder_layout = CREATE_LAYOUT(RESPONDER);
static const struct create_layout requester_layout = CREATE_LAYOUT(REQUESTER);

static void decode_mac(const uint8_t *from, uint8_t mac[6])
{
    for (size_t at = 0; at < 6; at += sizeof(uint16_t))
        store_be16(mac + at, load_le16(from + at));
}

static void decode_gid(const uint8_t *from, bool ipv4, uint8_t gid[GID_BYTES])
{
    for (size_t at = 0; at < GID_BYTES; at += sizeof(uint32_t))
        store_be32(gid + at, load_le32(from + at));
    if (ipv4) {
        store_be64(gid, 0);
        store_be32(gid + 8, 0xffff);
    }
}

static uint16_t decode_mtu(const uint8_t *from, struct verdict *verdict)
{
    const uint16_t mtu = load_le16(from);

    verdict_require(verdict, mtu >= 256 && mtu <= 4096 && __builtin_popcount(mtu) == 1, "MTU");
    return mtu;
}

static uint8_t decode_read_depth(uint8_t depth, struct verdict *verdict)
{
    return (uint8_t)verdict_range(verdict, depth, 0, MAX_READ_DEPTH, "read depth");
}

static uint8_t decode_retries(uint32_t word, uint32_t mask, const char *field, struct verdict *verdict)
{
    return (uint8_t)verdict_range(verdict, field_get(word, mask), 0, MAX_RETRY_COUNT, field);
}

static void decode_timeout(const uint8_t *from, struct qp_path *path, struct verdict *verdict)
{
    const uint32_t ms = verdict_range(verdict, load_le32(from), 0, QED_MAX_TIMEOUT_MS, "ACK timeout");

    path->ack_timeout = ms * PICOS_PER_MS;
    path->timeout_code = ms ? (uint8_t)(ONE_MS_CODE + 31 - __builtin_clz(ms)) : 0;
}

static uint8_t decode_access(uint32_t flags, uint32_t read, uint32_t write, uint32_t atomic)
{
    return (uint8_t)(flag_as(flags, read, ACCESS_REMOTE_READ) | flag_as(flags, write, ACCESS_REMOTE_WRITE) |
                     flag_as(flags, atomic, ACCESS_REMOTE_ATOMIC));
}

static void decode_addresses(const uint8_t *address, uint32_t flavor, uint32_t priority, struct pkt_route *route,
                             struct verdict *verdict)
{
    static const uint8_t encaps[] = {[QED_FLAVOR_ROCE_V1] = ENCAP_ROCE_V1,
                                     [QED_FLAVOR_IPV4] = ENCAP_ROCE_V2_IPV4,
                                     [QED_FLAVOR_IPV6] = ENCAP_ROCE_V2_IPV6};
    const uint16_t vlan = load_le16(address + QED_ADDRESS_VLAN);

    route->encap = encaps[verdict_range(verdict, flavor, 0, ARRAY_SIZE(encaps) - 1, "RoCE flavour")];
    decode_mac(address + QED_ADDRESS_SRC_MAC, route->src_mac);
    decode_mac(address + QED_ADDRESS_DST_MAC, route->dst_mac);
    decode_gid(address + QED_ADDRESS_SRC_GID, flavor == QED_FLAVOR_IPV4, route->src_gid);
    decode_gid(address + QED_ADDRESS_DST_GID, flavor == QED_FLAVOR_IPV4, route->dst_gid);
    route->udp_src_port = load_le16(address + QED_ADDRESS_UDP_PORT);
    /* Linux leaves the priority field 0 and treats the VLAN field as the whole tag. */
    route->service_level = (uint8_t)(priority ? priority : field_get(vlan, VLAN_PRIORITY));
    route->has_vlan = vlan != 0;
    if (route->has_vlan)
        route->vlan_tci = (uint16_t)((vlan & ~VLAN_PRIORITY) | field_put(route->service_level, VLAN_PRIORITY));
}

static void decode_connection(const uint8_t *data, uint32_t flags, const struct create_layout *at,
                              struct command *command, struct verdict *verdict)
{
    struct qp_attrs *attrs = &command->qp.attrs;
    struct pkt_route *route = &attrs->path.route;

    attrs->enabled = true;
    attrs->dest_qp = verdict_range(verdict, load_le32(data + at->dest_qp), 0, QPN_MASK, "destination QP");
    attrs->mtu = decode_mtu(data + at->mtu, verdict);
    attrs->path.port = 1;
    attrs->path.has_grh = true;
    attrs->path.pkey = load_le16(data + at->pkey);
    route->traffic_class = data[at->traffic_class];
    route->hop_limit = data[at->hop_limit];
    route->flow_label = load_le32(data + at->flow_label) & MAX_FLOW_LABEL;
    decode_addresses(data + at->address, field_get(flags, at->flavor_mask), field_get(flags, at->priority_mask), route,
                     verdict);
    if (!route->udp_src_port)
        route->udp_src_port = qed_default_udp_port(QPN_PREFIX | command->id, attrs->dest_qp);
}

static struct qp_half_setup decode_setup(const uint8_t *data, uint32_t flags, const struct create_layout *at,
                                         struct verdict *verdict)
{
    return (struct qp_half_setup){
        .completion_handle = load_le64(data + at->cqe_handle),
        .event_handle = load_le64(data + at->event_handle),
        .cq = qed_decode_icid(load_le32(data + at->cq), "CQ cid", verdict),
        .pd = load_le16(data + at->pd),
        .service = flags & at->xrc_mask ? IB_XRC : IB_RC,
        .privileged = flags & at->privileged_mask,
    };
}

void qed_decode_create_responder(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    const uint32_t flags = load_le32(data + QED_RESPONDER_FLAGS);
    struct qp_half_setup *setup = &command->qp.responder;
    struct qp_attrs *attrs = &command->qp.attrs;

    *setup = decode_setup(data, flags, &responder_layout, verdict);
    setup->uses_srq = flags & QED_RESPONDER_USES_SRQ;
    setup->srq = load_le16(data + QED_RESPONDER_SRQ);
    setup->xrc_domain = load_le16(data + QED_RESPONDER_XRC_DOMAIN);
    if (!setup->uses_srq && setup->service != IB_XRC)
        setup->ring = qed_decode_ring(data + QED_RESPONDER_PAGE_LIST, load_le16(data + QED_RESPONDER_PAGES), verdict);

    decode_connection(data, flags, &responder_layout, command, verdict);
    attrs->state = QP_RTR;
    attrs->receive_psn = load_le32(data + QED_RESPONDER_PSN) & PSN_MASK;
    attrs->access = decode_access(flags, QED_RESPONDER_READ, QED_RESPONDER_WRITE, QED_RESPONDER_ATOMIC);
    attrs->inbound_reads = decode_read_depth(data[QED_RESPONDER_READ_DEPTH], verdict);
    attrs->min_rnr_timer = (uint8_t)field_get(flags, QED_RESPONDER_RNR_TIMER);
    attrs->credits = flags & QED_RESPONDER_CREDITS;
    command->qp.mask = CREATE_MASK | QP_MASK(RECEIVE_PSN) | QP_MASK(ACCESS) | QP_MASK(INBOUND_READS) |
                       QP_MASK(MIN_RNR_TIMER) | QP_MASK(CREDITS);
}

void qed_decode_create_requester(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    const uint32_t flags = load_le16(data + QED_REQUESTER_FLAGS);
    struct qp_half_setup *setup = &command->qp.requester;
    struct qp_attrs *attrs = &command->qp.attrs;

    *setup = decode_setup(data, flags, &requester_layout, verdict);
    setup->signal_all = flags & QED_REQUESTER_SIGNAL_ALL;
    setup->ring = qed_decode_ring(data + QED_REQUESTER_PAGE_LIST, load_le16(data + QED_REQUESTER_PAGES), verdict);

    decode_connection(data, flags, &requester_layout, command, verdict);
    attrs->state = QP_RTS;
    attrs->send_psn = load_le32(data + QED_REQUESTER_PSN) & PSN_MASK;
    attrs->outbound_reads = decode_read_depth(data[QED_REQUESTER_READ_DEPTH], verdict);
    attrs->path.retry_count = decode_retries(flags, QED_REQUESTER_RETRY_COUNT, "retry count", verdict);
    attrs->path.rnr_retry = decode_retries(flags, QED_REQUESTER_RNR_RETRY, "RNR retry count", verdict);
    decode_timeout(data + QED_REQUESTER_TIMEOUT_MS, &attrs->path, verdict);
    command->qp.mask = CREATE_MASK | QP_MASK(SEND_PSN) | QP_MASK(OUTBOUND_READS) | QP_MASK(RETRY_COUNT) |
                       QP_MASK(RNR_RETRY) | QP_MASK(TIMEOUT);
}

/* If `flagged`, adds `fields` to the mask. */
static bool sets(struct qp_command *qp, bool flagged, uint64_t fields)
{
    if (flagged)
        qp->mask |= fields;
    return flagged;
}

/* The flags and offsets by which one half's modify changes the path. */
struct path_change_layout {
    uint16_t set_pkey, set_path;
    uint8_t mtu, gids;
};

static const struct path_change_layout responder_change = {QED_MODIFY_RESPONDER_SET_PKEY, QED_MODIFY_RESPONDER_SET_PATH,
                                                           QED_MODIFY_RESPONDER_MTU, QED_MODIFY_RESPONDER_GIDS};
static const struct path_change_layout requester_change = {QED_MODIFY_REQUESTER_SET_PKEY, QED_MODIFY_REQUESTER_SET_PATH,
                                                           QED_MODIFY_REQUESTER_MTU, QED_MODIFY_REQUESTER_GIDS};

static void decode_path_change(const uint8_t *data, const struct path_change_layout *at, struct qp_command *qp,
                               struct verdict *verdict)
{
    const uint16_t flags = load_le16(data + QED_MODIFY_FLAGS);
    const uint8_t *gids = data + at->gids;
    struct pkt_route *route = &qp->attrs.path.route;

    if (sets(qp, flags & at->set_pkey, QP_MASK(PKEY)))
        qp->attrs.path.pkey = load_le16(data + QED_MODIFY_PKEY);
    if (!sets(qp, flags & at->set_path, ADDRESS_VECTOR_MASK))
        return;

    /* A modify does not repeat the flavour, so an IPv4 address is known by the zeros before it. */
    const bool ipv4 = !load_le64(gids) && !load_le32(gids + 8);

    qp->attrs.mtu = decode_mtu(data + at->mtu, verdict);
    route->traffic_class = data[QED_MODIFY_TRAFFIC_CLASS];
    route->hop_limit = data[QED_MODIFY_HOP_LIMIT];
    route->flow_label = load_le32(data + QED_MODIFY_FLOW_LABEL) & MAX_FLOW_LABEL;
    decode_gid(gids, ipv4, route->src_gid);
    decode_gid(gids + GID_BYTES, ipv4, route->dst_gid);
}

void qed_decode_modify_responder(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    const uint16_t flags = load_le16(data + QED_MODIFY_FLAGS);
    const uint8_t counts = data[QED_MODIFY_COUNTS];
    struct qp_command *qp = &command->qp;
    struct qp_attrs *attrs = &qp->attrs;

    if (sets(qp, flags & QED_MODIFY_TO_ERROR, QP_MASK(STATE)))
        attrs->state = QP_ERR;
    decode_path_change(data, &responder_change, qp, verdict);
    if (sets(qp, flags & QED_MODIFY_RESPONDER_SET_READ_DEPTH, QP_MASK(INBOUND_READS)))
        attrs->inbound_reads = decode_read_depth(data[QED_MODIFY_READ_DEPTH], verdict);
    if (sets(qp, flags & QED_MODIFY_RESPONDER_SET_PRIORITY, QP_MASK(SERVICE_LEVEL)))
        attrs->path.route.service_level = (uint8_t)field_get(counts, QED_MODIFY_RESPONDER_PRIORITY);
    if (sets(qp, flags & QED_MODIFY_RESPONDER_SET_RNR_TIMER, QP_MASK(MIN_RNR_TIMER)))
        attrs->min_rnr_timer = (uint8_t)field_get(counts, QED_MODIFY_RESPONDER_RNR_TIMER);
    if (sets(qp, flags & QED_MODIFY_RESPONDER_SET_ACCESS, QP_MASK(ACCESS)))
        attrs->access =
            decode_access(flags, QED_MODIFY_RESPONDER_READ, QED_MODIFY_RESPONDER_WRITE, QED_MODIFY_RESPONDER_ATOMIC);
}

/* Linux sends the same bytes for RTS to RTS, SQD to SQD and SQD to RTS. */
static void decode_requester_state(uint16_t flags, struct qp_command *qp)
{
    if (sets(qp, flags & QED_MODIFY_TO_ERROR, QP_MASK(STATE))) {
        qp->attrs.state = QP_ERR;
    } else if (sets(qp, flags & QED_MODIFY_REQUESTER_TO_SQD, QP_MASK(STATE) | QP_MASK(NOTIFY_DRAINED))) {
        qp->attrs.state = QP_SQD;
        qp->attrs.notify_drained = flags & QED_MODIFY_REQUESTER_NOTIFY_DRAINED;
    } else {
        qp->attrs.state = QP_RTS;
        qp->resume = true;
    }
}

void qed_decode_modify_requester(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    const uint16_t flags = load_le16(data + QED_MODIFY_FLAGS);
    const uint8_t counts = data[QED_MODIFY_COUNTS];
    struct qp_command *qp = &command->qp;
    struct qp_attrs *attrs = &qp->attrs;

    decode_requester_state(flags, qp);
    decode_path_change(data, &requester_change, qp, verdict);
    if (sets(qp, flags & QED_MODIFY_REQUESTER_SET_READ_DEPTH, QP_MASK(OUTBOUND_READS)))
        attrs->outbound_reads = decode_read_depth(data[QED_MODIFY_READ_DEPTH], verdict);
    if (sets(qp, flags & QED_MODIFY_REQUESTER_SET_PRIORITY, QP_MASK(SERVICE_LEVEL)))
        attrs->path.route.service_level = (uint8_t)field_get(flags, QED_MODIFY_REQUESTER_PRIORITY);
    if (sets(qp, flags & QED_MODIFY_REQUESTER_SET_RETRY_COUNT, QP_MASK(RETRY_COUNT)))
        attrs->path.retry_count = decode_retries(counts, QED_MODIFY_REQUESTER_RETRY_COUNT, "retry count", verdict);
    if (sets(qp, flags & QED_MODIFY_REQUESTER_SET_RNR_RETRY, QP_MASK(RNR_RETRY)))
        attrs->path.rnr_retry = decode_retries(counts, QED_MODIFY_REQUESTER_RNR_RETRY, "RNR retry count", verdict);
    if (sets(qp, flags & QED_MODIFY_REQUESTER_SET_TIMEOUT, QP_MASK(TIMEOUT)))
        decode_timeout(data + QED_MODIFY_REQUESTER_TIMEOUT_MS, &attrs->path, verdict);
}

void qed_encode_queried_qp(const struct command *command, const struct command_result *result, uint8_t *bytes)
{
    const struct qp_attrs *attrs = &result->attrs;
    const bool requester = command->cid & 1;
    const bool failed = attrs->state == QP_ERR || (requester && attrs->state == QP_SQE);

    store_le32(bytes + QED_QUERIED_PSN, requester ? attrs->send_psn : attrs->receive_psn);
    store_le32(bytes + QED_QUERIED_FLAGS,
               field_put(failed, QED_QUERIED_ERROR) | field_put(requester && result->draining, QED_QUERIED_DRAINING));
}

void qed_encode_destroyed_qp(const struct command *command, const struct command_result *result, uint8_t *bytes)
{
    (void)command;
    store_le32(bytes + QED_DESTROYED_QP_CQ_PRODUCER, result->cq_producer);
}
