/* Faults that other implementations have had, each with the trigger from its report. */
#include <pcap/pcap.h>
#include <string.h>

#include "peer.h"
#include "wire/builder.h"
#include "wire/parser.h"

static struct frame *built(struct frame_pool *pool, const struct pkt_desc *desc, const void *payload)
{
    struct frame *frame = frame_alloc(pool, desc->payload_length);

    memcpy(frame_payload_room(frame), payload, desc->payload_length);
    pkt_build(desc, frame);
    return frame;
}

static void check_icrc(struct frame *frame, const char *expected)
{
    struct pkt_parsed parsed;

    CHECK_BYTES(frame->bytes + frame->length - 4, expected, 4);
    CHECK_EQ(pkt_parse(frame, &parsed), REASON_NONE);
    CHECK_EQ(pkt_check_crcs(frame, &parsed), REASON_NONE);
    frame_release(frame);
}

TEST(transport_known_bugs, bug_1_the_icrc_covers_the_pad)
{
    REQUIRE_SHARED("captures/field");

    char error[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(test_shared_path("captures/field/roce/vectors-cnp-v1.pcap"), error);
    struct pcap_pkthdr *header;
    const uint8_t *bytes;
    struct frame_pool pool = {0};
    struct pkt_parsed parsed;

    REQUIRE(capture);
    for (int number = 1; number <= 2; number++)
        REQUIRE_EQ(pcap_next_ex(capture, &header, &bytes), 1);

    struct frame *frame = frame_from_bytes(&pool, LINK_ETHERNET, bytes, header->caplen);

    REQUIRE_EQ(pkt_parse(frame, &parsed), REASON_NONE);
    CHECK(parsed.desc.payload_length == 5 && parsed.pad == 3);
    check_icrc(built(&pool, &parsed.desc, frame->bytes + parsed.payload_offset), "\xe3\xd8\x56\xbb");
    memcpy(frame->bytes + frame->length - 4, (const uint8_t[]){0xea, 0x7e, 0x31, 0xc5}, 4); /* without the pad */
    CHECK_EQ(pkt_check_crcs(frame, &parsed), REASON_BAD_ICRC);
    frame_release(frame);
    frame_pool_release(&pool);
    pcap_close(capture);
}

TEST(transport_known_bugs, bug_2_the_icrc_over_ipv6_ignores_the_variant_fields)
{
    /* Scapy's test vector. */
    static const uint8_t payload[] = {0x46, 0x30, 0x81, 0x8b, 0xe2, 0x89, 0x35, 0xd9, 0x0e,
                                      0x9a, 0x95, 0x50, 0x54, 0x01, 0xbe, 0x88, 0x5e, 0x50};
    struct pkt_desc desc = {.route = {.encap = ENCAP_ROCE_V2_IPV6,
                                      .src_gid = {0x20, 0x22, [14] = 0x10, 0x23},
                                      .dst_gid = {0x20, 0x23, [14] = 0x10, 0x24},
                                      .hop_limit = 255,
                                      .flow_label = 0x1face,
                                      .traffic_class = 226,
                                      .udp_src_port = 49152},
                            .opcode = IB_UC | IB_SEND_ONLY,
                            .migrated = true,
                            .pkey = 0xffff,
                            .dest_qp = 211,
                            .psn = 13571856,
                            .payload_length = sizeof payload};
    struct frame_pool pool = {0};

    check_icrc(built(&pool, &desc, payload), "\x3e\x5b\x74\x3b");
    desc.route.hop_limit = desc.route.traffic_class = 1;
    desc.route.flow_label = 2;
    desc.fecn = desc.becn = true;
    check_icrc(built(&pool, &desc, payload), "\x3e\x5b\x74\x3b");
    frame_pool_release(&pool);
}

TEST(transport_known_bugs, bug_3_the_window_holds_across_the_psn_wrap)
{
    struct rig_options options = peer_options(0xfffff0);
    struct peer peer;

    options.node.nic.send.window = 129; /* the oldest, and 128 ahead of it */
    peer_open(&peer, &options);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 1, 0, 200 * 1024);
    peer_expect(&peer, IB_WRITE_FIRST, 0xfffff0);
    for (uint32_t psn = 0xfffff1; psn != 0x70; psn = (psn + 1) & PSN_MASK)
        peer_expect(&peer, IB_WRITE_MIDDLE, psn);
    CHECK(peer_expect(&peer, IB_WRITE_MIDDLE, 0x70).desc.ack_request);
    CHECK(peer_hears_nothing(&peer));
    peer_acknowledge(&peer, 0xfffff0, SYNDROME_ACK);
    peer_expect(&peer, IB_WRITE_MIDDLE, 0x71);
    CHECK(peer_hears_nothing(&peer));
    peer_close(&peer);
}

