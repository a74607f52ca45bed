/* The Ethernet function, driven as Linux's qede does. Offsets are written as numbers, so that they check the layout's
 * names. Frames come back because they are addressed to their sender. */
#include <errno.h>

#include "api_fixture.h"
#include "base/rng.h"

#define ETHERNET 4
#define TX_CID   65537U
#define RX_CID   65538U
#define BUFFER   2048U
#define RX_SLOT  1 /* and the next, for the second queue */
#define TX_SLOT  3

#define ALL_HOSTS_BIN 212 /* of 01:00:5e:00:00:01, by the algorithm of qed_mcast_bin_from_mac() */

static const uint8_t own_mac[6] = {2, 0, 192, 0, 2, 1}, other_mac[6] = {2, 0, 192, 0, 2, 9};
static const uint8_t all_hosts[6] = {1, 0, 0x5e, 0, 0, 1}, all_nodes[6] = {0x33, 0x33, 0, 0, 0, 1};
static const uint8_t broadcast[6] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

struct port {
    struct bare bare;
    struct bare_ring cqes[2], sends;
    struct rnicsim_buffer bd_pages[2], frame, buffers;
    uint16_t sent;
};

static uint8_t *data_of(const struct port *port)
{
    return port->bare.data.bytes;
}

static void command(struct port *port, uint8_t opcode, uint32_t cid)
{
    CHECK_EQ(bare_command(&port->bare, ETHERNET, opcode, cid), 0);
}

static struct rnicsim_buffer allocate(const struct port *port, size_t size)
{
    struct rnicsim_buffer buffer;

    CHECK_EQ(rnicsim_dma_alloc(port->bare.raw, size, "buffer", &buffer), 0);
    return buffer;
}

static void post_buffers(const struct port *port, uint32_t queue, uint32_t bds, uint32_t cqes)
{
    CHECK_EQ(rnicsim_bar_write(port->bare.raw, 0, 0x111f8 + 4 * queue, 4, cqes << 16 | bds), 0);
}

static void set_rx_mode(struct port *port, uint16_t mode)
{
    data_of(port)[1] = data_of(port)[2] = data_of(port)[5] = 1;
    store_le16(data_of(port) + 48, mode);
    command(port, 2, 0);
}

static void change_filter(struct port *port, uint8_t type, uint8_t action, uint16_t vlan)
{
    uint8_t *data = data_of(port);

    data[0] = data[2] = 1;
    data[8] = type;
    data[10] = action;
    store_le16(data + 16, load_be16(own_mac + 4));
    store_le16(data + 18, load_be16(own_mac + 2));
    store_le16(data + 20, load_be16(own_mac));
    store_le16(data + 22, vlan);
    command(port, 8, 0);
}

/* BD n of the first page has buffer n % 8, and every BD of the second has buffer 7. */
static void start_receives(struct port *port, uint8_t queue)
{
    uint8_t *data = data_of(port);

    for (size_t page = 0; page < 2; page++) {
        for (size_t i = 0; i <= 510; i++)
            store_le64((uint8_t *)port->bd_pages[page].bytes + 8 * i,
                       i == 510 ? port->bd_pages[!page].addr : port->buffers.addr + BUFFER * (page ? 7 : i % 8));
    }
    port->cqes[queue] = bare_ring(&port->bare);
    store_le16(data, queue);
    store_le16(data + 2, 1);
    store_le16(data + 4, BUFFER);
    data[8] = (uint8_t)(RX_SLOT + queue);
    store_le64(data + 32, port->cqes[queue].list.addr);
    store_le64(data + 40, port->bd_pages[0].addr);
    command(port, 4, RX_CID + queue);
    post_buffers(port, queue, 100, 100);
}

static void open_port(struct port *port, uint16_t mtu)
{
    *port = (struct port){0};
    bare_open(&port->bare, NULL);
    port->sends = bare_ring(&port->bare);
    port->bd_pages[0] = allocate(port, 4096);
    port->bd_pages[1] = allocate(port, 4096);
    port->frame = allocate(port, 16384);
    port->buffers = allocate(port, (size_t)8 * BUFFER);
    CHECK_EQ(rnicsim_bar_write(port->bare.raw, 0, 0x200 + 4 * 4, 4, 0x1d00), 0);

    uint8_t *data = data_of(port);

    store_le16(data + 2, mtu);
    data[4] = data[5] = 1;
    data[6] = 0x09;
    command(port, 1, 0);
    start_receives(port, 0);
    data[2] = TX_SLOT;
    store_le16(data + 20, 1);
    store_le64(data + 32, port->sends.list.addr);
    command(port, 6, TX_CID);
    set_rx_mode(port, 0x20);
    change_filter(port, 1, 2, 0);
}

