#include "hostif/qed/rings.h"

#include "base/bytes.h"
#include "hostif/qed/command_layout.h"
#include "hostif/qed/extension_layout.h"
#include "hostif/qed/resolved_link.h"

#define ATOMIC_BYTES 8

_Static_assert(MAX_INLINE_BYTES == MAX_SEND_SEGMENTS * QED_ELEMENT_BYTES, "one limit serves both kinds of payload");
_Static_assert(QEDX_DATAGRAM_HEADER_ELEMENTS + MAX_SEND_SEGMENTS <= QED_MAX_WQE_ELEMENTS, "a datagram must fit");

static const struct {
    uint8_t op, flags;
} request_types[] = {
    [QED_WQE_SEND] = {WORK_SEND, 0},
    [QED_WQE_SEND_IMMEDIATE] = {WORK_SEND, WORK_WITH_IMMEDIATE},
    [QED_WQE_SEND_INVALIDATE] = {WORK_SEND, WORK_WITH_INVALIDATE},
    [QED_WQE_WRITE] = {WORK_WRITE, 0},
    [QED_WQE_WRITE_IMMEDIATE] = {WORK_WRITE, WORK_WITH_IMMEDIATE},
    [QED_WQE_READ] = {WORK_READ, 0},
    [QED_WQE_COMPARE_SWAP] = {WORK_COMPARE_SWAP, 0},
    [QED_WQE_FETCH_ADD] = {WORK_FETCH_ADD, 0},
    [QED_WQE_INVALIDATE] = {WORK_INVALIDATE, 0},
    [QED_WQE_FAST_REGISTER] = {WORK_FAST_REGISTER, 0},
    [QED_WQE_BIND] = {WORK_BIND, 0},
};

unsigned qed_send_elements(const uint8_t *first)
{
    return first[QED_WQE_ELEMENTS] <= QED_MAX_WQE_ELEMENTS ? first[QED_WQE_ELEMENTS] : 0;
}

unsigned qed_receive_elements(const uint8_t *first)
{
    return field_get(load_le32(first + QED_RECEIVE_KEY), QED_RECEIVE_SEGMENTS);
}

unsigned qed_srq_elements(const uint8_t *first)
{
    return first[QED_SRQ_HEADER_SEGMENTS] <= MAX_RECEIVE_SEGMENTS ? 1U + first[QED_SRQ_HEADER_SEGMENTS] : 0;
}

/* Returns the sum of the lengths. */
static uint64_t decode_send_segments(const uint8_t *element, unsigned count, struct work_request *request)
{
    uint64_t sum = 0;

    for (unsigned i = 0; i < count; i++, element += QED_ELEMENT_BYTES) {
        request->segments[i] = (struct segment){
            .address = load_le64(element + QED_SEND_SEGMENT_ADDRESS),
            .length = load_le32(element + QED_SEND_SEGMENT_LENGTH),
            .key = load_le32(element + QED_SEND_SEGMENT_KEY),
        };
        sum += request->segments[i].length;
    }
    request->segment_count = (uint8_t)count;
    return sum;
}

static bool decode_payload(const uint8_t *wqe, unsigned header_elements, struct work_request *request)
{
    const unsigned elements = wqe[QED_WQE_ELEMENTS];

    if (elements < header_elements || elements - header_elements > MAX_SEND_SEGMENTS)
        return false;

    const uint8_t *payload = wqe + header_elements * QED_ELEMENT_BYTES;
    const unsigned count = elements - header_elements;

    request->length = load_le32(wqe + QED_WQE_LENGTH);
    if (!(wqe[QED_WQE_FLAGS] & QED_WQE_INLINE))
        return decode_send_segments(payload, count, request) == request->length && request->length <= MAX_MESSAGE_BYTES;
    if (request->op == WORK_READ || DIV_ROUND_UP((uint64_t)request->length, QED_ELEMENT_BYTES) != count)
        return false;
    request->flags |= WORK_INLINE;
    for (uint32_t at = 0; at < request->length; at += sizeof(uint64_t))
        store_be64(request->inline_data + at, load_le64(payload + at));
    return true;
}

static void decode_remote_target(const uint8_t *wqe, struct work_request *request)
{
    request->remote_address = load_le64(wqe + QED_WQE_REMOTE_ADDRESS);
    request->rkey = load_le32(wqe + QED_WQE_RKEY);
}

static bool decode_transfer(const uint8_t *wqe, struct work_request *request)
{
    if (!decode_payload(wqe, QED_WQE_HEADER_ELEMENTS, request))
        return false;
    if (request->op != WORK_SEND)
        decode_remote_target(wqe, request);
    if (request->op != WORK_READ || !(wqe[QED_WQE_FLAGS] & QED_WQE_READ_INVALIDATE))
        return true;
    request->flags |= WORK_WITH_INVALIDATE;
    return request->segment_count > 0;
}

