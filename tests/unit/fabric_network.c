#include "fabric_fixture.h"

TEST(fabric, addresses_are_the_documented_ones)
{
    static const struct {
        uint32_t host;
        uint8_t ipv4[4];
    } cases[] = {{0, {192, 0, 2, 1}}, {253, {192, 0, 2, 254}}, {254, {198, 18, 0, 1}}, {65535, {198, 18, 255, 2}}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t gid[16], mac[6];
        uint32_t host = UINT32_MAX;

        fabric_host_gid(cases[i].host, gid);
        fabric_host_mac(cases[i].host, mac);
        CHECK_BYTES(gid, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
        CHECK_BYTES(gid + 12, cases[i].ipv4, 4);
        CHECK_BYTES(mac, "\x02\x00", 2);
        CHECK_BYTES(mac + 2, cases[i].ipv4, 4);
        CHECK(fabric_host_of_mac(mac, &host));
        CHECK_EQ(host, cases[i].host);
    }
}

TEST(fabric, other_addresses_belong_to_no_host)
{
    static const uint8_t macs[][6] = {
        {2, 0, 192, 0, 2, 0}, {2, 0, 192, 0, 2, 255}, {2, 0, 198, 18, 255, 3}, {2, 1, 192, 0, 2, 1}};
    uint32_t host;

    for (size_t i = 0; i < ARRAY_SIZE(macs); i++)
        CHECK(!fabric_host_of_mac(macs[i], &host));
}

TEST(fabric, a_cable_adds_only_its_delay_and_takes_no_step)
{
    struct network *net = network(2);

    send_at(net, 0, 1, 0, 1234);
    send_at(net, 1, 0, 0, 77);
    CHECK_EQ(net->sched.block_count, 0);
    REQUIRE(net->received[0].count == 1 && net->received[1].count == 1);
    CHECK_EQ(received(net, 1, 0)->arrival, 1234 + DELAY);
    CHECK_EQ(received(net, 0, 0)->arrival, 77 + DELAY);
}

TEST(fabric, a_frame_for_an_unplugged_host_is_a_counted_drop)
{
    for (uint32_t hosts = 2; hosts <= 3; hosts++) {
        struct network *net = network(hosts);

        fabric_attach(net->fabric, 1, (struct wire_port){0});
        send_at(net, 0, 1, 0, 1);
        sched_run(&net->sched, TIME_NEVER);
        CHECK_EQ(drops(net, 0, REASON_NO_ROUTE), 1);
    }
}

TEST(switch, stores_and_forwards_to_the_picosecond)
{
    struct network *net = network(3);

    send_at(net, 0, 2, 0, 1234);
    sched_run(&net->sched, TIME_NEVER);
    REQUIRE_EQ(net->received[2].count, 1);
    CHECK_EQ(received(net, 2, 0)->arrival, 1234 + DELAY + LATENCY + FRAME_TIME + DELAY);
    CHECK_EQ(net->received[0].count + net->received[1].count, 0);
}

TEST(switch, queues_by_arrival_and_then_port_without_blocking_other_outputs)
{
    struct network *net = network(4);
    picos_t first = 10 + DELAY + LATENCY + FRAME_TIME + DELAY;

    send_at(net, 1, 3, 2, 20);
    send_at(net, 0, 3, 1, 20);
    send_at(net, 2, 3, 0, 10);
    send_at(net, 1, 0, 0, 20 + FRAME_TIME);
    sched_run(&net->sched, TIME_NEVER);
    REQUIRE(net->received[3].count == 3 && net->received[0].count == 1);
    for (uint32_t i = 0; i < 3; i++) {
        CHECK_EQ(headers(received(net, 3, i)).psn, i);
        CHECK_EQ(received(net, 3, i)->arrival, first + i * FRAME_TIME);
    }
    CHECK_EQ(received(net, 0, 0)->arrival, first + 10 + FRAME_TIME);
}

TEST(switch, the_shared_buffer_is_free_again_exactly_when_the_last_bit_leaves)
{
    for (picos_t early = 0; early <= 1; early++) {
        struct network *net = network_with(4, 1, 2 * FRAME_BYTES - 1);

        send_at(net, 0, 1, 0, 10);
        send_at(net, 2, 3, 0, 10 + LATENCY + FRAME_TIME - early);
        sched_run(&net->sched, TIME_NEVER);
        CHECK_EQ(drops(net, 2, REASON_SWITCH_FULL), early);
        CHECK_EQ(net->received[3].count, 1 - early);
    }
}

TEST(switch, drops_what_it_cannot_route_and_releases_what_is_in_flight)
{
    struct network *net = network(3);

    send_at(net, 1, 3, 0, 10);
    send_frame(net, 1, frame_from_bytes(&net->pool, LINK_ETHERNET, (const uint8_t *)"\x02", 1), 20);
    send_at(net, 1, 2, 0, PICOS_PER_MS);
    CHECK_EQ(sched_run(&net->sched, PICOS_PER_US), SCHED_LIMIT);
    CHECK_EQ(drops(net, 1, REASON_NO_ROUTE), 2);
}

static struct network *overloaded_incast(bool every_cycle)
{
    struct network *net = network_with(4, 1, 20 * FRAME_BYTES);
    struct rng rng = rng_stream(3, 0);

    net->sched.every_cycle = every_cycle;
    for (uint32_t from = 1; from < 4; from++) {
        picos_t time = 0;

        for (uint32_t i = 0; i < 100; i++) {
            time += FRAME_TIME + (picos_t)rng_below(&rng, 5000);
            send_at(net, from, 0, from * 100 + i, time);
        }
    }
    sched_run(&net->sched, TIME_NEVER);
    return net;
}

TEST(switch, an_incast_fills_the_output_accounts_for_every_frame_and_is_the_same_on_every_cycle)
{
    struct network *net = overloaded_incast(false), *stepped = overloaded_incast(true);
    uint64_t dropped = 0;

    for (uint32_t from = 1; from < 4; from++)
        dropped += drops(net, from, REASON_SWITCH_FULL);
    CHECK(dropped > 0);
    CHECK_EQ(dropped + net->received[0].count, 300);
    REQUIRE_EQ(stepped->received[0].count, net->received[0].count);
    for (uint32_t i = 0; i < net->received[0].count; i++) {
        CHECK_EQ(received(net, 0, i)->arrival, received(net, 0, 0)->arrival + i * FRAME_TIME);
        CHECK_EQ(received(stepped, 0, i)->arrival, received(net, 0, i)->arrival);
        CHECK_EQ(headers(received(stepped, 0, i)).psn, headers(received(net, 0, i)).psn);
    }
}

static uint32_t add_fault(struct network *net, enum fault_action action, uint64_t times, struct fault_match match)
{
    return fabric_add_fault(net->fabric,
                            &(struct wire_fault){.action = action, .match = match, .times = times, .rate = 0.1});
}

TEST(faults, a_drop_needs_every_field_to_agree_and_stops_when_spent)
{
    struct network *net = network(2);
    struct fault_match match = {
        .fields = FAULT_MATCH_FROM | FAULT_MATCH_PSN | FAULT_MATCH_OPCODE, .from = 0, .psn = 5, .opcode = IB_SEND_ONLY};
    uint32_t aimed = add_fault(net, FAULT_DROP, 2, match);

    match.opcode = IB_ACK;

    uint32_t astray = add_fault(net, FAULT_DROP, FAULT_TIMES_ALL, match);

    send_at(net, 1, 0, 5, 1);
    send_at(net, 0, 1, 4, 1);
    CHECK_EQ(fabric_fault_tally(net->fabric, aimed).matched, 0);
    for (picos_t time = 2; time <= 4; time++)
        send_at(net, 0, 1, 5, time);
    CHECK_EQ(fabric_fault_tally(net->fabric, aimed).fired, 2);
    CHECK_EQ(fabric_fault_tally(net->fabric, astray).matched, 0);
    CHECK_EQ(drops(net, 0, REASON_FAULT_DROP), 2);
    REQUIRE_EQ(net->received[1].count, 2);
    CHECK_EQ(received(net, 1, 1)->arrival, 4 + DELAY);
}

TEST(faults, a_connection_is_told_from_others_with_the_same_qp_numbers)
{
    struct network *net = network(3);
    struct pkt_desc reply = test_packet(1, 0, 0);

    add_fault(net, FAULT_DROP, FAULT_TIMES_ALL,
              (struct fault_match){.fields = FAULT_MATCH_CONNECTION, .connection = {{0, 0x11}, {1, 0x22}}});
    send_at(net, 0, 2, 0, 1);
    send_at(net, 2, 1, 0, 1);
    send_at(net, 1, 0, 0, 1);
    CHECK_EQ(fabric_fault_tally(net->fabric, 0).fired, 0);
    send_at(net, 0, 1, 0, 2);
    reply.dest_qp = 0x22;
    send_frame(net, 1, test_frame(&net->pool, &reply, 0, false), 2);
    CHECK_EQ(drops(net, 0, REASON_FAULT_DROP), 1);
    CHECK_EQ(drops(net, 1, REASON_FAULT_DROP), 1);
}

TEST(faults, among_many_connections_each_frame_meets_its_own_fault_once_and_in_the_order_added)
{
    struct network *net = network(2);
    const uint32_t connections = 300;

    for (uint32_t qp = 0; qp < connections; qp++)
        add_fault(net, FAULT_DROP, FAULT_TIMES_ALL,
                  (struct fault_match){.fields = FAULT_MATCH_CONNECTION, .connection = {{0, qp}, {1, qp}}});

    uint32_t last = add_fault(net, FAULT_DROP, FAULT_TIMES_ALL, (struct fault_match){0});

    for (uint32_t i = 0; i < 2 * (connections + 1); i++) {
        struct pkt_desc packet = test_packet(i % 2, 1 - i % 2, 0);

        packet.dest_qp = i / 2;
        send_frame(net, i % 2, test_frame(&net->pool, &packet, 0, false), i + 1);
    }
    for (uint32_t number = 0; number <= last; number++) {
        CHECK_EQ(fabric_fault_tally(net->fabric, number).matched, number == last ? 2 * (connections + 1) : 2);
        CHECK_EQ(fabric_fault_tally(net->fabric, number).fired, 2);
    }
}

TEST(faults, two_aimed_at_one_psn_take_successive_copies)
{
    struct network *net = network(2);

    add_fault(net, FAULT_DROP, 1, (struct fault_match){.fields = FAULT_MATCH_PSN, .psn = 7});
    add_fault(net, FAULT_CORRUPT, 1, (struct fault_match){.fields = FAULT_MATCH_PSN, .psn = 7});
    for (picos_t time = 1; time <= 3; time++)
        send_at(net, 0, 1, 7, time);
    REQUIRE_EQ(net->received[1].count, 2);
    CHECK_EQ(verdict(received(net, 1, 0)), REASON_BAD_ICRC);
    CHECK_EQ(verdict(received(net, 1, 1)), REASON_NONE);
}

/* Returns which of the first 64 PSNs got through. */
static uint64_t send_through_loss(struct network *net, uint32_t count)
{
    uint64_t survivors = 0;

    for (uint32_t psn = 0; psn < count; psn++)
        send_at(net, 0, 1, psn, psn + 1);
    for (uint32_t i = 0; i < net->received[1].count && headers(received(net, 1, i)).psn < 64; i++)
        survivors |= BIT(headers(received(net, 1, i)).psn);
    return survivors;
}

TEST(faults, loss_follows_its_rate_and_its_seed_whatever_other_faults_take)
{
    struct network *net = network(2), *reseeded = network_with(2, 2, 0), *with_drop = network(2);

    add_fault(net, FAULT_LOSS, FAULT_TIMES_ALL, (struct fault_match){0});
    add_fault(reseeded, FAULT_LOSS, FAULT_TIMES_ALL, (struct fault_match){0});
    add_fault(with_drop, FAULT_LOSS, FAULT_TIMES_ALL, (struct fault_match){0});
    add_fault(with_drop, FAULT_DROP, FAULT_TIMES_ALL, (struct fault_match){.fields = FAULT_MATCH_PSN, .psn = 3});

    uint64_t survivors = send_through_loss(net, 10000);

    CHECK_RANGE(drops(net, 0, REASON_FAULT_LOSS), 1000 - 4 * 30, 1000 + 4 * 30); /* sqrt(10000 x 0.1 x 0.9) = 30 */
    CHECK_EQ(fabric_fault_tally(net->fabric, 0).matched, 10000);
    CHECK_EQ(fabric_fault_tally(net->fabric, 0).fired, 10000 - net->received[1].count);
    CHECK(send_through_loss(reseeded, 64) != survivors);
    CHECK_EQ(send_through_loss(with_drop, 64), survivors & ~BIT(3));
}

static void check_corruption(uint16_t payload_length, bool hollow, uint32_t first_byte, uint32_t last_byte)
{
    struct network *net = network(2);
    struct pkt_desc packet = test_packet(0, 1, payload_length);
    struct frame *original = test_frame(&net->pool, &packet, 0x5a, hollow);

    add_fault(net, FAULT_CORRUPT, FAULT_TIMES_ALL, (struct fault_match){0});
    for (uint32_t i = 0; i < 200 && !test_failed(); i++) {
        int flipped = 0;

        send_frame(net, 0, i % 2 ? frame_hold(original) : frame_copy(original), i + 1);
        for (uint32_t at = 0; at < original->length; at++) {
            int bits = __builtin_popcount(original->bytes[at] ^ received(net, 1, i)->bytes[at]);

            CHECK_MSG(!bits || (at >= first_byte && at <= last_byte), "byte %u was changed", at);
            flipped += bits;
        }
        CHECK_EQ(flipped, 1);
        CHECK_EQ(verdict(received(net, 1, i)), REASON_BAD_ICRC);
        CHECK_EQ(verdict(original), REASON_NONE);
    }
    frame_release(original);
}

TEST(faults, corruption_flips_one_bit_that_the_icrc_finds_and_spares_other_holders)
{
    check_corruption(13, false, 54, 66); /* the payload, not its pad */
    check_corruption(0, false, 51, 53);  /* the PSN */
    check_corruption(13, true, 70, 73);  /* the ICRC */
}

TEST(faults, a_frame_that_is_not_rdma_matches_no_header_field_but_can_be_corrupted)
{
    struct network *net = network(2);
    static const uint8_t zeros[40];

    add_fault(net, FAULT_DROP, 1, (struct fault_match){.fields = FAULT_MATCH_PSN, .psn = 0});
    add_fault(net, FAULT_CORRUPT, FAULT_TIMES_ALL, (struct fault_match){0});
    send_frame(net, 0, frame_from_bytes(&net->pool, LINK_ETHERNET, zeros, sizeof zeros), 1);
    send_frame(net, 0, frame_from_bytes(&net->pool, LINK_ETHERNET, zeros, 0), 2);
    REQUIRE_EQ(net->received[1].count, 2);
    CHECK(memcmp(received(net, 1, 0)->bytes, zeros, sizeof zeros) != 0);
}