static void close_port(const struct port *port, size_t findings)
{
    CHECK_EQ(rnicsim_finding_count(port->bare.sim), findings);
    CHECK_EQ(rnicsim_destroy(port->bare.sim), 0);
}

static uint16_t slot(const struct port *port, unsigned number)
{
    return port->bare.function.events.produced[number];
}

static const uint8_t *last_cqe(const struct port *port, unsigned queue)
{
    return (const uint8_t *)port->cqes[queue].page.bytes + (size_t)32 * ((slot(port, RX_SLOT + queue) + 127U) % 128);
}

static uint64_t drops(const struct port *port, const char *name)
{
    return counter_of(port->bare.sim, 0, name);
}

static uint64_t statistic(const struct port *port, uint32_t address)
{
    uint64_t value = 0;

    CHECK_EQ(rnicsim_bar_write(port->bare.raw, 0, 0, 4, address / 4), 0);
    CHECK_EQ(rnicsim_bar_read(port->bare.raw, 0, 0x1000, 4, &value), 0);
    return value;
}

/* TCP from 66.9.149.187:2794 to 161.142.100.80:1766, with no checksums. */
static uint8_t *write_frame(const struct port *port, const uint8_t *mac, uint16_t length)
{
    static const uint8_t headers[42] = {0x08, 0,   0x45, [10] = 64, 6,    [14] = 66, 9,    149,  187,
                                        161,  142, 100,  80,        0x0a, 0xea,      0x06, 0xe6, [34] = 0x50};
    uint8_t *frame = port->frame.bytes;

    for (size_t i = 0; i < length; i++)
        frame[i] = (uint8_t)(i + i / 256);
    memcpy(frame, mac, 6);
    memcpy(frame + 6, mac, 6);
    memcpy(frame + 12, headers, sizeof headers);
    store_be16(frame + 16, (uint16_t)(length - 14));
    return frame;
}

static uint8_t *next_bd(struct port *port, uint32_t offset, uint16_t length)
{
    uint8_t *bd = memset((uint8_t *)port->sends.page.bytes + (size_t)16 * (port->sent++ % 256), 0, 16);

    store_le64(bd, port->frame.addr + offset);
    store_le16(bd + 8, length);
    return bd;
}

static void ring(const struct port *port)
{
    CHECK_EQ(rnicsim_bar_write(port->bare.raw, QED_DOORBELL_BAR, 4ULL * TX_CID, 4, (uint32_t)port->sent << 16), 0);
    CHECK_EQ(rnicsim_delay(port->bare.raw, 50 * RNICSIM_US), 0);
}

/* Headers and payload in a BD each, and an empty third. `number` is both the VLAN tag and the MSS. */
static void send(struct port *port, uint16_t length, uint8_t flags, uint16_t number)
{
    uint8_t *first = next_bd(port, 0, 54);

    store_le16(first + 10, number);
    first[12] = 3;
    first[13] = flags | 1;
    next_bd(port, 54, (uint16_t)(length - 54));
    store_le16(next_bd(port, 0, 0) + 10, number);
    ring(port);
    CHECK_EQ(slot(port, TX_SLOT), port->sent);
}

static bool arrives(struct port *port, const uint8_t *mac, uint16_t vlan)
{
    const uint16_t before = slot(port, RX_SLOT);

    write_frame(port, mac, 100);
    send(port, 100, vlan ? 0x10 : 0, vlan);
    return slot(port, RX_SLOT) != before;
}

TEST(ethernet, checksums_are_filled_in_on_request_and_judged_on_arrival)
{
    struct port port;

    open_port(&port, 1500);

    const uint8_t *frame = write_frame(&port, own_mac, 1514);

    send(&port, 1514, 0x0c, 0);

    const uint8_t *cqe = last_cqe(&port, 0);

    CHECK(cqe[0] == 1 && load_le16(cqe + 2) == 1514 && load_le16(cqe + 12) == 1514 && cqe[16] == 1);
    CHECK_EQ(load_le16(cqe + 4), 0x0045);
    CHECK_BYTES((uint8_t *)port.buffers.bytes + 52, frame + 52, 1514 - 52);
    send(&port, 1514, 0x04, 0);
    CHECK_EQ(load_le16(last_cqe(&port, 0) + 4), 0x0445);
    send(&port, 1514, 0x08, 0);
    CHECK_EQ(load_le16(last_cqe(&port, 0) + 4), 0x0245);
    write_frame(&port, own_mac, 54);
    send(&port, 54, 0x0c, 0);
    CHECK(load_le16(last_cqe(&port, 0) + 2) == 60 && load_le16(last_cqe(&port, 0) + 4) == 0x0045);
    CHECK(statistic(&port, 0x1f04698) == 3 * 1514 + 54 && statistic(&port, 0x1f04698 + 24) == 4);
    CHECK(statistic(&port, 0x1d88960) == 3 * 1514 + 54 && statistic(&port, 0x1d88960 + 24) == 4);
    close_port(&port, 0);
}

