/* The Ethernet function's commands, rings and counters. Offsets are in bytes, comments give widths in bits, and all is
 * little-endian. A field with no width is a byte, and a flag is set if its byte is not 0. */
#pragma once

/* Under QED_PROTOCOL_ETHERNET. A queue's commands are on its cid. VPORT_STOP and TX_STOP need no data. */
enum qed_eth_opcode {
    QED_ETH_VPORT_START = 1,
    QED_ETH_VPORT_UPDATE = 2,
    QED_ETH_VPORT_STOP = 3,
    QED_ETH_RX_START = 4,
    QED_ETH_RX_STOP = 5,
    QED_ETH_TX_START = 6,
    QED_ETH_TX_STOP = 7,
    QED_ETH_FILTERS_UPDATE = 8,
    QED_ETH_RX_UPDATE = 9,
};

enum qed_vport_start {
    QED_VPORT_ID = 0,  /* also its block of counters */
    QED_VPORT_MTU = 2, /* 16 */
    QED_VPORT_DROP_TTL_0 = 4,
    QED_VPORT_STRIP_VLAN = 5,
    QED_VPORT_RX_MODE = 6, /* 16 */
    QED_VPORT_START_BYTES = 56,
};

/* Each SET_ flag says that the field of that name counts. */
enum qed_vport_update {
    QED_UPDATE_SET_RX_ACTIVE = 1,
    QED_UPDATE_RX_ACTIVE = 2,
    QED_UPDATE_SET_RX_MODE = 5,
    QED_UPDATE_SET_BINS = 7,
    QED_UPDATE_SET_RSS = 8,
    QED_UPDATE_SET_STRIP_VLAN = 9,
    QED_UPDATE_STRIP_VLAN = 10,
    QED_UPDATE_SET_ANY_VLAN = 24,
    QED_UPDATE_ANY_VLAN = 25,
    QED_UPDATE_SET_MTU = 27,
    QED_UPDATE_MTU = 28,        /* 16 */
    QED_UPDATE_RX_MODE = 48,    /* 16 */
    QED_UPDATE_BINS = 80,       /* 256: a bit for each multicast bin */
    QED_UPDATE_RSS_KINDS = 112, /* 16: IPv4, IPv6, TCP on each, UDP on each */
    QED_UPDATE_RSS = 115,
    QED_UPDATE_SET_RSS_KEY = 116,
    QED_UPDATE_SET_RSS_TABLE = 117,
    QED_UPDATE_SET_RSS_KINDS = 118,
    QED_UPDATE_RSS_TABLE_LOG = 119,
    QED_UPDATE_RSS_TABLE = 124, /* 128 queues of 16 */
    QED_UPDATE_RSS_KEY = 380,   /* 320 */
    QED_VPORT_UPDATE_BYTES = 424,
};

#define QED_RX_DROP_UNICAST      0x01U
#define QED_RX_ALL_UNICAST       0x06U /* either bit */
#define QED_RX_DROP_MULTICAST    0x08U
#define QED_RX_ALL_MULTICAST     0x10U
#define QED_RX_BROADCAST         0x20U
#define QED_MULTICAST_POLYNOMIAL 0x1edc6f41U

enum qed_filters_update {
    QED_FILTERS_FOR_RX = 0,
    QED_FILTERS_COUNT = 2,
    QED_FILTERS_FIRST = 8,
    QED_FILTERS_BYTES = 168,
    /* Each filter */
    QED_FILTER_TYPE = 0,   /* 1 MAC, 2 VLAN, 3 both; up to 9, for tunnels */
    QED_FILTER_ACTION = 2, /* 1 remove, 2 add, 3 remove all of the type */
    QED_FILTER_MAC = 8,    /* 48: as a number */
    QED_FILTER_VLAN = 14,  /* 16 */
    QED_FILTER_BYTES = 16,
    QED_FILTER_LAST_TYPE = 9,
};

enum qed_eth_rx_start {
    QED_ETH_RX_QUEUE = 0,        /* 16: its producers, and its number in the RSS table */
    QED_ETH_RX_CQE_PAGES = 2,    /* 16 */
    QED_ETH_RX_BUFFER_BYTES = 4, /* 16 */
    QED_ETH_RX_STATUS_BLOCK = 6, /* 16 */
    QED_ETH_RX_STATUS_SLOT = 8,  /* counts CQEs */
    QED_ETH_RX_IS_DEFAULT = 10,
    QED_ETH_RX_CQE_PAGE_LIST = 32, /* 64 */
    QED_ETH_RX_FIRST_BD_PAGE = 40, /* 64 */
    QED_ETH_RX_START_BYTES = 56,
};

