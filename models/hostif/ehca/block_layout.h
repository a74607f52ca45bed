/* eHCA's QP control block: 128 big-endian words, and a mask that says which of them a modify sets. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EHCA_BLOCK_BYTES  512
#define EHCA_OFFSET(word) (4 * (size_t)(word))

/* IBM numbering: bit 0 is the most significant. */
#define EHCA_MASK(bit) (UINT64_C(1) << (63 - (bit)))

#define EHCA_PORTS 2U
#define EHCA_PKEYS 16U

/* clang-format off */
/* Name, word and mask bit of each field that a modify can set: EHCA_WORD_QKEY, EHCA_BIT_QKEY and so on. */
#define EHCA_FIELDS(X) \
    X(QKEY, 0, 0) \
    X(SEND_PSN, 2, 2) \
    X(RECEIVE_PSN, 3, 3) \
    X(PORT, 4, 4)                  X(ALT_PORT, 5, 5) \
    X(PKEY_INDEX, 6, 6)            X(ALT_PKEY_INDEX, 7, 7) \
    X(RDMA_CONTROL, 8, 8) \
    X(STATE, 9, 9) \
    X(INBOUND_READS, 11, 11) \
    X(MIGRATION, 12, 12) \
    X(OUTBOUND_READS, 13, 13) \
    X(DEST_QP, 14, 14) \
    X(MIN_RNR_TIMER, 15, 15) \
    X(SERVICE_LEVEL, 16, 16)       X(ALT_SERVICE_LEVEL, 34, 31) \
    X(SEND_GRH, 17, 17)            X(ALT_SEND_GRH, 35, 32) \
    X(RETRY_COUNT, 18, 18)         X(ALT_RETRY_COUNT, 36, 33) \
    X(TIMEOUT, 19, 19)             X(ALT_TIMEOUT, 37, 34) \
    X(MTU, 20, 20) /* 128 << code bytes */ \
    X(PACKET_DELAY, 21, 21)        X(ALT_PACKET_DELAY, 38, 35) \
    X(DST_LID, 22, 22)             X(ALT_DST_LID, 39, 36) \
    X(RNR_RETRY, 23, 23)           X(ALT_RNR_RETRY, 40, 37) \
    X(SOURCE_PATH_BITS, 24, 24)    X(ALT_SOURCE_PATH_BITS, 41, 38) \
    X(TRAFFIC_CLASS, 25, 25)       X(ALT_TRAFFIC_CLASS, 42, 39) \
    X(HOP_LIMIT, 26, 26)           X(ALT_HOP_LIMIT, 43, 40) \
    X(GID_INDEX, 27, 27)           X(ALT_GID_INDEX, 44, 41) \
    X(FLOW_LABEL, 28, 28)          X(ALT_FLOW_LABEL, 45, 42) \
    X(DST_GID, 30, 30)             X(ALT_DST_GID, 48, 44) /* four words each */ \
    X(MAX_SEND_WR, 52, 45) \
    X(MAX_RECEIVE_WR, 53, 46) \
    X(NO_CREDITS, 54, 47) \
    X(ENABLE, 62, 48) \
    X(SRQ_LIMIT, 63, 49) \
    X(EVENT_LOG, 64, 50) /* two words */ \
    X(SHARED_RQ_HANDLE, 66, 51) /* two words */
/* clang-format on */

enum {
#define X(name, word, bit) EHCA_WORD_##name = (word), EHCA_BIT_##name = (bit),
    EHCA_FIELDS(X)
#undef X
};

/* Words that only a query fills. The RDD (1) and the doorbell-trigger handle (68) read as 0. */
enum {
    EHCA_WORD_QPN = 55,
    EHCA_WORD_SQ_HANDLE = 56, /* two words: the odd icid */
    EHCA_WORD_RQ_HANDLE = 58, /* two words: the even icid */
    EHCA_WORD_SEND_SEGMENTS = 60,
    EHCA_WORD_RECEIVE_SEGMENTS = 61,
};

enum ehca_state {
    EHCA_RESET = 1,
    EHCA_INIT = 2,
    EHCA_RTR = 3,
    EHCA_RTS = 5,
    EHCA_SQD = 6,
    EHCA_SQE = 8, /* only from a query */
    EHCA_ERR = 128,
};

enum ehca_migration {
    EHCA_MIGRATED = 1,
    EHCA_REARM = 2,
    EHCA_ARMED = 3, /* only from a query */
};
