/* What waits for what: fences, DMA, completions and invalidation. */
#include "base/bytes.h"
#include "peer.h"

static void post_flagged(struct rig_end *end, enum rnicsim_wr_opcode opcode, uint64_t wr_id, uint32_t length,
                         unsigned flags)
{
    const struct rnicsim_sge sge = rig_sge(end, 0, length);
    struct rnicsim_send_wr wr = rig_wr(end, opcode, wr_id, &sge);

    wr.send_flags = flags;
    CHECK_EQ(rnicsim_post_send(end->qp, &wr, NULL), 0);
}

/* Payload takes fifty times longer to reach memory than to cross the wire. */
static void open_with_slow_bus(struct peer *peer)
{
    struct rig_options options = rig_defaults();

    options.node.nic.pcie.generation = options.node.nic.pcie.lanes = 1;
    peer_open(peer, &options);
}

TEST(transport_order, a_fenced_request_waits_for_reads_and_sends_what_they_brought)
{
    struct peer peer;

    peer_open(&peer, NULL);
    rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, 0, 0, 8);
    post_flagged(peer.device, RNICSIM_WR_RDMA_READ, 1, 100, RNICSIM_SEND_FENCE); /* a WRITE holds no fence */
    rig_post(peer.device, RNICSIM_WR_ATOMIC_FETCH_AND_ADD, 2, 4096, 8);
    post_flagged(peer.device, RNICSIM_WR_SEND, 3, 100, RNICSIM_SEND_FENCE);
    rig_post(peer.device, RNICSIM_WR_SEND, 4, 0, 8);
    peer_expect(&peer, IB_WRITE_ONLY, 0);
    peer_expect(&peer, IB_READ_REQUEST, 1);
    peer_expect(&peer, IB_FETCH_ADD, 2);
    peer_offer_plain(&peer, IB_READ_RESPONSE_ONLY, 1, 100);
    CHECK(peer_hears_nothing(&peer));
    peer_offer_plain(&peer, IB_ATOMIC_ACK, 2, 0);
    CHECK_EQ(peer_expect(&peer, IB_SEND_ONLY, 3).payload[99], 1 + 99);
    peer_expect(&peer, IB_SEND_ONLY, 4);
    peer_close(&peer);
}

TEST(transport_order, a_read_and_an_atomic_see_the_write_before_them_and_answers_keep_their_order)
{
    struct peer peer;

    open_with_slow_bus(&peer);

    struct pkt_desc packets[] = {peer_packet(&peer, IB_WRITE_ONLY, 0, 4096), peer_packet(&peer, IB_FETCH_ADD, 1, 0),
                                 peer_packet(&peer, IB_READ_REQUEST, 2, 0), peer_packet(&peer, IB_WRITE_ONLY, 3, 0)};

    packets[0].ack_request = false;
    packets[1].swap_or_add = 0x10;
    packets[2].dma_length = 4096;
    for (size_t i = 0; i < ARRAY_SIZE(packets); i++)
        peer_send(&peer, &packets[i]);
    CHECK_EQ(peer_expect(&peer, IB_ATOMIC_ACK, 1).desc.swap_or_add, 0x0706050403020100);

    const struct heard_packet data = peer_expect(&peer, IB_READ_RESPONSE_ONLY, 2);

    CHECK_EQ(load_le64(data.payload), 0x0706050403020110);
    CHECK_EQ(data.payload[4095], 0xff);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 3).desc.msn, 4);
    peer_close(&peer);
}

TEST(transport_order, a_cqe_never_lands_before_its_payload)
{
    static const uint8_t opcodes[] = {IB_SEND_ONLY, IB_WRITE_ONLY_IMM, IB_READ_RESPONSE_ONLY};

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        struct peer peer;

        open_with_slow_bus(&peer);
        if (opcodes[i] == IB_READ_RESPONSE_ONLY)
            rig_post(peer.device, RNICSIM_WR_RDMA_READ, 1, 0, 4096);
        else
            rig_post_recv(peer.device, 1, 0, 4096);
        rig_run_for(&peer.rig, PICOS_PER_MS);

        const struct pkt_desc desc = peer_packet(&peer, opcodes[i], 0, 4096);

        peer_send(&peer, &desc);
        rig_run_for(&peer.rig, 2 * PICOS_PER_US);
        CHECK_EQ(peer.device->bytes[4095], 0);
        peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
        CHECK_EQ(peer.device->bytes[4095], 0xff);
        CHECK(peer.rig.world->sched.now - peer.sent_at > 4096 * (4 * PICOS_PER_NS)); /* at 2 Gb/s */
        peer_close(&peer);
    }
}