/* Linux leaves an atomic's length, and an addition's compare value, as the ring's last lap left them. */
static bool decode_atomic(const uint8_t *wqe, struct work_request *request)
{
    if (wqe[QED_WQE_ELEMENTS] != QED_WQE_ATOMIC_ELEMENTS)
        return false;
    decode_remote_target(wqe, request);
    request->atomic.compare = request->op == WORK_COMPARE_SWAP ? load_le64(wqe + QED_WQE_COMPARE) : 0;
    request->atomic.swap_or_add = load_le64(wqe + QED_WQE_SWAP_OR_ADD);
    request->length = ATOMIC_BYTES;
    return decode_send_segments(wqe + QED_WQE_ATOMIC_SEGMENT, 1, request) == ATOMIC_BYTES;
}

static bool decode_region(const uint8_t *wqe, enum region_kind kind, struct region_attrs *region)
{
    const uint8_t access = wqe[QED_WQE_REGION_ACCESS];

    *region = (struct region_attrs){
        .key = load_le32(wqe + QED_WQE_REGION_KEY),
        .kind = (uint8_t)kind,
        .access = (uint8_t)(flag_as(access, QED_WQE_REMOTE_READ, ACCESS_REMOTE_READ) |
                            flag_as(access, QED_WQE_REMOTE_WRITE, ACCESS_REMOTE_WRITE) |
                            flag_as(access, QED_WQE_REMOTE_ATOMIC, ACCESS_REMOTE_ATOMIC) |
                            flag_as(access, QED_WQE_LOCAL_READ, ACCESS_LOCAL_READ) |
                            flag_as(access, QED_WQE_LOCAL_WRITE, ACCESS_LOCAL_WRITE)),
        .address = load_le64(wqe + QED_WQE_REGION_ADDRESS),
        .length = (uint64_t)wqe[QED_WQE_REGION_LENGTH_HIGH] << 32 | load_le32(wqe + QED_WQE_REGION_LENGTH_LOW),
    };
    return region->length <= UINT64_MAX - region->address;
}

static bool decode_fast_register(const uint8_t *wqe, struct region_attrs *region)
{
    if (wqe[QED_WQE_ELEMENTS] != QED_WQE_FAST_REGISTER_ELEMENTS || !decode_region(wqe, REGION_FAST, region))
        return false;

    const uint8_t control = wqe[QED_WQE_REGION_CONTROL];

    region->access |= (uint8_t)flag_as(control, QED_FAST_BIND, ACCESS_BIND);
    region->zero_based = control & QED_FAST_ZERO_BASED;
    region->pages.address = load_le64(wqe + QED_WQE_REGION_PAGE_LIST);
    region->pages.page_shift = (uint8_t)(QED_RING_PAGE_SHIFT + field_get(control, QED_FAST_PAGE_SIZE));
    return region->pages.page_shift <= QED_MAX_PAGE_SHIFT;
}

static bool decode_bind(const uint8_t *wqe, struct work_request *request)
{
    if (wqe[QED_WQE_ELEMENTS] != QED_WQE_BIND_ELEMENTS || !decode_region(wqe, REGION_WINDOW, &request->region))
        return false;
    request->region.zero_based = wqe[QED_WQE_REGION_CONTROL] & QED_BIND_ZERO_BASED;
    request->rkey = load_le32(wqe + QED_WQE_BIND_PARENT_KEY);
    return true;
}

static bool decode_connected(const uint8_t *wqe, struct work_request *request)
{
    const uint8_t type = wqe[QED_WQE_TYPE];

    if (type >= ARRAY_SIZE(request_types))
        return false;
    request->op = request_types[type].op;
    request->flags |= request_types[type].flags;
    switch (request->op) {
    case WORK_COMPARE_SWAP:
    case WORK_FETCH_ADD:
        return decode_atomic(wqe, request);
    case WORK_INVALIDATE:
        request->immediate = load_le32(wqe + QED_WQE_REGION_KEY);
        return wqe[QED_WQE_ELEMENTS] == QED_WQE_INVALIDATE_ELEMENTS;
    case WORK_FAST_REGISTER:
        return decode_fast_register(wqe, &request->region);
    case WORK_BIND:
        return decode_bind(wqe, request);
    default:
        return decode_transfer(wqe, request);
    }
}

