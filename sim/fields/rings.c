#include "fields/rings.h"

#include "base/bytes.h"
#include "base/util.h"
#include "hostif/qed/eth_layout.h"
#include "hostif/qed/extension_layout.h"
#include "hostif/qed/ll2_layout.h"
#include "hostif/qed/rings.h"

uint32_t request_bytes(enum request_kind kind, const uint8_t first[QED_ELEMENT_BYTES])
{
    if (kind == REQUEST_SEND)
        return QED_ELEMENT_BYTES * qed_send_elements(first);
    return QED_ELEMENT_BYTES * (kind == REQUEST_RECEIVE ? qed_receive_elements(first) : qed_srq_elements(first));
}

static void add_segments(struct fields *fields, uint32_t index, const struct segment *segments, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        fields_group(fields, "wqe[%u].segment[%u]", index, i);
        fields_number(fields, "address", STYLE_WIDE, segments[i].address)->detail = true;
        fields_number(fields, "length", STYLE_DECIMAL, segments[i].length)->detail = true;
        fields_number(fields, "key", STYLE_HEX, segments[i].key)->detail = true;
    }
}

static const char *request_type_name(uint8_t type)
{
    static const char *const names[] = {
        [QED_WQE_SEND] = "SEND",
        [QED_WQE_SEND_IMMEDIATE] = "SEND_IMMEDIATE",
        [QED_WQE_SEND_INVALIDATE] = "SEND_INVALIDATE",
        [QED_WQE_WRITE] = "WRITE",
        [QED_WQE_WRITE_IMMEDIATE] = "WRITE_IMMEDIATE",
        [QED_WQE_READ] = "READ",
        [QED_WQE_COMPARE_SWAP] = "COMPARE_SWAP",
        [QED_WQE_FETCH_ADD] = "FETCH_ADD",
        [QED_WQE_INVALIDATE] = "INVALIDATE",
        [QED_WQE_FAST_REGISTER] = "FAST_REGISTER",
        [QED_WQE_BIND] = "BIND",
        [QEDX_WQE_DATAGRAM] = "DATAGRAM",
        [QEDX_WQE_DATAGRAM_IMMEDIATE] = "DATAGRAM_IMMEDIATE",
    };

    return NAME_IN(names, type);
}

static void add_region_request(struct fields *fields, const struct work_request *request)
{
    fields_number(fields, "key", STYLE_HEX, request->region.key);
    fields_number(fields, "access", STYLE_HEX, request->region.access);
    fields_number(fields, "address", STYLE_WIDE, request->region.address);
    fields_number(fields, "length", STYLE_DECIMAL, request->region.length);
    if (request->op == WORK_BIND)
        fields_number(fields, "parent_key", STYLE_HEX, request->rkey);
    else
        fields_number(fields, "page_list", STYLE_WIDE, request->region.pages.address)->detail = true;
}

static void add_transfer(struct fields *fields, const struct work_request *request)
{
    fields_number(fields, "length", STYLE_DECIMAL, request->length);
    if (request->flags & WORK_WITH_IMMEDIATE)
        fields_number(fields, "immediate", STYLE_HEX, request->immediate);
    if (request->op == WORK_SEND && request->flags & WORK_WITH_INVALIDATE)
        fields_number(fields, "invalidate_key", STYLE_HEX, request->immediate);
    if (request->op != WORK_SEND) {
        fields_number(fields, "remote_address", STYLE_WIDE, request->remote_address);
        fields_number(fields, "rkey", STYLE_HEX, request->rkey);
    }
    if (request->op == WORK_COMPARE_SWAP)
        fields_number(fields, "compare", STYLE_WIDE, request->atomic.compare);
    if (request->op == WORK_COMPARE_SWAP || request->op == WORK_FETCH_ADD)
        fields_number(fields, "swap_or_add", STYLE_WIDE, request->atomic.swap_or_add);
    fields_number(fields, "xrc_srq", STYLE_HEX, request->xrc_srq)->detail = true;
    if (request->flags & WORK_INLINE)
        fields_kept_bytes(fields, "inline_data", request->inline_data, request->length);
}

static void add_datagram(struct fields *fields, const struct datagram_address *to)
{
    fields_number(fields, "dest_qp", STYLE_HEX, to->dest_qp);
    fields_number(fields, "qkey", STYLE_HEX, to->qkey);
    fields_ip(fields, "dest_gid", to->route.dst_gid, sizeof to->route.dst_gid)->detail = true;
    fields_number(fields, "dest_lid", STYLE_DECIMAL, to->route.dst_lid)->detail = true;
}

