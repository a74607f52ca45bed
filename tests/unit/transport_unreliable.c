/* UC and UD: what a loss or a bad packet costs, datagram headers, and SQE. */
#include "base/bytes.h"
#include "peer.h"

#define UC(operation) (IB_UC | IB_##operation)
#define UD_SEND       (IB_UD | IB_SEND_ONLY)

static void open_with_receives(struct peer *peer, enum rnicsim_qp_type type, uint64_t receives)
{
    struct rig_options options = peer_options(0);

    options.qp.qp_type = type;
    peer_open(peer, &options);
    for (uint64_t id = 0; id < receives; id++)
        rig_post_recv(peer->device, id, id * 8192, 3000);
    rig_run_for(&peer->rig, PICOS_PER_MS);
}

static void check_unharmed(struct peer *peer)
{
    CHECK(rig_stays_quiet(peer->device) && peer_hears_nothing(peer));
    CHECK_EQ(peer_next_event(peer), PEER_NO_EVENT);
    CHECK_EQ(rig_state(peer->device->qp), RNICSIM_QPS_RTS);
}

static void post_datagram(struct peer *peer, uint64_t wr_id, uint32_t length, uint32_t qkey)
{
    const struct rnicsim_qp_attr attr = rig_attr(peer->device, peer->rig.b.qp);
    const struct rnicsim_sge sge = rig_sge(peer->device, 0, length);
    struct rnicsim_send_wr wr = rig_wr(peer->device, RNICSIM_WR_SEND, wr_id, &sge);

    CHECK_EQ(rnicsim_create_ah(peer->device->pd, &attr.ah_attr, &wr.wr.ud.ah), 0);
    wr.wr.ud.remote_qpn = 0x123456;
    wr.wr.ud.remote_qkey = qkey;
    CHECK_EQ(rnicsim_post_send(peer->device->qp, &wr, NULL), 0);
}

TEST(transport_uc, a_request_completes_when_sent_and_asks_for_nothing)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UC, 0);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE_WITH_IMM, 1, 0, 1500);
    peer_expect(&peer, 0x26, 0);
    CHECK(!peer_expect(&peer, 0x29, 1).desc.ack_request);
    peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
    CHECK_EQ(peer_next_within(&peer, PICOS_PER_S).desc.opcode, PEER_NO_PACKET);
    peer_close(&peer);
}

TEST(transport_uc, a_loss_costs_only_its_message_and_the_receive_is_used_again)
{
    static const uint8_t opcodes[] = {UC(SEND_FIRST), UC(SEND_MIDDLE), UC(SEND_LAST)};
    static const enum reason reasons[3][3] = {
        {REASON_NONE, REASON_OUT_OF_SEQUENCE, REASON_MESSAGE_ABANDONED}, {[2] = REASON_OUT_OF_SEQUENCE}, {0}};

    for (uint32_t lost = 0; lost < 3; lost++) {
        struct peer peer;

        open_with_receives(&peer, RNICSIM_QPT_UC, 2);
        for (uint32_t psn = 0; psn < 3; psn++)
            if (psn != lost)
                CHECK_EQ(peer_offer_plain(&peer, opcodes[psn], psn, psn < 2 ? 1024 : 8), reasons[lost][psn]);
        CHECK_EQ(peer_offer_plain(&peer, UC(SEND_FIRST), 3, 1024), REASON_NONE);
        CHECK_EQ(peer_offer_plain(&peer, UC(SEND_LAST), 4, 10), REASON_NONE);
        CHECK_EQ(peer_completes(&peer, 0, RNICSIM_WC_SUCCESS).byte_len, 1034);
        CHECK(peer.device->bytes[0] == 3 && peer.device->bytes[1024] == 4);
        check_unharmed(&peer);
        peer_close(&peer);
    }
}

