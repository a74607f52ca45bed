/* The aim and the effect of each wire fault. */
#include "fabric_fixture.h"
#include "wire/layout.h"

#define START (10 * PICOS_PER_US)

static void add(struct network *net, struct wire_fault fault)
{
    if (!fault.times)
        fault.times = FAULT_TIMES_ALL;
    fabric_add_fault(net->fabric, &fault);
}

static struct fault_match at_psn(uint32_t psn)
{
    return (struct fault_match){.fields = FAULT_MATCH_PSN, .psn = psn};
}

/* Sends one frame for each digit from host 0 to host 1, back to back, with the digit as its PSN. */
static void send_psns(struct network *net, const char *digits)
{
    for (picos_t i = 0; digits[i]; i++)
        send_at(net, 0, 1, (uint32_t)(digits[i] - '0'), START + i * FRAME_TIME);
    sched_run(&net->sched, TIME_NEVER);
}

/* The PSNs that host 1 got, in order of arrival. */
static const char *arrived(const struct network *net)
{
    const uint32_t count = net->received[1].count;
    char *digits = test_format("%*s", (int)count, "");

    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = 0;

        for (uint32_t other = 0; other < count; other++)
            place += received(net, 1, other)->arrival < received(net, 1, i)->arrival + (other < i);
        digits[place] = (char)('0' + headers(received(net, 1, i)).psn);
    }
    return digits;
}

TEST(faults, each_aim_and_action_changes_the_sequence_as_it_says_on_a_cable_and_through_a_switch)
{
    const struct {
        struct wire_fault fault;
        const char *sent, *arrives;
    } cases[] = {
        {{.match = {.nth = 3}, .times = 2}, "012345", "0145"},
        {{.match = {.round = 1}}, "01210", "10"},
        {{.match = {.round = 2}}, "0120121", "0121"},
        {{.match = {.round = 3}}, "0120121", "012012"},
        {{.match = {.fields = FAULT_MATCH_PSN, .psn = 1, .round = 2}}, "0120121", "012021"},
        {{.match = {.start = START + FRAME_TIME, .end = START + 3 * FRAME_TIME}}, "01234", "034"},
        {{.match = {.fields = FAULT_MATCH_PORT, .port = 1}}, "01", "01"},
        {{FAULT_DUPLICATE, .match = at_psn(1)}, "012", "0112"},
        {{FAULT_DUPLICATE, .match = at_psn(0), .delay = 2 * FRAME_TIME + 1}, "0123", "01203"},
        {{FAULT_DELAY, .match = at_psn(1), .delay = 2 * FRAME_TIME + 1}, "01234", "02314"},
        {{FAULT_REORDER, .match = at_psn(1)}, "0123", "0213"},
        {{FAULT_REORDER, .match = at_psn(0), .overtakers = 3}, "01234", "12304"},
        {{FAULT_REORDER, .match = at_psn(0), .overtakers = 3, .delay = FRAME_TIME + 1}, "01234", "10234"},
        {{FAULT_REORDER, .times = 2}, "0123", "2013"},
        {{FAULT_REORDER, .times = FAULT_TIMES_ALL}, "0123", "0123"},
    };

    for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
        struct network *net = network(2 + i % 2);

        add(net, cases[i / 2].fault);
        send_psns(net, cases[i / 2].sent);
        CHECK_MSG(!strcmp(arrived(net), cases[i / 2].arrives), "case %zu, %zu hosts: %s", i / 2, 2 + i % 2,
                  arrived(net));
    }
}

TEST(faults, a_held_frame_goes_at_its_deadline_to_the_picosecond_and_only_its_own_port_overtakes_it)
{
    for (int every_cycle = 0; every_cycle < 2; every_cycle++) {
        struct network *net = network(2);

        net->sched.every_cycle = every_cycle;
        add(net, (struct wire_fault){FAULT_REORDER, .times = 1});
        send_at(net, 0, 1, 0, 1234);
        send_at(net, 1, 0, 0, 5678);
        CHECK_EQ(net->received[1].count, 0);
        sched_run(&net->sched, TIME_NEVER);
        REQUIRE_EQ(net->received[1].count, 1);
        CHECK_EQ(received(net, 1, 0)->arrival, 1234 + 100 * PICOS_PER_US + DELAY);
    }
}

TEST(faults, an_overtaken_frame_leaves_no_step_behind_and_one_still_held_is_released_with_the_fabric)
{
    struct network *net = network(2);

    add(net, (struct wire_fault){FAULT_REORDER, .match = at_psn(0)});
    send_psns(net, "01");
    CHECK_EQ(net->sched.now, 0);
    send_at(net, 0, 1, 0, 2 * START);
}

