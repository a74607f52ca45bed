/* The qed command ring (SPQ), event ring (EQ) and ramrod data. Enumerators are byte offsets of little-endian fields,
 * 32 bits wide unless a comment says otherwise; macros are sizes and bit masks. Unnamed bytes are ignored.
 * A ring is a list of the 64-bit addresses of its 4 KiB pages, and has no link elements. */
#pragma once

#include "hostif/qed/bitfield.h"

#define QED_RING_PAGE_SHIFT 12
#define QED_RING_PAGE_BYTES 4096U
#define QED_MAX_PAGE_SHIFT  30
#define QED_MAX_ICIDS       0x10000U
#define QED_MAX_REGIONS     0x20000U /* index 0 belongs to the reserved key */
#define QED_RESERVED_KEY    0U
#define QED_MAX_TIMEOUT_MS  (1U << 23)

/* The command ring is one page, with no list. */
#define QED_SPQE_BYTES   16
#define QED_SPQ_ELEMENTS 256
enum {
    QED_SPQE_CID = 0,      /* the icid for CQ and QP commands; otherwise ignored */
    QED_SPQE_OPCODE = 4,   /* 8 */
    QED_SPQE_PROTOCOL = 5, /* 8 */
    QED_SPQE_ECHO = 6,     /* 16 */
    QED_SPQE_DATA = 8,     /* 64 */
};

#define QED_EQE_BYTES 16
enum {
    QED_EQE_PROTOCOL = 0,    /* 8 */
    QED_EQE_OPCODE = 1,      /* 8: the command's, or enum qed_async_code */
    QED_EQE_ECHO = 4,        /* 16 */
    QED_EQE_RETURN_CODE = 6, /* 8 */
    QED_EQE_FLAGS = 7,       /* 8 */
    QED_EQE_DATA = 8,        /* 64: a QP's event handle, a CQ's handle, an SRQ's id or a destroyed half's icid */
};
#define QED_EQE_ASYNC 1U

enum qed_protocol {
    QED_PROTOCOL_ROCE = 2,
    QED_PROTOCOL_CORE = 3,
    QED_PROTOCOL_ETHERNET = 4,
    QED_PROTOCOL_COMMON = 8,
};

enum qed_common_opcode {
    QED_COMMON_PF_START = 1,
    QED_COMMON_PF_STOP = 2, /* no data */
};

/* Under QED_PROTOCOL_ROCE. The QP commands name a half: the even icid responds and the odd one requests. */
enum qed_rdma_opcode {
    QED_RDMA_FUNC_INIT = 1,
    QED_RDMA_FUNC_CLOSE = 2, /* its data is not read */
    QED_RDMA_REGISTER_MR = 3,
    QED_RDMA_DEREGISTER_MR = 4,
    QED_RDMA_CREATE_CQ = 5,
    QED_RDMA_RESIZE_CQ = 6,
    QED_RDMA_DESTROY_CQ = 7,
    QED_RDMA_CREATE_SRQ = 8,
    QED_RDMA_MODIFY_SRQ = 9,
    QED_RDMA_DESTROY_SRQ = 10,
    QED_RDMA_CREATE_QP = 13,
    QED_RDMA_MODIFY_QP = 14,
    QED_RDMA_QUERY_QP = 15,
    QED_RDMA_DESTROY_QP = 16,
    QED_RDMA_CREATE_QP1 = 17, /* these three complete with no action */
    QED_RDMA_DESTROY_QP1 = 18,
    QED_RDMA_FUNC_UPDATE = 19,
};

enum qed_return_code {
    QED_RETURN_OK,
    QED_RETURN_REGISTER_BAD_STATE,
    QED_RETURN_DEREGISTER_BAD_STATE,
    QED_RETURN_RESIZE_ERROR,
    QED_RETURN_DRAIN_NEEDED,
    QED_RETURN_GENERAL_ERROR,
};

enum qed_async_code {
    QED_ASYNC_COMM_ESTABLISHED = 1,
    QED_ASYNC_SQ_DRAINED,
    QED_ASYNC_SRQ_LIMIT,
    QED_ASYNC_LAST_WQE,
    QED_ASYNC_CQ_ERROR,
    QED_ASYNC_INVALID_REQUEST,
    QED_ASYNC_LOCAL_CATASTROPHIC,
    QED_ASYNC_ACCESS_ERROR,
    QED_ASYNC_QP_CATASTROPHIC,
    QED_ASYNC_CQ_OVERFLOW,
    QED_ASYNC_SRQ_EMPTY,
    QED_ASYNC_QP_DESTROYED,
};

