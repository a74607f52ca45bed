/* RC's fatal errors: the NAK, the completions and the event on each side. */
#include "peer.h"

#define MTU 1024

enum twist {
    AS_IS,
    IN_SEND,  /* after a SEND First */
    IN_WRITE, /* after a WRITE First of two and a half packets */
    NO_QP_ACCESS,
    NO_KEY_ACCESS,
    OTHER_PD,
    BAD_KEY,
    PAST_END,
    MISALIGNED,
    SHORT_RECEIVE,
    BAD_RECEIVE_KEY,
};

/* Whoever has taken a receive fails it; otherwise there is an event. */
#define EVENT(name)   RNICSIM_WC_WR_FLUSH_ERR, RNICSIM_EVENT_QP_##name
#define RECEIVE(name) RNICSIM_WC_##name, PEER_NO_EVENT

struct refusal {
    uint8_t opcode;
    uint32_t payload_length, dma_length;
    enum twist twist;
    enum reason reason;
    enum rnicsim_wc_status receive;
    int event;
};

static void post_first_receive(struct peer *peer, enum twist twist)
{
    struct rnicsim_sge sge = rig_sge(peer->device, 8192, twist == SHORT_RECEIVE ? 99 : 4096);

    sge.lkey ^= twist == BAD_RECEIVE_KEY;
    CHECK_EQ(rnicsim_post_recv(peer->device->qp, &(struct rnicsim_recv_wr){.sg_list = &sge, .num_sge = 1}, NULL), 0);
}

static struct pkt_desc twisted(struct peer *peer, const struct refusal *refusal)
{
    struct rig_end *device = peer->device;
    struct pkt_desc desc = peer_packet(peer, refusal->opcode, 1, refusal->payload_length);

    desc.dma_length = refusal->dma_length;
    desc.swap_or_add = 1;
    desc.rkey ^= refusal->twist == BAD_KEY;
    if (refusal->twist == OTHER_PD)
        CHECK_EQ(rnicsim_alloc_pd(device->device, &device->pd), 0);
    if (refusal->twist == OTHER_PD || refusal->twist == NO_KEY_ACCESS)
        desc.rkey = rnicsim_mr_rkey(
            peer_register(peer, refusal->twist == OTHER_PD ? RIG_ALL_ACCESS : RNICSIM_ACCESS_LOCAL_WRITE));
    if (refusal->twist == PAST_END)
        desc.address += device->buffer.length - MAX(desc.dma_length, 1) + 1;
    if (refusal->twist == MISALIGNED)
        desc.address += 4;
    return desc;
}

/* A good packet without AckReq goes first, so the NAK must acknowledge that. */
static void send_good_packet(struct peer *peer, enum twist twist)
{
    struct pkt_desc desc = peer_packet(peer, twist == IN_WRITE ? IB_WRITE_FIRST : IB_SEND_FIRST, 0, MTU);

    desc.address += 8192;
    desc.dma_length = 5 * MTU / 2;
    if (twist != IN_SEND && twist != IN_WRITE)
        desc = peer_packet(peer, IB_SEND_ONLY, 0, 0);
    desc.ack_request = false;
    CHECK_EQ(peer_offer(peer, &desc), REASON_NONE);
}