TEST(faults, a_round_counts_copies_that_other_faults_took_and_starts_again_after_the_psn_wraps)
{
    struct network *net = network(2);

    add(net, (struct wire_fault){.match = at_psn(5), .times = 1});
    add(net, (struct wire_fault){FAULT_DUPLICATE, .match = {.round = 2}});
    send_psns(net, "55");
    CHECK_STR(arrived(net), "55");
    send_at(net, 0, 1, 6, 2 * START);
    for (uint32_t psn = 100; psn < 1000; psn++)
        send_at(net, 0, 1, psn, 2 * START + psn);
    send_at(net, 0, 1, 6 + (1 << 16), 3 * START);
    send_at(net, 0, 1, 6, 4 * START);
    CHECK_EQ(fabric_fault_tally(net->fabric, 1).fired, 1);
    send_at(net, 0, 1, 100, 5 * START);
    CHECK_EQ(fabric_fault_tally(net->fabric, 1).fired, 2);
}

TEST(faults, a_relative_psn_wraps_and_counts_a_response_in_the_space_of_its_request)
{
    static const struct {
        uint32_t from, psn;
        uint8_t opcode;
        bool hit;
    } cases[] = {{0, 1, IB_SEND_ONLY, true}, {1, 1, IB_ACK, true},    {1, 103, IB_SEND_ONLY, true},
                 {0, 103, IB_ACK, true},     {0, 3, IB_SEND_ONLY, 0}, {1, 1, IB_SEND_ONLY, 0},
                 {1, 103, IB_ACK, 0}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct network *net = network(2);
        struct pkt_desc packet = test_packet(cases[i].from, 1 - cases[i].from, 0);

        add(net, (struct wire_fault){.match = {.fields = FAULT_MATCH_CONNECTION | FAULT_MATCH_RELATIVE_PSN,
                                               .connection = {{0, 0x11}, {1, 0x11}},
                                               .first_psn = {0xfffffe, 100},
                                               .relative_psn = 3}});
        packet.psn = cases[i].psn;
        packet.opcode = cases[i].opcode;
        send_frame(net, cases[i].from, test_frame(&net->pool, &packet, 0, false), START);
        CHECK_MSG(fabric_fault_tally(net->fabric, 0).fired == cases[i].hit, "case %zu", i);
    }
}

TEST(faults, an_ecn_mark_keeps_every_checksum_right_and_spares_other_holders)
{
    for (unsigned i = 0; i < 2 * ENCAP_COUNT; i++) {
        struct network *net = network(2);
        struct pkt_desc packet = test_packet(0, 1, 13);
        const bool has_ip = i / 2 == ENCAP_ROCE_V2_IPV4 || i / 2 == ENCAP_ROCE_V2_IPV6;

        packet.route = fabric_route((struct endpoint){0, 0}, (struct endpoint){1, 0}, i / 2);
        packet.route.traffic_class = 0xb8 | 2;

        struct frame *frame = test_frame(&net->pool, &packet, 7, i % 2);

        frame->as_built = true;
        add(net, (struct wire_fault){.action = FAULT_ECN});
        send_frame(net, 0, frame_hold(frame), START);
        CHECK(!headers(frame).fecn && headers(frame).route.traffic_class != 0xbb);
        send_frame(net, 0, frame, 2 * START);
        for (uint32_t copy = 0; copy < 2; copy++) {
            const struct frame *marked = received(net, 1, copy);

            CHECK(verdict(marked) == REASON_NONE && !marked->as_built);
            CHECK_EQ(headers(marked).fecn, !has_ip);
            CHECK_EQ(headers(marked).route.traffic_class == 0xbb, has_ip);
        }
    }
}

TEST(faults, corruption_on_infiniband_fails_the_vcrc_whether_or_not_the_frame_is_hollow)
{
    for (int hollow = 0; hollow < 2; hollow++) {
        struct network *net = network(2);
        struct pkt_desc packet = test_packet(0, 1, 13);

        packet.route.encap = ENCAP_IB_LOCAL;
        add(net, (struct wire_fault){.action = FAULT_CORRUPT});
        send_frame(net, 0, test_frame(&net->pool, &packet, 7, hollow), START);
        CHECK_EQ(verdict(received(net, 1, 0)), REASON_BAD_VCRC);
    }
}

/* Whether a frame whose last bit leaves `from` at START gets through an outage of host 1's cable. */
static bool survives_outage(uint32_t hosts, uint32_t from, picos_t start, picos_t end)
{
    struct network *net = network(hosts);

    add(net, (struct wire_fault){FAULT_LINK_DOWN, .match = {.from = 1, .start = start, .end = end}});
    send_at(net, from, 1 - from, 0, START);
    sched_run(&net->sched, TIME_NEVER);
    CHECK_EQ(drops(net, from, REASON_LINK_DOWN), !net->received[1 - from].count);
    return net->received[1 - from].count;
}

