#include "cm/mad.h"

#include <strings.h>

#include "base/bytes.h"
#include "base/util.h"

enum {
    AT_BASE_VERSION = 0,
    AT_CLASS = 1,
    AT_CLASS_VERSION = 2,
    AT_METHOD = 3,
    AT_TRANSACTION = 8,
    AT_ATTRIBUTE = 16,
};

#define BASE_VERSION    1
#define CLASS_CM        7
#define CLASS_VERSION   2
#define METHOD_SEND     3
#define FIRST_ATTRIBUTE 0x10

/* An integer, or if `size` is above 8 an array of bytes. A list of fields ends with one of size 0. */
struct field {
    uint8_t byte, bit, width; /* after the MAD header; bit 0 is the most significant */
    uint16_t member, size;    /* in struct cm_message */
    const char *name;
};

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are member designators */
#define FIELD(name, byte, bit, width) \
    {byte, bit, width, offsetof(struct cm_message, name), sizeof(((struct cm_message *)0)->name), #name}
#define BYTES(name, byte) FIELD(name, byte, 0, 0)
#define BOTH_IDS FIELD(local_id, 0, 0, 32), FIELD(remote_id, 4, 0, 32)
#define PATH_ENDS(path, at) \
    FIELD(path.local_lid, at, 0, 16), FIELD(path.remote_lid, at + 2, 0, 16), \
    BYTES(path.local_gid, at + 4), BYTES(path.remote_gid, at + 20), FIELD(path.flow_label, at + 36, 0, 20), \
    FIELD(path.service_level, at + 42, 0, 4), FIELD(path.subnet_local, at + 42, 4, 1), \
    FIELD(path.ack_timeout, at + 43, 0, 5)
#define REQ_PATH(path, at) \
    PATH_ENDS(path, at), FIELD(path.rate, at + 39, 2, 6), FIELD(path.traffic_class, at + 40, 0, 8), \
    FIELD(path.hop_limit, at + 41, 0, 8)
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct field req_fields[] = {
    FIELD(local_id,                       0, 0, 32),
    FIELD(req.service_id,                 8, 0, 64),
    FIELD(req.guid,                      16, 0, 64),
    FIELD(req.offer.qkey,                28, 0, 32),
    FIELD(req.offer.qpn,                 32, 0, 24),
    FIELD(req.offer.responder_resources, 35, 0, 8),
    FIELD(req.offer.initiator_depth,     39, 0, 8),
    FIELD(req.remote_cm_timeout,         43, 0, 5),
    FIELD(req.transport,                 43, 5, 2),
    FIELD(req.offer.flow_control,        43, 7, 1),
    FIELD(req.offer.starting_psn,        44, 0, 24),
    FIELD(req.local_cm_timeout,          47, 0, 5),
    FIELD(req.retry_count,               47, 5, 3),
    FIELD(req.pkey,                      48, 0, 16),
    FIELD(req.mtu_code,                  50, 0, 4),
    FIELD(req.offer.rnr_retry,           50, 5, 3),
    FIELD(req.max_cm_retries,            51, 0, 4),
    FIELD(req.offer.srq,                 51, 4, 1),
    FIELD(req.extended_transport,        51, 5, 3),
    REQ_PATH(req.primary,                52),
    REQ_PATH(req.alternate,              96),
    {0},
};

static const struct field rep_fields[] = {
    BOTH_IDS,
    FIELD(rep.offer.qkey,                 8, 0, 32),
    FIELD(rep.offer.qpn,                 12, 0, 24),
    FIELD(rep.offer.starting_psn,        20, 0, 24),
    FIELD(rep.offer.responder_resources, 24, 0, 8),
    FIELD(rep.offer.initiator_depth,     25, 0, 8),
    FIELD(rep.target_ack_delay,          26, 0, 5),
    FIELD(rep.failover,                  26, 5, 2),
    FIELD(rep.offer.flow_control,        26, 7, 1),
    FIELD(rep.offer.rnr_retry,           27, 0, 3),
    FIELD(rep.offer.srq,                 27, 3, 1),
    FIELD(rep.guid,                      28, 0, 64),
    {0},
};

static const struct field lap_fields[] = {
    BOTH_IDS,
    FIELD(lap.remote_qpn,         12, 0, 24),
    FIELD(lap.remote_cm_timeout,  15, 0, 5),
    PATH_ENDS(lap.path,           20),
    FIELD(lap.path.traffic_class, 59, 0, 8),
    FIELD(lap.path.hop_limit,     60, 0, 8),
    FIELD(lap.path.rate,          61, 2, 6),
    {0},
};

static const struct field id_fields[] = {BOTH_IDS, {0}};
static const struct field dreq_fields[] = {BOTH_IDS, FIELD(dreq.remote_qpn, 8, 0, 24), {0}};
static const struct field mra_fields[] = {
    BOTH_IDS, FIELD(mra.subject, 8, 0, 2), FIELD(mra.service_timeout, 9, 0, 5), {0},
};
static const struct field rej_fields[] = {
    BOTH_IDS, FIELD(rej.subject, 8, 0, 2), FIELD(info_length, 9, 0, 7), FIELD(rej.reason, 10, 0, 16), BYTES(info, 12),
    {0},
};
static const struct field apr_fields[] = {
    BOTH_IDS, FIELD(info_length, 8, 0, 8), FIELD(apr.status, 9, 0, 8), BYTES(info, 12), {0},
};
static const struct field sidr_req_fields[] = {
    FIELD(local_id, 0, 0, 32), FIELD(sidr.pkey, 4, 0, 16), FIELD(sidr.service_id, 8, 0, 64), {0},
};
static const struct field sidr_rep_fields[] = {
    FIELD(local_id, 0, 0, 32), FIELD(sidr.status, 4, 0, 8), FIELD(info_length, 5, 0, 8), FIELD(sidr.qpn, 8, 0, 24),
    FIELD(sidr.service_id, 12, 0, 64), FIELD(sidr.qkey, 20, 0, 32), BYTES(info, 24), {0},
};

static const struct layout {
    const char *name;
    const struct field *fields;
    uint8_t private_size; /* private data ends the message */
} layouts[CM_KIND_COUNT] = {
    [CM_NO_MESSAGE] = {"none",     id_fields,       0},
    [CM_REQ]        = {"REQ",      req_fields,      92},
    [CM_MRA]        = {"MRA",      mra_fields,      222},
    [CM_REJ]        = {"REJ",      rej_fields,      148},
    [CM_REP]        = {"REP",      rep_fields,      196},
    [CM_RTU]        = {"RTU",      id_fields,       224},
    [CM_DREQ]       = {"DREQ",     dreq_fields,     220},
    [CM_DREP]       = {"DREP",     id_fields,       224},
    [CM_SIDR_REQ]   = {"SIDR_REQ", sidr_req_fields, 216},
    [CM_SIDR_REP]   = {"SIDR_REP", sidr_rep_fields, 136},
    [CM_LAP]        = {"LAP",      lap_fields,      168},
    [CM_APR]        = {"APR",      apr_fields,      148},
};
/* clang-format on */

/* Exchanges a field of the MAD with the bytes at `value`, which hold its member. */
static void swap_field(uint8_t *mad, const struct field *field, uint8_t *value)
{
    uint8_t *at = mad + MAD_HEADER_SIZE + field->byte;

    if (field->size > sizeof(uint64_t)) {
        uint8_t old[CM_MAX_INFO];

        memcpy(old, at, field->size);
        memcpy(at, value, field->size);
        memcpy(value, old, field->size);
        return;
    }

    unsigned shift = 64U - field->bit - field->width;
    uint64_t mask = UINT64_MAX >> (64U - field->width) << shift;
    uint64_t word = load_be64(at), old = (word & mask) >> shift, given = 0;

    memcpy(&given, value, field->size);
    store_be64(at, (word & ~mask) | (given << shift & mask));
    memcpy(value, &old, field->size);
}

static void swap_fields(uint8_t *mad, struct cm_message *message)
{
    for (const struct field *field = layouts[message->kind].fields; field->size; field++)
        swap_field(mad, field, (uint8_t *)message + field->member);
}

void cm_encode(const struct cm_message *message, uint8_t mad[MAD_SIZE])
{
    struct cm_message spent = *message;
    size_t private_size = cm_private_data_size(message->kind);

    memcpy(mad, message->other_bits, MAD_SIZE);
    mad[AT_BASE_VERSION] = BASE_VERSION;
    mad[AT_CLASS] = CLASS_CM;
    mad[AT_CLASS_VERSION] = CLASS_VERSION;
    mad[AT_METHOD] = METHOD_SEND;
    store_be64(mad + AT_TRANSACTION, message->transaction);
    store_be16(mad + AT_ATTRIBUTE, (uint16_t)(FIRST_ATTRIBUTE + message->kind - CM_REQ));
    swap_fields(mad, &spent);
    memcpy(mad + MAD_SIZE - private_size, message->private_data, private_size);
}

enum reason cm_decode(const uint8_t *mad, size_t length, struct cm_message *message)
{
    memset(message, 0, sizeof *message);
    if (length < MAD_SIZE)
        return REASON_MAD_TRUNCATED;
    if (mad[AT_CLASS] != CLASS_CM)
        return REASON_MAD_OTHER_CLASS;
    message->kind = cm_kind_of(mad, length);
    if (!message->kind)
        return REASON_MAD_UNKNOWN_MESSAGE;

    size_t private_size = cm_private_data_size(message->kind);

    message->transaction = load_be64(mad + AT_TRANSACTION);
    memcpy(message->private_data, mad + MAD_SIZE - private_size, private_size);
    memcpy(message->other_bits, mad, MAD_SIZE - private_size);
    memset(message->other_bits, 0, AT_METHOD + 1);
    memset(message->other_bits + AT_TRANSACTION, 0, AT_ATTRIBUTE + sizeof(uint16_t) - AT_TRANSACTION);
    /* The members are zero, so this leaves only the bits that no field has. */
    swap_fields(message->other_bits, message);
    if (mad[AT_BASE_VERSION] != BASE_VERSION || mad[AT_CLASS_VERSION] != CLASS_VERSION)
        return REASON_MAD_BAD_VERSION;
    return REASON_NONE;
}

enum cm_kind cm_kind_of(const uint8_t *payload, size_t length)
{
    if (length < MAD_HEADER_SIZE || payload[AT_CLASS] != CLASS_CM || payload[AT_METHOD] != METHOD_SEND)
        return CM_NO_MESSAGE;

    int kind = load_be16(payload + AT_ATTRIBUTE) - FIRST_ATTRIBUTE + CM_REQ;

    return kind >= CM_REQ && kind < CM_KIND_COUNT ? (enum cm_kind)kind : CM_NO_MESSAGE;
}

const char *cm_kind_name(enum cm_kind kind)
{
    return layouts[kind].name;
}

enum cm_kind cm_kind_named(const char *name)
{
    for (enum cm_kind kind = CM_REQ; kind < CM_KIND_COUNT; kind++) {
        if (!strcasecmp(name, layouts[kind].name))
            return kind;
    }
    return CM_NO_MESSAGE;
}

size_t cm_private_data_size(enum cm_kind kind)
{
    return layouts[kind].private_size;
}

bool cm_place_of(enum cm_kind kind, size_t index, struct cm_place *place)
{
    const struct field *field = &layouts[kind].fields[index];

    *place = (struct cm_place){field->name, 8U * (MAD_HEADER_SIZE + field->byte) + field->bit,
                               field->width ? field->width : 8U * field->size};
    return field->size != 0;
}