static bool decode_datagram(const uint8_t *wqe, struct work_request *request)
{
    const uint8_t type = wqe[QED_WQE_TYPE];

    if (type != QEDX_WQE_DATAGRAM && type != QEDX_WQE_DATAGRAM_IMMEDIATE)
        return false;
    if (!decode_payload(wqe, QEDX_DATAGRAM_HEADER_ELEMENTS, request))
        return false;
    if (type == QEDX_WQE_DATAGRAM_IMMEDIATE)
        request->flags |= WORK_WITH_IMMEDIATE;

    struct datagram_address *to = &request->datagram;
    struct verdict verdict = {0};

    *to = (struct datagram_address){
        .dest_qp = load_le32(wqe + QEDX_DATAGRAM_DEST_QP),
        .qkey = load_le32(wqe + QEDX_DATAGRAM_QKEY),
        .inter_packet_delay = wqe[QEDX_DATAGRAM_PACKET_DELAY],
        .route.service_level = wqe[QEDX_DATAGRAM_SERVICE_LEVEL],
        .route.flow_label = load_le32(wqe + QEDX_DATAGRAM_FLOW_LABEL),
        .route.dst_lid = load_le16(wqe + QEDX_DATAGRAM_DST_LID),
        .route.traffic_class = wqe[QEDX_DATAGRAM_TRAFFIC_CLASS],
        .route.hop_limit = wqe[QEDX_DATAGRAM_HOP_LIMIT],
    };
    qedx_decode_link(wqe + QEDX_DATAGRAM_LINK, qed_default_udp_port(0, to->dest_qp), &to->route, &verdict);
    memcpy(to->route.src_gid, wqe + QEDX_DATAGRAM_LINK + QEDX_LINK_SRC_GID, sizeof to->route.src_gid);
    memcpy(to->route.dst_gid, wqe + QEDX_DATAGRAM_DST_GID, sizeof to->route.dst_gid);
    return !verdict.bad_field && to->dest_qp <= QPN_MASK && to->route.service_level <= MAX_SERVICE_LEVEL &&
           to->route.flow_label <= MAX_FLOW_LABEL;
}

enum reason qed_decode_send(const uint8_t *elements, bool datagram, struct work_request *request)
{
    const uint8_t flags = elements[QED_WQE_FLAGS];

    request->op = WORK_SEND;
    request->flags =
        (uint8_t)(flag_as(flags, QED_WQE_SIGNALLED, WORK_SIGNALLED) |
                  flag_as(flags, QED_WQE_READ_FENCE | QED_WQE_INVALIDATE_FENCE, WORK_FENCED) |
                  flag_as(flags, QED_WQE_SOLICITED, WORK_SOLICITED) | flag_as(flags, QEDX_WQE_PURGED, WORK_PURGED));
    request->segment_count = 0;
    request->length = 0;
    request->immediate = load_le32(elements + QED_WQE_IMMEDIATE);
    request->rkey = 0;
    request->remote_address = 0;
    request->xrc_srq = load_le32(elements + QED_WQE_XRC_SRQ) & QPN_MASK;
    if (flags & QEDX_WQE_PURGED)
        return REASON_NONE;

    bool good = datagram ? decode_datagram(elements, request) : decode_connected(elements, request);

    return good ? REASON_NONE : REASON_BAD_WQE;
}

static struct segment receive_segment(const uint8_t *element)
{
    return (struct segment){
        .address = load_le64(element + QED_RECEIVE_ADDRESS),
        .length = load_le32(element + QED_RECEIVE_LENGTH),
        .key = load_le32(element + QED_RECEIVE_KEY),
    };
}

void qed_decode_receive(const uint8_t *elements, struct receive_request *request)
{
    request->wr_id = 0;
    request->segment_count = (uint8_t)qed_receive_elements(elements);
    for (unsigned i = 0; i < request->segment_count; i++) {
        struct segment *segment = &request->segments[i];

        *segment = receive_segment(elements + i * QED_ELEMENT_BYTES);
        segment->key = field_get(segment->key, QED_RECEIVE_KEY_HIGH) << QED_RECEIVE_KEY_LOW_BITS |
                       field_get(segment->key, QED_RECEIVE_KEY_LOW);
    }
}

void qed_decode_srq(const uint8_t *elements, struct receive_request *request)
{
    request->wr_id = load_le64(elements + QED_SRQ_HEADER_WR_ID);
    request->segment_count = qed_srq_elements(elements) ? elements[QED_SRQ_HEADER_SEGMENTS] : 0;
    for (unsigned i = 0; i < request->segment_count; i++)
        request->segments[i] = receive_segment(elements + (i + 1) * QED_ELEMENT_BYTES);
}

