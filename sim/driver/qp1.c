#include "driver/qp1.h"

#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/util.h"
#include "driver/address.h"
#include "fabric/address.h"
#include "hostif/qed/ll2_layout.h"
#include "wire/framing.h"

#define QP1_CID (COMMAND_RING_CID + 1)
#define QP1_QPN 1U

/* Of status block 0, after the event ring's. */
#define RECEIVE_SLOT 1
#define SEND_SLOT    2

/* Each ring is one page of BDs, and each BD keeps its buffer. The receive page's last BD links to its first. */
#define RECEIVE_BUFFERS (QED_BDS_PER_PAGE - 1U)
#define BUFFER_BYTES    384U
#define MAX_WAITING     65536U

#define LOWEST_UDP_PORT 0xc000U
#define IPV4_SOURCE     12

struct waiting_mad {
    struct qp1_address to;
    uint8_t mad[QP1_MAD_BYTES];
};

struct qp1 {
    struct qp1_client *client; /* NULL unless both queues run */
    struct dma receive_bds, receive_buffers, send_buffers;
    struct ring cqes, send_bds;
    struct fifo waiting; /* for room in the transmit ring */
    uint32_t next_buffer;
    uint16_t buffers_posted, cqes_read, sends_posted;
    bool receives_run, sends_run;
    bool ran_late; /* the start that timed out has run */
};

static uint16_t status_index(const struct rnicsim_device *device, unsigned slot)
{
    return load_le16(device->vectors[0].status_block.bytes + (size_t)QED_STATUS_INDEX(slot));
}

/* ---- Sending ---- */

/* All but the IP checksum and the CRCs, which the lengths count. Returns how many bytes that is. */
static uint16_t write_frame(const struct waiting_mad *waiting, uint16_t psn, uint8_t *frame)
{
    struct pkt_desc desc = {.route = waiting->to.route,
                            .payload_length = QP1_MAD_BYTES,
                            .opcode = IB_OPCODE_UD_SEND_ONLY,
                            .pkey = DEFAULT_PKEY,
                            .dest_qp = waiting->to.qpn,
                            .psn = psn,
                            .qkey = QED_QP1_QKEY,
                            .src_qp = QP1_QPN};
    const struct pkt_layout layout = pkt_layout_of(&desc);

    desc.route.udp_src_port |= LOWEST_UDP_PORT;
    pkt_write_headers(&desc, &layout, frame);
    memcpy(frame + layout.payload_offset, waiting->mad, QP1_MAD_BYTES);
    if (desc.route.encap == ENCAP_ROCE_V2_IPV4)
        store_be16(frame + layout.network_offset + IPV4_CHECKSUM_OFFSET, 0);
    return (uint16_t)layout.icrc_offset;
}

static uint16_t flags_for(uint8_t encap)
{
    static const uint16_t flags[ENCAP_COUNT] = {[ENCAP_ROCE_V2_IPV4] = QED_BD_ROCE_V2 | QED_BD_IP_CHECKSUM,
                                                [ENCAP_ROCE_V2_IPV6] = QED_BD_ROCE_V2,
                                                [ENCAP_IB_LOCAL] = QEDX_BD_INFINIBAND,
                                                [ENCAP_IB_GLOBAL] = QEDX_BD_INFINIBAND};

    return (uint16_t)(flags[encap] | QED_BD_FIRST | field_put(1, QED_BD_COUNT));
}

static void post_send(struct rnicsim_device *device, const struct waiting_mad *waiting)
{
    struct qp1 *qp1 = device->qp1;
    const size_t slot = qp1->sends_posted % QED_BDS_PER_PAGE;
    const uint32_t destination = waiting->to.port_num == 1 ? QED_TO_NETWORK : QEDX_TO_SECOND_PORT;
    uint8_t *bd = qp1->send_bds.memory.bytes + slot * QED_BD_BYTES;

    host_spend(device->host, device->host->config.post);
    store_le64(bd + QED_BD_ADDRESS, qp1->send_buffers.address + slot * BUFFER_BYTES);
    store_le16(bd + QED_BD_LENGTH,
               write_frame(waiting, qp1->sends_posted++, qp1->send_buffers.bytes + slot * BUFFER_BYTES));
    store_le16(bd + QED_BD_FLAGS, flags_for(waiting->to.route.encap));
    store_le16(bd + QED_BD_DESTINATION, (uint16_t)field_put(destination, QED_BD_DESTINATION_CODE));
}

