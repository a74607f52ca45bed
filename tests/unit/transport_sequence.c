/* RC's sequence rules, with a scripted peer on the other end of the wire. */
#include "peer.h"

static void send_write(struct peer *peer, uint32_t psn)
{
    struct pkt_desc write = peer_packet(peer, IB_WRITE_ONLY, psn, 16);

    peer_send(peer, &write);
}

TEST(transport_sequence, a_nak_acknowledges_what_is_before_it_and_resends_the_rest)
{
    const struct rig_options options = peer_options(0xfffffe);
    struct peer peer;

    peer_open(&peer, &options);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 10);
    rig_post(peer.device, RNICSIM_WR_SEND, 2, 0, 3000);
    peer_expect(&peer, IB_SEND_ONLY, 0xfffffe);
    peer_expect(&peer, IB_SEND_FIRST, 0xffffff);
    peer_expect(&peer, IB_SEND_MIDDLE, 0);
    CHECK_EQ(peer_expect(&peer, IB_SEND_LAST, 1).desc.payload_length, 3000 - 2048);
    peer_acknowledge(&peer, 0, SYNDROME_SEQUENCE);
    CHECK_EQ(rig_next(peer.device).wr_id, 1);
    peer_expect(&peer, IB_SEND_MIDDLE, 0);
    peer_expect(&peer, IB_SEND_LAST, 1);
    CHECK(rig_stays_quiet(peer.device));
    peer_acknowledge(&peer, 1, SYNDROME_ACK);
    CHECK_EQ(rig_next(peer.device).wr_id, 2);
    peer_close(&peer);
}

TEST(transport_sequence, the_timer_resends_retry_cnt_times_and_then_fails_the_qp)
{
    const picos_t timeout = 4096 * PICOS_PER_NS << 6;
    struct rig_options options = peer_options(5);
    struct peer peer;

    options.attr.timeout = 6;
    options.attr.retry_cnt = 2;
    peer_open(&peer, &options);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 64);
    rig_post(peer.device, RNICSIM_WR_LOCAL_INV, 2, 0, 0);

    picos_t sent = peer_expect(&peer, IB_SEND_ONLY, 5).time;

    for (int retry = 0; retry < 2; retry++) {
        const struct heard_packet again = peer_next_within(&peer, 4 * timeout);

        CHECK_EQ(again.desc.psn, 5);
        CHECK_RANGE(again.time - sent, timeout, 4 * timeout); /* the specification's bounds */
        sent = again.time;
    }
    CHECK_EQ(rig_next(peer.device).status, RNICSIM_WC_RETRY_EXC_ERR);
    CHECK_EQ(rig_next(peer.device).status, RNICSIM_WC_WR_FLUSH_ERR);
    CHECK_EQ(peer.heard.count, 0);
    CHECK_EQ(rig_state(peer.device->qp), RNICSIM_QPS_ERR);
    peer_close(&peer);
}

TEST(transport_sequence, stale_and_ghost_responses_complete_nothing)
{
    const struct rig_options options = peer_options(100);
    struct peer peer;

    peer_open(&peer, &options);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 100);
    CHECK_EQ(peer_offer_ack(&peer, 101, SYNDROME_ACK), REASON_GHOST_RESPONSE);
    CHECK_EQ(peer_offer_ack(&peer, 101, SYNDROME_ACCESS), REASON_GHOST_RESPONSE);
    CHECK_EQ(peer_offer_ack(&peer, 99, SYNDROME_ACK), REASON_NONE); /* it may bring credits */
    CHECK_EQ(peer_offer_ack(&peer, 98, SYNDROME_ACK), REASON_STALE_RESPONSE);
    CHECK_EQ(peer_offer_ack(&peer, 99, SYNDROME_SEQUENCE), REASON_STALE_RESPONSE);
    CHECK_EQ(peer_offer_ack(&peer, 99, SYNDROME_ACCESS), REASON_STALE_RESPONSE);
    CHECK_EQ(peer_offer_plain(&peer, IB_READ_RESPONSE_ONLY, 99, 8), REASON_STALE_RESPONSE);
    CHECK(rig_stays_quiet(peer.device));
    CHECK_EQ(peer.heard.count, 0);
    peer_acknowledge(&peer, 100, SYNDROME_ACK);
    CHECK_EQ(rig_next(peer.device).status, RNICSIM_WC_SUCCESS);
    peer_close(&peer);
}

TEST(transport_sequence, a_gap_draws_one_nak_and_then_silence_until_it_is_filled)
{
    const struct rig_options options = peer_options(0xffffff);
    struct peer peer;

    peer_open(&peer, &options);
    send_write(&peer, 0);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 0xffffff).desc.syndrome, SYNDROME_SEQUENCE);
    send_write(&peer, 1);
    CHECK(peer_hears_nothing(&peer));
    CHECK_EQ(peer.device->bytes[1], 0);
    send_write(&peer, 0xffffff);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 0xffffff).desc.msn, 1);
    send_write(&peer, 1);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 0).desc.syndrome, SYNDROME_SEQUENCE);
    peer_close(&peer);
}

