/* The data path's typed operations: doorbells, work requests and completions, free of any byte format. */
#pragma once

#include "context/qp_attrs.h"

#define MAX_SEND_SEGMENTS    16
#define MAX_RECEIVE_SEGMENTS 7
#define MAX_INLINE_BYTES     256
#define MAX_MESSAGE_BYTES    (UINT32_C(1) << 31)

/* A key is a region's index, then eight bits that its owner chooses. */
#define KEY_INDEX(key) ((key) >> 8)

enum doorbell_kind {
    DOORBELL_COMMAND,
    DOORBELL_SEND,
    DOORBELL_RECEIVE,
    DOORBELL_CQ,
    DOORBELL_RAW, /* a queue of frames that the host has built; its id is a cid */
};

enum cq_arm {
    CQ_ARM_NONE,
    CQ_ARM_SOLICITED,
    CQ_ARM_ANY,
};

struct doorbell {
    enum doorbell_kind kind;
    uint32_t id;    /* the icid: odd for a send queue, even for a receive queue */
    uint32_t count; /* entries posted so far (16 bits), or CQEs consumed so far (32 bits) */
    enum cq_arm arm;
};

struct segment {
    uint64_t address;
    uint32_t length;
    uint32_t key;
};

/* Where a ring or a region lies in host memory: a list of 64-bit page addresses, or a list of such lists. */
struct page_list {
    uint64_t address;
    uint8_t page_shift;
    uint8_t leaf_shift; /* log2 of the size of each lower list; 0 with one level */
};

enum region_kind {
    REGION_FIXED,  /* valid from registration to deregistration */
    REGION_FAST,   /* made valid and invalid by work requests */
    REGION_WINDOW, /* bound to part of another region */
};

struct region_attrs {
    uint32_t key;
    uint16_t pd;
    uint8_t kind;   /* enum region_kind */
    uint8_t access; /* enum access */
    bool zero_based;
    bool physical;  /* contiguous from `pages.address` */
    bool whole_bus; /* addresses are bus addresses, without bounds */
    uint64_t address, length;
    struct page_list pages;
};

enum work_op {
    WORK_SEND,
    WORK_WRITE,
    WORK_READ,
    WORK_COMPARE_SWAP,
    WORK_FETCH_ADD,
    WORK_INVALIDATE,
    WORK_FAST_REGISTER,
    WORK_BIND,
};

enum work_flag {
    WORK_SIGNALLED = 1 << 0,
    WORK_FENCED = 1 << 1,
    WORK_SOLICITED = 1 << 2,
    WORK_INLINE = 1 << 3,
    WORK_WITH_IMMEDIATE = 1 << 4,
    WORK_WITH_INVALIDATE = 1 << 5, /* a SEND of the peer's key in `immediate`; a READ of its own first segment's */
    WORK_PURGED = 1 << 6,          /* completes as flushed without being executed */
};

struct datagram_address {
    struct pkt_route route;
    uint32_t dest_qp, qkey;
    uint8_t inter_packet_delay;
};

struct work_request {
    uint8_t op;    /* enum work_op */
    uint8_t flags; /* enum work_flag */
    uint8_t segment_count;
    uint32_t length;    /* the sum of the segments' lengths, or that of the inline data */
    uint32_t immediate; /* or the key to invalidate */
    uint32_t rkey;      /* for WORK_BIND, the parent region's key */
    uint64_t remote_address;
    uint32_t xrc_srq;
    union {
        struct {
            uint64_t compare, swap_or_add;
        } atomic;
        struct region_attrs region; /* fast registration and bind: key, access, zero_based, address, length, pages */
        struct datagram_address datagram;
    };
    union {
        struct segment segments[MAX_SEND_SEGMENTS];
        uint8_t inline_data[MAX_INLINE_BYTES];
    };
};

struct receive_request {
    uint64_t wr_id; /* SRQ only */
    uint8_t segment_count;
    struct segment segments[MAX_RECEIVE_SEGMENTS];
};

enum completion_status {
    STATUS_SUCCESS,
    STATUS_BAD_RESPONSE,
    STATUS_LOCAL_LENGTH,
    STATUS_LOCAL_QP_OPERATION,
    STATUS_LOCAL_PROTECTION,
    STATUS_LOCAL_ACCESS,
    STATUS_MEMORY_MANAGEMENT,
    STATUS_REMOTE_INVALID_REQUEST,
    STATUS_REMOTE_ACCESS,
    STATUS_REMOTE_OPERATION,
    STATUS_RNR_RETRIES_EXCEEDED,
    STATUS_RETRIES_EXCEEDED,
    STATUS_FLUSHED,
    STATUS_COUNT
};

enum completion_queue_kind {
    COMPLETES_SEND_QUEUE,
    COMPLETES_RECEIVE_QUEUE,
    COMPLETES_SRQ,
    COMPLETES_XRC_SRQ,
};

struct completion {
    uint8_t queue;  /* enum completion_queue_kind */
    uint8_t status; /* enum completion_status */
    uint16_t count; /* the queue's requests finished so far, this one included; for an XRC SRQ, its id */
    uint64_t qp_handle;
    /* Receives only */
    uint64_t srq_wr_id;
    uint32_t length;
    uint32_t immediate; /* or the invalidated key */
    uint32_t src_qp;    /* datagrams only */
    uint16_t src_lid;   /* likewise, on InfiniBand */
    bool with_immediate, with_invalidate, from_write, with_grh, solicited;
};
