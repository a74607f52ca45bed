#include "hostif/ehca/block.h"

#include "base/bytes.h"
#include "context/command.h"

#define TIMEOUT_UNIT  (4096 * PICOS_PER_NS)
#define MTU_OF_CODE_0 128U

/* One field of the block, and the member of struct qp_attrs that takes it. */
struct block_field {
    const char *name;
    uint32_t low, high; /* for members of up to 32 bits */
    uint16_t offset;
    uint8_t size;
    uint8_t word, bit;
    uint8_t qp_field;
    uint8_t grh_word; /* if not 0, the field is refused while that word is 0 */
};

#define ENTRY(NAME, field, member, low, high, name, grh_word)                                                          \
    {                                                                                                                  \
        name, low, high, offsetof(struct qp_attrs, member), sizeof((struct qp_attrs *)0)->member, EHCA_WORD_##NAME,    \
            EHCA_BIT_##NAME, field, grh_word                                                                           \
    }
#define QP_ENTRY(NAME, FIELD, member, low, high, name) ENTRY(NAME, QP_FIELD_##FIELD, member, low, high, name, 0)
#define BOTH_PATHS(NAME, FIELD, member, low, high, name, grh, alternate_grh)                                           \
    ENTRY(NAME, QP_FIELD_##FIELD, path.member, low, high, name, grh),                                                  \
        ENTRY(ALT_##NAME, QP_FIELD_ALTERNATE + QP_FIELD_##FIELD, alternate.member, low, high, "alternate " name,       \
              alternate_grh)
#define PATH_ENTRY(NAME, FIELD, member, low, high, name) BOTH_PATHS(NAME, FIELD, member, low, high, name, 0, 0)
#define GRH_ENTRY(NAME, FIELD, member, high, name)                                                                     \
    BOTH_PATHS(NAME, FIELD, member, 0, high, name, EHCA_WORD_SEND_GRH, EHCA_WORD_ALT_SEND_GRH)

/* The state, migration state, MTU and credits pass through their members as the block's codes. */
static const struct block_field fields[] = {
    QP_ENTRY(QKEY, QKEY, qkey, 0, UINT32_MAX, "Q_Key"),
    QP_ENTRY(SEND_PSN, SEND_PSN, send_psn, 0, PSN_MASK, "send PSN"),
    QP_ENTRY(RECEIVE_PSN, RECEIVE_PSN, receive_psn, 0, PSN_MASK, "receive PSN"),
    QP_ENTRY(RDMA_CONTROL, RDMA_CONTROL, rdma_control, 0, UINT8_MAX, "RDMA and atomic control"),
    QP_ENTRY(STATE, STATE, state, EHCA_RESET, EHCA_ERR, "state"),
    QP_ENTRY(INBOUND_READS, INBOUND_READS, inbound_reads, 0, MAX_READ_DEPTH, "inbound read depth"),
    QP_ENTRY(MIGRATION, MIGRATION, migration, EHCA_MIGRATED, EHCA_REARM, "migration state"),
    QP_ENTRY(OUTBOUND_READS, OUTBOUND_READS, outbound_reads, 0, MAX_READ_DEPTH, "outbound read depth"),
    QP_ENTRY(DEST_QP, DEST_QP, dest_qp, 0, QPN_MASK, "destination QP"),
    QP_ENTRY(MIN_RNR_TIMER, MIN_RNR_TIMER, min_rnr_timer, 0, MAX_TIMER_CODE, "minimum RNR timer"),
    QP_ENTRY(MTU, MTU, mtu, 1, 5, "MTU"),
    QP_ENTRY(MAX_SEND_WR, MAX_SEND_WR, max_send_wr, 0, UINT16_MAX, "maximum send requests"),
    QP_ENTRY(MAX_RECEIVE_WR, MAX_RECEIVE_WR, max_receive_wr, 0, UINT16_MAX, "maximum receive requests"),
    QP_ENTRY(NO_CREDITS, CREDITS, credits, 0, 1, "credit check"),
    QP_ENTRY(ENABLE, ENABLED, enabled, 0, 1, "enable"),
    QP_ENTRY(SRQ_LIMIT, SRQ_LIMIT, srq_limit, 0, UINT16_MAX, "SRQ limit"),
    QP_ENTRY(EVENT_LOG, EVENT_LOG, event_log, 0, 0, "event log"),
    QP_ENTRY(SHARED_RQ_HANDLE, SHARED_RQ_HANDLE, shared_rq_handle, 0, 0, "shared RQ handle"),
    PATH_ENTRY(PORT, PORT, port, 1, EHCA_PORTS, "port"),
    PATH_ENTRY(PKEY_INDEX, PKEY, pkey_index, 0, EHCA_PKEYS - 1, "P_Key index"),
    PATH_ENTRY(SERVICE_LEVEL, SERVICE_LEVEL, route.service_level, 0, MAX_SERVICE_LEVEL, "service level"),
    PATH_ENTRY(SEND_GRH, HAS_GRH, has_grh, 0, 1, "send GRH"),
    PATH_ENTRY(RETRY_COUNT, RETRY_COUNT, retry_count, 0, MAX_RETRY_COUNT, "retry count"),
    PATH_ENTRY(TIMEOUT, TIMEOUT, timeout_code, 0, MAX_TIMER_CODE, "timeout"),
    PATH_ENTRY(PACKET_DELAY, INTER_PACKET_DELAY, inter_packet_delay, 0, UINT8_MAX, "static rate"),
    PATH_ENTRY(DST_LID, DST_LID, route.dst_lid, 0, UINT16_MAX, "DLID"),
    PATH_ENTRY(RNR_RETRY, RNR_RETRY, rnr_retry, 0, MAX_RETRY_COUNT, "RNR retry count"),
    PATH_ENTRY(SOURCE_PATH_BITS, SOURCE_PATH_BITS, source_path_bits, 0, 0x7f, "source path bits"),
    GRH_ENTRY(TRAFFIC_CLASS, TRAFFIC_CLASS, route.traffic_class, UINT8_MAX, "traffic class"),
    GRH_ENTRY(HOP_LIMIT, HOP_LIMIT, route.hop_limit, UINT8_MAX, "hop limit"),
    GRH_ENTRY(GID_INDEX, SRC_GID, gid_index, UINT8_MAX, "source GID index"),
    GRH_ENTRY(FLOW_LABEL, FLOW_LABEL, route.flow_label, MAX_FLOW_LABEL, "flow label"),
    GRH_ENTRY(DST_GID, DST_GID, route.dst_gid, 0, "destination GID"),
};

static const uint8_t state_codes[QP_STATE_COUNT] = {
    [QP_RESET] = EHCA_RESET, [QP_INIT] = EHCA_INIT, [QP_RTR] = EHCA_RTR, [QP_RTS] = EHCA_RTS,
    [QP_SQD] = EHCA_SQD,     [QP_SQE] = EHCA_SQE,   [QP_ERR] = EHCA_ERR,
};

picos_t ehca_ack_timeout(uint8_t code)
{
    return code ? TIMEOUT_UNIT << code : 0;
}

/* Narrow members take the word's low bytes, which come first on the only machines that bytes.h allows. */
static void decode_field(const uint8_t *block, const struct block_field *field, struct qp_attrs *attrs,
                         struct verdict *verdict)
{
    const uint8_t *word = block + EHCA_OFFSET(field->word);
    uint8_t *member = (uint8_t *)attrs + field->offset;

    if (field->grh_word)
        verdict_require(verdict, load_be32(block + EHCA_OFFSET(field->grh_word)) != 0, "GID field without a GRH");
    if (field->size <= sizeof(uint32_t)) {
        const uint32_t value = verdict_range(verdict, load_be32(word), field->low, field->high, field->name);

        memcpy(member, &value, field->size);
    } else if (field->size == sizeof(uint64_t)) {
        store_le64(member, load_be64(word));
    } else {
        memcpy(member, word, field->size);
    }
}

static void encode_field(const struct qp_attrs *attrs, const struct block_field *field, uint8_t *block)
{
    const uint8_t *member = (const uint8_t *)attrs + field->offset;
    uint8_t *word = block + EHCA_OFFSET(field->word);

    if (field->size <= sizeof(uint32_t)) {
        uint32_t value = 0;

        memcpy(&value, member, field->size);
        store_be32(word, value);
    } else if (field->size == sizeof(uint64_t)) {
        store_be64(word, load_le64(member));
    } else {
        memcpy(word, member, field->size);
    }
}

static uint8_t decode_state(uint8_t code, struct verdict *verdict)
{
    for (unsigned state = 0; state < QP_STATE_COUNT; state++)
        if (state_codes[state] == code && state != QP_SQE)
            return (uint8_t)state;
    verdict_require(verdict, false, "state");
    return QP_RESET;
}

static void decode_codes(struct qp_attrs *attrs, uint64_t mask, struct verdict *verdict)
{
    if (mask & QP_MASK(STATE))
        attrs->state = decode_state(attrs->state, verdict);
    if (mask & QP_MASK(MIGRATION))
        attrs->migration -= EHCA_MIGRATED;
    if (mask & QP_MASK(MTU))
        attrs->mtu = (uint16_t)(MTU_OF_CODE_0 << attrs->mtu);
    if (mask & QP_MASK(CREDITS))
        attrs->credits = !attrs->credits;
    if (mask & QP_MASK(TIMEOUT))
        attrs->path.ack_timeout = ehca_ack_timeout(attrs->path.timeout_code);
    if (mask & QP_ALTERNATE_MASK(TIMEOUT))
        attrs->alternate.ack_timeout = ehca_ack_timeout(attrs->alternate.timeout_code);
}

uint64_t ehca_decode_block(const uint8_t block[EHCA_BLOCK_BYTES], uint64_t update_mask, struct qp_attrs *attrs,
                           struct verdict *verdict)
{
    uint64_t mask = 0;

    for (const struct block_field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
        if (!(update_mask & EHCA_MASK(field->bit)))
            continue;
        update_mask &= ~EHCA_MASK(field->bit);
        mask |= BIT(field->qp_field);
        decode_field(block, field, attrs, verdict);
    }
    verdict_require(verdict, !update_mask, "update mask");
    decode_codes(attrs, mask, verdict);
    return mask;
}

void ehca_encode_block(const struct qp_attrs *attrs, uint32_t icid, uint8_t block[EHCA_BLOCK_BYTES])
{
    struct qp_attrs coded = *attrs;

    coded.state = state_codes[attrs->state];
    coded.migration += EHCA_MIGRATED;
    coded.mtu = attrs->mtu ? (uint16_t)(__builtin_ctz(attrs->mtu) - __builtin_ctz(MTU_OF_CODE_0)) : 0;
    coded.credits = !attrs->credits;
    memset(block, 0, EHCA_BLOCK_BYTES);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        encode_field(&coded, &fields[i], block);
    store_be32(block + EHCA_OFFSET(EHCA_WORD_QPN), QPN_PREFIX | icid);
    store_be64(block + EHCA_OFFSET(EHCA_WORD_SQ_HANDLE), icid + 1);
    store_be64(block + EHCA_OFFSET(EHCA_WORD_RQ_HANDLE), icid);
    store_be32(block + EHCA_OFFSET(EHCA_WORD_SEND_SEGMENTS), MAX_SEND_SEGMENTS);
    store_be32(block + EHCA_OFFSET(EHCA_WORD_RECEIVE_SEGMENTS), MAX_RECEIVE_SEGMENTS);
}
