/* One frame is on chip at a time. It joins the requests when it has been read, and the next is fetched when the builder
 * has taken it, so QP 1 and the other QPs cannot starve each other. */
#include <stdlib.h>

#include "base/bytes.h"
#include "hostif/qed/ll2.h"
#include "queue/qp1.h"
#include "wire/builder.h"
#include "wire/layout.h"

#define LRH_NEXT_HEADER 3U

struct qp1_send_queue {
    struct notify_ring_attrs attrs;
    struct ring ring;
    struct timer fetched_timer;
    struct outbound_packet packet; /* being read; it has no frame if it is not to be sent */
    uint64_t round;
    uint32_t cid;
    uint16_t posted, fetched;
    bool busy;
};

static void describe_infiniband(const uint8_t *bytes, struct pkt_desc *desc)
{
    desc->route.encap = (bytes[1] & LRH_NEXT_HEADER) == LRH_NEXT_GRH ? ENCAP_IB_GLOBAL : ENCAP_IB_LOCAL;
    desc->route.dst_lid = load_be16(bytes + 2);
    desc->route.src_lid = load_be16(bytes + 6);
    desc->add_icrc = true;
}

static void describe_ethernet(const uint8_t *bytes, bool add_ip_checksum, struct pkt_desc *desc)
{
    struct pkt_route *route = &desc->route;

    memcpy(route->dst_mac, bytes, sizeof route->dst_mac);
    memcpy(route->src_mac, bytes + sizeof route->dst_mac, sizeof route->src_mac);
    route->has_vlan = load_be16(bytes + ETHERNET_LENGTH - 2) == ETHERTYPE_OF_VLAN;

    const uint16_t type = load_be16(bytes + ETHERNET_LENGTH - 2 + (route->has_vlan ? VLAN_LENGTH : 0));

    if (type != ETHERTYPE_OF_IPV4)
        route->encap = type == ETHERTYPE_OF_IPV6 ? ENCAP_ROCE_V2_IPV6 : ENCAP_ROCE_V1;
    desc->add_ip_checksum = add_ip_checksum && type == ETHERTYPE_OF_IPV4;
    desc->add_icrc = type == ETHERTYPE_OF_IPV4 || type == ETHERTYPE_OF_IPV6 || type == ETHERTYPE_OF_ROCE_V1;
}

static void prepare_packet(struct chip *chip, struct qp1_send_queue *queue, const struct buffer_descriptor *first,
                           const uint8_t *bytes, uint32_t length)
{
    struct outbound_packet *packet = &queue->packet;

    *packet = (struct outbound_packet){.desc = {.raw = true, .payload_length = (uint16_t)length},
                                       .tag.round = queue->round,
                                       .frame = frame_alloc(chip->site.frames, length),
                                       .port = first->port,
                                       .loops_back = first->loops_back};
    memcpy(frame_payload_room(packet->frame), bytes, length);
    if (first->infiniband)
        describe_infiniband(bytes, &packet->desc);
    else
        describe_ethernet(bytes, first->add_ip_checksum, &packet->desc);
    packet->length = pkt_frame_length(&packet->desc);
}

/* Moves on even if the BD cannot be read. */
static bool take_bd(struct chip *chip, struct qp1_send_queue *queue, struct buffer_descriptor *bd, picos_t *ready)
{
    uint8_t bytes[QED_BD_BYTES] = {0};
    uint64_t address;
    const bool read = ring_address(&queue->ring, chip->pcie, &address, ready) &&
                      pcie_read(chip->pcie, address, bytes, sizeof bytes, DMA_WQE, ready);

    *bd = qed_decode_bd(bytes);
    ring_seek(&queue->ring, chip->pcie, queue->ring.position + sizeof bytes, chip_now(chip));
    queue->fetched++;
    return read;
}

/* Uses up at least one BD. Returns what the driver did wrong, or NULL. */
static const char *fetch_frame(struct chip *chip, struct qp1_send_queue *queue, picos_t *ready)
{
    const uint16_t waiting = (uint16_t)(queue->posted - queue->fetched);
    struct buffer_descriptor first, bd;
    uint8_t bytes[MAX_PATH_MTU];
    uint32_t length = 0;
    bool whole = take_bd(chip, queue, &first, ready);

    if (!whole)
        return NULL;
    if (!first.count || first.count > waiting)
        return first.count ? "counts more BDs than have been posted" : "does not begin a frame";
    bd = first;
    for (unsigned i = 0; i < first.count; i++) {
        if (i && !take_bd(chip, queue, &bd, ready))
            whole = false;
        whole = whole && length + bd.length <= sizeof bytes &&
                pcie_read(chip->pcie, bd.address, bytes + length, bd.length, DMA_PAYLOAD, ready);
        length += bd.length;
    }
    if (length > sizeof bytes)
        return "begins a frame of more than 4096 bytes";
    if (whole && length < ETHERNET_LENGTH + VLAN_LENGTH)
        return "begins a frame of fewer than 18 bytes";
    if (whole && !first.discard)
        prepare_packet(chip, queue, &first, bytes, length);
    return NULL;
}

