/* Which packets a QP takes at all: by its state, its service, its path and its P_Key. */
#include "peer.h"

/* With a control block the QP exists in the device from RESET on. */
static void open_in_state(struct peer *peer, enum rnicsim_qp_type type, enum rnicsim_qp_state state)
{
    const unsigned reliable = RNICSIM_QP_MAX_DEST_RD_ATOMIC | RNICSIM_QP_MIN_RNR_TIMER;
    struct rig_options options = peer_options(0);

    options.qp.qp_type = type;
    options.qp.create_flags = RNICSIM_QP_CREATE_CONTROL_BLOCK;
    options.unconnected = state < RNICSIM_QPS_RTS;
    peer_open(peer, &options);
    if (state > RNICSIM_QPS_RTS)
        CHECK_EQ(rig_move(peer->device->qp, state), 0);

    struct rnicsim_qp_attr attr = rig_attr(peer->device, peer->rig.b.qp);
    const unsigned masks[] = {[RNICSIM_QPS_INIT] = RNICSIM_QP_PKEY_INDEX | RNICSIM_QP_PORT | RNICSIM_QP_ACCESS_FLAGS,
                              [RNICSIM_QPS_RTR] = RNICSIM_QP_AV | RNICSIM_QP_PATH_MTU | RNICSIM_QP_DEST_QPN |
                                                  RNICSIM_QP_RQ_PSN | (type == RNICSIM_QPT_RC ? reliable : 0)};

    for (attr.qp_state = RNICSIM_QPS_INIT; options.unconnected && attr.qp_state <= state; attr.qp_state++)
        CHECK_EQ(rnicsim_modify_qp(peer->device->qp, &attr, RNICSIM_QP_STATE | masks[attr.qp_state]), 0);
}

TEST(transport_admission, each_state_takes_or_drops_requests_and_responses)
{
    static const struct {
        enum rnicsim_qp_state state;
        enum reason request, response;
    } states[] = {
        {RNICSIM_QPS_RESET, REASON_QP_IN_RESET, REASON_QP_IN_RESET},
        {RNICSIM_QPS_INIT, REASON_QP_IN_INIT, REASON_QP_IN_INIT},
        {RNICSIM_QPS_RTR, REASON_NONE, REASON_QP_IN_RTR},
        {RNICSIM_QPS_RTS, REASON_NONE, REASON_GHOST_RESPONSE},
        {RNICSIM_QPS_SQD, REASON_NONE, REASON_GHOST_RESPONSE},
        {RNICSIM_QPS_ERR, REASON_QP_IN_ERROR, REASON_QP_IN_ERROR},
    };

    for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
        struct peer peer;

        open_in_state(&peer, RNICSIM_QPT_RC, states[i].state);
        CHECK_EQ(peer_offer_ack(&peer, 0, SYNDROME_ACK), states[i].response);
        CHECK_EQ(peer_offer_plain(&peer, IB_WRITE_ONLY, 0, 8), states[i].request);
        CHECK_EQ(peer.heard.count, !states[i].request);
        CHECK_EQ(peer.device->bytes[1], !states[i].request);
        CHECK_EQ(peer_next_event(&peer), states[i].state == RNICSIM_QPS_RTR ? RNICSIM_EVENT_COMM_EST : PEER_NO_EVENT);
        CHECK_EQ(rig_state(peer.device->qp), states[i].state);
        peer_close(&peer);
    }
}

TEST(transport_admission, comm_est_comes_once_with_the_first_packet_that_is_accepted)
{
    for (enum rnicsim_qp_type type = RNICSIM_QPT_RC; type <= RNICSIM_QPT_UC; type++) {
        const uint8_t service = type == RNICSIM_QPT_RC ? IB_RC : IB_UC;
        struct peer peer;

        open_in_state(&peer, type, RNICSIM_QPS_RTR);
        CHECK_EQ(peer_offer_plain(&peer, service | IB_WRITE_LAST, 5, 8), REASON_OUT_OF_SEQUENCE);
        CHECK_EQ(peer_next_event(&peer), PEER_NO_EVENT);
        for (uint32_t psn = 0; psn < 2; psn++) {
            CHECK_EQ(peer_offer_plain(&peer, service | IB_WRITE_ONLY, psn, 8), REASON_NONE);
            CHECK_EQ(peer_next_event(&peer), psn ? PEER_NO_EVENT : RNICSIM_EVENT_COMM_EST);
        }
        peer_close(&peer);
    }
}

