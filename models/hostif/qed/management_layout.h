/* What a driver shares with the management processor: its scratchpad, two mailboxes and the attention block.
 * Enumerators are byte offsets of little-endian fields, 32 bits wide unless a comment says otherwise. */
#pragma once

/* GRC */
#define QED_GRC_SECTION_TABLE_POINTER 0x8c20U   /* less QED_GRC_MANAGEMENT */
#define QED_GRC_NVM_POINTER           0x8c80U   /* the word after the one it names is the NVM block's offset */
#define QED_GRC_ATTENTION_ADDRESS     0x180820U /* 64 bits */
#define QED_GRC_MANAGEMENT            0xe00000U
#define QED_GRC_SCRATCHPAD            0xe20000U
#define QED_GRC_ATTENTION_SET         0x1c02f88U /* ORs into the acknowledged bits */
#define QED_GRC_ATTENTION_CLEAR       0x1c02f90U /* ANDs into them */

/* Word 1 + k of the section table has section k's offset in the scratchpad and its size, both in dwords. */
#define QED_SECTION_OFFSET 0x0000ffffU
#define QED_SECTION_SIZE   0xffff0000U

#define QED_MAILBOX_BYTES 56U
enum {
    QED_MAILBOX_COMMAND = 0, /* writing it starts the command */
    QED_MAILBOX_REPLY = 8,
    QED_MAILBOX_REPLY_PARAMETER = 12,
    QED_MAILBOX_DATA = 24, /* to the end */
};
#define QED_MAILBOX_SEQUENCE 0x0000ffffU
#define QED_MAILBOX_CODE     0xffff0000U

enum qed_mailbox_command {
    QED_MAILBOX_GET_RDMA_PROTOCOL = 0x002b,
    QED_MAILBOX_INITIATE_PF_FLR = 0x0201,
    QED_MAILBOX_LOAD_REQ = 0x1000,
    QED_MAILBOX_LOAD_DONE = 0x1100,
    QED_MAILBOX_UNLOAD_REQ = 0x2000,
    QED_MAILBOX_UNLOAD_DONE = 0x2100,
    QED_MAILBOX_INIT_PHY = 0x2200,
    QED_MAILBOX_LINK_RESET = 0x2300,
};

enum qed_mailbox_reply {
    QED_REPLY_UNSUPPORTED = 0,
    QED_REPLY_OK = 0x0016,
    QED_REPLY_LOAD_ENGINE = 0x1010,
    QED_REPLY_LOAD_DONE = 0x1110,
    QED_REPLY_UNLOAD_ENGINE = 0x2011,
    QED_REPLY_UNLOAD_DONE = 0x2110,
};
#define QED_RDMA_PROTOCOL_ROCE 1U

/* Each kind of event has a counter of one byte, the first kind in the top byte of its word. */
#define QED_EVENT_KINDS         27U
#define QED_EVENT_MAILBOX_BYTES 60U
enum {
    QED_EVENTS_KIND_COUNT = 0,
    QED_EVENTS_RAISED = 4,
    QED_EVENTS_SEEN = 32, /* the driver's copy */
};
#define QED_EVENTS_LINK_CHANGE 0xff000000U

#define QED_GLOBAL_BYTES 104U
enum {
    QED_GLOBAL_PORT_COUNT = 4,
    QED_GLOBAL_VERSION = 24,
};

#define QED_PATH_BYTES 40U

#define QED_PORT_BYTES 3488U
enum {
    QED_PORT_LINK = 4,
    QED_PORT_MEDIA = 528,
    QED_PORT_LINK_CHANGES = 536,
};
#define QED_LINK_UP         0x01U
#define QED_LINK_SPEED      0x1eU
#define QED_MEDIA_BACKPLANE 0xf0U /* the one kind for which a driver asks for no transceiver */

#define QED_FUNCTION_BYTES 136U
enum {
    QED_FUNCTION_MTU = 8,
    QED_FUNCTION_CONFIG = 40,
    QED_FUNCTION_MAC_HIGH = 48, /* the first two bytes, as a number */
    QED_FUNCTION_MAC_LOW = 52,
    QED_FUNCTION_OUTER_TAG = 72,
};
#define QED_FUNCTION_MIN_PERCENT 0x0000ff00U /* config; its protocol bits are 0 for Ethernet */
#define QED_FUNCTION_MAX_PERCENT 0x00ff0000U
#define QED_NO_OUTER_TAG         0xffffU

#define QED_NVM_BYTES 4240U
enum {
    QED_NVM_FUNCTION_MODE = 0,
    QED_NVM_PORT_MODE = 44,
    QED_NVM_CAPABILITIES = 136,
    QED_NVM_SPEED_MASK = 580,
    QED_NVM_SPEED = 584,
};
#define QED_NVM_SINGLE_FUNCTION 0x10U
#define QED_NVM_ONE_PORT        0x0dU
#define QED_NVM_ETHERNET        0x1U
#define QED_NVM_ROCE            0x8U

/* The attention block, in host memory. It interrupts through status block 0, and is acknowledged there with
 * QED_ACK_ATTENTION. */
enum {
    QED_ATTENTION_RAISED = 0,
    QED_ATTENTION_ACKNOWLEDGED = 4,
    QED_ATTENTION_COUNT = 10, /* 16 */
};
#define QED_ATTENTION_MANAGEMENT 0x100U
