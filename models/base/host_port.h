/* The half of the host port that a device calls: DMA and MSI-X. The other half, config and BAR accesses, is in
 * nic/nic.h. Addresses are simulated bus addresses, never pointers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What an access is for. A host only uses it to explain a fault. */
#define DMA_PURPOSES(X)                                                                                                \
    X(PAYLOAD, "payload")                                                                                              \
    X(WQE, "work request")                                                                                             \
    X(CQE, "completion")                                                                                               \
    X(CONTEXT, "context")                                                                                              \
    X(PAGE_LIST, "page list")                                                                                          \
    X(COMMAND, "command")                                                                                              \
    X(EVENT, "event")                                                                                                  \
    X(STATUS, "status block")                                                                                          \
    X(DMAE, "DMAE transfer")

enum dma_purpose {
#define X(id, words) DMA_##id,
    DMA_PURPOSES(X)
#undef X
    DMA_PURPOSE_COUNT
};

const char *dma_purpose_words(enum dma_purpose purpose);

/* Where a read lies in a message of several packets. */
struct message_part {
    bool first;
    uint32_t left; /* bytes, from this read's first to the message's last; 0 in a message of one packet */
};

struct host_port {
    /* False if the host refuses the address; no bytes have moved then. */
    bool (*read)(void *host, uint64_t address, void *data, uint32_t length, enum dma_purpose purpose);
    bool (*write)(void *host, uint64_t address, const void *data, uint32_t length, enum dma_purpose purpose);
    void (*interrupt)(void *host, uint32_t vector);
    void *host;
    /* In place of `write`, for payload whose message has more to come. Nobody may rely on those bytes yet, so the host
     * may keep them back until the next `write`, or a `read` of them. May be NULL. */
    void (*write_part)(void *host, uint64_t address, const void *data, uint32_t length);
    /* In place of `read`, for such a message. The device may fetch its bytes at any time once it has begun, so the host
     * may read ahead. May be NULL. */
    bool (*read_part)(void *host, uint64_t address, void *data, uint32_t length, struct message_part part);
    /* Whether the read that has just been refused was of a program that has ended. A real host keeps such pages until
     * the program's QPs are destroyed, so no peer is told of the refusal. May be NULL. */
    bool (*program_has_gone)(void *host);
};
