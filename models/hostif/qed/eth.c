#include "hostif/qed/eth.h"

#include "base/bytes.h"
#include "hostif/qed/function_state.h"
#include "wire/layout.h"

struct buffer_descriptor qed_decode_eth_bd(const uint8_t bytes[QED_BD_BYTES], unsigned index, struct offloads *offloads)
{
    const uint8_t flags = bytes[QED_ETH_BD_FLAGS];

    if (!index) {
        *offloads = (struct offloads){.vlan_tci = load_le16(bytes + QED_ETH_BD_VLAN),
                                      .insert_vlan = flags & QED_ETH_BD_INSERT_VLAN,
                                      .segment = flags & QED_ETH_BD_SEGMENT,
                                      .ip_checksum = flags & QED_ETH_BD_IP_CHECKSUM,
                                      .transport_checksum = flags & QED_ETH_BD_L4_CHECKSUM,
                                      .tunnel = bytes[QED_ETH_BD_IS_TUNNEL] & 1,
                                      .outer_ip_checksum = flags & QED_ETH_BD_OUTER_IP_CHECKSUM,
                                      .outer_transport_checksum = flags & QED_ETH_BD_OUTER_L4_CHECKSUM};
    }
    if (index == QED_ETH_MSS_BD)
        offloads->mss = load_le16(bytes + QED_ETH_BD_MSS);
    return (struct buffer_descriptor){.address = load_le64(bytes + QED_BD_ADDRESS),
                                      .length = load_le16(bytes + QED_BD_LENGTH),
                                      .count = flags & QED_ETH_BD_FIRST ? bytes[QED_ETH_BD_COUNT] : 0};
}

static uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition ? flag : 0;
}

static uint32_t parse_flags(const struct ethernet_completion *completion)
{
    const struct inet_headers *headers = &completion->headers;

    return flag_if(headers->version == 4, QED_PARSED_IPV4) | flag_if(headers->version == 6, QED_PARSED_IPV6) |
           flag_if(headers->protocol == NEXT_HEADER_TCP, QED_PARSED_TCP) |
           flag_if(headers->protocol == NEXT_HEADER_UDP, QED_PARSED_UDP) |
           flag_if(headers->version == 4 && headers->fragment, QED_PARSED_FRAGMENT) |
           flag_if(completion->tagged, QED_PARSED_VLAN) |
           flag_if(completion->transport_checked, QED_PARSED_L4_CHECKED) |
           flag_if(completion->bad_ip_checksum, QED_PARSED_BAD_IP) |
           flag_if(completion->bad_transport_checksum, QED_PARSED_BAD_L4);
}

void qed_encode_eth_cqe(const struct ethernet_completion *completion, uint8_t cqe[QED_ETH_CQE_BYTES])
{
    memset(cqe, 0, QED_ETH_CQE_BYTES);
    cqe[QED_ETH_CQE_TYPE] = QED_ETH_CQE_OF_FRAME;
    cqe[QED_ETH_CQE_HASH_KIND] = completion->rss_kind;
    store_le16(cqe + QED_ETH_CQE_LENGTH, completion->length);
    store_le16(cqe + QED_ETH_CQE_PARSE_FLAGS, (uint16_t)parse_flags(completion));
    store_le16(cqe + QED_ETH_CQE_VLAN, completion->vlan_tci);
    store_le32(cqe + QED_ETH_CQE_HASH, completion->hash);
    store_le16(cqe + QED_ETH_CQE_FIRST_LENGTH, completion->first_length);
    cqe[QED_ETH_CQE_BUFFERS] = completion->buffers;
}

void qed_encode_eth_answer(const struct command *command, uint8_t cqe[QED_ETH_CQE_BYTES])
{
    memset(cqe, 0, QED_ETH_CQE_BYTES);
    cqe[QED_ETH_CQE_TYPE] = QED_ETH_CQE_OF_COMMAND;
    cqe[QED_ETH_CQE_OPCODE] = command->opcode;
    store_le16(cqe + QED_ETH_CQE_ECHO, command->echo);
}

struct ll2_producers qed_eth_producers(const struct qed_function *function, uint8_t queue)
{
    return qed_decode_producers(qed_grc_read(function, QED_GRC_ETH_PRODUCERS(queue)));
}

/* The low byte of a CRC-32C, unreflected and from 0, of the address and two zero bytes in wire order. */
uint8_t qed_multicast_bin(const uint8_t mac[MAC_LENGTH])
{
    uint64_t bits = load_le32(mac) | (uint64_t)load_le16(mac + 4) << 32;
    uint32_t crc = 0;

    for (unsigned i = 0; i < 64; i++, bits >>= 1)
        crc = crc << 1 ^ flag_if(crc >> 31 != (bits & 1), QED_MULTICAST_POLYNOMIAL);
    return (uint8_t)crc;
}

static void add_to_counter(struct qed_function *function, uint32_t block, uint32_t index, uint32_t amount)
{
    const uint32_t address = block + 8 * index;
    const uint64_t sum = qed_grc_read64(function, address) + amount;

    qed_grc_store(function, address, (uint32_t)sum);
    qed_grc_store(function, address + 4, (uint32_t)(sum >> 32));
}

static void count_traffic(struct qed_function *function, uint32_t block, enum mac_kind kind, uint32_t length)
{
    add_to_counter(function, block, kind, length);
    add_to_counter(function, block, MAC_KIND_COUNT + kind, 1);
}

void qed_eth_count_sent(struct qed_function *function, uint8_t block, enum mac_kind kind, uint32_t length)
{
    count_traffic(function, QED_GRC_ETH_SENT(block), kind, length);
}

void qed_eth_count_received(struct qed_function *function, uint8_t block, enum mac_kind kind, uint32_t length)
{
    count_traffic(function, QED_GRC_ETH_RECEIVED(block), kind, length);
}

void qed_eth_count_discarded(struct qed_function *function, uint8_t block, enum qed_eth_discard cause)
{
    add_to_counter(function, QED_GRC_ETH_DISCARDED(block), cause, 1);
}
