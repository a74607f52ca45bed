/* The qed send, receive, shared receive and completion rings. Enumerators are byte offsets of little-endian fields, 32
 * bits wide unless a comment says otherwise. A request is a run of 16-byte elements, and may wrap around its ring. */
#pragma once

#include "hostif/qed/bitfield.h"

#define QED_ELEMENT_BYTES    16
#define QED_MAX_WQE_ELEMENTS 24 /* 18 in qed's own formats; a datagram adds its address */
#define QED_CQE_BYTES        32
#define QED_CNQE_BYTES       8 /* the CQ's handle */

enum qed_wqe_type {
    QED_WQE_SEND,
    QED_WQE_SEND_IMMEDIATE,
    QED_WQE_SEND_INVALIDATE,
    QED_WQE_WRITE,
    QED_WQE_WRITE_IMMEDIATE,
    QED_WQE_READ,
    QED_WQE_COMPARE_SWAP,
    QED_WQE_FETCH_ADD,
    QED_WQE_INVALIDATE,
    QED_WQE_FAST_REGISTER,
    QED_WQE_BIND,
};

/* Offsets from the start of a send request. */
enum {
    QED_WQE_TYPE = 12,              /* 8 */
    QED_WQE_FLAGS = 13,             /* 8 */
    QED_WQE_ELEMENTS = 14,          /* 8 */
    QED_WQE_PREVIOUS_ELEMENTS = 15, /* 8; not looked at */
    /* SEND, WRITE, READ and atomics */
    QED_WQE_IMMEDIATE = 0, /* as a number, or the key to invalidate */
    QED_WQE_LENGTH = 4,    /* not looked at in an atomic */
    QED_WQE_XRC_SRQ = 8,
    QED_WQE_REMOTE_ADDRESS = 16, /* 64 */
    QED_WQE_RKEY = 24,
    QED_WQE_PAYLOAD = 32, /* segments, or inline data with each group of 8 bytes reversed */
    /* Atomics */
    QED_WQE_COMPARE = 32,     /* 64 */
    QED_WQE_SWAP_OR_ADD = 40, /* 64 */
    QED_WQE_ATOMIC_SEGMENT = 48,
    /* Invalidation (only the key), fast registration and bind */
    QED_WQE_REGION_ADDRESS = 0, /* 64 */
    QED_WQE_REGION_KEY = 8,
    QED_WQE_REGION_CONTROL = 16,     /* 8 */
    QED_WQE_REGION_ACCESS = 17,      /* 8 */
    QED_WQE_REGION_LENGTH_HIGH = 19, /* 8 */
    QED_WQE_REGION_LENGTH_LOW = 20,
    QED_WQE_REGION_PAGE_LIST = 24, /* 64; it has as many levels as REGISTER_MR said */
    QED_WQE_BIND_PARENT_KEY = 24,
};

#define QED_WQE_HEADER_ELEMENTS        2
#define QED_WQE_ATOMIC_ELEMENTS        4
#define QED_WQE_INVALIDATE_ELEMENTS    1
#define QED_WQE_FAST_REGISTER_ELEMENTS 2
#define QED_WQE_BIND_ELEMENTS          3 /* the third is not looked at */

#define QED_WQE_SIGNALLED        0x01U /* flags */
#define QED_WQE_READ_FENCE       0x02U
#define QED_WQE_INVALIDATE_FENCE 0x04U
#define QED_WQE_SOLICITED        0x08U
#define QED_WQE_INLINE           0x10U
#define QED_WQE_READ_INVALIDATE  0x40U

#define QED_FAST_PAGE_SIZE  0x1fU /* control; code n is 4096 << n bytes */
#define QED_FAST_ZERO_BASED 0x20U
#define QED_FAST_BIND       0x40U
#define QED_BIND_ZERO_BASED 0x01U