static void start_next(struct chip *chip, struct qp1_send_queue *queue)
{
    const uint16_t index = queue->fetched;
    picos_t ready = time_max(chip_now(chip), chip_room_at(chip));

    queue->busy = queue->posted != queue->fetched;
    if (!queue->busy)
        return;

    const char *mistake = fetch_frame(chip, queue, &ready);

    if (mistake)
        SITE_MISTAKE(&chip->site, REASON_BAD_WQE, "BD %u of QP 1's transmit queue %s", index, mistake);
    timer_start(&chip->timers, &queue->fetched_timer, ready + chip_cycles(chip, MAX(chip->send.packet_cycles, 1)));
}

static void finish_frame(struct chip *chip, struct qp1_send_queue *queue)
{
    qed_publish_index(chip->function, queue->attrs.status_block, queue->attrs.status_slot, queue->fetched,
                      chip_now(chip));
    start_next(chip, queue);
}

static void frame_fetched(void *owner, struct timer *timer)
{
    struct qp1_send_queue *queue = CONTAINER_OF(timer, struct qp1_send_queue, fetched_timer);
    struct chip *chip = owner;

    if (!queue->packet.frame) {
        finish_frame(chip, queue);
        return;
    }

    struct outbound_packet *packet = outbox_reserve(&chip->requests);

    *packet = queue->packet;
    packet->ready = chip_now(chip) + 1;
    queue->packet.frame = NULL;
    outbox_commit(&chip->requests, packet);
}

bool qp1_claim_packet(struct chip *chip, const struct packet_tag *tag)
{
    struct qp1_send_queue *queue = chip->qp1_sends;

    if (!queue || queue->round != tag->round)
        return false;
    finish_frame(chip, queue);
    return true;
}

void qp1_ring_doorbell(struct chip *chip, const struct doorbell *doorbell)
{
    struct qp1_send_queue *queue = chip->qp1_sends;

    if (!queue || queue->cid != doorbell->id)
        return; /* Ethernet and other LL2 queues are not modelled */

    const uint16_t waiting = (uint16_t)(doorbell->count - queue->fetched);

    if (waiting > ring_bytes(&queue->attrs.ring) / QED_BD_BYTES ||
        waiting < (uint16_t)(queue->posted - queue->fetched)) {
        SITE_MISTAKE(&chip->site, REASON_DOORBELL_PAST_END, "QP 1's doorbell counts %u BDs, after %u, with %u fetched",
                     doorbell->count, queue->posted, queue->fetched);
        return;
    }
    queue->posted = (uint16_t)doorbell->count;
    if (!queue->busy)
        start_next(chip, queue);
}

enum reason qp1_start_sending(struct chip *chip, uint32_t cid, const struct qp1_queue_attrs *attrs)
{
    if (chip->qp1_sends)
        return REASON_OBJECT_EXISTS;

    struct qp1_send_queue *queue = chip->qp1_sends = must_calloc(1, sizeof *queue);

    *queue = (struct qp1_send_queue){
        .attrs = attrs->ring, .fetched_timer.fire = frame_fetched, .round = ++chip->last_round, .cid = cid};
    ring_init(&queue->ring, chip->pcie, &attrs->ring.ring, chip_now(chip));
    return REASON_NONE;
}

void qp1_forget_sends(struct chip *chip)
{
    struct qp1_send_queue *queue = chip->qp1_sends;

    if (!queue)
        return;
    timer_stop(&chip->timers, &queue->fetched_timer);
    if (queue->packet.frame)
        frame_release(queue->packet.frame);
    free(queue);
    chip->qp1_sends = NULL;
}

void qp1_stop_sending(struct chip *chip, uint32_t cid)
{
    if (chip->qp1_sends && chip->qp1_sends->cid == cid)
        qp1_forget_sends(chip);
}