TEST(transport_uc, the_start_of_a_message_sets_the_psn_forwards_or_backwards)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UC, 2);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_FIRST), PSN_MASK, 1024), REASON_NONE);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_LAST), 0, 1), REASON_NONE);
    CHECK_EQ(peer_offer_plain(&peer, UC(WRITE_ONLY_IMM), 0x400000, 2), REASON_NONE);
    CHECK_EQ(peer_completes(&peer, 0, RNICSIM_WC_SUCCESS).byte_len, 1025);
    CHECK_EQ(peer_completes(&peer, 1, RNICSIM_WC_SUCCESS).opcode, RNICSIM_WC_RECV_RDMA_WITH_IMM);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_FIRST), 7, 1024), REASON_NO_RECEIVE);
    rig_post_recv(peer.device, 2, 0, 3000);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_LAST), 8, 1), REASON_MESSAGE_ABANDONED);
    check_unharmed(&peer);
    peer_close(&peer);
}

TEST(transport_uc, the_senders_mistakes_are_dropped_in_silence)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UC, 1);

    struct pkt_desc write = peer_packet(&peer, UC(WRITE_ONLY_IMM), 0, 8);

    write.rkey ^= 1;
    CHECK_EQ(peer_offer(&peer, &write), REASON_KEY_UNKNOWN);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_LAST), 0, 8), REASON_OPCODE_SEQUENCE);
    CHECK_EQ(peer_offer_plain(&peer, UC(READ_REQUEST), 0, 16), REASON_UNKNOWN_OPCODE);
    CHECK_EQ(peer_offer_plain(&peer, IB_SEND_ONLY, 0, 8), REASON_WRONG_SERVICE);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_ONLY), 0, 1025), REASON_BAD_LENGTH);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_FIRST), 0, 1024), REASON_NONE);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_MIDDLE), 1, 1024), REASON_NONE);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_LAST), 2, 953), REASON_RECEIVE_TOO_SHORT);
    check_unharmed(&peer);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_ONLY), 3, 5), REASON_NONE);
    CHECK_EQ(peer_completes(&peer, 0, RNICSIM_WC_SUCCESS).byte_len, 5);
    peer_close(&peer);
}

TEST(transport_unreliable, a_bad_key_in_the_receive_fails_the_qp)
{
    for (int datagram = 0; datagram < 2; datagram++) {
        struct peer peer;

        open_with_receives(&peer, datagram ? RNICSIM_QPT_UD : RNICSIM_QPT_UC, 2);

        const struct pkt_desc send = peer_packet(&peer, datagram ? UD_SEND : UC(SEND_ONLY), 0, 8);

        CHECK_EQ(rnicsim_dereg_mr(peer.device->mr), 0);
        CHECK_EQ(peer_offer(&peer, &send), REASON_KEY_UNKNOWN);
        peer_completes(&peer, 0, RNICSIM_WC_LOC_PROT_ERR);
        peer_completes(&peer, 1, RNICSIM_WC_WR_FLUSH_ERR);
        CHECK(peer_hears_nothing(&peer));
        peer_close(&peer);
    }
}

TEST(transport_unreliable, sqe_stops_sending_but_not_receiving_and_the_psn_goes_on)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UC, 1);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    rig_post(peer.device, RNICSIM_WR_SEND, 2, peer.device->buffer.length - 4, 8);
    rig_post(peer.device, RNICSIM_WR_SEND, 3, 0, 8);
    peer_expect(&peer, UC(SEND_ONLY), 0);
    peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
    peer_completes(&peer, 2, RNICSIM_WC_LOC_PROT_ERR);
    CHECK_EQ(peer.failed, REASON_KEY_OUT_OF_BOUNDS);
    CHECK_EQ(rig_state(peer.device->qp), RNICSIM_QPS_SQE);
    CHECK_EQ(peer_offer_plain(&peer, UC(SEND_ONLY), 0, 8), REASON_NONE);
    peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
    CHECK_EQ(rig_move(peer.device->qp, RNICSIM_QPS_RTS), 0);
    peer_completes(&peer, 3, RNICSIM_WC_WR_FLUSH_ERR);
    CHECK(peer_hears_nothing(&peer));
    rig_post(peer.device, RNICSIM_WR_SEND, 4, 0, 8);
    peer_expect(&peer, UC(SEND_ONLY), 1);
    peer_close(&peer);
}