static bool refused(struct peer *peer, const struct refusal *refusal, uint8_t syndrome)
{
    static const uint8_t zeros[4096];
    const bool whole_message_first = refusal->twist != IN_SEND && refusal->twist != IN_WRITE;
    const struct pkt_desc desc = twisted(peer, refusal);
    const struct rig_end *device = peer->device;

    if (whole_message_first)
        rig_post_recv(peer->device, 9, 0, 0);
    post_first_receive(peer, refusal->twist);
    rig_post_recv(peer->device, 1, 0, 8);
    rig_run_for(&peer->rig, PICOS_PER_MS);
    send_good_packet(peer, refusal->twist);
    if (whole_message_first)
        peer_completes(peer, 9, RNICSIM_WC_SUCCESS);
    if (!CHECK_EQ(peer_offer(peer, &desc), refusal->reason))
        return false;

    const struct pkt_desc nak = peer_expect(peer, IB_ACK, 1).desc;

    return CHECK_EQ(nak.syndrome, syndrome) && CHECK_EQ(nak.msn, whole_message_first) &&
           CHECK_EQ(rig_next(peer->device).status, refusal->receive) &&
           CHECK_EQ(rig_next(peer->device).status, RNICSIM_WC_WR_FLUSH_ERR) &&
           CHECK_EQ(peer_next_event(peer), refusal->event) && CHECK_EQ(peer->failed, refusal->reason) &&
           CHECK_EQ(rig_state(device->qp), RNICSIM_QPS_ERR) && CHECK_BYTES(device->bytes, zeros, sizeof zeros) &&
           CHECK_BYTES(device->bytes + device->buffer.length - sizeof zeros, zeros, sizeof zeros) &&
           CHECK_EQ(peer_offer(peer, &desc), REASON_QP_IN_ERROR) && CHECK(peer_hears_nothing(peer));
}

static void check_refusals(const struct refusal *refusals, size_t count, uint8_t syndrome)
{
    for (size_t i = 0; i < count; i++) {
        struct rig_options options = peer_options(0);
        struct peer peer;

        if (refusals[i].twist == NO_QP_ACCESS)
            options.attr.qp_access_flags = 0;
        peer_open(&peer, &options);
        CHECK_MSG(refused(&peer, &refusals[i], syndrome), "row %zu, opcode 0x%02x", i, refusals[i].opcode);
        peer_close(&peer);
    }
}

TEST(transport_errors, bad_opcode_sequences_and_disabled_operations_are_invalid_requests)
{
    static const struct refusal refusals[] = {
        {IB_SEND_MIDDLE, MTU, 0, AS_IS, REASON_OPCODE_SEQUENCE, EVENT(REQ_ERR)},
        {IB_SEND_LAST, 8, 0, AS_IS, REASON_OPCODE_SEQUENCE, EVENT(REQ_ERR)},
        {IB_WRITE_LAST, 8, 0, AS_IS, REASON_OPCODE_SEQUENCE, EVENT(REQ_ERR)},
        {IB_SEND_FIRST, MTU, 0, IN_SEND, REASON_OPCODE_SEQUENCE, RECEIVE(REM_INV_REQ_ERR)},
        {IB_WRITE_MIDDLE, MTU, 0, IN_SEND, REASON_OPCODE_SEQUENCE, RECEIVE(REM_INV_REQ_ERR)},
        {IB_READ_REQUEST, 0, 8, IN_SEND, REASON_OPCODE_SEQUENCE, RECEIVE(REM_INV_REQ_ERR)},
        {IB_SEND_LAST, 8, 0, IN_WRITE, REASON_OPCODE_SEQUENCE, EVENT(REQ_ERR)},
        {IB_FETCH_ADD, 0, 0, IN_WRITE, REASON_OPCODE_SEQUENCE, EVENT(REQ_ERR)},
        {IB_WRITE_ONLY, 8, 8, NO_QP_ACCESS, REASON_OPERATION_DISABLED, EVENT(REQ_ERR)},
        {IB_READ_REQUEST, 0, 8, NO_QP_ACCESS, REASON_OPERATION_DISABLED, EVENT(REQ_ERR)},
        {IB_FETCH_ADD, 0, 0, NO_QP_ACCESS, REASON_OPERATION_DISABLED, EVENT(REQ_ERR)},
    };

    check_refusals(refusals, ARRAY_SIZE(refusals), SYNDROME_INVALID);
}