#define QED_PF_START_BYTES 48 /* as much as the device reads */
enum {
    QED_PF_START_EQ_PAGE_LIST = 0,  /* 64 */
    QED_PF_START_STATUS_BLOCK = 36, /* 16 */
    QED_PF_START_EQ_PAGES = 40,     /* 8 */
    QED_PF_START_STATUS_SLOT = 41,  /* 8 */
};

#define QED_MAX_CNQS        64
#define QED_CNQ_BYTES       24
#define QED_FUNC_INIT_BYTES (QED_FUNC_INIT_CNQS + QED_MAX_CNQS * QED_CNQ_BYTES) /* all of it is read */
enum {
    QED_FUNC_INIT_FIRST_CNQ = 0, /* 8: must be 0 */
    QED_FUNC_INIT_CNQ_COUNT = 1, /* 8 */
    QED_FUNC_INIT_CNQS = 40,
    /* In each of those */
    QED_CNQ_STATUS_BLOCK = 0, /* 16 */
    QED_CNQ_STATUS_SLOT = 2,  /* 8 */
    QED_CNQ_PAGES = 3,        /* 8 */
    QED_CNQ_PAGE_LIST = 8,    /* 64 */
    QED_CNQ_ZONE = 16,        /* 16 */
};

/* The key is index << 8 | variant. The list's first page is the one that holds the address. */
#define QED_MR_BYTES 64
enum {
    QED_MR_FLAGS = 0,       /* 16 */
    QED_MR_KIND = 2,        /* 8 */
    QED_MR_BUS_FLAGS = 3,   /* 8 */
    QED_MR_KEY_VARIANT = 4, /* 8 */
    QED_MR_LENGTH_HIGH = 5, /* 8 */
    QED_MR_PD = 8,          /* 16 */
    QED_MR_LENGTH_LOW = 12,
    QED_MR_INDEX = 16,
    QED_MR_ADDRESS = 24,   /* 64 */
    QED_MR_PAGE_LIST = 32, /* 64 */
};
#define QED_MR_PAGE_SIZE     0x001fU /* flags; code n is 4096 << n bytes */
#define QED_MR_TWO_LEVEL     0x0020U
#define QED_MR_ZERO_BASED    0x0040U
#define QED_MR_PHYSICAL      0x0080U
#define QED_MR_REMOTE_READ   0x0100U
#define QED_MR_REMOTE_WRITE  0x0200U
#define QED_MR_REMOTE_ATOMIC 0x0400U
#define QED_MR_LOCAL_WRITE   0x0800U
#define QED_MR_LOCAL_READ    0x1000U
#define QED_MR_BIND          0x2000U
#define QED_MR_LEAF_SIZE     0x1fU /* kind; the size code of each lower list */
#define QED_MR_TYPE          0xe0U
#define QED_MR_WHOLE_BUS     0x01U /* bus flags */
enum qed_region_type {
    QED_MR_TYPE_FIXED,
    QED_MR_TYPE_FAST,
    QED_MR_TYPE_WINDOW,
};

#define QED_DEREGISTER_BYTES 8
enum {
    QED_DEREGISTER_INDEX = 0,
};

#define QED_CQ_BYTES 32
enum {
    QED_CQ_HANDLE = 0,    /* 64 */
    QED_CQ_PAGE_LIST = 8, /* 64 */
    QED_CQ_MAX_ENTRIES = 16,
    QED_CQ_PAGES = 20,         /* 16 */
    QED_CQ_DOORBELL_PAGE = 22, /* 16; not looked at */
    QED_CQ_TWO_LEVEL = 24,     /* 8 */
    QED_CQ_CNQ = 25,           /* 8 */
    QED_CQ_LEAF_SIZE = 26,     /* 8: the size code of each lower list */
    QED_CQ_TOGGLE = 27,        /* 8 */
    QED_CQ_MODERATION_US = 28, /* 16 */
};

#define QED_RESIZE_BYTES 32
enum {
    QED_RESIZE_FLAGS = 0,     /* 8 */
    QED_RESIZE_LEAF_SIZE = 1, /* 8 */
    QED_RESIZE_PAGES = 2,     /* 16 */
    QED_RESIZE_MAX_ENTRIES = 4,
    QED_RESIZE_PAGE_LIST = 8, /* 64 */
    QED_RESIZE_RESULT = 16,   /* 64 */
};
#define QED_RESIZE_TOGGLE    1U
#define QED_RESIZE_TWO_LEVEL 2U

