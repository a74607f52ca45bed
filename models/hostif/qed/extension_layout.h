/* What the qed family lacks, on the same rings under numbers that it does not use. Enumerators are byte offsets of
 * little-endian fields, 32 bits wide unless a comment says otherwise.
 * A QP is destroyed by QED_RDMA_DESTROY_QP on each half. Windows need no extension: QED_MR_TYPE_WINDOW, QED_WQE_BIND.
 */
#pragma once

#include "hostif/ehca/block_layout.h"

#define QEDX_PROTOCOL 0x20

enum qedx_opcode {
    QEDX_SET_TIMEOUT = 1, /* on the odd icid */
    QEDX_ALLOCATE_QP = 2, /* these three on the even icid, for both halves */
    QEDX_MODIFY_QP = 3,
    QEDX_QUERY_QP = 4,         /* the data is the 64-bit address of QEDX_QP_BYTES for the result */
    QEDX_ATTACH_MULTICAST = 5, /* these two on a UD QP's even icid */
    QEDX_DETACH_MULTICAST = 6,
};

/* The return code of these commands. Every command's event, qed's too, also has it in the byte at QED_EQE_DATA. */
enum qedx_return_code {
    QEDX_RETURN_OK = 0,
    QEDX_RETURN_BAD_STATE = 0x20,
    QEDX_RETURN_BAD_PARAMETER = 0x21,
    QEDX_RETURN_FAILED = 0x22,
    QEDX_RETURN_LONG_BUSY = 0x23, /* nothing was done: wait 1 ms and send it again */
};

/* Under QEDX_PROTOCOL, with the QP's event handle. */
enum qedx_async_code {
    QEDX_ASYNC_PATH_MIGRATED = 1,
    QEDX_ASYNC_PATH_MIGRATION_FAILED = 2,
};

#define QEDX_TIMEOUT_BYTES 8
enum {
    QEDX_TIMEOUT_CODE = 0, /* 8: 4.096 us << code, up to 31; 0 waits for ever */
};

/* The QP starts in RESET and not enabled. */
#define QEDX_ALLOCATE_BYTES 56
enum {
    QEDX_ALLOCATE_SERVICE = 0,    /* 8: the top three bits of its BTH opcodes, as in enum ib_service */
    QEDX_ALLOCATE_FLAGS = 1,      /* 8 */
    QEDX_ALLOCATE_PD = 2,         /* 16 */
    QEDX_ALLOCATE_SRQ = 4,        /* 16 */
    QEDX_ALLOCATE_XRC_DOMAIN = 6, /* 16 */
    QEDX_ALLOCATE_SEND_CQ = 8,
    QEDX_ALLOCATE_RECEIVE_CQ = 12,
    QEDX_ALLOCATE_SQ_PAGE_LIST = 16, /* 64 */
    QEDX_ALLOCATE_RQ_PAGE_LIST = 24, /* 64 */
    QEDX_ALLOCATE_SQ_PAGES = 32,     /* 16: 0 only for XRC, which then gets no requester */
    QEDX_ALLOCATE_RQ_PAGES = 34,     /* 16: ignored with an SRQ or XRC */
    QEDX_ALLOCATE_CQE_HANDLE = 40,   /* 64 */
    QEDX_ALLOCATE_EVENT_HANDLE = 48, /* 64 */
};
#define QEDX_ALLOCATE_SIGNAL_ALL 0x1U
#define QEDX_ALLOCATE_PRIVILEGED 0x2U
#define QEDX_ALLOCATE_USES_SRQ   0x4U

/* QEDX_RETURN_BAD_STATE says that the table is full, or that the QP was not attached. */
#define QEDX_MULTICAST_BYTES 24
enum {
    QEDX_MULTICAST_GID = 0,  /* in network order */
    QEDX_MULTICAST_LID = 16, /* 16 */
};

/* What the driver resolved for one path. MACs and GIDs are in network order here, and IPv4 is ::ffff:a.b.c.d.
 * In a modify, the P_Key goes with the mask bit of its index, the source GID with that of its index, and the rest with
 * that of the DLID. */
enum {
    QEDX_LINK_ENCAP = 0,    /* 8: as in enum pkt_encap */
    QEDX_LINK_HAS_VLAN = 1, /* 8 */
    QEDX_LINK_VLAN_TCI = 2, /* 16 */
    QEDX_LINK_UDP_PORT = 4, /* 16: 0 lets the device choose */
    QEDX_LINK_SRC_LID = 6,  /* 16 */
    QEDX_LINK_SRC_MAC = 8,
    QEDX_LINK_DST_MAC = 14,
    QEDX_LINK_PKEY = 20, /* 16; not looked at in a datagram */
    QEDX_LINK_SRC_GID = 24,
};

/* The data of a modify and the result of a query, so that a driver can edit one into the other. */
#define QEDX_QP_BYTES (QEDX_QP_BLOCK + EHCA_BLOCK_BYTES)
enum {
    QEDX_QP_MASK = 0,            /* 64: EHCA_MASK bits; 0 from a query */
    QEDX_QP_EXTRA_MASK = 8,      /* 8: for the next two, which the block lacks; 0 from a query */
    QEDX_QP_ACCESS = 9,          /* 8: the remote bits of ibv_access_flags */
    QEDX_QP_NOTIFY_DRAINED = 10, /* 8 */
    QEDX_QP_DRAINING = 11,       /* 8; these three only from a query */
    QEDX_QP_SENDS_DONE = 12,     /* 16: the running count of finished requests */
    QEDX_QP_RECEIVES_DONE = 14,  /* 16 */
    QEDX_QP_PRIMARY_LINK = 16,
    QEDX_QP_ALTERNATE_LINK = 56,
    QEDX_QP_BLOCK = 128,
};
#define QEDX_SET_ACCESS         0x1U
#define QEDX_SET_NOTIFY_DRAINED 0x2U

/* The only send requests of a UD QP. The first element is that of a SEND. */
enum qedx_wqe_type {
    QEDX_WQE_DATAGRAM = 0x20,
    QEDX_WQE_DATAGRAM_IMMEDIATE = 0x21,
};

#define QEDX_DATAGRAM_HEADER_ELEMENTS 6
enum {
    QEDX_DATAGRAM_DEST_QP = 16,
    QEDX_DATAGRAM_QKEY = 20,
    QEDX_DATAGRAM_PACKET_DELAY = 24,  /* 8: the static rate, as an inter-packet delay */
    QEDX_DATAGRAM_SERVICE_LEVEL = 25, /* 8 */
    QEDX_DATAGRAM_LINK = 32,
    QEDX_DATAGRAM_DST_GID = 72,
    QEDX_DATAGRAM_FLOW_LABEL = 88,
    QEDX_DATAGRAM_DST_LID = 92,       /* 16 */
    QEDX_DATAGRAM_TRAFFIC_CLASS = 94, /* 8 */
    QEDX_DATAGRAM_HOP_LIMIT = 95,     /* 8 */
    QEDX_DATAGRAM_PAYLOAD = 96,       /* as at QED_WQE_PAYLOAD */
};

/* In QED_WQE_FLAGS of any request: it completes as flushed, and only its size is looked at. */
#define QEDX_WQE_PURGED 0x80U

/* In a datagram's receive CQE. */
enum {
    QEDX_CQE_SRC_QP = 24,
    QEDX_CQE_RQ_SRC_LID = 0,   /* 16: on InfiniBand, in a field that this type of CQE does not need */
    QEDX_CQE_SRQ_SRC_LID = 28, /* 16: likewise */
};
#define QEDX_CQE_WITH_GRH 0x40U /* in QED_CQE_FLAGS */