TEST(transport_errors, reserved_opcodes_are_invalid_requests)
{
    for (uint8_t opcode = 0x15; opcode < 0x20; opcode++)
        if (opcode != IB_SEND_LAST_INV && opcode != IB_SEND_ONLY_INV)
            check_refusals(&(struct refusal){opcode, 8, 0, AS_IS, REASON_UNKNOWN_OPCODE, EVENT(REQ_ERR)}, 1,
                           SYNDROME_INVALID);
}

TEST(transport_errors, bad_lengths_and_alignment_are_invalid_requests_but_raise_the_access_event)
{
    static const struct refusal refusals[] = {
        {IB_SEND_ONLY, 100, 0, SHORT_RECEIVE, REASON_RECEIVE_TOO_SHORT, RECEIVE(LOC_LEN_ERR)},
        {IB_SEND_ONLY, MTU + 1, 0, AS_IS, REASON_BAD_LENGTH, RECEIVE(REM_INV_REQ_ERR)},
        {IB_SEND_FIRST, MTU - 1, 0, AS_IS, REASON_BAD_LENGTH, RECEIVE(REM_INV_REQ_ERR)},
        {IB_SEND_MIDDLE, MTU - 4, 0, IN_SEND, REASON_BAD_LENGTH, RECEIVE(REM_INV_REQ_ERR)},
        {IB_SEND_LAST, 0, 0, IN_SEND, REASON_BAD_LENGTH, RECEIVE(REM_INV_REQ_ERR)},
        {IB_WRITE_ONLY_IMM, 8, 9, AS_IS, REASON_BAD_LENGTH, RECEIVE(REM_INV_REQ_ERR)},
        {IB_WRITE_ONLY, 8, 9, AS_IS, REASON_BAD_LENGTH, EVENT(ACCESS_ERR)},
        {IB_WRITE_ONLY, 8, 7, AS_IS, REASON_BAD_LENGTH, EVENT(ACCESS_ERR)},
        {IB_WRITE_FIRST, MTU, MTU, AS_IS, REASON_BAD_LENGTH, EVENT(ACCESS_ERR)},
        {IB_WRITE_FIRST, MTU, 0x80000001, AS_IS, REASON_BAD_LENGTH, EVENT(ACCESS_ERR)},
        {IB_WRITE_LAST, MTU, 0, IN_WRITE, REASON_BAD_LENGTH, EVENT(ACCESS_ERR)},
        {IB_READ_REQUEST, 0, 0x80000001, AS_IS, REASON_BAD_LENGTH, EVENT(ACCESS_ERR)},
        {IB_FETCH_ADD, 0, 0, MISALIGNED, REASON_MISALIGNED_ATOMIC, EVENT(ACCESS_ERR)},
    };

    check_refusals(refusals, ARRAY_SIZE(refusals), SYNDROME_INVALID);
}

TEST(transport_errors, key_violations_are_remote_access_errors_and_change_no_memory)
{
    static const struct refusal refusals[] = {
        {IB_WRITE_ONLY, 8, 8, BAD_KEY, REASON_KEY_UNKNOWN, EVENT(ACCESS_ERR)},
        {IB_WRITE_ONLY_IMM, 8, 8, BAD_KEY, REASON_KEY_UNKNOWN, RECEIVE(LOC_ACCESS_ERR)},
        {IB_READ_REQUEST, 0, 8, BAD_KEY, REASON_KEY_UNKNOWN, EVENT(ACCESS_ERR)},
        {IB_WRITE_ONLY, 8, 8, OTHER_PD, REASON_KEY_WRONG_PD, EVENT(ACCESS_ERR)},
        {IB_WRITE_ONLY, 8, 8, NO_KEY_ACCESS, REASON_KEY_NO_PERMISSION, EVENT(ACCESS_ERR)},
        {IB_READ_REQUEST, 0, 8, NO_KEY_ACCESS, REASON_KEY_NO_PERMISSION, EVENT(ACCESS_ERR)},
        {IB_COMPARE_SWAP, 0, 0, NO_KEY_ACCESS, REASON_KEY_NO_PERMISSION, EVENT(ACCESS_ERR)},
        {IB_WRITE_FIRST, MTU, 3000, PAST_END, REASON_KEY_OUT_OF_BOUNDS, EVENT(ACCESS_ERR)},
        {IB_READ_REQUEST, 0, 3000, PAST_END, REASON_KEY_OUT_OF_BOUNDS, EVENT(ACCESS_ERR)},
        {IB_FETCH_ADD, 0, 0, PAST_END, REASON_KEY_OUT_OF_BOUNDS, EVENT(ACCESS_ERR)},
    };

    check_refusals(refusals, ARRAY_SIZE(refusals), SYNDROME_ACCESS);
}