TEST(transport_sequence, a_duplicate_is_acknowledged_with_the_newest_psn_and_not_executed)
{
    const struct rig_options options = peer_options(7);
    struct peer peer;

    peer_open(&peer, &options);
    for (uint32_t psn = 7; psn <= 8; psn++) {
        send_write(&peer, psn);
        peer_expect(&peer, IB_ACK, psn);
    }
    send_write(&peer, 7);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 8).desc.msn, 2);
    rig_run_for(&peer.rig, PICOS_PER_MS);
    CHECK_EQ(peer.device->bytes[0], 8);
    peer_close(&peer);
}

TEST(transport_sequence, half_of_the_psn_space_lies_ahead_and_half_behind)
{
    const struct rig_options options = peer_options(0x10);
    struct peer peer;

    peer_open(&peer, &options);
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 0x800011, 16), REASON_DUPLICATE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 0xf).desc.syndrome & 0xe0, 0);
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 0x80000f, 16), REASON_OUT_OF_SEQUENCE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 0x10).desc.syndrome, SYNDROME_SEQUENCE);
    /* A duplicate is still answered, and does not end the silence. */
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 0xf, 16), REASON_DUPLICATE);
    peer_expect(&peer, IB_ACK, 0xf);
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 0x11, 16), REASON_OUT_OF_SEQUENCE);
    CHECK(peer_hears_nothing(&peer));
    peer_close(&peer);
}

TEST(transport_sequence, acks_within_the_holdoff_become_one)
{
    struct rig_options options = peer_options(0);
    struct peer peer;

    options.node.nic.receive.ack_holdoff = 5 * PICOS_PER_US;
    peer_open(&peer, &options);
    for (uint32_t psn = 0; psn < 20; psn++)
        send_write(&peer, psn);
    peer_expect(&peer, IB_ACK, 0);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 19).desc.msn, 20);
    CHECK(peer_hears_nothing(&peer));
    peer_close(&peer);
}

TEST(transport_sequence, a_gap_in_read_responses_asks_again_for_only_the_rest)
{
    const struct rig_options options = peer_options(0x10);
    struct peer peer;

    peer_open(&peer, &options);
    rig_post(peer.device, RNICSIM_WR_RDMA_READ, 1, 0, 3500);

    const uint64_t address = peer_expect(&peer, IB_READ_REQUEST, 0x10).desc.address;
    const struct pkt_desc responses[] = {
        peer_packet(&peer, IB_READ_RESPONSE_FIRST, 0x10, 1024), peer_packet(&peer, IB_READ_RESPONSE_MIDDLE, 0x12, 1024),
        peer_packet(&peer, IB_READ_RESPONSE_LAST, 0x13, 428), peer_packet(&peer, IB_READ_RESPONSE_FIRST, 0x11, 1024)};

    for (int i = 0; i < 3; i++)
        peer_send(&peer, &responses[i]);

    const struct pkt_desc again = peer_expect(&peer, IB_READ_REQUEST, 0x11).desc;

    CHECK_EQ(again.address, address + 1024);
    CHECK_EQ(again.dma_length, 3500 - 1024);
    CHECK(peer_hears_nothing(&peer));
    peer_send(&peer, &responses[3]);
    peer_send(&peer, &responses[1]);
    peer_send(&peer, &responses[2]);
    CHECK_EQ(rig_next(peer.device).byte_len, 3500);
    for (size_t packet = 0; packet < 4; packet++)
        CHECK_EQ(peer.device->bytes[packet * 1024 + 3], 0x10 + packet + 3);
    peer_close(&peer);
}

TEST(transport_sequence, frames_beyond_the_receive_buffer_are_dropped_and_counted)
{
    struct rig_options options = rig_defaults();
    struct peer peer;

    /* One lane of the first generation drains 2 Gb/s of the wire's 100. */
    options.node.nic.pcie.generation = options.node.nic.pcie.lanes = 1;
    options.node.nic.pcie.write_buffer = 4096;
    options.node.nic.receive.buffer = 16384;
    peer_open(&peer, &options);
    for (uint32_t psn = 0; psn < 20; psn++) {
        const struct pkt_desc write = peer_packet(&peer, IB_WRITE_ONLY, psn, 4096);

        peer_send(&peer, &write);
    }
    rig_run_for(&peer.rig, PICOS_PER_MS);
    /* Three such frames fit the buffer. Of the others, one or two fit the write buffer and the link. */
    CHECK_RANGE(peer.rig.reasons[REASON_RECEIVE_BUFFER_FULL], 20 - 5, 20 - 4);
    peer_close(&peer);
}