TEST(transport_ud, a_q_key_with_its_high_bit_set_stands_for_the_qps_own)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UD, 0);
    post_datagram(&peer, 0, 8, 0x7fffffff);
    post_datagram(&peer, 1, 8, 0x80010000);

    const struct pkt_desc first = peer_expect(&peer, 0x64, 0).desc;

    CHECK(first.qkey == 0x7fffffff && first.dest_qp == 0x123456 && !first.ack_request);
    CHECK_EQ(first.src_qp, rnicsim_qp_num(peer.device->qp));
    CHECK_EQ(peer_expect(&peer, 0x64, 1).desc.qkey, peer.rig.options.attr.qkey);
    peer_close(&peer);
}

TEST(transport_ud, a_datagram_longer_than_the_mtu_is_not_sent)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UD, 0);
    post_datagram(&peer, 0, 4096, 1);
    post_datagram(&peer, 1, 4097, 1);
    peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
    peer_completes(&peer, 1, RNICSIM_WC_LOC_LEN_ERR);
    CHECK_EQ(peer.failed, REASON_DATAGRAM_TOO_LONG);
    CHECK_EQ(rig_state(peer.device->qp), RNICSIM_QPS_SQE);
    CHECK_EQ(peer.heard.count, 1);
    peer_close(&peer);
}

TEST(transport_ud, a_wrong_q_key_or_opcode_or_no_receive_drops_only_that_datagram)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UD, 1);

    struct pkt_desc send = peer_packet(&peer, UD_SEND, 0, 8);

    send.qkey |= 0x80000000; /* on the wire the high bit is just a bit */
    CHECK_EQ(peer_offer(&peer, &send), REASON_BAD_QKEY);
    CHECK_EQ(peer_offer_plain(&peer, IB_UD | IB_SEND_FIRST, 0, 8), REASON_UNKNOWN_OPCODE);
    CHECK_EQ(peer_offer_plain(&peer, UD_SEND, 0, 4100), REASON_BAD_LENGTH);
    CHECK_EQ(peer_offer_plain(&peer, UD_SEND, 0x777, 8), REASON_NONE);
    CHECK_EQ(peer_offer_plain(&peer, UD_SEND, 0x778, 8), REASON_NO_RECEIVE);
    peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
    check_unharmed(&peer);
    peer_close(&peer);
}

TEST(transport_ud, the_receive_begins_with_the_network_header)
{
    struct peer peer;

    open_with_receives(&peer, RNICSIM_QPT_UD, 3);
    for (unsigned encap = ENCAP_ROCE_V2_IPV4; encap <= ENCAP_ROCE_V1; encap++) {
        struct pkt_desc send = peer_packet(&peer, IB_UD | IB_SEND_ONLY_IMM, 9, 8);
        const uint8_t *grh = peer.device->bytes + (size_t)encap * 8192;

        send.route.encap = (uint8_t)encap;
        send.route.traffic_class = 0x62;
        send.src_qp = 0xabcdef;
        send.immediate = 0x11223344;
        CHECK_EQ(peer_offer(&peer, &send), REASON_NONE);

        const struct rnicsim_wc wc = peer_completes(&peer, encap, RNICSIM_WC_SUCCESS);

        CHECK(wc.byte_len == 48 && wc.src_qp == 0xabcdef && wc.imm_data == 0x11223344 && grh[40] == 9);
        CHECK_EQ(wc.wc_flags, RNICSIM_WC_GRH | RNICSIM_WC_WITH_IMM);
        if (encap == ENCAP_ROCE_V2_IPV4) {
            CHECK_EQ(load_be32(grh + 20), 0x45620000 + 20 + 8 + 12 + 8 + 4 + 8 + 4);
            CHECK_BYTES(grh + 32, ((const uint8_t[]){192, 0, 2, 2, 192, 0, 2, 1}), 8);
        } else {
            CHECK_EQ(load_be32(grh), 0x66200000);
            CHECK_EQ(grh[6], encap == ENCAP_ROCE_V1 ? 0x1b : 17);
            CHECK_BYTES(grh + 8, send.route.src_gid, 16);
            CHECK_BYTES(grh + 24, send.route.dst_gid, 16);
        }
    }
    peer_close(&peer);
}