TEST(ethernet, a_jumbo_frame_takes_all_its_buffers_or_none)
{
    struct port port;

    open_port(&port, 9000);

    const uint8_t *frame = write_frame(&port, own_mac, 9014);

    post_buffers(&port, 0, 4, 100);
    send(&port, 9014, 0, 0);
    CHECK(drops(&port, "drops.no_receive") == 1 && statistic(&port, 0x1d03d20 + 16) == 1);
    post_buffers(&port, 0, 5, 100);
    send(&port, 9014, 0, 0);
    CHECK(load_le16(last_cqe(&port, 0) + 2) == 9014 && load_le16(last_cqe(&port, 0) + 12) == BUFFER);
    CHECK_EQ(last_cqe(&port, 0)[16], 5);
    CHECK_BYTES(port.buffers.bytes, frame, 9014);
    send(&port, 9100, 0, 0);
    CHECK_EQ(drops(&port, "drops.frame_too_long"), 1);
    send(&port, 9217, 0, 0);
    close_port(&port, 1);
}

TEST(ethernet, one_request_becomes_tagged_segments_that_arrive_stripped)
{
    struct port port;

    open_port(&port, 1500);
    change_filter(&port, 2, 2, 1400);

    const uint8_t *frame = write_frame(&port, own_mac, 54 + 5000);

    send(&port, 54 + 5000, 0x3c, 1400);
    REQUIRE_EQ(slot(&port, RX_SLOT), 4);
    for (size_t i = 0; i < 4; i++) {
        const uint8_t *cqe = (uint8_t *)port.cqes[0].page.bytes + 32 * i;
        const size_t payload = i < 3 ? 1400 : 800;

        CHECK(load_le16(cqe + 2) == 54 + payload && load_le16(cqe + 4) == 0x0065 && load_le16(cqe + 6) == 1400);
        CHECK_BYTES((uint8_t *)port.buffers.bytes + BUFFER * i + 54, frame + 54 + 1400 * i, payload);
    }
    send(&port, 54 + 5000, 0x2c, 0);
    CHECK_EQ(slot(&port, RX_SLOT), 4);
    close_port(&port, 1);
}

TEST(ethernet, filters_choose_by_address_bin_and_vlan)
{
    struct port port;

    open_port(&port, 1500);
    CHECK(arrives(&port, own_mac, 0) && arrives(&port, broadcast, 0));
    CHECK(!arrives(&port, other_mac, 0) && !arrives(&port, all_hosts, 0) && !arrives(&port, own_mac, 5));
    CHECK_EQ(drops(&port, "drops.filtered"), 3);
    change_filter(&port, 2, 2, 5);
    CHECK(arrives(&port, own_mac, 0x6005) && !arrives(&port, own_mac, 6));
    data_of(&port)[7] = data_of(&port)[24] = data_of(&port)[25] = 1;
    store_le32(data_of(&port) + 80 + (size_t)4 * (ALL_HOSTS_BIN / 32), 1U << ALL_HOSTS_BIN % 32);
    command(&port, 2, 0);
    CHECK(arrives(&port, all_hosts, 0) && !arrives(&port, all_nodes, 0) && arrives(&port, own_mac, 6));
    change_filter(&port, 1, 3, 0);
    CHECK(!arrives(&port, own_mac, 0));
    set_rx_mode(&port, 0x34);
    CHECK(arrives(&port, other_mac, 0) && arrives(&port, all_nodes, 0));
    write_frame(&port, own_mac, 100)[22] = 0;
    send(&port, 100, 0, 0);
    CHECK_EQ(drops(&port, "drops.hop_limit_zero"), 1);
    data_of(&port)[1] = 1;
    command(&port, 2, 0);
    CHECK(!arrives(&port, broadcast, 0) && drops(&port, "drops.ethernet_inactive") == 1);
    close_port(&port, 0);
}