/* RX_STOP and RX_UPDATE */
enum qed_eth_rx_change {
    QED_ETH_RX_ANSWER_IN_CQE = 2,
    QED_ETH_RX_ANSWER_IN_EVENT = 3,
    QED_ETH_RX_MAKE_DEFAULT = 5,
    QED_ETH_RX_CHANGE_BYTES = 8,
};

enum qed_eth_tx_start {
    QED_ETH_TX_STATUS_BLOCK = 0, /* 16 */
    QED_ETH_TX_STATUS_SLOT = 2,  /* counts finished BDs */
    QED_ETH_TX_STATISTICS = 5,
    QED_ETH_TX_PAGES = 20,     /* 16 */
    QED_ETH_TX_PAGE_LIST = 32, /* 64 */
    QED_ETH_TX_START_BYTES = 48,
};

/* A transmit BD has the size, address and length of an LL2 one, and is rung in the same way. */
enum qed_eth_tx_bd {
    QED_ETH_BD_VLAN = 10,  /* 16: in a frame's first BD */
    QED_ETH_BD_COUNT = 12, /* likewise */
    QED_ETH_BD_FLAGS = 13,
    QED_ETH_BD_IS_TUNNEL = 14, /* bit 0 */
    QED_ETH_BD_MSS = 10,       /* 16: in the third */
    QED_ETH_MSS_BD = 2,
    QED_ETH_MAX_SEGMENTED_BYTES = 0xfe000 + 510,
};

#define QED_ETH_BD_FIRST             0x01U
#define QED_ETH_BD_IP_CHECKSUM       0x04U
#define QED_ETH_BD_L4_CHECKSUM       0x08U
#define QED_ETH_BD_INSERT_VLAN       0x10U
#define QED_ETH_BD_SEGMENT           0x20U
#define QED_ETH_BD_OUTER_IP_CHECKSUM 0x40U
#define QED_ETH_BD_OUTER_L4_CHECKSUM 0x80U

/* A receive BD is an address. The last 16 bytes of a page link to the next, and the producer counts them as two BDs. */
#define QED_ETH_RX_BD_BYTES 8U

enum qed_eth_cqe {
    QED_ETH_CQE_TYPE = 0,
    QED_ETH_CQE_HASH_KIND = 1,
    QED_ETH_CQE_LENGTH = 2,        /* 16 */
    QED_ETH_CQE_PARSE_FLAGS = 4,   /* 16 */
    QED_ETH_CQE_VLAN = 6,          /* 16 */
    QED_ETH_CQE_HASH = 8,          /* 32 */
    QED_ETH_CQE_FIRST_LENGTH = 12, /* 16 */
    QED_ETH_CQE_BUFFERS = 16,
    /* Of a command */
    QED_ETH_CQE_OPCODE = 1,
    QED_ETH_CQE_ECHO = 28, /* 16 */
    QED_ETH_CQE_BYTES = 32,
};

#define QED_ETH_CQE_OF_FRAME   1U
#define QED_ETH_CQE_OF_COMMAND 2U

#define QED_PARSED_IPV4       0x0001U
#define QED_PARSED_IPV6       0x0002U
#define QED_PARSED_TCP        0x0004U
#define QED_PARSED_UDP        0x0008U
#define QED_PARSED_FRAGMENT   0x0010U
#define QED_PARSED_VLAN       0x0020U
#define QED_PARSED_L4_CHECKED 0x0040U
#define QED_PARSED_BAD_IP     0x0200U
#define QED_PARSED_BAD_L4     0x0400U

/* In firmware RAM. A queue's producers are one word, as an LL2 queue's are. Counters have 64 bits. Those of traffic are
 * the bytes of unicast, multicast and broadcast frames, and then the three counts of frames. */
#define QED_ETH_QUEUES               256U
#define QED_GRC_ETH_PRODUCERS(queue) (0x1d001f8U + 4U * (queue))
#define QED_GRC_ETH_DISCARDED(block) (0x1d03d20U + 0x80U * (block))
#define QED_GRC_ETH_RECEIVED(block)  (0x1d88960U + 0x40U * (block))
#define QED_GRC_ETH_SENT(block)      (0x1f04698U + 0x80U * (block))

enum qed_eth_discard {
    QED_DISCARD_TTL_0,
    QED_DISCARD_TOO_BIG,
    QED_DISCARD_NO_BUFFER,
    QED_DISCARD_NOT_ACTIVE,
};
