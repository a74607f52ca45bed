/* The connection manager's messages as typed values, and their form as 256-byte management datagrams (MADs).
 * "Local" is always the sender. A timeout is a code t that stands for 4.096 us x 2^t. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/reason.h"

#define MAD_SIZE            256
#define MAD_HEADER_SIZE     24
#define CM_QPN              1
#define CM_QKEY             0x80010000U
#define CM_MAX_PRIVATE_DATA 224
#define CM_MAX_INFO         72

/* In the order of their attribute ids, from 0x10. */
enum cm_kind {
    CM_NO_MESSAGE,
    CM_REQ,
    CM_MRA,
    CM_REJ,
    CM_REP,
    CM_RTU,
    CM_DREQ,
    CM_DREP,
    CM_SIDR_REQ,
    CM_SIDR_REP,
    CM_LAP,
    CM_APR,
    CM_KIND_COUNT
};

/* The message that an MRA or a REJ answers. */
enum cm_subject {
    CM_ABOUT_REQ,
    CM_ABOUT_REP,
    CM_ABOUT_OTHER,
};

enum cm_transport {
    CM_TRANSPORT_RC,
    CM_TRANSPORT_UC,
    CM_TRANSPORT_RD,
    CM_TRANSPORT_EXTENDED,
};

#define CM_EXTENDED_XRC 1

/* Those that the endpoint raises itself. A consumer may send any other. */
enum cm_reject_reason {
    CM_REJECT_TIMEOUT = 4,
    CM_REJECT_NO_SERVICE = 8,
    CM_REJECT_BAD_TRANSPORT = 9,
    CM_REJECT_STALE = 10,
    CM_REJECT_BAD_GID = 12,
    CM_REJECT_BAD_ALTERNATE_GID = 18,
    CM_REJECT_BAD_MTU = 26,
    CM_REJECT_CONSUMER = 28,
    CM_REJECT_BAD_CLASS_VERSION = 31,
};

enum cm_apr_status {
    CM_APR_LOADED = 0,
    CM_APR_BAD_ID = 1,
    CM_APR_UNSUPPORTED = 2,
    CM_APR_REJECTED = 3,
    CM_APR_BAD_QPN = 6,
    CM_APR_BAD_GID = 8,
};

enum cm_sidr_status {
    CM_SIDR_VALID,
    CM_SIDR_UNSUPPORTED,
    CM_SIDR_REJECTED,
    CM_SIDR_NO_QP,
};

struct cm_wire_path {
    uint8_t local_gid[16], remote_gid[16];
    uint32_t flow_label;
    uint16_t local_lid, remote_lid;
    uint8_t rate, traffic_class, hop_limit, service_level, ack_timeout;
    bool subnet_local;
};

/* What one side says of its QP, in a REQ or a REP. */
struct cm_offer {
    uint32_t qpn;
    uint32_t starting_psn; /* the first that this side expects to receive */
    uint32_t qkey;
    uint8_t responder_resources, initiator_depth;
    uint8_t rnr_retry; /* for the other side to use */
    bool flow_control, srq;
};

struct cm_req {
    uint64_t service_id, guid;
    struct cm_offer offer;
    struct cm_wire_path primary, alternate; /* no alternate: all zero */
    uint16_t pkey;
    uint8_t transport, extended_transport;
    uint8_t remote_cm_timeout, local_cm_timeout, max_cm_retries;
    uint8_t retry_count;
    uint8_t mtu_code; /* 1 to 5: 128 << code bytes */
};

struct cm_rep {
    uint64_t guid;
    struct cm_offer offer;
    uint8_t target_ack_delay;
    uint8_t failover; /* 0 accepts the alternate path */
};

struct cm_mra {
    uint8_t subject, service_timeout;
};

struct cm_rej {
    uint16_t reason;
    uint8_t subject;
};

struct cm_dreq {
    uint32_t remote_qpn;
};

struct cm_lap {
    struct cm_wire_path path;
    uint32_t remote_qpn;
    uint8_t remote_cm_timeout;
};

struct cm_apr {
    uint8_t status;
};

/* A SIDR_REQ has the service id and the P_Key, a SIDR_REP all but the P_Key. */
struct cm_sidr {
    uint64_t service_id;
    uint32_t qpn, qkey;
    uint16_t pkey;
    uint8_t status;
};

/* Fields that the kind does not carry are ignored by cm_encode() and zero from cm_decode(). */
struct cm_message {
    enum cm_kind kind;
    uint64_t transaction;
    uint32_t local_id; /* in both SIDR messages, the request id */
    uint32_t remote_id;
    union {
        struct cm_req req;
        struct cm_mra mra;
        struct cm_rej rej;
        struct cm_rep rep;
        struct cm_dreq dreq;
        struct cm_sidr sidr;
        struct cm_lap lap;
        struct cm_apr apr;
    };
    uint8_t info_length; /* REJ, APR and SIDR_REP. As sent, so it may exceed CM_MAX_INFO */
    uint8_t info[CM_MAX_INFO];
    uint8_t private_data[CM_MAX_PRIVATE_DATA];
    uint8_t other_bits[MAD_SIZE]; /* reserved, vendor and RD bits in their places, so that a message round-trips */
};

/* A value too wide for its field is cut to its low bits. */
void cm_encode(const struct cm_message *message, uint8_t mad[MAD_SIZE]);

/* Any bytes are safe. With REASON_MAD_BAD_VERSION the message is still filled in, as if it were of version 2. */
enum reason cm_decode(const uint8_t *mad, size_t length, struct cm_message *message);

/* The message in the payload of a packet to QP 1, from its MAD header alone; CM_NO_MESSAGE for anything else. */
enum cm_kind cm_kind_of(const uint8_t *payload, size_t length);

const char *cm_kind_name(enum cm_kind kind);  /* "REQ", "SIDR_REP" */
enum cm_kind cm_kind_named(const char *name); /* in any letter case; CM_NO_MESSAGE if unknown */
size_t cm_private_data_size(enum cm_kind kind);

/* Where a member of struct cm_message lies in the MAD. Bits count from the most significant of byte 0. */
struct cm_place {
    const char *member; /* such as "req.offer.qpn" */
    uint32_t first_bit, bits;
};

/* Call it with indices from 0 until it is false. The transaction id and the private data are not among the places. */
bool cm_place_of(enum cm_kind kind, size_t index, struct cm_place *place);
