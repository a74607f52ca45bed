#include "hostif/qed/ll2.h"

#include "base/bytes.h"
#include "hostif/qed/function_state.h"
#include "hostif/qed/ramrods.h"
#include "wire/layout.h"

void qed_decode_ll2_rx_start(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct raw_queue_attrs *queue = &command->raw;

    if (!data[QED_LL2_RX_IS_QP1]) {
        command->op = COMMAND_IGNORED;
        return;
    }
    queue->ring.ring =
        qed_decode_ring(data + QED_LL2_RX_CQE_PAGE_LIST, load_le16(data + QED_LL2_RX_CQE_PAGES), verdict);
    qed_decode_status_index(&queue->ring, load_le16(data + QED_LL2_RX_STATUS_BLOCK), data[QED_LL2_RX_STATUS_SLOT],
                            verdict);
    queue->first_buffer_page = load_le64(data + QED_LL2_RX_FIRST_BD_PAGE);
    queue->producers = (uint8_t)verdict_range(verdict, data[QED_LL2_RX_QUEUE], 0, QED_LL2_QUEUES - 1, "queue");
    queue->zero_producers = data[QED_LL2_RX_ZERO_PRODUCERS];
}

void qed_decode_ll2_tx_start(const uint8_t *data, struct command *command, struct verdict *verdict)
{
    struct notify_ring_attrs *ring = &command->raw.ring;

    if (!data[QED_LL2_TX_IS_QP1]) {
        command->op = COMMAND_IGNORED;
        return;
    }
    ring->ring = qed_decode_ring(data + QED_LL2_TX_PAGE_LIST, load_le16(data + QED_LL2_TX_PAGES), verdict);
    qed_decode_status_index(ring, load_le16(data + QED_LL2_TX_STATUS_BLOCK), data[QED_LL2_TX_STATUS_SLOT], verdict);
}

struct buffer_descriptor qed_decode_bd(const uint8_t bytes[QED_BD_BYTES])
{
    const uint16_t flags = load_le16(bytes + QED_BD_FLAGS);
    const uint32_t destination = field_get(load_le16(bytes + QED_BD_DESTINATION), QED_BD_DESTINATION_CODE);

    return (struct buffer_descriptor){
        .address = load_le64(bytes + QED_BD_ADDRESS),
        .length = load_le16(bytes + QED_BD_LENGTH),
        .count = (uint8_t)(flags & QED_BD_FIRST ? field_get(flags, QED_BD_COUNT) : 0),
        .port = destination == QEDX_TO_SECOND_PORT,
        .infiniband = flags & QEDX_BD_INFINIBAND,
        .add_ip_checksum = flags & QED_BD_IP_CHECKSUM,
        .loops_back = destination == QED_TO_LOOPBACK,
        .discard = destination == QED_TO_NOWHERE,
    };
}

void qed_encode_ll2_cqe(const struct pkt_desc *packet, uint8_t port, uint32_t length, uint8_t cqe[QED_LL2_CQE_BYTES])
{
    const struct pkt_route *route = &packet->route;

    memset(cqe, 0, QED_LL2_CQE_BYTES);
    cqe[QED_LL2_CQE_TYPE] = QED_LL2_CQE_OF_QP1;
    store_le16(cqe + QED_LL2_CQE_PARSE_FLAGS, route->has_vlan ? QED_LL2_HAS_VLAN : 0);
    store_le16(cqe + QED_LL2_CQE_LENGTH, (uint16_t)length);
    store_le16(cqe + QED_LL2_CQE_VLAN, route->vlan_tci);
    store_le32(cqe + QED_LL2_CQE_MAC_HIGH, load_be32(route->src_mac));
    store_le16(cqe + QED_LL2_CQE_MAC_LOW,
               encap_is_infiniband(route->encap) ? route->src_lid : load_be16(route->src_mac + 4));
    store_le32(cqe + QED_LL2_CQE_SOURCE_QP, packet->src_qp);
    cqe[QEDX_LL2_CQE_PORT] = port;
    cqe[QEDX_LL2_CQE_ENCAP] = route->encap;
    cqe[QEDX_LL2_CQE_SERVICE_LEVEL] = route->service_level;
}

struct ll2_producers qed_ll2_producers(const struct qed_function *function, uint8_t queue)
{
    return qed_decode_producers(qed_grc_read(function, QED_GRC_LL2_PRODUCERS(queue)));
}

void qed_ll2_zero_producers(struct qed_function *function, uint8_t queue)
{
    qed_grc_store(function, QED_GRC_LL2_PRODUCERS(queue), 0);
}
