#include "base/bytes.h"
#include "base/util.h"
#include "hostif/qed/eth_layout.h"
#include "hostif/qed/ramrods.h"

#define SMALLEST_BUFFER 64U
#define LARGEST_RSS_LOG 7U

static uint8_t accept_of(uint32_t mode, uint32_t drop, uint32_t all)
{
    if (mode & drop)
        return ACCEPT_NONE;
    return mode & all ? ACCEPT_ALL : ACCEPT_MATCHING;
}

static void decode_rx_mode(uint32_t mode, struct vport *vport)
{
    vport->accept[MAC_UNICAST] = accept_of(mode, QED_RX_DROP_UNICAST, QED_RX_ALL_UNICAST);
    vport->accept[MAC_MULTICAST] = accept_of(mode, QED_RX_DROP_MULTICAST, QED_RX_ALL_MULTICAST);
    vport->accept[MAC_BROADCAST] = mode & QED_RX_BROADCAST ? ACCEPT_ALL : ACCEPT_NONE;
}

void qed_decode_vport_start(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct vport *vport = &command->vport.values;

    vport->mtu = (uint16_t)verdict_range(verdict, load_le16(data + QED_VPORT_MTU), 1, UINT16_MAX, "MTU");
    vport->statistics = data[QED_VPORT_ID];
    vport->drop_expired = data[QED_VPORT_DROP_TTL_0];
    vport->strip_vlan = data[QED_VPORT_STRIP_VLAN];
    decode_rx_mode(load_le16(data + QED_VPORT_RX_MODE), vport);
}

static uint32_t field_if(uint8_t flag, enum vport_field field)
{
    return flag ? field : 0;
}

static void decode_rss(const uint8_t *data, struct vport_change *change, struct verdict *verdict)
{
    static const uint8_t kinds[] = {RSS_IPV4, RSS_IPV6, RSS_TCP_IPV4, RSS_TCP_IPV6, RSS_UDP_IPV4, RSS_UDP_IPV6};
    struct vport *vport = &change->values;
    const uint32_t log = verdict_range(verdict, data[QED_UPDATE_RSS_TABLE_LOG], 0, LARGEST_RSS_LOG, "RSS table size");

    change->fields |= VPORT_RSS | field_if(data[QED_UPDATE_SET_RSS_KINDS], VPORT_RSS_KINDS) |
                      field_if(data[QED_UPDATE_SET_RSS_KEY], VPORT_RSS_KEY) |
                      field_if(data[QED_UPDATE_SET_RSS_TABLE], VPORT_RSS_TABLE);
    vport->rss = data[QED_UPDATE_RSS];
    for (unsigned bit = 0; bit < ARRAY_SIZE(kinds); bit++)
        vport->rss_kinds |= (uint8_t)((data[QED_UPDATE_RSS_KINDS] >> bit & 1) << kinds[bit]);
    memcpy(vport->rss_key, data + QED_UPDATE_RSS_KEY, sizeof vport->rss_key);
    memcpy(vport->rss_table.queues, data + QED_UPDATE_RSS_TABLE, sizeof vport->rss_table.queues);
    vport->rss_table.index_mask = (uint8_t)(BIT(log) - 1);
}

void qed_decode_vport_update(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct vport *vport = &command->vport.values;

    command->vport.fields = field_if(data[QED_UPDATE_SET_MTU], VPORT_MTU) |
                            field_if(data[QED_UPDATE_SET_RX_MODE], VPORT_ACCEPT) |
                            field_if(data[QED_UPDATE_SET_BINS], VPORT_MULTICAST_BINS) |
                            field_if(data[QED_UPDATE_SET_RX_ACTIVE], VPORT_RECEIVING) |
                            field_if(data[QED_UPDATE_SET_STRIP_VLAN], VPORT_STRIP_VLAN) |
                            field_if(data[QED_UPDATE_SET_ANY_VLAN], VPORT_ANY_VLAN);
    vport->mtu = load_le16(data + QED_UPDATE_MTU);
    decode_rx_mode(load_le16(data + QED_UPDATE_RX_MODE), vport);
    memcpy(vport->multicast_bins, data + QED_UPDATE_BINS, sizeof vport->multicast_bins);
    vport->receiving = data[QED_UPDATE_RX_ACTIVE];
    vport->strip_vlan = data[QED_UPDATE_STRIP_VLAN];
    vport->any_vlan = data[QED_UPDATE_ANY_VLAN];
    if (data[QED_UPDATE_SET_RSS])
        decode_rss(data, &command->vport, verdict);
}