TEST(transport_admission, a_draining_qp_repeats_what_it_began_and_begins_nothing)
{
    const struct rnicsim_qp_attr drain = {.qp_state = RNICSIM_QPS_SQD, .en_sqd_async_notify = 1};
    struct peer peer;

    open_in_state(&peer, RNICSIM_QPT_RC, RNICSIM_QPS_RTS);
    rig_post(peer.device, RNICSIM_WR_SEND, 0, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    CHECK_EQ(rnicsim_modify_qp(peer.device->qp, &drain, RNICSIM_QP_STATE | RNICSIM_QP_EN_SQD_ASYNC_NOTIFY), 0);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    peer_acknowledge(&peer, 0, SYNDROME_SEQUENCE);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    CHECK_EQ(peer_next_event(&peer), PEER_NO_EVENT);
    peer_acknowledge(&peer, 0, SYNDROME_ACK);
    CHECK_EQ(peer_next_event(&peer), RNICSIM_EVENT_SQ_DRAINED);
    CHECK(peer_hears_nothing(&peer));
    peer_close(&peer);
}

TEST(transport_admission, a_p_key_must_name_the_qps_partition_on_every_service)
{
    static const uint8_t services[] = {[RNICSIM_QPT_RC] = IB_RC, [RNICSIM_QPT_UC] = IB_UC, [RNICSIM_QPT_UD] = IB_UD};
    static const uint16_t wrong[] = {0xfffe, 0x7ffe, 0x8000, 0};

    for (enum rnicsim_qp_type type = RNICSIM_QPT_RC; type <= RNICSIM_QPT_UD; type++) {
        struct peer peer;

        open_in_state(&peer, type, RNICSIM_QPS_RTS);
        rig_post_recv(peer.device, 1, 0, 64);

        struct pkt_desc send = peer_packet(&peer, services[type] | IB_SEND_ONLY, 0, 8);

        for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
            send.pkey = wrong[i];
            CHECK_EQ(peer_offer(&peer, &send), REASON_BAD_PKEY);
        }
        CHECK(peer_hears_nothing(&peer));
        send.pkey = 0x7fff; /* a limited member may talk to a full one */
        CHECK_EQ(peer_offer(&peer, &send), REASON_NONE);
        peer_completes(&peer, 1, RNICSIM_WC_SUCCESS);
        peer_close(&peer);
    }
}

TEST(transport_admission, a_stranger_changes_nothing_whether_it_asks_or_answers)
{
    static const enum reason reasons[] = {REASON_NO_SUCH_QP,    REASON_NO_SUCH_QP,    REASON_WRONG_SERVICE,
                                          REASON_WRONG_ADDRESS, REASON_WRONG_ADDRESS, REASON_BAD_PKEY};
    struct peer peer;

    open_in_state(&peer, RNICSIM_QPT_RC, RNICSIM_QPS_RTS);
    rig_post(peer.device, RNICSIM_WR_SEND, 1, 0, 8);
    peer_expect(&peer, IB_SEND_ONLY, 0);
    for (int answers = 0; answers < 2; answers++) {
        struct pkt_desc strangers[ARRAY_SIZE(reasons)];

        for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
            strangers[i] = answers ? peer_packet(&peer, IB_ACK, 0, 0) : peer_packet(&peer, IB_WRITE_ONLY, 0, 8);
        strangers[0].dest_qp += 2;
        strangers[1].dest_qp = 0;
        strangers[2].opcode |= IB_XRC;
        strangers[3].route.src_gid[15]++;
        strangers[4].route.encap = ENCAP_ROCE_V1;
        strangers[5].pkey = 0x8001;
        for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
            CHECK_EQ(peer_offer(&peer, &strangers[i]), reasons[i]);
    }
    CHECK(rig_stays_quiet(peer.device) && peer_hears_nothing(&peer));
    CHECK_EQ(peer.device->bytes[1], 0);
    peer_close(&peer);
}