static void add_send(struct fields *fields, const uint8_t *elements, uint32_t index)
{
    const uint8_t type = elements[QED_WQE_TYPE];
    const bool datagram = type == QEDX_WQE_DATAGRAM || type == QEDX_WQE_DATAGRAM_IMMEDIATE;
    struct work_request request;
    const enum reason problem = qed_decode_send(elements, datagram, &request);

    fields_named(fields, "type", type, request_type_name(type));
    fields_number(fields, "signalled", STYLE_FLAG, !!(request.flags & WORK_SIGNALLED));
    fields_number(fields, "fenced", STYLE_FLAG, !!(request.flags & WORK_FENCED));
    fields_number(fields, "solicited", STYLE_FLAG, !!(request.flags & WORK_SOLICITED));
    fields_number(fields, "purged", STYLE_FLAG, !!(request.flags & WORK_PURGED));
    if (problem)
        fields_text(fields, "problem", reason_name(problem));
    if (problem || request.flags & WORK_PURGED)
        return;
    if (request.op == WORK_INVALIDATE)
        fields_number(fields, "key", STYLE_HEX, request.immediate);
    else if (request.op == WORK_FAST_REGISTER || request.op == WORK_BIND)
        add_region_request(fields, &request);
    else
        add_transfer(fields, &request);
    if (datagram)
        add_datagram(fields, &request.datagram);
    add_segments(fields, index, request.segments, request.segment_count);
}

static void add_receive(struct fields *fields, bool shared, const uint8_t *elements, uint32_t index)
{
    struct receive_request request;
    uint64_t length = 0;

    if (shared) {
        qed_decode_srq(elements, &request);
        fields_number(fields, "wr_id", STYLE_WIDE, request.wr_id);
    } else {
        qed_decode_receive(elements, &request);
    }
    for (unsigned i = 0; i < request.segment_count; i++)
        length += request.segments[i].length;
    fields_number(fields, "length", STYLE_DECIMAL, length)->derived = true;
    add_segments(fields, index, request.segments, request.segment_count);
}

void fields_of_request(struct fields *fields, enum request_kind kind, const uint8_t *elements, uint32_t index)
{
    fields_group(fields, "wqe[%u]", index);
    if (kind == REQUEST_SEND)
        add_send(fields, elements, index);
    else
        add_receive(fields, kind == REQUEST_SHARED_RECEIVE, elements, index);
    fields_end_group(fields);
}

static const char *status_name(bool requester, uint8_t status)
{
    static const char *const sends[] = {
        [QED_SEND_OK] = "ok",
        [QED_SEND_BAD_RESPONSE] = "bad_response",
        [QED_SEND_LOCAL_LENGTH] = "local_length",
        [QED_SEND_LOCAL_QP_OPERATION] = "local_qp_operation",
        [QED_SEND_LOCAL_PROTECTION] = "local_protection",
        [QED_SEND_MEMORY_MANAGEMENT] = "memory_management",
        [QED_SEND_REMOTE_INVALID_REQUEST] = "remote_invalid_request",
        [QED_SEND_REMOTE_ACCESS] = "remote_access",
        [QED_SEND_REMOTE_OPERATION] = "remote_operation",
        [QED_SEND_RNR_RETRIES_EXCEEDED] = "rnr_retries_exceeded",
        [QED_SEND_RETRIES_EXCEEDED] = "retries_exceeded",
        [QED_SEND_FLUSHED] = "flushed",
    };
    static const char *const receives[] = {
        [QED_RECEIVE_OK] = "ok",
        [QED_RECEIVE_LOCAL_ACCESS] = "local_access",
        [QED_RECEIVE_LOCAL_LENGTH] = "local_length",
        [QED_RECEIVE_LOCAL_QP_OPERATION] = "local_qp_operation",
        [QED_RECEIVE_LOCAL_PROTECTION] = "local_protection",
        [QED_RECEIVE_MEMORY_MANAGEMENT] = "memory_management",
        [QED_RECEIVE_REMOTE_INVALID_REQUEST] = "remote_invalid_request",
        [QED_RECEIVE_FLUSHED] = "flushed",
    };

    return requester ? NAME_IN(sends, status) : NAME_IN(receives, status);
}