static void send_waiting(struct rnicsim_device *device)
{
    struct qp1 *qp1 = device->qp1;
    const uint16_t finished = status_index(device, SEND_SLOT), before = qp1->sends_posted;

    for (; qp1->waiting.count && (uint16_t)(qp1->sends_posted - finished) < QED_BDS_PER_PAGE; fifo_pop(&qp1->waiting))
        post_send(device, fifo_front(&qp1->waiting));
    if (qp1->sends_posted != before)
        host_bar_write(device->host, QED_DOORBELL_BAR, (uint64_t)QED_COMMAND_DOORBELL(QP1_CID), 4,
                       QED_COMMAND_DOORBELL_PARAMS | field_put(qp1->sends_posted, QED_DOORBELL_PRODUCER));
}

bool qp1_send(struct rnicsim_device *device, const struct qp1_address *to, const uint8_t mad[QP1_MAD_BYTES])
{
    if (device->qp1->waiting.count == MAX_WAITING)
        return false;

    struct waiting_mad *waiting = fifo_push(&device->qp1->waiting);

    waiting->to = *to;
    memcpy(waiting->mad, mad, QP1_MAD_BYTES);
    send_waiting(device);
    return true;
}

/* ---- Receiving ---- */

static void ipv4_as_gid(const uint8_t *address, uint8_t gid[16])
{
    store_be16(gid + IPV4_IN_GID - 2, UINT16_MAX);
    memcpy(gid + IPV4_IN_GID, address, 4);
}

static void read_network_header(const uint8_t *grh, struct pkt_route *route)
{
    if (route->encap == ENCAP_ROCE_V2_IPV4) {
        const uint8_t *ip = grh + GRH_LENGTH - IPV4_LENGTH;

        route->traffic_class = ip[1];
        route->hop_limit = ip[8];
        ipv4_as_gid(ip + IPV4_SOURCE, route->src_gid);
        ipv4_as_gid(ip + IPV4_SOURCE + 4, route->dst_gid);
    } else {
        route->traffic_class = (uint8_t)(load_be32(grh) >> 20);
        route->flow_label = load_be32(grh) & FLOW_LABEL_MASK;
        route->hop_limit = grh[7];
        memcpy(route->src_gid, grh + 8, sizeof route->src_gid);
        memcpy(route->dst_gid, grh + 24, sizeof route->dst_gid);
    }
}

static struct qp1_address sender_of(const struct host *host, const uint8_t *cqe, const uint8_t *grh)
{
    const struct endpoint self = {host->site.host, cqe[QEDX_LL2_CQE_PORT]};
    struct qp1_address from = {.route = {.encap = cqe[QEDX_LL2_CQE_ENCAP],
                                         .service_level = cqe[QEDX_LL2_CQE_SERVICE_LEVEL],
                                         .has_vlan = load_le16(cqe + QED_LL2_CQE_PARSE_FLAGS) & QED_LL2_HAS_VLAN,
                                         .vlan_tci = load_le16(cqe + QED_LL2_CQE_VLAN)},
                               .qpn = load_le32(cqe + QED_LL2_CQE_SOURCE_QP),
                               .port_num = (uint8_t)(self.port + 1)};

    read_network_header(grh, &from.route);
    if (encap_is_infiniband(from.route.encap)) {
        from.route.src_lid = load_le16(cqe + QED_LL2_CQE_MAC_LOW);
        from.route.dst_lid = endpoint_lid(self);
    } else {
        store_be32(from.route.src_mac, load_le32(cqe + QED_LL2_CQE_MAC_HIGH));
        store_be16(from.route.src_mac + 4, load_le16(cqe + QED_LL2_CQE_MAC_LOW));
        endpoint_mac(self, from.route.dst_mac);
    }
    return from;
}