TEST(transport_known_bugs, bug_4_a_new_connection_starts_at_its_own_psn)
{
    for (int destroy = 0; destroy < 2; destroy++) {
        struct peer peer;

        peer_open(&peer, NULL);
        for (uint32_t psn = 0; psn < 10; psn++) {
            rig_post(peer.device, RNICSIM_WR_SEND, psn, 0, 8);
            peer_expect(&peer, IB_SEND_ONLY, psn);
        }
        if (destroy) {
            CHECK_EQ(rnicsim_destroy_qp(peer.device->qp), 0);
            peer.device->qp = rig_create_qp(peer.device);
        } else {
            CHECK_EQ(rig_move(peer.device->qp, RNICSIM_QPS_RESET), 0);
        }

        struct rnicsim_qp_attr attr = rig_attr(peer.device, peer.rig.b.qp);

        attr.sq_psn = attr.rq_psn = 0x1000;
        CHECK_EQ(driver_connect_qp(peer.device->qp, &attr), 0);
        rig_post(peer.device, RNICSIM_WR_SEND, 10, 0, 8);
        peer_expect(&peer, IB_SEND_ONLY, 0x1000);
        /* A peer that has the bug is told apart by the reason. */
        CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 10, 8), REASON_DUPLICATE);
        CHECK_EQ(peer_expect(&peer, IB_ACK, 0xfff).desc.msn, 0);
        peer_close(&peer);
    }
}

TEST(transport_known_bugs, bug_5_a_write_is_cut_at_the_mtu_and_is_the_same_when_resent)
{
    struct peer peer;

    peer_open(&peer, NULL);
    rig_fill(peer.device->bytes, 8192, 1);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 1, 0, 8192);
    for (int round = 0; round < 2; round++) {
        const struct heard_packet first = peer_expect(&peer, 0x06, 0), last = peer_expect(&peer, 0x08, 1);

        CHECK_EQ(first.desc.dma_length, 8192);
        CHECK_EQ(first.desc.payload_length, 4096);
        CHECK_EQ(last.desc.payload_length, 4096);
        CHECK_BYTES(first.payload, peer.device->bytes, 4096);
        CHECK_BYTES(last.payload, peer.device->bytes + 4096, 4096);
        CHECK(last.desc.ack_request);
        peer_acknowledge(&peer, round ? 1 : 0, round ? SYNDROME_ACK : SYNDROME_SEQUENCE);
    }
    CHECK_EQ(rig_next(peer.device).status, RNICSIM_WC_SUCCESS);
    peer_close(&peer);
}

TEST(transport_known_bugs, bug_5_writes_back_to_back_keep_their_boundaries)
{
    struct peer peer;

    peer_open(&peer, NULL);
    rig_fill(peer.device->bytes, 4 << 13, 1);
    for (uint64_t id = 0; id < 4; id++)
        rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, id, id << 13, 8192);
    for (uint32_t psn = 0; psn < 16; psn++) {
        const struct heard_packet heard = peer_expect(&peer, psn % 2 ? 0x08 : 0x06, psn % 8);

        CHECK_EQ(heard.desc.payload_length, 4096);
        CHECK_BYTES(heard.payload, peer.device->bytes + (size_t)(psn % 8) * 4096, 4096);
        if (psn == 7)
            peer_acknowledge(&peer, 0, SYNDROME_SEQUENCE);
    }
    peer_close(&peer);
}