TEST(transport_order, an_unsignalled_request_completes_only_if_it_fails_or_is_flushed)
{
    struct peer peer;

    peer_open(&peer, NULL);
    for (uint64_t id = 0; id < 5; id++)
        post_flagged(peer.device, RNICSIM_WR_RDMA_WRITE, id, 8, id == 1 ? RNICSIM_SEND_SIGNALED : 0);
    rig_run_for(&peer.rig, PICOS_PER_MS);
    peer_acknowledge(&peer, 2, SYNDROME_ACK);
    peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
    CHECK(rig_stays_quiet(peer.device));
    peer_acknowledge(&peer, 3, SYNDROME_ACCESS);
    peer_completes(&peer, 3, RNICSIM_WC_REM_ACCESS_ERR);
    peer_completes(&peer, 4, RNICSIM_WC_WR_FLUSH_ERR);
    peer_close(&peer);
}

/* A CQE of this host interface only counts requests, so the driver cannot tell which of them had succeeded. */
TEST(transport_order, a_flush_reports_every_request_since_the_last_cqe)
{
    struct peer peer;

    peer_open(&peer, NULL);
    for (uint64_t id = 0; id < 3; id++)
        post_flagged(peer.device, RNICSIM_WR_RDMA_WRITE, id, 8, 0);
    rig_run_for(&peer.rig, PICOS_PER_MS);
    peer_offer_ack(&peer, 1, SYNDROME_ACK);
    CHECK_EQ(rig_move(peer.device->qp, RNICSIM_QPS_ERR), 0);
    for (uint64_t id = 0; id < 3; id++)
        peer_completes(&peer, id, RNICSIM_WC_WR_FLUSH_ERR);
    CHECK(rig_stays_quiet(peer.device));
    peer_close(&peer);
}

TEST(transport_order, send_with_invalidate_names_its_key_and_solicits_in_the_last_packet)
{
    struct peer peer;

    peer_open(&peer, NULL);

    const struct rnicsim_sge sge = rig_sge(peer.device, 0, 5000);
    struct rnicsim_send_wr wr = rig_wr(peer.device, RNICSIM_WR_SEND_WITH_INV, 1, &sge);

    wr.invalidate_rkey = 0x12345678;
    wr.send_flags |= RNICSIM_SEND_SOLICITED;
    CHECK_EQ(rnicsim_post_send(peer.device->qp, &wr, NULL), 0);
    CHECK(!peer_expect(&peer, IB_SEND_FIRST, 0).desc.solicited);

    const struct pkt_desc last = peer_expect(&peer, 0x16, 1).desc;

    CHECK(last.immediate == 0x12345678 && last.solicited);
    peer_close(&peer);
}

TEST(transport_order, send_with_invalidate_closes_a_window_once_and_after_the_writes_before_it)
{
    struct peer peer;
    struct rnicsim_send_wr bind = {.opcode = RNICSIM_WR_BIND_MW, .send_flags = RNICSIM_SEND_SIGNALED};

    peer_open(&peer, NULL);
    REQUIRE_EQ(rnicsim_alloc_mw(peer.device->pd, &bind.bind_mw.mw), 0);
    bind.bind_mw.rkey = rnicsim_inc_rkey(rnicsim_mw_rkey(bind.bind_mw.mw));
    bind.bind_mw.bind_info =
        (struct rnicsim_mw_bind_info){peer.device->mr, peer.device->buffer.addr, 64, RNICSIM_ACCESS_REMOTE_WRITE};
    rig_post_recv(peer.device, 1, 64, 8);
    CHECK_EQ(rig_execute(peer.device, &bind), RNICSIM_WC_SUCCESS);

    struct pkt_desc write = peer_packet(&peer, IB_WRITE_ONLY, 0, 8), send = peer_packet(&peer, IB_SEND_ONLY_INV, 1, 8);

    write.rkey = send.immediate = bind.bind_mw.rkey;
    peer_send(&peer, &write);
    CHECK_EQ(peer_offer(&peer, &send), REASON_NONE);

    const struct rnicsim_wc wc = peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);

    CHECK(wc.wc_flags == RNICSIM_WC_WITH_INV && wc.invalidated_rkey == bind.bind_mw.rkey);
    CHECK_EQ(peer.device->bytes[7], 7);
    CHECK_EQ(peer_offer(&peer, &write), REASON_DUPLICATE);
    CHECK_EQ(peer_offer(&peer, &send), REASON_DUPLICATE);
    write.psn = 2;
    CHECK_EQ(peer_offer(&peer, &write), REASON_KEY_INVALIDATED);
    peer_close(&peer);
}
