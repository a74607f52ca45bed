/* What Linux's connection manager does with rdma_cm's parameters, and bugs that it has had. */
#include "support/test.h"
#include "unit/cm_rig.h"

static int64_t ms_between(const struct cm_rig *rig, uint32_t first, uint32_t second)
{
    return (cm_rig_sent(rig, second)->time - cm_rig_sent(rig, first)->time) / PICOS_PER_MS;
}

static int64_t ms_of(const struct cm_side *side, enum cm_event_kind event)
{
    return side->event_time[event] / PICOS_PER_MS;
}

TEST(cm_acceptance, case_1_three_mads_trade_the_qp_attributes)
{
    struct cm_rig *rig = cm_rig_established();
    struct cm_qp_attrs a, b;

    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU");
    CHECK_EQ(cm_rig_sent(rig, 2)->message.transaction, cm_rig_sent(rig, 1)->message.transaction);
    CHECK_EQ(cm_rig_sent(rig, 3)->message.transaction, cm_rig_sent(rig, 1)->message.transaction);
    CHECK_STR(rig->a.states, "REQ_SENT REP_RCVD ESTABLISHED");
    CHECK_STR(rig->b.states, "REQ_RCVD REP_SENT ESTABLISHED");
    REQUIRE_EQ(cm_qp_attrs(rig->a.id, CM_QP_RTS, &a), CM_OK);
    REQUIRE_EQ(cm_qp_attrs(rig->b.id, CM_QP_RTS, &b), CM_OK);
    CHECK(a.send_psn == 0x222222 && a.receive_psn == 0x111111 && a.dest_qp == 0xb1);
    CHECK(b.send_psn == 0x111111 && b.receive_psn == 0x222222 && b.dest_qp == 0xa1);
    CHECK(a.outbound_reads == 2 && a.inbound_reads == 0 && !a.remote_reads);
    CHECK(b.outbound_reads == 0 && b.inbound_reads == 2 && b.remote_reads);
    CHECK(a.rnr_retry == 3 && b.rnr_retry == 5 && a.retry_count == 6 && b.retry_count == 6);
    CHECK(a.ack_timeout == 19 && b.ack_timeout == 19 && a.mtu == 1024 && b.mtu == 1024);
    CHECK(!a.alternate.port && !b.alternate.port && b.pkey == 0xffff);
    CHECK_BYTES(b.path.route.dst_gid, a.path.route.src_gid, 16);
    CHECK_BYTES(b.path.route.dst_mac, a.path.route.src_mac, 6);
    CHECK_EQ(cm_census(rig->a.cm).timers + cm_census(rig->b.cm).timers, 0);
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_2_every_req_is_lost)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    rig->drops[CM_REQ] = true;
    cm_rig_connect(rig, NULL);
    cm_rig_finish(rig);
    REQUIRE_EQ(rig->sent.count, 16);
    for (uint32_t i = 1; i < 16; i++)
        CHECK_EQ(ms_between(rig, i, i + 1), 6144);
    CHECK_EQ(ms_of(&rig->a, CM_EVENT_REQ_ERROR), 98304);
    CHECK_EQ(cm_id_state(rig->a.id), CM_IDLE);
    CHECK_RANGE((double)rig->sched.steps, 16, 17);
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_3_a_repeated_req_is_only_counted)
{
    struct cm_rig *rig = cm_rig_create(NULL);
    struct cm_offer offer = cm_rig_offer(0xb1);

    rig->a.answers = true;
    cm_rig_connect(rig, NULL);
    cm_rig_run(rig, 0);
    cm_rig_inject(&rig->b, &cm_rig_sent(rig, 1)->message);
    cm_accept(rig->b.id, &offer, CM_NO_DATA);
    cm_rig_run(rig, 0);
    CHECK_EQ(cm_id_state(rig->b.id), CM_ESTABLISHED);
    cm_rig_inject(&rig->b, &cm_rig_sent(rig, 1)->message);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU");
    CHECK_EQ(rig->b.events[CM_EVENT_REQ_RECEIVED], 1);
    CHECK_EQ(rig->b.ignored[REASON_CM_DUPLICATE], 2);
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_4_a_req_for_a_connected_qp_is_stale)
{
    struct cm_rig *rig = cm_rig_established();
    struct cm_id *old = rig->a.id, *fresh = cm_rig_connect(rig, NULL);

    cm_rig_run(rig, 0);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU REQ REJ DREQ");
    CHECK_EQ(cm_rig_sent(rig, 5)->message.rej.reason, 10);
    CHECK_EQ(cm_id_state(fresh), CM_TIMEWAIT);
    CHECK_EQ(cm_id_state(old), CM_DREQ_RCVD);
    CHECK_EQ(rig->b.ignored[REASON_CM_STALE], 1);
    cm_rig_destroy(rig);
}