TEST(faults, a_link_that_is_down_loses_just_the_frames_with_a_bit_on_it_in_both_directions)
{
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t hosts = 2 + i / 2, from = i % 2;
        const picos_t last_in = START + (hosts == 3 && from == 0 ? DELAY + LATENCY + FRAME_TIME : 0);

        CHECK(survives_outage(hosts, from, 0, last_in - FRAME_TIME));
        CHECK(!survives_outage(hosts, from, 0, last_in - FRAME_TIME + 1));
        CHECK(!survives_outage(hosts, from, last_in + DELAY - 1, 0));
        CHECK(survives_outage(hosts, from, last_in + DELAY, 0));
    }
}

struct log {
    struct listener listener;
    struct event last;
    uint32_t count, runs;
};

static void note(struct listener *listener, const struct event *event)
{
    struct log *log = CONTAINER_OF(listener, struct log, listener);

    log->runs += !log->count++ || event->packet->psn != log->last.psn + 1;
    log->last = *event;
    log->last.psn = event->packet->psn;
}

static struct log firings(struct wire_fault fault, uint32_t frames)
{
    struct network *net = network(2);
    struct log log = {
        .listener = {.notify = note, .kinds = EVENT_BIT(EVENT_FRAME_DROPPED) | EVENT_BIT(EVENT_FRAME_DISTURBED)}};
    struct pkt_desc packet = test_packet(1, 0, 0);

    observer_add(&net->observer, &log.listener);
    add(net, (struct wire_fault){.match.fields = FAULT_MATCH_FROM});
    add(net, fault);
    for (; packet.psn < frames; packet.psn++)
        send_frame(net, 1, test_frame(&net->pool, &packet, 0, true), START + packet.psn);
    observer_remove(&net->observer, &log.listener);
    return log;
}

TEST(faults, every_firing_is_one_event_with_its_reason_and_number)
{
    static const char *const names[] = {"fault_drop",       "fault_corrupt",   "fault_loss",
                                        "fault_burst_loss", "fault_duplicate", "fault_delay",
                                        "fault_reorder",    "fault_ecn",       "link_down"};

    for (enum fault_action action = 0; action < ARRAY_SIZE(names); action++) {
        const struct log log = firings((struct wire_fault){action, .rate = 0.999999, .burst_length = 1e9}, 1);
        const bool lost = strstr(names[action], "loss") || action == FAULT_DROP || action == FAULT_LINK_DOWN;

        CHECK(log.count == 1 && log.last.id == 1 && log.last.host == 1 && log.last.time == START);
        CHECK_STR(reason_name(log.last.reason), names[action]);
        CHECK_EQ(log.last.kind, lost ? EVENT_FRAME_DROPPED : EVENT_FRAME_DISTURBED);
    }
}

TEST(faults, bursts_have_their_rate_and_mean_length_and_any_action_its_probability)
{
    const struct log bursts = firings((struct wire_fault){FAULT_BURST_LOSS, .rate = 0.2, .burst_length = 8}, 40000);

    /* Four standard deviations: 1,000 runs of variance 56; sqrt(40000 x 0.16 x 11.8) = 275; sqrt(4000 x 0.1875) = 27 */
    CHECK_RANGE((double)bursts.count / bursts.runs, 8 - 0.95, 8 + 0.95);
    CHECK_RANGE(bursts.count, 8000 - 1100, 8000 + 1100);
    CHECK_RANGE(firings((struct wire_fault){FAULT_ECN, .probability = 0.25}, 4000).count, 1000 - 110, 1000 + 110);
}

TEST(faults, one_that_makes_no_sense_is_refused_in_words)
{
    const struct {
        struct wire_fault fault;
        const char *words;
    } cases[] = {
        {{FAULT_BURST_LOSS, .rate = 0.1}, "at least one frame"},
        {{FAULT_BURST_LOSS, .rate = 0.6, .burst_length = 1}, "cannot add up"},
        {{.probability = 1.5}, "between 0 and 100%"},
        {{.delay = -1}, "an hour"},
        {{FAULT_LINK_DOWN, .match.from = 2}, "no such host"},
        {{FAULT_LINK_DOWN, .match.port = 2}, "two ports"},
        {{.match.fields = FAULT_MATCH_RELATIVE_PSN}, "needs a connection"},
        {{.match = {.start = 5, .end = 5}}, "window is empty"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        CHECK_CONTAINS(wire_fault_problem(&cases[i].fault, 2), cases[i].words);
    CHECK(!wire_fault_problem(&(struct wire_fault){FAULT_BURST_LOSS, .rate = 0.5, .burst_length = 1}, 2));
}