TEST(transport_errors, a_bad_key_in_the_receive_is_a_remote_operational_error)
{
    check_refusals(&(struct refusal){IB_SEND_ONLY, 8, 0, BAD_RECEIVE_KEY, REASON_KEY_UNKNOWN, RECEIVE(LOC_PROT_ERR)}, 1,
                   SYNDROME_OPERATION);
}

TEST(transport_errors, a_send_whose_key_cannot_be_invalidated_is_acknowledged_and_fails_the_receiver)
{
    struct rig rig;

    rig_open(&rig, NULL);
    rig_post_recv(&rig.b, 1, 0, 8);

    const struct rnicsim_sge sge = rig_sge(&rig.a, 0, 8);
    struct rnicsim_send_wr wr = rig_wr(&rig.a, RNICSIM_WR_SEND_WITH_INV, 1, &sge);

    wr.invalidate_rkey = rnicsim_mr_rkey(rig.b.mr); /* not a fast region */
    CHECK_EQ(rig_execute(&rig.a, &wr), RNICSIM_WC_SUCCESS);
    CHECK_EQ(rig_next(&rig.b).status, RNICSIM_WC_MW_BIND_ERR);
    CHECK_EQ(rig.events[EVENT_NAK_SENT], 0);
    CHECK_EQ(rig.reasons[REASON_KEY_WRONG_KIND], 2); /* for the receive, and for the QP */
    CHECK_EQ(rig_state(rig.b.qp), RNICSIM_QPS_ERR);
    CHECK_EQ(rig_state(rig.a.qp), RNICSIM_QPS_RTS);
    rig_close(&rig);
}

TEST(transport_errors, an_xrc_srq_outside_the_domain_draws_nak_code_4)
{
    struct rig_options options = peer_options(0);
    struct rnicsim_qp_init_attr target = {.qp_type = RNICSIM_QPT_XRC_RECV};
    struct peer peer;

    options.unconnected = true;
    peer_open(&peer, &options);
    REQUIRE_EQ(rnicsim_open_xrcd(peer.device->device, &target.xrcd), 0);
    REQUIRE_EQ(rnicsim_create_qp(peer.device->pd, &target, &peer.device->qp), 0);
    rig_connect(&peer.rig, peer.device->qp, peer.rig.b.qp);
    CHECK_EQ(peer_offer_plain(&peer, IB_XRC | IB_SEND_ONLY, 0, 8), REASON_BAD_XRC_SRQ);
    CHECK_EQ(peer_expect(&peer, IB_XRC | IB_ACK, 0).desc.syndrome, 0x64);
    CHECK_EQ(peer_next_event(&peer), RNICSIM_EVENT_QP_REQ_ERR);
    peer_close(&peer);
}

TEST(transport_errors, a_reset_qp_forgets_the_error_and_the_message_that_it_broke)
{
    const struct rig_options options = peer_options(0);
    struct peer peer;

    peer_open(&peer, &options);
    send_good_packet(&peer, IN_WRITE);
    peer_offer_plain(&peer, IB_WRITE_ONLY, 1, 8);
    peer_expect(&peer, IB_ACK, 1);
    CHECK_EQ(rig_move(peer.device->qp, RNICSIM_QPS_RESET), 0);
    CHECK_EQ(rig_move(peer.rig.b.qp, RNICSIM_QPS_RESET), 0);
    rig_connect(&peer.rig, peer.device->qp, peer.rig.b.qp);
    CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 0, 8), REASON_NONE);
    CHECK_EQ(peer_expect(&peer, IB_ACK, 0).desc.msn, 1);
    peer_close(&peer);
}