static struct cm_rig *lose_the_rtu(void)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    rig->a.answers = rig->b.answers = true;
    rig->script[0].number = 3;
    cm_rig_connect(rig, NULL);
    cm_rig_run(rig, 0);
    return rig;
}

TEST(cm_acceptance, case_5_a_lost_rtu_is_drawn_again)
{
    struct cm_rig *rig = lose_the_rtu();

    cm_rig_finish(rig);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU REP RTU");
    CHECK_EQ(ms_between(rig, 2, 4), 4096);
    CHECK_EQ(rig->b.events[CM_EVENT_RTU_RECEIVED], 1);
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_5_data_stands_in_for_a_lost_rtu)
{
    struct cm_rig *rig = lose_the_rtu();

    CHECK_EQ(cm_notify_established(rig->b.id), CM_OK);
    CHECK_EQ(cm_notify_established(rig->b.id), CM_WRONG_STATE);
    cm_rig_finish(rig);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU");
    CHECK_EQ(rig->b.events[CM_EVENT_USER_ESTABLISHED], 1);
    CHECK_EQ(cm_id_state(rig->b.id), CM_ESTABLISHED);
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_6_a_delayed_mra_answers_the_second_req)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    cm_rig_connect(rig, NULL);
    cm_rig_run(rig, 0);
    CHECK_EQ(cm_ask_for_time(rig->b.id, 24, true, CM_NO_DATA), CM_OK);
    cm_rig_run(rig, 6144 + 67584);
    CHECK_STR(cm_rig_wire(rig), "REQ REQ MRA REQ MRA");
    CHECK_EQ(ms_between(rig, 1, 3), 6144);
    CHECK_EQ(ms_between(rig, 3, 4), 67584);
    CHECK_EQ(rig->a.events[CM_EVENT_MRA_RECEIVED], 1);
    CHECK_EQ(cm_id_state(rig->a.id), CM_MRA_REQ_RCVD);
    cm_rig_destroy(rig);
}

static struct cm_rig *in_timewait(void)
{
    struct cm_rig *rig = cm_rig_established();

    CHECK_EQ(cm_disconnect(rig->a.id, CM_NO_DATA), CM_OK);
    cm_rig_run(rig, 0);
    CHECK_EQ(cm_confirm_disconnect(rig->b.id, (struct cm_data){"farewell", 8}), CM_OK);
    cm_rig_run(rig, 0);
    return rig;
}

TEST(cm_acceptance, case_7_disconnect_and_timewait)
{
    struct cm_rig *rig = in_timewait();
    struct cm_connect_params params = cm_rig_params(0xa2);

    cm_rig_inject(&rig->b, &cm_rig_sent(rig, 4)->message);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU DREQ DREP DREP");
    CHECK_STR((const char *)cm_rig_sent(rig, 6)->message.private_data, "farewell");
    CHECK_EQ(cm_connect(rig->a.id, &params), CM_WRONG_STATE);
    cm_rig_finish(rig);
    CHECK_EQ(ms_of(&rig->a, CM_EVENT_TIMEWAIT_EXIT), 2048);
    CHECK_EQ(ms_of(&rig->b, CM_EVENT_TIMEWAIT_EXIT), 2048);
    rig->a.answers = rig->b.answers = true;
    CHECK_EQ(cm_connect(rig->a.id, &params), CM_OK);
    cm_rig_finish(rig);
    CHECK_EQ(cm_id_state(rig->a.id), CM_ESTABLISHED);
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_8_a_req_in_timewait_is_a_new_request)
{
    struct cm_rig *rig = in_timewait();

    cm_rig_inject(&rig->b, &cm_rig_sent(rig, 1)->message);
    CHECK_EQ(rig->b.events[CM_EVENT_REQ_RECEIVED], 2);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU DREQ DREP");
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_9_crossed_dreqs)
{
    struct cm_rig *rig = cm_rig_established();
    struct cm_message wrong = {.kind = CM_DREQ,
                               .local_id = cm_id_local(rig->a.id),
                               .remote_id = cm_id_local(rig->b.id),
                               .dreq.remote_qpn = 0xb2};

    cm_rig_inject(&rig->b, &wrong);
    CHECK_EQ(rig->b.ignored[REASON_CM_WRONG_QPN], 1);
    rig->a.answers = rig->b.answers = true;
    CHECK_EQ(cm_disconnect(rig->a.id, CM_NO_DATA), CM_OK);
    CHECK_EQ(cm_disconnect(rig->b.id, CM_NO_DATA), CM_OK);
    cm_rig_finish(rig);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU DREQ DREQ DREP DREP");
    CHECK_CONTAINS(rig->a.states, "ESTABLISHED DREQ_SENT DREQ_RCVD TIMEWAIT IDLE");
    CHECK_CONTAINS(rig->b.states, "ESTABLISHED DREQ_SENT DREQ_RCVD TIMEWAIT IDLE");
    CHECK(rig->a.events[CM_EVENT_TIMEWAIT_EXIT] == 1 && rig->b.events[CM_EVENT_TIMEWAIT_EXIT] == 1);
    cm_rig_destroy(rig);
}