/* A CQE or a MAD whose write was lost must not be taken for the one of a lap before, so both are wiped. */
static void take_receive(struct rnicsim_device *device, struct qp1 *qp1)
{
    uint8_t *cqe = qp1->cqes.memory.bytes + qp1->cqes_read++ * (size_t)QED_LL2_CQE_BYTES % qp1->cqes.size;
    uint8_t *buffer = qp1->receive_buffers.bytes + (size_t)qp1->next_buffer * BUFFER_BYTES;

    host_spend(device->host, device->host->config.poll);
    if (cqe[QED_LL2_CQE_TYPE] == QED_LL2_CQE_OF_QP1) {
        const struct qp1_address from = sender_of(device->host, cqe, buffer);

        qp1->client->receive(qp1->client, &from, buffer + QED_LL2_GRH_BYTES,
                             load_le16(cqe + QED_LL2_CQE_LENGTH) - QED_LL2_GRH_BYTES);
    }
    memset(cqe, 0, QED_LL2_CQE_BYTES);
    memset(buffer, 0, BUFFER_BYTES);
    qp1->next_buffer = (qp1->next_buffer + 1) % RECEIVE_BUFFERS;
    if (qp1->buffers_posted++ % QED_BDS_PER_PAGE == RECEIVE_BUFFERS)
        qp1->buffers_posted++;
}

static void announce_buffers(struct rnicsim_device *device)
{
    const struct qp1 *qp1 = device->qp1;
    const uint32_t cqes = (uint16_t)(qp1->cqes_read + RECEIVE_BUFFERS);

    host_bar_write(device->host, QED_REGISTER_BAR, QED_BAR0_LL2_PRODUCERS(0), 4, cqes << 16 | qp1->buffers_posted);
}

void qp1_serve(struct rnicsim_device *device)
{
    struct qp1 *qp1 = device->qp1;

    if (!qp1 || !qp1->client)
        return;

    const uint16_t written = status_index(device, RECEIVE_SLOT), before = qp1->cqes_read;

    while (qp1->cqes_read != written)
        take_receive(device, qp1);
    if (written != before)
        announce_buffers(device);
    send_waiting(device);
}

/* ---- Starting and stopping ---- */

static void free_memory(struct host *host, struct qp1 *qp1)
{
    dma_free(host, &qp1->receive_bds);
    dma_free(host, &qp1->receive_buffers);
    dma_free(host, &qp1->send_buffers);
    ring_free(host, &qp1->cqes);
    ring_free(host, &qp1->send_bds);
}

static void describe_buffers(struct qp1 *qp1)
{
    uint8_t *bd = qp1->receive_bds.bytes;

    for (size_t i = 0; i < RECEIVE_BUFFERS; i++, bd += QED_BD_BYTES) {
        store_le64(bd + QED_BD_ADDRESS, qp1->receive_buffers.address + i * BUFFER_BYTES);
        store_le16(bd + QED_BD_LENGTH, QED_LL2_GRH_BYTES + QP1_MAD_BYTES);
    }
    store_le64(bd + QED_BD_ADDRESS, qp1->receive_bds.address);
}

static int allocate(struct rnicsim_device *device)
{
    const uint64_t buffer_bytes = (uint64_t)QED_BDS_PER_PAGE * BUFFER_BYTES;
    struct host *host = device->host;
    struct qp1 *qp1 = must_calloc(1, sizeof *qp1);

    if (dma_alloc(host, HOST_PAGE_SIZE, "QP 1 receive queue", &qp1->receive_bds) ||
        dma_alloc(host, buffer_bytes, "QP 1 receive buffer", &qp1->receive_buffers) ||
        dma_alloc(host, buffer_bytes, "QP 1 send buffer", &qp1->send_buffers) ||
        ring_alloc(host, QED_BDS_PER_PAGE * QED_LL2_CQE_BYTES, "QP 1 completion queue", &qp1->cqes) ||
        ring_alloc(host, HOST_PAGE_SIZE, "QP 1 send queue", &qp1->send_bds)) {
        free_memory(host, qp1);
        free(qp1);
        return -ENOMEM;
    }
    describe_buffers(qp1);
    qp1->waiting = FIFO_OF(struct waiting_mad);
    qp1->buffers_posted = RECEIVE_BUFFERS;
    device->qp1 = qp1;
    return 0;
}

