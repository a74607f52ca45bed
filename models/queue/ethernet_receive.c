/* From the parser to the host: filters, checksums, the choice of a queue, and its buffers. */
#include "base/bytes.h"
#include "queue/ethernet_state.h"
#include "wire/layout.h"

#define PORTS_LENGTH 4U

/* A frame as the host will see it: padded, and perhaps without its tag. */
struct delivery {
    struct ethernet_completion completion;
    uint16_t vlan; /* 0 without a tag */
    uint8_t bytes[FRAME_MAX_PAYLOAD];
};

static void take_frame(struct delivery *delivery, const struct frame *frame, bool strip_vlan)
{
    const uint8_t *type = frame->bytes + ETHERTYPE_OFFSET;
    const bool tagged = frame->length >= ETHERNET_LENGTH + VLAN_LENGTH && load_be16(type) == ETHERTYPE_OF_VLAN;
    const uint16_t tci = tagged ? load_be16(type + 2) : 0;
    const uint32_t stripped = tagged && strip_vlan ? VLAN_LENGTH : 0;

    memset(delivery->bytes, 0, SHORTEST_ETHERNET_FRAME);
    memcpy(delivery->bytes, frame->bytes, ETHERTYPE_OFFSET);
    memcpy(delivery->bytes + ETHERTYPE_OFFSET, type + stripped, frame->length - ETHERTYPE_OFFSET - stripped);
    delivery->vlan = tci & VLAN_ID_MASK;
    delivery->completion = (struct ethernet_completion){
        .length = (uint16_t)(MAX(frame->length, SHORTEST_ETHERNET_FRAME) - stripped),
        .vlan_tci = stripped ? tci : 0,
        .tagged = tagged,
    };
    delivery->completion.headers = inet_find_headers(delivery->bytes, delivery->completion.length);
}

static bool has_filter(const struct ethernet *ethernet, enum filter_kind kind, const uint8_t *mac, uint16_t vlan)
{
    struct filter filter = {.kind = (uint16_t)kind, .vlan = vlan};

    if (mac)
        memcpy(filter.mac, mac, MAC_LENGTH);
    return ethernet_find_filter(ethernet, &filter) < ethernet->filter_count;
}

static bool matches_mac(const struct ethernet *ethernet, const uint8_t *mac)
{
    if (mac_kind_of(mac) == MAC_UNICAST)
        return has_filter(ethernet, FILTER_MAC, mac, 0);

    const uint8_t bin = qed_multicast_bin(mac);

    return ethernet->vport.multicast_bins[bin / 8] >> bin % 8 & 1;
}

static bool passes_filters(const struct ethernet *ethernet, const uint8_t *mac, uint16_t vlan)
{
    const enum accept accept = ethernet->vport.accept[mac_kind_of(mac)];

    if (accept == ACCEPT_NONE)
        return false;
    return has_filter(ethernet, FILTER_PAIR, mac, vlan) ||
           ((accept == ACCEPT_ALL || matches_mac(ethernet, mac)) &&
            (!vlan || ethernet->vport.any_vlan || has_filter(ethernet, FILTER_VLAN, NULL, vlan)));
}

/* A frame with a bad checksum is still delivered, and its completion says so. */
static void check_checksums(const uint8_t *bytes, struct ethernet_completion *completion)
{
    const struct inet_headers *headers = &completion->headers;
    const uint32_t offset = inet_checksum_offset(headers);

    completion->bad_ip_checksum =
        headers->version == 4 && inet_checksum(bytes + headers->network, headers->transport - headers->network);
    completion->transport_checked = offset && (headers->protocol == NEXT_HEADER_TCP || load_be16(bytes + offset));
    completion->bad_transport_checksum = completion->transport_checked && inet_transport_checksum(bytes, headers);
}

static enum rss_kind rss_kind_of(const struct vport *vport, const struct inet_headers *headers)
{
    const bool ipv4 = headers->version == 4;
    const enum rss_kind tcp = ipv4 ? RSS_TCP_IPV4 : RSS_TCP_IPV6, udp = ipv4 ? RSS_UDP_IPV4 : RSS_UDP_IPV6;
    const enum rss_kind with_ports = headers->protocol == NEXT_HEADER_TCP ? tcp : udp;
    const enum rss_kind without = ipv4 ? RSS_IPV4 : RSS_IPV6;

    if (!vport->rss || !headers->version)
        return RSS_NONE;
    if (inet_checksum_offset(headers) && vport->rss_kinds & BIT(with_ports))
        return with_ports;
    return vport->rss_kinds & BIT(without) ? without : RSS_NONE;
}

/* `key` is where the input's first bit lies against the key, which goes on for four bytes past the input. */
static uint32_t toeplitz(const uint8_t *key, const uint8_t *input, uint32_t length)
{
    uint32_t hash = 0;

    for (uint32_t i = 0; i < length; i++) {
        const uint64_t window = (uint64_t)load_be32(key + i) << 8 | key[i + 4];

        for (unsigned bit = 0; bit < 8; bit++)
            hash ^= input[i] >> bit & 1 ? (uint32_t)(window >> (bit + 1)) : 0;
    }
    return hash;
}

