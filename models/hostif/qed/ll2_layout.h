/* The light L2 ("LL2") queues through which QP 1 sends and receives. Offsets are in bytes, comments give widths in
 * bits, and all is little-endian. Names that begin with QEDX are this device's own, in bits that qed reserves. */
#pragma once

#define QED_QP1_QKEY 0x80010000U

/* Under QED_PROTOCOL_CORE, on a core cid other than the command ring's. The stops need no data. */
enum qed_ll2_opcode {
    QED_LL2_RX_START = 1,
    QED_LL2_TX_START = 2,
    QED_LL2_RX_STOP = 3,
    QED_LL2_TX_STOP = 4,
};

enum qed_ll2_rx_start {
    QED_LL2_RX_FIRST_BD_PAGE = 0,   /* 64 */
    QED_LL2_RX_CQE_PAGE_LIST = 8,   /* 64 */
    QED_LL2_RX_STATUS_BLOCK = 18,   /* 16 */
    QED_LL2_RX_STATUS_SLOT = 20,    /* 8: counts CQEs */
    QED_LL2_RX_CQE_PAGES = 24,      /* 16 */
    QED_LL2_RX_QUEUE = 28,          /* 8: whose producers to use */
    QED_LL2_RX_IS_QP1 = 33,         /* 8: a queue without it is accepted, and gets nothing */
    QED_LL2_RX_ZERO_PRODUCERS = 36, /* 8 */
    QED_LL2_RX_START_BYTES = 40,
};

enum qed_ll2_tx_start {
    QED_LL2_TX_PAGE_LIST = 0,     /* 64 */
    QED_LL2_TX_STATUS_BLOCK = 10, /* 16 */
    QED_LL2_TX_STATUS_SLOT = 12,  /* 8: counts finished BDs */
    QED_LL2_TX_PAGES = 16,        /* 16 */
    QED_LL2_TX_IS_QP1 = 20,       /* 8: a queue without it is accepted, and sends nothing */
    QED_LL2_TX_START_BYTES = 32,
};

/* A receive queue's producers are one word: BDs in the low half and CQEs in the high. To reach it through BAR 0, store
 * QED_GRC_TSDM >> 12 at QED_BAR0_GTT_BASE(QED_GTT_TSDM). A transmit queue is rung as the command ring is, on its cid.
 */
#define QED_LL2_QUEUES                32U
#define QED_GTT_TSDM                  3
#define QED_GRC_TSDM                  0x1c80000U
#define QED_GRC_LL2_PRODUCERS(queue)  (QED_GRC_TSDM + 0x20U + 4U * (queue))
#define QED_BAR0_LL2_PRODUCERS(queue) (QED_BAR0_GTT(QED_GTT_TSDM) + 0x20U + 4U * (queue))

/* A buffer descriptor. The last of each receive page only has the next page's address, and the producer counts it. */
enum qed_ll2_bd {
    QED_BD_ADDRESS = 0,      /* 64 */
    QED_BD_LENGTH = 8,       /* 16 */
    QED_BD_FLAGS = 12,       /* 16: in a frame's first transmit BD */
    QED_BD_DESTINATION = 14, /* 16: likewise */
    QED_BD_BYTES = 16,
    QED_BDS_PER_PAGE = 256,
};

#define QED_BD_FIRST       0x0004U
#define QED_BD_IP_CHECKSUM 0x0008U
#define QED_BD_COUNT       0x0f00U
#define QED_BD_ROCE_V2     0x1000U /* not looked at */
#define QEDX_BD_INFINIBAND 0x8000U /* the frame begins with an LRH */

#define QED_BD_DESTINATION_CODE 0xc000U

enum qed_ll2_destination {
    QED_TO_NETWORK,
    QED_TO_LOOPBACK,
    QEDX_TO_SECOND_PORT,
    QED_TO_NOWHERE,
};

/* The buffer has 40 bytes for the GRH or IPv6 header, of which an IPv4 header takes the last 20, and then the MAD. */
enum qed_ll2_cqe {
    QED_LL2_CQE_TYPE = 0,            /* 8 */
    QED_LL2_CQE_PARSE_FLAGS = 2,     /* 16 */
    QED_LL2_CQE_LENGTH = 4,          /* 16 */
    QED_LL2_CQE_VLAN = 6,            /* 16 */
    QED_LL2_CQE_MAC_HIGH = 8,        /* 32: the source's first four bytes, as a number */
    QED_LL2_CQE_MAC_LOW = 12,        /* 16: its last two; on InfiniBand, the source LID */
    QED_LL2_CQE_SOURCE_QP = 16,      /* 32 */
    QEDX_LL2_CQE_PORT = 29,          /* 8: from 0 */
    QEDX_LL2_CQE_ENCAP = 30,         /* 8: as QEDX_LINK_ENCAP */
    QEDX_LL2_CQE_SERVICE_LEVEL = 31, /* 8 */
    QED_LL2_CQE_BYTES = 32,
};

#define QED_LL2_CQE_OF_QP1 2U
#define QED_LL2_HAS_VLAN   0x0020U /* a parse flag */
#define QED_LL2_GRH_BYTES  40U