static int start_queue(struct rnicsim_device *device, struct ramrod *ramrod, bool *runs)
{
    const int error = *runs ? 0 : device_command_once(device, ramrod, &device->qp1->ran_late);

    *runs = !error;
    return error;
}

static int start_receives(struct rnicsim_device *device, struct qp1 *qp1)
{
    uint8_t data[QED_LL2_RX_START_BYTES] = {
        [QED_LL2_RX_STATUS_SLOT] = RECEIVE_SLOT, [QED_LL2_RX_IS_QP1] = 1, [QED_LL2_RX_ZERO_PRODUCERS] = 1};

    store_le64(data + QED_LL2_RX_FIRST_BD_PAGE, qp1->receive_bds.address);
    store_le64(data + QED_LL2_RX_CQE_PAGE_LIST, qp1->cqes.page_list.address);
    store_le16(data + QED_LL2_RX_CQE_PAGES, ring_pages(&qp1->cqes));
    return start_queue(device, &RAMROD(QED_PROTOCOL_CORE, QED_LL2_RX_START, QP1_CID, data), &qp1->receives_run);
}

static int start_sends(struct rnicsim_device *device, struct qp1 *qp1)
{
    uint8_t data[QED_LL2_TX_START_BYTES] = {[QED_LL2_TX_STATUS_SLOT] = SEND_SLOT, [QED_LL2_TX_IS_QP1] = 1};

    store_le64(data + QED_LL2_TX_PAGE_LIST, qp1->send_bds.page_list.address);
    store_le16(data + QED_LL2_TX_PAGES, ring_pages(&qp1->send_bds));
    return start_queue(device, &RAMROD(QED_PROTOCOL_CORE, QED_LL2_TX_START, QP1_CID, data), &qp1->sends_run);
}

int qp1_open(struct rnicsim_device *device, struct qp1_client *client)
{
    int error = device->qp1 ? 0 : allocate(device);

    if (error || device->qp1->client)
        return error;
    if ((error = start_receives(device, device->qp1)) || (error = start_sends(device, device->qp1)))
        return error;
    device->qp1->client = client;
    host_bar_write(device->host, QED_REGISTER_BAR, QED_BAR0_GTT_BASE(QED_GTT_TSDM), 4, QED_GRC_TSDM >> 12);
    announce_buffers(device);
    return 0;
}

void qp1_detach(struct rnicsim_device *device)
{
    struct qp1_client *client = device->qp1 ? device->qp1->client : NULL;

    if (!client)
        return;
    device->qp1->client = NULL;
    client->detach(client);
}

static bool all_are_sent(void *subject)
{
    const struct rnicsim_device *device = subject;

    return !device->qp1->waiting.count && status_index(device, SEND_SLOT) == device->qp1->sends_posted;
}

int qp1_stop(struct rnicsim_device *device)
{
    struct ramrod stop_sends = {.protocol = QED_PROTOCOL_CORE, .opcode = QED_LL2_TX_STOP, .cid = QP1_CID};
    struct ramrod stop_receives = {.protocol = QED_PROTOCOL_CORE, .opcode = QED_LL2_RX_STOP, .cid = QP1_CID};

    if (!device->qp1)
        return 0;
    /* The last ids' farewells still leave. */
    (void)waiter_sleep(&device->waiter, all_are_sent, device, waiter_deadline(&device->waiter, COMMAND_PATIENCE));
    qp1_detach(device);

    const int error = device_command(device, &stop_sends);

    return error ? error : device_command(device, &stop_receives);
}

void qp1_free_memory(struct rnicsim_device *device)
{
    if (device->qp1)
        free_memory(device->host, device->qp1);
}

void qp1_release(struct rnicsim_device *device)
{
    qp1_detach(device);
    if (device->qp1)
        fifo_release(&device->qp1->waiting);
    free(device->qp1);
}