uint32_t qed_decode_srq_producers(const uint8_t *producers)
{
    return load_le32(producers + QED_SRQ_PRODUCED_REQUESTS);
}

/* Where one side has no code for a status, it takes the nearest. */
static const struct {
    uint8_t requester, responder;
} status_codes[STATUS_COUNT] = {
    [STATUS_SUCCESS] = {QED_SEND_OK, QED_RECEIVE_OK},
    [STATUS_BAD_RESPONSE] = {QED_SEND_BAD_RESPONSE, QED_RECEIVE_LOCAL_QP_OPERATION},
    [STATUS_LOCAL_LENGTH] = {QED_SEND_LOCAL_LENGTH, QED_RECEIVE_LOCAL_LENGTH},
    [STATUS_LOCAL_QP_OPERATION] = {QED_SEND_LOCAL_QP_OPERATION, QED_RECEIVE_LOCAL_QP_OPERATION},
    [STATUS_LOCAL_PROTECTION] = {QED_SEND_LOCAL_PROTECTION, QED_RECEIVE_LOCAL_PROTECTION},
    [STATUS_LOCAL_ACCESS] = {QED_SEND_LOCAL_PROTECTION, QED_RECEIVE_LOCAL_ACCESS},
    [STATUS_MEMORY_MANAGEMENT] = {QED_SEND_MEMORY_MANAGEMENT, QED_RECEIVE_MEMORY_MANAGEMENT},
    [STATUS_REMOTE_INVALID_REQUEST] = {QED_SEND_REMOTE_INVALID_REQUEST, QED_RECEIVE_REMOTE_INVALID_REQUEST},
    [STATUS_REMOTE_ACCESS] = {QED_SEND_REMOTE_ACCESS, QED_RECEIVE_LOCAL_ACCESS},
    [STATUS_REMOTE_OPERATION] = {QED_SEND_REMOTE_OPERATION, QED_RECEIVE_LOCAL_QP_OPERATION},
    [STATUS_RNR_RETRIES_EXCEEDED] = {QED_SEND_RNR_RETRIES_EXCEEDED, QED_RECEIVE_LOCAL_QP_OPERATION},
    [STATUS_RETRIES_EXCEEDED] = {QED_SEND_RETRIES_EXCEEDED, QED_RECEIVE_LOCAL_QP_OPERATION},
    [STATUS_FLUSHED] = {QED_SEND_FLUSHED, QED_RECEIVE_FLUSHED},
};

static const uint8_t cqe_types[] = {
    [COMPLETES_SEND_QUEUE] = QED_CQE_REQUESTER,
    [COMPLETES_RECEIVE_QUEUE] = QED_CQE_RQ,
    [COMPLETES_SRQ] = QED_CQE_SRQ,
    [COMPLETES_XRC_SRQ] = QED_CQE_XRC_SRQ,
};

void qed_encode_cqe(const struct completion *completion, bool phase, uint8_t cqe[QED_CQE_BYTES])
{
    uint32_t flags = field_put(phase, QED_CQE_PHASE) | field_put(cqe_types[completion->queue], QED_CQE_TYPE);

    memset(cqe, 0, QED_CQE_BYTES);
    store_le64(cqe + QED_CQE_QP_HANDLE, completion->qp_handle);
    if (completion->queue == COMPLETES_SEND_QUEUE) {
        store_le16(cqe + QED_CQE_SEND_COUNT, completion->count);
        cqe[QED_CQE_STATUS] = status_codes[completion->status].requester;
    } else {
        store_le64(cqe + QED_CQE_SRQ_WR_ID, completion->srq_wr_id);
        store_le32(cqe + QED_CQE_IMMEDIATE, completion->immediate);
        store_le32(cqe + QED_CQE_LENGTH, completion->length);
        store_le32(cqe + QEDX_CQE_SRC_QP, completion->src_qp);
        store_le16(cqe + QED_CQE_RECEIVE_COUNT, completion->count);
        if (completion->src_lid)
            store_le16(cqe + (completion->queue == COMPLETES_SRQ ? QEDX_CQE_SRQ_SRC_LID : QEDX_CQE_RQ_SRC_LID),
                       completion->src_lid);
        flags |= field_put(completion->with_invalidate, QED_CQE_WITH_INVALIDATE) |
                 field_put(completion->with_immediate, QED_CQE_WITH_IMMEDIATE) |
                 field_put(completion->from_write, QED_CQE_FROM_WRITE) |
                 field_put(completion->with_grh, QEDX_CQE_WITH_GRH);
        cqe[QED_CQE_STATUS] = status_codes[completion->status].responder;
    }
    cqe[QED_CQE_FLAGS] = (uint8_t)flags;
}