/* Filters on a tunnel's inner headers are accepted, and have no effect. */
static void decode_filter(const uint8_t *data, struct filter_changes *changes, struct verdict *verdict)
{
    const uint32_t kind = verdict_range(verdict, data[QED_FILTER_TYPE], 1, QED_FILTER_LAST_TYPE, "filter type");
    struct filter *filter = &changes->filters[changes->count];

    if (kind > FILTER_PAIR)
        return;
    filter->kind = (uint16_t)kind;
    if (kind != FILTER_MAC)
        filter->vlan = load_le16(data + QED_FILTER_VLAN) & VLAN_ID_MASK;
    for (unsigned i = 0; kind != FILTER_VLAN && i < MAC_LENGTH; i++)
        filter->mac[i] = data[QED_FILTER_MAC + MAC_LENGTH - 1 - i];
    changes->actions[changes->count++] =
        (uint8_t)verdict_range(verdict, data[QED_FILTER_ACTION], FILTER_REMOVE, FILTER_REMOVE_KIND, "filter action");
}

void qed_decode_filters(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    const size_t count = verdict_range(verdict, data[QED_FILTERS_COUNT], 0, MAX_FILTER_CHANGES, "filter count");

    for (size_t i = 0; data[QED_FILTERS_FOR_RX] && i < count; i++)
        decode_filter(data + QED_FILTERS_FIRST + i * QED_FILTER_BYTES, &command->filters, verdict);
}

static uint8_t decode_rx_queue(const uint8_t *data, struct verdict *verdict)
{
    return (uint8_t)verdict_range(verdict, load_le16(data + QED_ETH_RX_QUEUE), 0, QED_ETH_QUEUES - 1, "queue");
}

void qed_decode_eth_rx_start(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct raw_queue_attrs *queue = &command->raw;

    queue->producers = decode_rx_queue(data, verdict);
    queue->ring.ring =
        qed_decode_ring(data + QED_ETH_RX_CQE_PAGE_LIST, load_le16(data + QED_ETH_RX_CQE_PAGES), verdict);
    qed_decode_status_index(&queue->ring, load_le16(data + QED_ETH_RX_STATUS_BLOCK), data[QED_ETH_RX_STATUS_SLOT],
                            verdict);
    queue->first_buffer_page = load_le64(data + QED_ETH_RX_FIRST_BD_PAGE);
    queue->buffer_bytes = (uint16_t)verdict_range(verdict, load_le16(data + QED_ETH_RX_BUFFER_BYTES), SMALLEST_BUFFER,
                                                  UINT16_MAX, "buffer size");
    queue->is_default = data[QED_ETH_RX_IS_DEFAULT];
}

void qed_decode_eth_rx_change(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct raw_queue_attrs *queue = &command->raw;

    queue->producers = decode_rx_queue(data, verdict);
    queue->is_default = data[QED_ETH_RX_MAKE_DEFAULT];
    queue->answer_in_ring = data[QED_ETH_RX_ANSWER_IN_CQE];
    queue->answer_in_events = data[QED_ETH_RX_ANSWER_IN_EVENT];
}

void qed_decode_eth_tx_start(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct raw_queue_attrs *queue = &command->raw;

    queue->ring.ring = qed_decode_ring(data + QED_ETH_TX_PAGE_LIST, load_le16(data + QED_ETH_TX_PAGES), verdict);
    qed_decode_status_index(&queue->ring, load_le16(data + QED_ETH_TX_STATUS_BLOCK), data[QED_ETH_TX_STATUS_SLOT],
                            verdict);
    queue->statistics = data[QED_ETH_TX_STATISTICS];
}