static void add_receive_cqe(struct fields *fields, const uint8_t *cqe, uint32_t type)
{
    const uint8_t flags = cqe[QED_CQE_FLAGS];
    const uint32_t src_qp = load_le32(cqe + QEDX_CQE_SRC_QP);

    fields_number(fields, "count", STYLE_DECIMAL, load_le16(cqe + QED_CQE_RECEIVE_COUNT));
    fields_number(fields, "length", STYLE_DECIMAL, load_le32(cqe + QED_CQE_LENGTH));
    if (type != QED_CQE_RQ)
        fields_number(fields, "wr_id", STYLE_WIDE, load_le64(cqe + QED_CQE_SRQ_WR_ID));
    if (flags & (QED_CQE_WITH_IMMEDIATE | QED_CQE_WITH_INVALIDATE))
        fields_number(fields, flags & QED_CQE_WITH_IMMEDIATE ? "immediate" : "invalidated_key", STYLE_HEX,
                      load_le32(cqe + QED_CQE_IMMEDIATE));
    fields_number(fields, "from_write", STYLE_FLAG, field_get(flags, QED_CQE_FROM_WRITE));
    fields_number(fields, "with_grh", STYLE_FLAG, field_get(flags, QEDX_CQE_WITH_GRH));
    fields_number(fields, "src_qp", STYLE_HEX, src_qp)->detail = !src_qp;
}

void fields_of_cqe(struct fields *fields, const uint8_t cqe[QED_CQE_BYTES])
{
    static const char *const types[] = {
        [QED_CQE_REQUESTER] = "send", [QED_CQE_RQ] = "receive", [QED_CQE_SRQ] = "SRQ", [QED_CQE_XRC_SRQ] = "XRC SRQ"};
    const uint32_t type = field_get(cqe[QED_CQE_FLAGS], QED_CQE_TYPE);

    fields_headline(fields, "%s completion", types[type]);
    fields_group(fields, "cqe");
    fields_named(fields, "type", type, types[type])->detail = true;
    fields_named(fields, "status", cqe[QED_CQE_STATUS], status_name(type == QED_CQE_REQUESTER, cqe[QED_CQE_STATUS]));
    if (type == QED_CQE_REQUESTER)
        fields_number(fields, "count", STYLE_DECIMAL, load_le16(cqe + QED_CQE_SEND_COUNT));
    else
        add_receive_cqe(fields, cqe, type);
    fields_number(fields, "handle", STYLE_WIDE, load_le64(cqe + QED_CQE_QP_HANDLE))->detail = true;
    fields_number(fields, "phase", STYLE_DECIMAL, field_get(cqe[QED_CQE_FLAGS], QED_CQE_PHASE))->detail = true;
    fields_end_group(fields);
}

void fields_of_descriptor(struct fields *fields, const uint8_t *descriptor, uint32_t length)
{
    fields_headline(fields, "buffer descriptor");
    fields_number(fields, "bd.address", STYLE_WIDE, load_le64(descriptor + QED_BD_ADDRESS));
    if (length < QED_BD_BYTES)
        return;
    fields_number(fields, "bd.length", STYLE_DECIMAL, load_le16(descriptor + QED_BD_LENGTH));
    fields_number(fields, "bd.flags", STYLE_HEX, load_le16(descriptor + QED_BD_FLAGS));
}

void fields_of_qp1_cqe(struct fields *fields, const uint8_t cqe[QED_CQE_BYTES])
{
    fields_headline(fields, "QP 1 completion");
    fields_number(fields, "cqe.length", STYLE_DECIMAL, load_le16(cqe + QED_LL2_CQE_LENGTH));
    fields_number(fields, "cqe.src_qp", STYLE_HEX, load_le32(cqe + QED_LL2_CQE_SOURCE_QP));
    fields_number(fields, "cqe.parse_flags", STYLE_HEX, load_le16(cqe + QED_LL2_CQE_PARSE_FLAGS))->detail = true;
    fields_number(fields, "cqe.vlan", STYLE_HEX, load_le16(cqe + QED_LL2_CQE_VLAN))->detail = true;
}

void fields_of_ethernet_cqe(struct fields *fields, const uint8_t cqe[QED_CQE_BYTES])
{
    fields_headline(fields, "Ethernet completion");
    if (cqe[QED_ETH_CQE_TYPE] == QED_ETH_CQE_OF_COMMAND) {
        fields_number(fields, "cqe.opcode", STYLE_DECIMAL, cqe[QED_ETH_CQE_OPCODE]);
        fields_number(fields, "cqe.echo", STYLE_DECIMAL, load_le16(cqe + QED_ETH_CQE_ECHO));
        return;
    }
    fields_number(fields, "cqe.length", STYLE_DECIMAL, load_le16(cqe + QED_ETH_CQE_LENGTH));
    fields_number(fields, "cqe.buffers", STYLE_DECIMAL, cqe[QED_ETH_CQE_BUFFERS]);
    fields_number(fields, "cqe.parse_flags", STYLE_HEX, load_le16(cqe + QED_ETH_CQE_PARSE_FLAGS));
    fields_number(fields, "cqe.vlan", STYLE_HEX, load_le16(cqe + QED_ETH_CQE_VLAN))->detail = true;
    fields_number(fields, "cqe.hash", STYLE_HEX, load_le32(cqe + QED_ETH_CQE_HASH))->detail = true;
}
