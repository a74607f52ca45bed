#include "capture/interfaces.h"

#include "base/bytes.h"

#define BYTE_ORDER_MAGIC 0x1a2b3c4dU
#define SHORTEST_BLOCK   12

enum block_type {
    BLOCK_INTERFACE = 1,
    BLOCK_OLD_PACKET = 2,
    BLOCK_SIMPLE_PACKET = 3,
    BLOCK_PACKET = 6,
};

static uint32_t load32(const struct interfaces *interfaces, const uint8_t *at)
{
    return interfaces->big_endian ? load_be32(at) : load_le32(at);
}

static uint16_t load16(const struct interfaces *interfaces, const uint8_t *at)
{
    return interfaces->big_endian ? load_be16(at) : load_le16(at);
}

static void add_interface(struct interfaces *interfaces, uint8_t *body)
{
    if (interfaces->count < MAX_INTERFACES)
        interfaces->link_types[interfaces->count++] = load16(interfaces, body);
    memset(body, 0, 8); /* link type 0, and no snap length */
}

size_t interfaces_pass_block(struct interfaces *interfaces, uint8_t head[PCAPNG_BLOCK_HEAD])
{
    uint8_t *body = head + 8;

    if (load_le32(head) == PCAPNG_MAGIC) {
        interfaces->big_endian = load_be32(body) == BYTE_ORDER_MAGIC;
        interfaces->count = 0;
    }

    const uint32_t type = load32(interfaces, head), length = load32(interfaces, head + 4);

    if (length < SHORTEST_BLOCK)
        return SIZE_MAX;
    if (type == BLOCK_INTERFACE && length >= PCAPNG_BLOCK_HEAD)
        add_interface(interfaces, body);
    else if (type == BLOCK_PACKET)
        interfaces->current = load32(interfaces, body);
    else if (type == BLOCK_OLD_PACKET)
        interfaces->current = load16(interfaces, body);
    else if (type == BLOCK_SIMPLE_PACKET)
        interfaces->current = 0;
    return length;
}

int interfaces_link_type(const struct interfaces *interfaces)
{
    return interfaces->current < interfaces->count ? interfaces->link_types[interfaces->current] : -1;
}