/* The data of DESTROY_CQ, QUERY_QP and DESTROY_QP is the 64-bit address of a result. */
#define QED_RESULT_ADDRESS_BYTES 8
#define QED_RESULT_BYTES         8
enum {
    QED_RESIZED_CONSUMER = 0,
    QED_RESIZED_PRODUCER = 4,
    QED_DESTROYED_CQ_NOTIFICATIONS = 0, /* 16 */
    QED_DESTROYED_QP_CQ_PRODUCER = 0,
    QED_QUERIED_PSN = 0,
    QED_QUERIED_FLAGS = 4,
};
#define QED_QUERIED_ERROR    1U
#define QED_QUERIED_DRAINING 2U

/* Plain and XRC SRQs share one range of ids. Linux gives the lowest 910 to XRC. */
#define QED_SRQ_BYTES 40
enum {
    QED_SRQ_FLAGS = 0,      /* 8 */
    QED_SRQ_XRC_DOMAIN = 2, /* 16 */
    QED_SRQ_XRC_CQ = 4,
    QED_SRQ_PAGE_LIST = 8,   /* 64 */
    QED_SRQ_PAGES = 16,      /* 16 */
    QED_SRQ_PD = 18,         /* 16 */
    QED_SRQ_ID = 20,         /* 16 */
    QED_SRQ_PAGE_BYTES = 24, /* 16 */
    QED_SRQ_PRODUCERS = 32,  /* 64 */
};
#define QED_SRQ_XRC        1U
#define QED_SRQ_PRIVILEGED 2U

/* MODIFY_SRQ and DESTROY_SRQ */
#define QED_SRQ_CHANGE_BYTES 8
enum {
    QED_SRQ_CHANGE_ID = 0, /* 16 */
    QED_SRQ_CHANGE_LIMIT = 4,
};

enum qed_flavor {
    QED_FLAVOR_ROCE_V1,
    QED_FLAVOR_IPV4,
    QED_FLAVOR_IPV6,
};

/* Addresses, as they stand in both CREATE_QP commands. A MAC is three 16-bit numbers and a GID four 32-bit ones, the
 * most significant first. An IPv4 address is the GID's last number, and the others are 0. */
enum {
    QED_ADDRESS_SRC_MAC = 0,
    QED_ADDRESS_DST_MAC = 6,
    QED_ADDRESS_VLAN = 12,     /* 16: 0 sends no tag */
    QED_ADDRESS_UDP_PORT = 14, /* 16: 0 lets the device choose */
    QED_ADDRESS_SRC_GID = 16,
    QED_ADDRESS_DST_GID = 32,
};

#define QED_RESPONDER_BYTES 136
enum {
    QED_RESPONDER_FLAGS = 0,
    QED_RESPONDER_XRC_DOMAIN = 4,    /* 16 */
    QED_RESPONDER_READ_DEPTH = 6,    /* 8 */
    QED_RESPONDER_TRAFFIC_CLASS = 7, /* 8 */
    QED_RESPONDER_HOP_LIMIT = 8,     /* 8 */
    QED_RESPONDER_PKEY = 10,         /* 16 */
    QED_RESPONDER_FLOW_LABEL = 12,
    QED_RESPONDER_DEST_QP = 16,
    QED_RESPONDER_MTU = 22, /* 16: bytes */
    QED_RESPONDER_PSN = 24,
    QED_RESPONDER_PD = 28,        /* 16 */
    QED_RESPONDER_PAGES = 30,     /* 16: ignored with an SRQ or XRC */
    QED_RESPONDER_SRQ = 32,       /* 16 */
    QED_RESPONDER_PAGE_LIST = 36, /* 64 */
    QED_RESPONDER_ADDRESS = 52,
    QED_RESPONDER_CQE_HANDLE = 100,   /* 64 */
    QED_RESPONDER_EVENT_HANDLE = 108, /* 64 */
    QED_RESPONDER_CQ = 120,
};
#define QED_RESPONDER_FLAVOR     0x00003U
#define QED_RESPONDER_READ       0x00004U
#define QED_RESPONDER_WRITE      0x00008U
#define QED_RESPONDER_ATOMIC     0x00010U
#define QED_RESPONDER_USES_SRQ   0x00020U
#define QED_RESPONDER_CREDITS    0x00040U
#define QED_RESPONDER_PRIVILEGED 0x00080U
#define QED_RESPONDER_PRIORITY   0x00700U
#define QED_RESPONDER_RNR_TIMER  0x0f800U
#define QED_RESPONDER_XRC        0x10000U

