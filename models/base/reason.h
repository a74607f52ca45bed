/* Why a frame was dropped, a request retried or failed, or a host access refused. One list gives each reason its
 * identifier, its counter name and its words. Counter names are public: add to them, never rename. */
#pragma once

/* clang-format off */
#define REASONS(X) \
    X(NONE, "none", "no fault") \
    /* The network */ \
    X(FAULT_DROP, "fault_drop", "a drop fault matched it") \
    X(FAULT_LOSS, "fault_loss", "random loss took it") \
    X(SWITCH_FULL, "switch_full", "the switch's buffer was full") \
    X(NO_ROUTE, "no_route", "no host has its destination address") \
    /* The parser */ \
    X(NOT_RDMA, "not_rdma", "it is not an RDMA packet") \
    X(TRUNCATED, "truncated", "it is shorter than its headers say") \
    X(BAD_HEADER, "bad_header", "a header has a value that the protocol forbids") \
    X(BAD_IP_CHECKSUM, "bad_ip_checksum", "its IP header checksum is wrong") \
    X(BAD_ICRC, "bad_icrc", "its ICRC is wrong") \
    X(BAD_VCRC, "bad_vcrc", "its VCRC is wrong") \
    X(UNKNOWN_OPCODE, "unknown_opcode", "its opcode is reserved") \
    /* The host interface */ \
    X(BAD_ACCESS, "bad_access", "the register access is outside the BAR, misaligned or of a wrong size") \
    X(BAD_DMAE, "bad_dmae", "the DMAE command is malformed") \
    X(BAD_DOORBELL, "bad_doorbell", "no doorbell is at that offset") \
    X(BAD_COMMAND, "bad_command", "the command is unknown or has a field out of range") \
    X(BAD_WQE, "bad_wqe", "the work request is malformed") \
    X(DMA_FAILED, "dma_failed", "the host refused a DMA access")
/* clang-format on */

enum reason {
#define X(id, name, words) REASON_##id,
    REASONS(X)
#undef X
    REASON_COUNT
};

const char *reason_name(enum reason reason);
const char *reason_words(enum reason reason);