TEST(transport_errors, each_fatal_nak_completes_what_is_before_it_fails_its_request_and_flushes_in_order)
{
    static const struct {
        uint8_t syndrome;
        enum rnicsim_wc_status status;
        enum reason reason;
    } naks[] = {
        {SYNDROME_INVALID, RNICSIM_WC_REM_INV_REQ_ERR, REASON_REMOTE_INVALID_REQUEST},
        {SYNDROME_ACCESS, RNICSIM_WC_REM_ACCESS_ERR, REASON_REMOTE_ACCESS},
        {SYNDROME_OPERATION, RNICSIM_WC_REM_OP_ERR, REASON_REMOTE_OPERATION},
        {SYNDROME_ACCESS | 0x80, RNICSIM_WC_REM_ACCESS_ERR, REASON_REMOTE_ACCESS}, /* the reserved bit is ignored */
    };
    const struct rig_options options = peer_options(0);

    for (size_t i = 0; i < ARRAY_SIZE(naks); i++) {
        struct peer peer;

        peer_open(&peer, &options);
        rig_post_recv(peer.device, 4, 0, 8);
        rig_post_recv(peer.device, 5, 0, 8);
        for (uint64_t id = 0; id < 4; id++)
            rig_post(peer.device, RNICSIM_WR_RDMA_WRITE, id, 0, 2 * MTU);
        rig_run_for(&peer.rig, PICOS_PER_MS);
        peer_acknowledge(&peer, 3, naks[i].syndrome);
        peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
        peer_completes(&peer, 1, naks[i].status);
        for (uint64_t id = 2; id < 6; id++)
            peer_completes(&peer, id, RNICSIM_WC_WR_FLUSH_ERR);
        CHECK_EQ(peer.failed, naks[i].reason);
        CHECK_EQ(peer_next_event(&peer), PEER_NO_EVENT);
        CHECK_EQ(peer_offer_ack(&peer, 7, SYNDROME_ACK), REASON_QP_IN_ERROR);
        rig_post(peer.device, RNICSIM_WR_SEND, 6, 0, 8);
        peer_completes(&peer, 6, RNICSIM_WC_WR_FLUSH_ERR);
        CHECK_EQ(peer.heard.count, 8);
        peer_close(&peer);
    }
}

TEST(transport_errors, a_reserved_syndrome_acknowledges_nothing)
{
    struct peer peer;

    peer_open(&peer, NULL);
    rig_post(peer.device, RNICSIM_WR_SEND, 0, 0, 8);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    rig_run_for(&peer.rig, PICOS_PER_MS);
    for (uint8_t syndrome = 0x40; syndrome < 0x80; syndrome++)
        if (syndrome < SYNDROME_SEQUENCE || syndrome > SYNDROME_OPERATION)
            CHECK_EQ(peer_offer_ack(&peer, 1, syndrome), REASON_RESERVED_SYNDROME);
    CHECK(rig_stays_quiet(peer.device));
    CHECK_EQ(peer.heard.count, 2);
    peer_close(&peer);
}