#define QED_REQUESTER_BYTES 128
enum {
    QED_REQUESTER_FLAGS = 0,         /* 16 */
    QED_REQUESTER_READ_DEPTH = 2,    /* 8 */
    QED_REQUESTER_TRAFFIC_CLASS = 3, /* 8 */
    QED_REQUESTER_HOP_LIMIT = 4,     /* 8 */
    QED_REQUESTER_PKEY = 6,          /* 16 */
    QED_REQUESTER_FLOW_LABEL = 8,
    QED_REQUESTER_DEST_QP = 12,
    QED_REQUESTER_TIMEOUT_MS = 16, /* 0 waits for ever */
    QED_REQUESTER_PSN = 20,
    QED_REQUESTER_MTU = 24,       /* 16: bytes */
    QED_REQUESTER_PD = 26,        /* 16 */
    QED_REQUESTER_PAGES = 28,     /* 16 */
    QED_REQUESTER_PAGE_LIST = 32, /* 64 */
    QED_REQUESTER_ADDRESS = 48,
    QED_REQUESTER_CQ = 96,
    QED_REQUESTER_CQE_HANDLE = 100,   /* 64 */
    QED_REQUESTER_EVENT_HANDLE = 108, /* 64 */
};
#define QED_REQUESTER_FLAVOR      0x0003U
#define QED_REQUESTER_PRIVILEGED  0x0004U
#define QED_REQUESTER_SIGNAL_ALL  0x0008U
#define QED_REQUESTER_PRIORITY    0x0070U
#define QED_REQUESTER_XRC         0x0080U
#define QED_REQUESTER_RETRY_COUNT 0x0f00U
#define QED_REQUESTER_RNR_RETRY   0xf000U

/* MODIFY_QP. The two halves agree on the first six fields. "Path" is the traffic class, hop limit, flow label, MTU and
 * both GIDs. */
enum {
    QED_MODIFY_FLAGS = 0,         /* 16 */
    QED_MODIFY_COUNTS = 2,        /* 8 */
    QED_MODIFY_READ_DEPTH = 3,    /* 8 */
    QED_MODIFY_TRAFFIC_CLASS = 4, /* 8 */
    QED_MODIFY_HOP_LIMIT = 5,     /* 8 */
    QED_MODIFY_PKEY = 6,          /* 16 */
    QED_MODIFY_FLOW_LABEL = 8,
    QED_MODIFY_RESPONDER_MTU = 12,  /* 16 */
    QED_MODIFY_RESPONDER_GIDS = 24, /* source, then destination */
    QED_MODIFY_REQUESTER_TIMEOUT_MS = 12,
    QED_MODIFY_REQUESTER_MTU = 16, /* 16 */
    QED_MODIFY_REQUESTER_GIDS = 32,
};
#define QED_MODIFY_TO_ERROR 0x0001U

#define QED_MODIFY_RESPONDER_BYTES          56
#define QED_MODIFY_RESPONDER_READ           0x0002U /* flags */
#define QED_MODIFY_RESPONDER_WRITE          0x0004U
#define QED_MODIFY_RESPONDER_ATOMIC         0x0008U
#define QED_MODIFY_RESPONDER_SET_PKEY       0x0010U
#define QED_MODIFY_RESPONDER_SET_PATH       0x0020U
#define QED_MODIFY_RESPONDER_SET_READ_DEPTH 0x0040U
#define QED_MODIFY_RESPONDER_SET_PRIORITY   0x0080U
#define QED_MODIFY_RESPONDER_SET_RNR_TIMER  0x0100U
#define QED_MODIFY_RESPONDER_SET_ACCESS     0x0200U
#define QED_MODIFY_RESPONDER_PRIORITY       0x07U /* counts */
#define QED_MODIFY_RESPONDER_RNR_TIMER      0xf8U

/* With neither TO_ERROR nor TO_SQD, a requester that is in SQD returns to RTS. */
#define QED_MODIFY_REQUESTER_BYTES           64
#define QED_MODIFY_REQUESTER_TO_SQD          0x0002U /* flags */
#define QED_MODIFY_REQUESTER_NOTIFY_DRAINED  0x0004U
#define QED_MODIFY_REQUESTER_SET_PKEY        0x0008U
#define QED_MODIFY_REQUESTER_SET_PATH        0x0010U
#define QED_MODIFY_REQUESTER_SET_READ_DEPTH  0x0020U
#define QED_MODIFY_REQUESTER_SET_RNR_RETRY   0x0040U
#define QED_MODIFY_REQUESTER_SET_RETRY_COUNT 0x0080U
#define QED_MODIFY_REQUESTER_SET_TIMEOUT     0x0100U
#define QED_MODIFY_REQUESTER_SET_PRIORITY    0x0200U
#define QED_MODIFY_REQUESTER_PRIORITY        0x1c00U
#define QED_MODIFY_REQUESTER_RETRY_COUNT     0x0fU /* counts */
#define QED_MODIFY_REQUESTER_RNR_RETRY       0xf0U