/* The key, the flow and both hashes are the first of Microsoft's verification suite. */
TEST(ethernet, the_toeplitz_hash_picks_the_queue)
{
    static const uint8_t key[40] = {0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
                                    0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0};
    struct port port;

    open_port(&port, 1500);
    start_receives(&port, 1);
    for (unsigned with_ports = 0; with_ports < 2; with_ports++) {
        uint8_t *data = data_of(&port);

        data[8] = data[115] = data[116] = data[117] = data[118] = 1;
        data[112] = with_ports ? 0x05 : 0x01;
        data[119] = 7;
        data[124 + 2 * 0x78] = 1;
        memcpy(data + 380, key, sizeof key);
        command(&port, 2, 0);
        CHECK_EQ(arrives(&port, own_mac, 0), !with_ports);
        CHECK_EQ(load_le32(last_cqe(&port, with_ports) + 8), with_ports ? 0x51ccc178 : 0x323e8fc2);
        CHECK_EQ(last_cqe(&port, with_ports)[1], 1 + with_ports);
    }
    close_port(&port, 0);
}

TEST(ethernet, the_producer_counts_a_link_as_two_bds)
{
    struct port port;

    open_port(&port, 1500);
    post_buffers(&port, 0, 513, 600);
    for (unsigned i = 0; i < 510; i++)
        REQUIRE(arrives(&port, own_mac, 0));
    memset(port.buffers.bytes, 0, (size_t)8 * BUFFER);
    CHECK(arrives(&port, own_mac, 0) && !arrives(&port, own_mac, 0));
    CHECK_BYTES((uint8_t *)port.buffers.bytes + (size_t)7 * BUFFER, own_mac, 6);
    close_port(&port, 0);
}

TEST(ethernet, it_outlives_rdma_and_a_stop_completes_in_its_own_ring)
{
    struct port port;

    open_port(&port, 1500);
    CHECK_EQ(bare_command(&port.bare, QED_PROTOCOL_ROCE, QED_RDMA_FUNC_CLOSE, 0), 0);

    uint8_t *frame = write_frame(&port, own_mac, 100);

    frame[23] = 17;
    store_be16(frame + 36, 4791);
    send(&port, 100, 0x04, 0);
    CHECK_EQ(slot(&port, RX_SLOT), 1);
    data_of(&port)[2] = 1;
    CHECK_EQ(bare_command(&port.bare, ETHERNET, 5, RX_CID), -ETIMEDOUT);
    CHECK(slot(&port, RX_SLOT) == 2 && last_cqe(&port, 0)[0] == 2 && last_cqe(&port, 0)[1] == 5);
    CHECK(load_le16(last_cqe(&port, 0) + 28) != 0 && !arrives(&port, own_mac, 0));
    command(&port, 7, TX_CID);
    command(&port, 3, 0);
    CHECK(bare_command(&port.bare, ETHERNET, 7, TX_CID) > 0);
    close_port(&port, 1);
}

TEST(ethernet, roce_goes_to_the_transport_and_other_addresses_to_the_wire)
{
    struct port port;

    open_port(&port, 1500);

    uint8_t *frame = write_frame(&port, own_mac, 102);

    frame[23] = 17;
    store_be16(frame + 36, 4791);
    store_be16(frame + 38, 68);
    memset(frame + 42, 0, 12);
    send(&port, 102, 0x04, 0);
    CHECK(drops(&port, "drops.bad_icrc") == 1 && slot(&port, RX_SLOT) == 0);
    write_frame(&port, own_mac, 100)[5] = 2;
    send(&port, 100, 0x0c, 0);
    CHECK(counter_of(port.bare.sim, 0, "tx_bytes") == 100 && counter_of(port.bare.sim, 1, "drops.not_rdma") == 1);
    close_port(&port, 0);
}

TEST(ethernet, any_descriptors_are_finished)
{
    struct rng rng = rng_stream(1, 0);
    struct port port;

    open_port(&port, 9000);
    for (uint16_t round = 0; round < 500; round++) {
        write_frame(&port, own_mac, 4000)[12 + rng_below(&rng, 42)] = (uint8_t)rng_next(&rng);
        post_buffers(&port, 0, (uint16_t)rng_next(&rng), (uint16_t)rng_next(&rng));
        for (unsigned i = 0; i < 4; i++) {
            uint8_t *bd = next_bd(&port, 0, (uint16_t)rng_below(&rng, rng_chance(&rng, 0.5) ? 100 : 4097));

            store_le16(bd + 10, (uint16_t)(500 * rng_below(&rng, 30)));
            store_le32(bd + 12, (uint32_t)rng_next(&rng) & 0xffffff03);
        }
        ring(&port);
        REQUIRE_EQ(slot(&port, TX_SLOT), port.sent);
    }
    CHECK(slot(&port, RX_SLOT) > 20 && rnicsim_finding_count(port.bare.sim) > 20);
    CHECK_EQ(rnicsim_destroy(port.bare.sim), 0);
}