TEST(cm_acceptance, case_10_unknown_service_then_destroy_in_req_sent)
{
    struct cm_rig *rig = cm_rig_create(NULL);
    struct cm_connect_params params = cm_rig_params(0xa1);

    params.service_id++;
    cm_rig_connect(rig, &params);
    cm_rig_run(rig, 0);
    CHECK_EQ(rig->a.heard.rej.reason, 8);
    CHECK_EQ(cm_id_state(rig->a.id), CM_IDLE);
    cm_listen(cm_id_create(rig->b.cm, NULL), &(struct cm_listen_params){.service_id = params.service_id});
    CHECK_EQ(cm_connect(rig->a.id, &params), CM_OK);
    cm_rig_run(rig, 0);
    cm_id_destroy(rig->a.id);
    cm_rig_run(rig, 0);
    CHECK_STR(rig->b.states, "LISTEN REQ_RCVD IDLE");
    CHECK(rig->b.heard.rej.reason == 4 && rig->b.heard.info_length == 8);
    CHECK_BYTES(rig->b.heard.info, "\n\n\n\n\n\n\n\n", 8);
    CHECK_EQ(cm_rig_count(&rig->a), 0);
    cm_rig_destroy(rig);
}

TEST(cm_known_bug, 13_a_rebooted_client_may_not_reuse_a_connected_qpn)
{
    struct cm_rig *rig = cm_rig_established();
    uint32_t old_id = cm_id_local(rig->a.id);

    cm_reset(rig->a.cm);
    rig->drops[CM_DREP] = true;
    CHECK(cm_id_local(cm_rig_connect(rig, NULL)) != old_id);
    cm_rig_finish(rig);
    CHECK_CONTAINS(cm_rig_wire(rig), "RTU REQ REJ DREQ DREP DREQ");
    CHECK_EQ(rig->a.heard.rej.reason, 10);
    CHECK_EQ(rig->a.ignored[REASON_CM_UNKNOWN_ID], 16);
    CHECK_STR(rig->b.states, "REQ_RCVD REP_SENT ESTABLISHED DREQ_SENT TIMEWAIT IDLE");
    CHECK_EQ(rig->b.events[CM_EVENT_DREQ_ERROR], 1);
    cm_rig_destroy(rig);
}

static void check_waits_after_an_mra(enum cm_mra_policy policy, int64_t later_ms)
{
    struct cm_rig *rig = cm_rig_create(&(struct cm_config){.mra_policy = policy, .exact_times = true});
    struct cm_connect_params params = cm_rig_params(0xa1);

    params.remote_cm_timeout = 16;
    params.max_cm_retries = 3;
    params.path.packet_lifetime = 0;
    cm_rig_connect(rig, &params);
    cm_rig_run(rig, 0);
    cm_ask_for_time(rig->b.id, 20, false, CM_NO_DATA);
    rig->drops[CM_REQ] = true;
    cm_rig_finish(rig);
    CHECK_STR(cm_rig_wire(rig), "REQ MRA REQ REQ REQ");
    CHECK_EQ(ms_between(rig, 2, 3), 4294);
    CHECK_EQ(ms_between(rig, 3, 4), later_ms);
    CHECK_EQ(ms_between(rig, 4, 5), later_ms);
    cm_rig_destroy(rig);
}

TEST(cm_known_bug, 14_an_mra_stretches_one_wait_or_by_choice_all)
{
    check_waits_after_an_mra(CM_MRA_STRETCHES_ONE_WAIT, 268);
    check_waits_after_an_mra(CM_MRA_STRETCHES_EVERY_WAIT, 4294);
}

TEST(cm_known_bug, 15_a_rej_names_the_req)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    cm_rig_connect(rig, NULL);
    cm_rig_run(rig, 0);
    CHECK_EQ(cm_reject(rig->b.id, CM_REJECT_CONSUMER, CM_NO_DATA, (struct cm_data){"busy", 4}), CM_OK);
    cm_rig_finish(rig);
    CHECK_STR(cm_rig_wire(rig), "REQ REJ");
    CHECK_EQ(rig->a.events[CM_EVENT_REJ_RECEIVED], 1);
    CHECK(rig->a.heard.rej.subject == 0 && rig->a.heard.rej.reason == 28 && rig->a.heard.local_id == 0);
    CHECK_STR((const char *)rig->a.heard.private_data, "busy");
    cm_rig_destroy(rig);
}