/* NULL if that queue is not started. */
static struct raw_receive_queue *choose_queue(const struct ethernet *ethernet, struct delivery *delivery)
{
    const struct vport *vport = &ethernet->vport;
    struct ethernet_completion *completion = &delivery->completion;
    const struct inet_headers *headers = &completion->headers;
    const uint32_t addresses = 2 * inet_address_length(headers);
    const enum rss_kind kind = rss_kind_of(vport, headers);

    if (kind == RSS_NONE)
        return ethernet->queues[ethernet->default_queue];
    completion->rss_kind = (uint8_t)kind;
    completion->hash = toeplitz(vport->rss_key, inet_addresses(delivery->bytes, headers), addresses);
    if (kind != RSS_IPV4 && kind != RSS_IPV6)
        completion->hash ^= toeplitz(vport->rss_key + addresses, delivery->bytes + headers->transport, PORTS_LENGTH);

    const uint16_t number = vport->rss_table.queues[completion->hash & vport->rss_table.index_mask];

    return number < QED_ETH_QUEUES ? ethernet->queues[number] : NULL;
}

static enum reason fill_buffers(struct chip *chip, struct raw_receive_queue *queue, struct delivery *delivery,
                                picos_t ready)
{
    const struct ll2_producers posted = qed_eth_producers(chip->function, queue->attrs.producers);
    const uint32_t size = queue->attrs.buffer_bytes;
    struct ethernet_completion *completion = &delivery->completion;
    uint8_t cqe[QED_ETH_CQE_BYTES];

    for (uint32_t done = 0; done < completion->length; done += size) {
        struct buffer_descriptor buffer;
        const enum reason reason = raw_receive_peek(chip, queue, posted, &buffer, &ready);

        if (reason)
            return reason;
        if (!pcie_write_early(chip->pcie, buffer.address, delivery->bytes + done, MIN(size, completion->length - done),
                              DMA_PAYLOAD, &ready))
            return REASON_DMA_FAILED;
        queue->buffers.used++;
        completion->buffers++;
    }
    completion->first_length = (uint16_t)MIN(size, completion->length);
    qed_encode_eth_cqe(completion, cqe);
    return raw_receive_complete(chip, queue, cqe, ready) ? REASON_NONE : REASON_DMA_FAILED;
}

static enum reason discard(struct chip *chip, enum qed_eth_discard cause, enum reason reason)
{
    qed_eth_count_discarded(chip->function, chip->ethernet->vport.statistics, cause);
    return reason;
}

/* A frame that is not delivered spends no buffer. */
static enum reason deliver(struct chip *chip, struct delivery *delivery, picos_t ready)
{
    struct raw_receive_queue *queue = choose_queue(chip->ethernet, delivery);

    if (!queue)
        return discard(chip, QED_DISCARD_NOT_ACTIVE, REASON_ETHERNET_INACTIVE);
    if (delivery->completion.length > MAX_FRAME_BUFFERS * queue->attrs.buffer_bytes)
        return discard(chip, QED_DISCARD_TOO_BIG, REASON_FRAME_TOO_LONG);
    check_checksums(delivery->bytes, &delivery->completion);

    const struct buffer_cursor before = queue->buffers;
    const enum reason reason = fill_buffers(chip, queue, delivery, ready);

    if (!reason)
        return REASON_NONE;
    queue->buffers = before;
    return discard(chip, QED_DISCARD_NO_BUFFER, reason);
}

enum reason ethernet_receive(struct chip *chip, const struct frame *frame, picos_t ready)
{
    const struct vport *vport = &chip->ethernet->vport;
    struct delivery delivery;
    const struct inet_headers *headers = &delivery.completion.headers;

    if (frame->length < ETHERNET_LENGTH)
        return REASON_TRUNCATED;
    if (!vport->receiving)
        return discard(chip, QED_DISCARD_NOT_ACTIVE, REASON_ETHERNET_INACTIVE);
    if (frame->length > MIN(vport->mtu + ETHERNET_LENGTH + 2U * VLAN_LENGTH, sizeof delivery.bytes))
        return discard(chip, QED_DISCARD_TOO_BIG, REASON_FRAME_TOO_LONG);
    take_frame(&delivery, frame, vport->strip_vlan);
    if (!passes_filters(chip->ethernet, delivery.bytes, delivery.vlan))
        return REASON_FILTERED;
    if (vport->drop_expired && headers->version && !headers->hop_limit)
        return discard(chip, QED_DISCARD_TTL_0, REASON_HOP_LIMIT_ZERO);

    const enum reason reason = deliver(chip, &delivery, ready);

    if (!reason)
        qed_eth_count_received(chip->function, vport->statistics, mac_kind_of(frame->bytes), frame->length);
    return reason;
}
