/* Each queue has one frame on chip at a time. It joins the requests when it has been read, and the next is fetched when
 * the builder has taken it, so these queues and the QPs cannot starve each other. Segments take such turns too. */
#include "queue/raw_send.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "hostif/qed/eth.h"
#include "queue/ring.h"
#include "wire/builder.h"
#include "wire/layout.h"

#define LRH_NEXT_HEADER 3U

struct raw_send_queue {
    struct raw_send_queue *next;
    enum raw_client client;
    struct raw_queue_attrs attrs;
    struct ring ring;
    struct timer fetched_timer;
    struct buffer_descriptor first; /* of the frame on chip */
    struct offload_job job;         /* done if nothing more of that frame is to be sent */
    uint8_t *bytes;
    uint32_t capacity;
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

static void describe_macs(const uint8_t *bytes, struct pkt_route *route)
{
    memcpy(route->dst_mac, bytes, sizeof route->dst_mac);
    memcpy(route->src_mac, bytes + sizeof route->dst_mac, sizeof route->src_mac);
}

static void describe_roce(const uint8_t *bytes, bool add_ip_checksum, struct pkt_desc *desc)
{
    struct pkt_route *route = &desc->route;

    describe_macs(bytes, route);
    route->has_vlan = load_be16(bytes + ETHERNET_LENGTH - 2) == ETHERTYPE_OF_VLAN;

    const uint16_t type = load_be16(bytes + ETHERNET_LENGTH - 2 + (route->has_vlan ? VLAN_LENGTH : 0));

    if (type != ETHERTYPE_OF_IPV4)
        route->encap = type == ETHERTYPE_OF_IPV6 ? ENCAP_ROCE_V2_IPV6 : ENCAP_ROCE_V1;
    desc->add_ip_checksum = add_ip_checksum && type == ETHERTYPE_OF_IPV4;
    desc->add_icrc = type == ETHERTYPE_OF_IPV4 || type == ETHERTYPE_OF_IPV6 || type == ETHERTYPE_OF_ROCE_V1;
}

static void send_next_packet(struct chip *chip, struct raw_send_queue *queue, uint32_t length)
{
    const struct buffer_descriptor *first = &queue->first;
    struct outbound_packet *packet = outbox_reserve(&chip->requests);

    *packet = (struct outbound_packet){.desc = {.raw = true, .payload_length = (uint16_t)length},
                                       .tag.round = queue->round,
                                       .frame = frame_alloc(chip->site.frames, length),
                                       .ready = chip_now(chip) + 1,
                                       .port = first->port,
                                       .loops_back = first->loops_back,
                                       .from_qp1 = queue->client == RAW_QP1};

    uint8_t *bytes = frame_payload_room(packet->frame);

    offload_write_next(&queue->job, bytes);
    if (queue->client == RAW_ETHERNET) {
        describe_macs(bytes, &packet->desc.route);
        qed_eth_count_sent(chip->function, queue->attrs.statistics, mac_kind_of(bytes), length);
    } else if (first->infiniband) {
        describe_infiniband(bytes, &packet->desc);
    } else {
        describe_roce(bytes, first->add_ip_checksum, &packet->desc);
    }
    packet->length = pkt_frame_length(&packet->desc);
    outbox_commit(&chip->requests, packet);
}

/* Moves on even if the BD cannot be read. `index` is its place in its frame. */
static bool take_bd(struct chip *chip, struct raw_send_queue *queue, unsigned index, struct buffer_descriptor *bd,
                    struct offloads *offloads, picos_t *ready)
{
    uint8_t bytes[QED_BD_BYTES] = {0};
    uint64_t address;
    const bool read = ring_address(&queue->ring, chip->pcie, &address, ready) &&
                      pcie_read(chip->pcie, address, bytes, sizeof bytes, DMA_WQE, ready);