TEST(transport_errors, a_response_that_does_not_fit_its_request_fails_it)
{
    static const struct {
        enum rnicsim_wr_opcode request;
        uint32_t length;
        uint8_t opcode, syndrome;
        uint32_t payload_length;
        enum rnicsim_wc_status status;
    } cases[] = {
        {RNICSIM_WR_SEND, 8, IB_READ_RESPONSE_ONLY, 0, 8, RNICSIM_WC_BAD_RESP_ERR},
        {RNICSIM_WR_RDMA_WRITE, 8, IB_ATOMIC_ACK, 0, 0, RNICSIM_WC_BAD_RESP_ERR},
        {RNICSIM_WR_RDMA_READ, 8, IB_ATOMIC_ACK, 0, 0, RNICSIM_WC_BAD_RESP_ERR},
        {RNICSIM_WR_ATOMIC_FETCH_AND_ADD, 8, IB_READ_RESPONSE_ONLY, 0, 8, RNICSIM_WC_BAD_RESP_ERR},
        {RNICSIM_WR_RDMA_READ, 2000, IB_READ_RESPONSE_MIDDLE, 0, MTU, RNICSIM_WC_BAD_RESP_ERR},
        {RNICSIM_WR_RDMA_READ, 2000, IB_READ_RESPONSE_ONLY, 0, MTU, RNICSIM_WC_BAD_RESP_ERR},
        {RNICSIM_WR_RDMA_READ, 8, IB_READ_RESPONSE_ONLY, SYNDROME_ACCESS, 8, RNICSIM_WC_BAD_RESP_ERR},
        {RNICSIM_WR_RDMA_READ, 8, IB_READ_RESPONSE_ONLY, 0, 7, RNICSIM_WC_LOC_LEN_ERR},
        {RNICSIM_WR_RDMA_READ, 8, IB_READ_RESPONSE_ONLY, 0, 9, RNICSIM_WC_LOC_LEN_ERR},
        {RNICSIM_WR_RDMA_READ, 2000, IB_READ_RESPONSE_FIRST, 0, MTU - 4, RNICSIM_WC_LOC_LEN_ERR},
    };
    const struct rig_options options = peer_options(0);

    for (uint64_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct peer peer;

        peer_open(&peer, &options);
        rig_post(peer.device, cases[i].request, i, 0, cases[i].length);
        CHECK(!peer_hears_nothing(&peer));

        struct pkt_desc response = peer_packet(&peer, cases[i].opcode, 0, cases[i].payload_length);

        response.syndrome = cases[i].syndrome;
        peer_send(&peer, &response);
        peer_completes(&peer, i, cases[i].status);
        CHECK_EQ(peer.failed, cases[i].status == RNICSIM_WC_LOC_LEN_ERR ? REASON_BAD_LENGTH : REASON_BAD_RESPONSE);
        CHECK_EQ(peer.device->bytes[1], 0);
        peer_close(&peer);
    }
}

TEST(transport_errors, a_local_error_waits_for_earlier_requests_and_keeps_its_status)
{
    struct peer peer;

    peer_open(&peer, NULL);

    struct rnicsim_mr *mr = peer_register(&peer, 0);
    const struct rnicsim_sge sge = {peer.device->buffer.addr, 8, rnicsim_mr_lkey(mr)};
    const struct rnicsim_send_wr wr = rig_wr(peer.device, RNICSIM_WR_SEND, 1, &sge);

    rig_post(peer.device, RNICSIM_WR_SEND, 0, 0, 8);
    CHECK_EQ(rnicsim_post_send(peer.device->qp, &wr, NULL), 0);
    rig_post(peer.device, RNICSIM_WR_RDMA_READ, 2, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    peer_expect(&peer, IB_SEND_ONLY, 1);
    peer_expect(&peer, IB_READ_REQUEST, 2);
    CHECK_EQ(rnicsim_dereg_mr(mr), 0);
    peer_acknowledge(&peer, 0, SYNDROME_SEQUENCE);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    CHECK(rig_stays_quiet(peer.device) && peer_hears_nothing(&peer));
    peer_offer_plain(&peer, IB_READ_RESPONSE_ONLY, 2, 8);
    peer_completes(&peer, 0, RNICSIM_WC_SUCCESS);
    peer_completes(&peer, 1, RNICSIM_WC_LOC_PROT_ERR);
    peer_completes(&peer, 2, RNICSIM_WC_WR_FLUSH_ERR);
    peer_close(&peer);
}