#define QED_WQE_REMOTE_READ   0x01U /* access */
#define QED_WQE_REMOTE_WRITE  0x02U
#define QED_WQE_REMOTE_ATOMIC 0x04U
#define QED_WQE_LOCAL_READ    0x08U
#define QED_WQE_LOCAL_WRITE   0x10U

enum {
    QED_SEND_SEGMENT_LENGTH = 0,
    QED_SEND_SEGMENT_ADDRESS = 4, /* 64 */
    QED_SEND_SEGMENT_KEY = 12,
};

/* A receive request is one element for each segment; an empty one has a segment of no length. An SRQ's is a header and
 * then its segments, whose last word is a plain key. */
enum {
    QED_RECEIVE_ADDRESS = 0, /* 64 */
    QED_RECEIVE_LENGTH = 8,
    QED_RECEIVE_KEY = 12,
    QED_SRQ_HEADER_WR_ID = 0,    /* 64 */
    QED_SRQ_HEADER_SEGMENTS = 8, /* 8 */
};
#define QED_RECEIVE_KEY_LOW      0x03ffffffU
#define QED_RECEIVE_SEGMENTS     0x1c000000U /* in the first element */
#define QED_RECEIVE_KEY_HIGH     0xe0000000U
#define QED_RECEIVE_KEY_LOW_BITS 26

/* An SRQ has no doorbell. The host keeps two running counts in its own memory. */
#define QED_SRQ_PRODUCERS_BYTES 8
enum {
    QED_SRQ_PRODUCED_ELEMENTS = 0,
    QED_SRQ_PRODUCED_REQUESTS = 4,
};

enum {
    QED_CQE_SEND_COUNT = 0, /* 16: requests finished, which retires the unsignalled ones before */
    QED_CQE_SRQ_WR_ID = 0,  /* 64 */
    QED_CQE_QP_HANDLE = 8,  /* 64 */
    QED_CQE_IMMEDIATE = 16, /* as a number, or the invalidated key */
    QED_CQE_LENGTH = 20,
    QED_CQE_RECEIVE_COUNT = 28, /* 16: requests finished, or an XRC SRQ's id */
    QED_CQE_FLAGS = 30,         /* 8 */
    QED_CQE_STATUS = 31,        /* 8 */
};
#define QED_CQE_PHASE           0x01U /* 1 on a ring's first lap */
#define QED_CQE_TYPE            0x06U
#define QED_CQE_WITH_INVALIDATE 0x08U
#define QED_CQE_WITH_IMMEDIATE  0x10U
#define QED_CQE_FROM_WRITE      0x20U

enum qed_cqe_type {
    QED_CQE_REQUESTER,
    QED_CQE_RQ,
    QED_CQE_SRQ,
    QED_CQE_XRC_SRQ,
};

enum qed_requester_status {
    QED_SEND_OK,
    QED_SEND_BAD_RESPONSE,
    QED_SEND_LOCAL_LENGTH,
    QED_SEND_LOCAL_QP_OPERATION,
    QED_SEND_LOCAL_PROTECTION,
    QED_SEND_MEMORY_MANAGEMENT,
    QED_SEND_REMOTE_INVALID_REQUEST,
    QED_SEND_REMOTE_ACCESS,
    QED_SEND_REMOTE_OPERATION,
    QED_SEND_RNR_RETRIES_EXCEEDED,
    QED_SEND_RETRIES_EXCEEDED,
    QED_SEND_FLUSHED,
};

enum qed_responder_status {
    QED_RECEIVE_OK,
    QED_RECEIVE_LOCAL_ACCESS,
    QED_RECEIVE_LOCAL_LENGTH,
    QED_RECEIVE_LOCAL_QP_OPERATION,
    QED_RECEIVE_LOCAL_PROTECTION,
    QED_RECEIVE_MEMORY_MANAGEMENT,
    QED_RECEIVE_REMOTE_INVALID_REQUEST,
    QED_RECEIVE_FLUSHED,
};