    *bd = queue->client == RAW_QP1 ? qed_decode_bd(bytes) : qed_decode_eth_bd(bytes, index, offloads);
    ring_seek(&queue->ring, chip->pcie, queue->ring.position + sizeof bytes, chip_now(chip));
    queue->fetched++;
    return read;
}

static bool read_buffer(struct chip *chip, struct raw_send_queue *queue, const struct buffer_descriptor *bd,
                        uint32_t offset, picos_t *ready)
{
    queue->bytes = must_cover(queue->bytes, &queue->capacity, offset + bd->length, 1);
    return pcie_read(chip->pcie, bd->address, queue->bytes + offset, bd->length, DMA_PAYLOAD, ready);
}

static const char *begin_job(struct raw_send_queue *queue, const struct offloads *offloads, uint32_t length)
{
    if (queue->client == RAW_QP1 && length < ETHERNET_LENGTH + VLAN_LENGTH)
        return "begins a frame of fewer than 18 bytes";
    if (length < ETHERNET_LENGTH)
        return "begins a frame of fewer than 14 bytes";
    if (queue->first.discard)
        return NULL;
    if (!offload_begin(&queue->job, offloads, queue->bytes, length))
        return "asks for segments, but has no MSS or no TCP payload";
    if (offload_next_length(&queue->job) <= FRAME_MAX_PAYLOAD)
        return NULL;
    queue->job = (struct offload_job){0};
    return "begins a frame of more than 9216 bytes";
}

/* Uses up at least one BD. Returns what the driver did wrong, or NULL. */
static const char *fetch_frame(struct chip *chip, struct raw_send_queue *queue, picos_t *ready)
{
    const uint16_t waiting = (uint16_t)(queue->posted - queue->fetched);
    const uint32_t limit = queue->client == RAW_QP1 ? MAX_PATH_MTU : QED_ETH_MAX_SEGMENTED_BYTES;
    struct offloads offloads = {0};
    uint32_t length = 0;
    bool whole = take_bd(chip, queue, 0, &queue->first, &offloads, ready);
    struct buffer_descriptor bd = queue->first;

    if (!whole)
        return NULL;
    if (!bd.count || bd.count > waiting)
        return bd.count ? "counts more BDs than have been posted" : "does not begin a frame";
    for (unsigned i = 0; i < queue->first.count; i++) {
        if (i && !take_bd(chip, queue, i, &bd, &offloads, ready))
            whole = false;
        whole = whole && length + bd.length <= limit && read_buffer(chip, queue, &bd, length, ready);
        length += bd.length;
    }
    if (length > limit)
        return queue->client == RAW_QP1 ? "begins a frame of more than 4096 bytes" : "begins a frame that is too long";
    return whole ? begin_job(queue, &offloads, length) : NULL;
}

static void wait_until(struct chip *chip, struct raw_send_queue *queue, picos_t ready)
{
    timer_start(&chip->timers, &queue->fetched_timer, ready + chip_cycles(chip, MAX(chip->send.packet_cycles, 1)));
}

static const char *owner_name(const struct raw_send_queue *queue)
{
    return queue->client == RAW_QP1 ? "QP 1's" : "an Ethernet";
}

static void start_next(struct chip *chip, struct raw_send_queue *queue)
{
    const uint16_t index = queue->fetched;
    picos_t ready = time_max(chip_now(chip), chip_room_at(chip));

    queue->busy = queue->posted != queue->fetched;
    if (!queue->busy)
        return;

    const char *mistake = fetch_frame(chip, queue, &ready);

    if (mistake)
        SITE_MISTAKE(&chip->site, REASON_BAD_WQE, "BD %u of %s transmit queue %s", index, owner_name(queue), mistake);
    wait_until(chip, queue, ready);
}

static void finish_frame(struct chip *chip, struct raw_send_queue *queue)
{
    const struct notify_ring_attrs *ring = &queue->attrs.ring;

    qed_publish_index(chip->function, ring->status_block, ring->status_slot, queue->fetched, chip_now(chip));
    start_next(chip, queue);
}

static void frame_fetched(void *owner, struct timer *timer)
{
    struct raw_send_queue *queue = CONTAINER_OF(timer, struct raw_send_queue, fetched_timer);
    const uint32_t length = offload_next_length(&queue->job);

    if (length)
        send_next_packet(owner, queue, length);
    else
        finish_frame(owner, queue);
}

bool raw_send_claim_packet(struct chip *chip, const struct packet_tag *tag)
{
    struct raw_send_queue *queue = chip->raw_sends;

    while (queue && queue->round != tag->round)
        queue = queue->next;
    if (!queue)
        return false;
    if (offload_next_length(&queue->job))
        wait_until(chip, queue, chip_now(chip));
    else
        finish_frame(chip, queue);
    return true;
}

/* The link that points to the cid's queue, or the null one at the end. */
static struct raw_send_queue **find_queue(struct chip *chip, uint32_t cid)
{
    struct raw_send_queue **link = &chip->raw_sends;

    while (*link && (*link)->cid != cid)
        link = &(*link)->next;
    return link;
}

void raw_send_ring_doorbell(struct chip *chip, const struct doorbell *doorbell)
{
    struct raw_send_queue *queue = *find_queue(chip, doorbell->id);

    if (!queue)
        return; /* LL2 queues other than QP 1's send nothing */

    const uint16_t waiting = (uint16_t)(doorbell->count - queue->fetched);

    if (waiting > ring_bytes(&queue->attrs.ring.ring) / QED_BD_BYTES ||
        waiting < (uint16_t)(queue->posted - queue->fetched)) {
        SITE_MISTAKE(&chip->site, REASON_DOORBELL_PAST_END, "%s doorbell counts %u BDs, after %u, with %u fetched",
                     owner_name(queue), doorbell->count, queue->posted, queue->fetched);
        return;
    }
    queue->posted = (uint16_t)doorbell->count;
    if (!queue->busy)
        start_next(chip, queue);
}

enum reason raw_send_start(struct chip *chip, enum raw_client client, uint32_t cid, const struct raw_queue_attrs *attrs)
{
    for (const struct raw_send_queue *other = chip->raw_sends; other; other = other->next) {
        if (other->cid == cid || (client == RAW_QP1 && other->client == RAW_QP1))
            return REASON_OBJECT_EXISTS;
    }

    struct raw_send_queue *queue = must_calloc(1, sizeof *queue);

    *queue = (struct raw_send_queue){.next = chip->raw_sends,
                                     .client = client,
                                     .attrs = *attrs,
                                     .fetched_timer.fire = frame_fetched,
                                     .round = ++chip->last_round,
                                     .cid = cid};
    chip->raw_sends = queue;
    ring_init(&queue->ring, chip->pcie, &attrs->ring.ring, chip_now(chip));
    return REASON_NONE;
}

static void remove_queue(struct chip *chip, struct raw_send_queue **link)
{
    struct raw_send_queue *queue = *link;

    *link = queue->next;
    timer_stop(&chip->timers, &queue->fetched_timer);
    free(queue->bytes);
    free(queue);
}

bool raw_send_stop(struct chip *chip, enum raw_client client, uint32_t cid)
{
    struct raw_send_queue **link = find_queue(chip, cid);

    if (!*link || (*link)->client != client)
        return false;
    remove_queue(chip, link);
    return true;
}

void raw_send_stop_all(struct chip *chip, enum raw_client client)
{
    for (struct raw_send_queue **link = &chip->raw_sends; *link;) {
        if ((*link)->client == client)
            remove_queue(chip, link);
        else
            link = &(*link)->next;
    }
}