static struct rig_options rnr_options(void)
{
    struct rig_options options = peer_options(7);

    options.attr.min_rnr_timer = 14;
    options.attr.timeout = 6;
    options.attr.rnr_retry = 2;
    return options;
}

TEST(transport_known_bugs, bug_6_the_ack_timer_does_not_cut_the_rnr_wait_short)
{
    const struct rig_options options = rnr_options();
    struct peer peer;

    peer_open(&peer, &options);
    CHECK_EQ(peer_offer_plain(&peer, IB_SEND_ONLY, 7, 8), REASON_NO_RECEIVE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 7).desc.syndrome, 0x2e);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 7);
    for (int retry = 0; retry < 2; retry++) {
        peer_acknowledge(&peer, 7, 0x2e);
        CHECK_RANGE(peer_next_within(&peer, 2 * PICOS_PER_MS).time - peer.sent_at, 1280 * PICOS_PER_US,
                    1285 * PICOS_PER_US);
    }
    peer_close(&peer);
}

TEST(transport_known_bugs, bug_6_the_third_attempt_succeeds_or_is_the_last)
{
    for (int posts = 0; posts < 2; posts++) {
        const struct rig_options options = rnr_options();
        struct rig rig;

        rig_open(&rig, &options);
        rig_post(&rig.a, RNICSIM_WR_SEND, 1, 0, 8);
        rig_run_for(&rig, 2 * PICOS_PER_MS);
        if (posts)
            rig_post_recv(&rig.b, 1, 0, 8);
        CHECK_EQ(rig_next(&rig.a).status, posts ? 0 : 13);
        CHECK_EQ(rig.events[EVENT_FRAME_SENT], 3 + 3);
        rig_close(&rig);
    }
}

TEST(transport_known_bugs, bug_7_a_bad_key_draws_a_nak_though_no_receive_is_used)
{
    static const uint8_t zeros[8];
    const struct rig_options options = peer_options(50);

    for (int atomic = 0; atomic < 2; atomic++) {
        struct peer peer;

        peer_open(&peer, &options);

        struct pkt_desc request = peer_packet(&peer, atomic ? IB_FETCH_ADD : IB_WRITE_ONLY, 50, atomic ? 0 : 8);

        request.rkey ^= 1;
        request.swap_or_add = 1;
        CHECK_EQ(peer_offer(&peer, &request), REASON_KEY_UNKNOWN);
        CHECK_EQ(peer_expect(&peer, 0x11, 50).desc.syndrome, 0x62);
        CHECK_BYTES(peer.device->bytes, zeros, 8);
        peer_close(&peer);

        peer_open(&peer, &options);
        rig_post(peer.device, atomic ? RNICSIM_WR_ATOMIC_FETCH_AND_ADD : RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
        peer_expect(&peer, request.opcode, 50);
        peer_acknowledge(&peer, 50, 0x62);
        CHECK_EQ(rig_next(peer.device).status, 10);
        peer_close(&peer);
    }
}

TEST(transport_known_bugs, bug_8_an_oversized_datagram_leaves_the_qp_usable)
{
    struct rig_options options = rig_defaults();
    struct peer peer;

    options.qp.qp_type = RNICSIM_QPT_UD;
    peer_open(&peer, &options);
    rig_post_recv(peer.device, 1, 0, 295);
    rig_post_recv(peer.device, 2, 0, 296);
    rig_run_for(&peer.rig, PICOS_PER_MS);
    CHECK_EQ(peer_offer_plain(&peer, IB_UD | IB_SEND_ONLY, 0, 256), REASON_RECEIVE_TOO_SHORT);
    CHECK(rig_stays_quiet(peer.device));
    CHECK_EQ(rig_state(peer.device->qp), RNICSIM_QPS_RTS);
    for (uint32_t id = 1; id <= 2; id++) {
        CHECK_EQ(peer_offer_plain(&peer, IB_UD | IB_SEND_ONLY, id, 254 + id), REASON_NONE);
        CHECK_EQ(peer_completes(&peer, id, RNICSIM_WC_SUCCESS).byte_len, 294 + id);
    }
    peer_close(&peer);
}
