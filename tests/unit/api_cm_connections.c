#include <errno.h>
#include <string.h>

#include "api_cm_fixture.h"
#include "trace/digest.h"

#define EVENT(name) RNICSIM_CM_EVENT_##name
#define B_IPV4      "192.0.2.2"
#define B_IPV6      "2001:db8::2"

static double ms_since(const struct cm_rig *cm, picos_t start)
{
    return (double)(cm->rig.world->sched.now - start) / PICOS_PER_MS;
}

static void check_traffic(struct rig *rig)
{
    rig_fill(rig->a.bytes, 5000, 1);
    rig_post(&rig->a, RNICSIM_WR_RDMA_WRITE, 1, 0, 5000);
    CHECK_EQ(rig_next(&rig->a).status, RNICSIM_WC_SUCCESS);
    rig_post(&rig->b, RNICSIM_WR_RDMA_READ, 2, 8192, 100);
    CHECK_EQ(rig_next(&rig->b).status, RNICSIM_WC_SUCCESS);
}

static void disconnect(struct cm_rig *cm)
{
    CHECK_EQ(rnicsim_cm_disconnect(cm->active, "bye", 4), 0);
    CHECK_STR((const char *)cm_expect(&cm->rig.b, EVENT(DISCONNECTED)).private_data, "bye");
    CHECK_EQ(rnicsim_cm_disconnect(cm->passive, NULL, 0), 0);
    CHECK_EQ(cm_expect(&cm->rig.a, EVENT(DISCONNECTED)).status, 0);
    CHECK_STR(rnicsim_cm_state(cm->active), "TIMEWAIT");
}

TEST(api_cm, connects_carries_traffic_and_disconnects_in_every_encapsulation)
{
    static const struct {
        const char *ip;
        enum link_layer layer;
        uint8_t roce_v1, vlan;
    } cases[] = {{B_IPV4, LINK_ETHERNET, 0, 0},   {B_IPV6, LINK_ETHERNET, 0, 0},        {B_IPV4, LINK_ETHERNET, 1, 0},
                 {B_IPV4, LINK_ETHERNET, 0, 1},   {B_IPV6, LINK_ETHERNET, 1, 1},        {B_IPV4, LINK_INFINIBAND, 0, 0},
                 {B_IPV6, LINK_INFINIBAND, 0, 0}, {"198.51.100.2", LINK_ETHERNET, 0, 0}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct rig_options options = rig_defaults();
        struct rnicsim_cm_options chosen;
        struct cm_rig cm;

        options.fabric.link.layer = cases[i].layer;
        options.fabric.link.vlan = cases[i].vlan ? 100 : 0;
        options.fabric.link.second_port = true;
        options.qp.create_flags = i == ARRAY_SIZE(cases) - 1 ? RNICSIM_QP_CREATE_CONTROL_BLOCK : 0;
        cm_rig_open(&cm, &options, cases[i].ip);
        rnicsim_cm_get_options(cm.active, &chosen);
        chosen.roce_v1 = cases[i].roce_v1;
        chosen.vlan = cases[i].vlan;
        CHECK_EQ(rnicsim_cm_set_options(cm.active, &chosen), 0);
        cm_rig_establish(&cm);
        CHECK_EQ(cm.rig.events[EVENT_FRAME_SENT], 3);
        check_traffic(&cm.rig);
        CHECK_BYTES(cm.rig.b.bytes, cm.rig.a.bytes, 5000);
        disconnect(&cm);

        const picos_t start = cm.rig.world->sched.now;

        cm_expect(&cm.rig.a, EVENT(TIMEWAIT_EXIT));
        CHECK_RANGE(ms_since(&cm, start), 2047.9, 2048.1);
        CHECK_EQ(rig_state(cm.rig.b.qp), RNICSIM_QPS_ERR);
        CHECK_EQ(cm.rig.events[EVENT_FRAME_DROPPED], 0);
        rig_close(&cm.rig);
    }
}

static void choose_psn(struct rnicsim_cm_id *id, uint32_t psn)
{
    struct rnicsim_cm_options options;

    rnicsim_cm_get_options(id, &options);
    options.starting_psn = psn;
    CHECK_EQ(rnicsim_cm_set_options(id, &options), 0);
}

TEST(api_cm, the_exchange_sets_both_qps_even_when_no_payload_moves)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_qp_attr a, b;
    struct cm_rig cm;

    options.node.nic.payload = PAYLOAD_HOLLOW;
    cm_rig_open(&cm, &options, B_IPV4);
    choose_psn(cm.active, 0x111111);
    choose_psn(cm.listener, 0x222222);
    CHECK_EQ(rnicsim_cm_connect(cm.active, &(struct rnicsim_cm_conn_param){"hello", 6, 4, 2, .retry_count = 5, 3}), 0);

    const struct rnicsim_cm_event request = cm_expect(&cm.rig.b, EVENT(CONNECT_REQUEST));

    CHECK_STR((const char *)request.private_data, "hello");
    CHECK_EQ(request.private_data_len, RNICSIM_CM_MAX_CONNECT_DATA);
    CHECK_EQ(request.conn.responder_resources, 2);
    CHECK(request.listen_id == cm.listener);
    CHECK_EQ(rnicsim_cm_attach_qp(request.id, cm.rig.b.qp), 0);
    CHECK_EQ(rnicsim_cm_accept(request.id, &(struct rnicsim_cm_conn_param){"yes", 4, 1, 4, .rnr_retry_count = 6}), 0);
    CHECK_STR((const char *)cm_expect(&cm.rig.a, EVENT(ESTABLISHED)).private_data, "yes");
    CHECK_EQ(rnicsim_query_qp(cm.rig.a.qp, &a), 0);
    CHECK_EQ(rnicsim_query_qp(cm.rig.b.qp, &b), 0);
    CHECK(a.sq_psn == 0x222222 && a.rq_psn == 0x111111 && b.sq_psn == 0x111111 && b.rq_psn == 0x222222);
    CHECK(a.max_rd_atomic == 1 && b.max_dest_rd_atomic == 1 && a.max_dest_rd_atomic == 4 && b.max_rd_atomic == 4);
    CHECK(a.retry_cnt == 5 && b.retry_cnt == 5 && a.rnr_retry == 6 && b.rnr_retry == 3);
    CHECK(a.timeout == 19 && b.timeout == 19);
    rig_close(&cm.rig);
}

TEST(api_cm, a_refusal_brings_its_reason_and_data)
{
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    CHECK_EQ(rnicsim_cm_reject(cm_expect(&cm.rig.b, EVENT(CONNECT_REQUEST)).id, "no", 3), 0);

    const struct rnicsim_cm_event event = cm_expect(&cm.rig.a, EVENT(REJECTED));

    CHECK_EQ(event.status, 28);
    CHECK_STR((const char *)event.private_data, "no");
    CHECK_EQ(rig_state(cm.rig.a.qp), RNICSIM_QPS_ERR);
    rig_close(&cm.rig);
}

TEST(api_cm, a_host_that_never_used_its_cm_refuses_as_a_real_one)
{
    struct rig rig;

    rig_open(&rig, NULL);
    CHECK_EQ(rnicsim_cm_connect(cm_id_towards(rig.a.device, RNICSIM_CM_PS_TCP, B_IPV4, 1), NULL), 0);
    CHECK_EQ(cm_expect(&rig.a, EVENT(REJECTED)).status, 8);
    rig_close(&rig);
}

TEST(api_cm, a_lost_message_is_repeated_after_its_senders_wait)
{
    static const struct {
        enum cm_kind message;
        double ms;
    } cases[] = {{CM_REQ, 6144}, {CM_REP, 4096}, {CM_RTU, 4096}, {CM_DREQ, 6144}, {CM_DREP, 6144}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct cm_rig cm;

        cm_rig_open(&cm, NULL, B_IPV4);
        cm_rig_drop(&cm, cases[i].message, 1);

        const picos_t start = cm.rig.world->sched.now;

        cm_rig_establish(&cm);
        CHECK_EQ(rnicsim_cm_disconnect(cm.active, NULL, 0), 0);
        CHECK_EQ(rnicsim_cm_destroy_id(cm_expect(&cm.rig.b, EVENT(DISCONNECTED)).id), 0);
        CHECK_EQ(cm_expect(&cm.rig.a, EVENT(DISCONNECTED)).status, 0);
        CHECK_RANGE(ms_since(&cm, start), cases[i].ms, cases[i].ms + 1);
        rig_close(&cm.rig);
    }
}

TEST(api_cm, the_first_packet_stands_in_for_a_lost_rtu)
{
    struct rnicsim_cm_options options;
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    rnicsim_cm_get_options(cm.listener, &options);
    options.wait_in_rtr = 1;
    CHECK_EQ(rnicsim_cm_set_options(cm.listener, &options), 0);
    cm_rig_drop(&cm, CM_RTU, FAULT_TIMES_ALL);

    const picos_t start = cm.rig.world->sched.now;

    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    cm_rig_accept(&cm);
    cm_expect(&cm.rig.a, EVENT(ESTABLISHED));
    CHECK_EQ(rig_state(cm.rig.b.qp), RNICSIM_QPS_RTR);
    rig_post(&cm.rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
    cm_expect(&cm.rig.b, EVENT(ESTABLISHED));
    CHECK_RANGE(ms_since(&cm, start), 0, 1);
    CHECK_EQ(rig_state(cm.rig.b.qp), RNICSIM_QPS_RTS);
    rig_close(&cm.rig);
}

TEST(api_cm, sixteen_requests_go_unanswered_for_98_seconds)
{
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    cm_rig_drop(&cm, CM_REQ, FAULT_TIMES_ALL);

    const picos_t start = cm.rig.world->sched.now;
    const uint64_t steps = cm.rig.world->sched.steps;

    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    CHECK_EQ(cm_expect(&cm.rig.a, EVENT(UNREACHABLE)).status, -ETIMEDOUT);
    CHECK_RANGE(ms_since(&cm, start), 98304, 98305);
    CHECK_EQ(cm.rig.reasons[REASON_FAULT_DROP], 16);
    CHECK(cm.rig.world->sched.steps - steps < 1000);
    CHECK_STR(rnicsim_cm_state(cm.active), "IDLE");
    rig_close(&cm.rig);
}

TEST(api_cm, a_slow_listener_asks_for_time)
{
    struct rnicsim_cm_event event;
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    CHECK_EQ(rnicsim_cm_get_event(cm.rig.a.device, 6 * PICOS_PER_S, &event), -ETIMEDOUT);
    CHECK_STR(rnicsim_cm_state(cm.active), "REQ_SENT");
    CHECK_EQ(rnicsim_cm_get_event(cm.rig.a.device, PICOS_PER_S, &event), -ETIMEDOUT);
    CHECK_STR(rnicsim_cm_state(cm.active), "MRA_REQ_RCVD");
    cm_rig_accept(&cm);
    cm_expect(&cm.rig.a, EVENT(ESTABLISHED));
    rig_close(&cm.rig);
}

TEST(api_cm, crossed_disconnects_end_once_on_each_side)
{
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    cm_rig_establish(&cm);
    fabric_add_fault(cm.rig.world->fabric,
                     &(struct wire_fault){FAULT_DELAY, .match.cm_message = CM_DREQ, .times = 2, .delay = PICOS_PER_MS});
    CHECK_EQ(rnicsim_cm_disconnect(cm.active, NULL, 0), 0);
    CHECK_EQ(rnicsim_cm_disconnect(cm.passive, NULL, 0), 0);
    cm_expect(&cm.rig.a, EVENT(DISCONNECTED));
    cm_expect(&cm.rig.b, EVENT(DISCONNECTED));
    cm_expect(&cm.rig.a, EVENT(TIMEWAIT_EXIT));
    cm_expect(&cm.rig.b, EVENT(TIMEWAIT_EXIT));
    rig_close(&cm.rig);
}

TEST(api_cm, a_rebooted_host_finds_its_connection_stale)
{
    struct cm_rig cm;
    struct rig_end *a = &cm.rig.a;

    cm_rig_open(&cm, NULL, B_IPV4);
    cm_rig_establish(&cm);

    const uint32_t old_number = rnicsim_qp_num(a->qp);

    REQUIRE_EQ(world_reboot(cm.rig.world, 0, &a->device), 0);
    CHECK_EQ(cm.rig.events[EVENT_FRAME_SENT], 3);
    CHECK_EQ(rnicsim_cm_id_count(a->device), 0);
    REQUIRE_EQ(rnicsim_alloc_pd(a->device, &a->pd), 0);
    REQUIRE_EQ(rnicsim_create_cq(a->device, &(struct rnicsim_cq_init_attr){.cqe = 4}, &a->cq), 0);
    a->qp = rig_create_qp(a);
    CHECK_EQ(rnicsim_qp_num(a->qp), old_number);
    cm.active = cm_id_towards(a->device, RNICSIM_CM_PS_TCP, B_IPV4, CM_TEST_PORT);
    CHECK_EQ(rnicsim_cm_attach_qp(cm.active, a->qp), 0);
    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    CHECK_EQ(cm_expect(a, EVENT(REJECTED)).status, 10);

    const struct rnicsim_cm_event end = cm_expect(&cm.rig.b, EVENT(DISCONNECTED));

    CHECK(end.id == cm.passive && end.status == 0);
    rig_close(&cm.rig);
}

TEST(api_cm, sidr_finds_a_datagram_service)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_ah *ah;
    struct rig rig;

    options.unconnected = true;
    options.qp.qp_type = RNICSIM_QPT_UD;
    rig_open(&rig, &options);

    struct rnicsim_cm_id *client = cm_id_towards(rig.a.device, RNICSIM_CM_PS_UDP, B_IPV6, CM_TEST_PORT);

    cm_listener(rig.b.device, RNICSIM_CM_PS_UDP);
    CHECK_EQ(rnicsim_cm_attach_qp(client, rig.a.qp), 0);
    CHECK_EQ(rnicsim_cm_connect(client, NULL), 0);

    struct rnicsim_cm_id *server = cm_expect(&rig.b, EVENT(CONNECT_REQUEST)).id;

    CHECK_EQ(rnicsim_cm_attach_qp(server, rig.b.qp), 0);
    rig_post_recv(&rig.b, 1, 0, 140);
    CHECK_EQ(rnicsim_cm_accept(server, NULL), 0);

    const struct rnicsim_cm_event found = cm_expect(&rig.a, EVENT(ESTABLISHED));
    const struct rnicsim_sge sge = rig_sge(&rig.a, 0, 100);
    struct rnicsim_send_wr wr = rig_wr(&rig.a, RNICSIM_WR_SEND, 2, &sge);

    REQUIRE_EQ(rnicsim_create_ah(rig.a.pd, &found.ud.ah_attr, &ah), 0);
    wr.wr.ud.ah = ah;
    wr.wr.ud.remote_qpn = found.ud.qp_num;
    wr.wr.ud.remote_qkey = found.ud.qkey;
    CHECK_EQ(rig_execute(&rig.a, &wr), RNICSIM_WC_SUCCESS);
    CHECK_EQ(rig_next(&rig.b).byte_len, 140);
    CHECK_EQ(rnicsim_cm_connect(cm_id_towards(rig.a.device, RNICSIM_CM_PS_UDP, B_IPV6, 1), NULL), 0);
    CHECK_EQ(cm_expect(&rig.a, EVENT(UNREACHABLE)).status, 1);
    rig_close(&rig);
}

TEST(api_cm, an_alternate_path_from_a_req_or_a_lap_survives_a_cut_cable)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        struct rig_options options = rig_defaults();
        struct rnicsim_cm_options chosen;
        struct cm_rig cm;

        options.fabric.link.second_port = true;
        options.fabric.link.layer = variant & 2 ? LINK_INFINIBAND : LINK_ETHERNET;
        options.qp.create_flags = RNICSIM_QP_CREATE_CONTROL_BLOCK;
        cm_rig_open(&cm, &options, B_IPV4);
        rnicsim_cm_get_options(cm.active, &chosen);
        chosen.alternate_path = variant & 1;
        chosen.packet_lifetime = 4;
        CHECK_EQ(rnicsim_cm_set_options(cm.active, &chosen), 0);
        cm_rig_establish(&cm);
        if (!chosen.alternate_path) {
            CHECK_EQ(rnicsim_cm_load_alternate_path(cm.active), 0);
            cm_expect(&cm.rig.a, EVENT(ALT_PATH_LOADED));
            cm_expect(&cm.rig.b, EVENT(ALT_PATH_LOADED));
        }
        check_traffic(&cm.rig);
        fabric_add_fault(cm.rig.world->fabric, &(struct wire_fault){.action = FAULT_LINK_DOWN});
        rig_post(&cm.rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 8);
        CHECK_EQ(rnicsim_wait_cq(cm.rig.a.cq, CM_PATIENCE), 0);
        CHECK_EQ(rig_next(&cm.rig.a).status, RNICSIM_WC_SUCCESS);
        rig_run_for(&cm.rig, PICOS_PER_MS);
        disconnect(&cm);
        rig_close(&cm.rig);
    }
}

static void move_by_hand(struct rnicsim_cm_id *id, struct rnicsim_qp *qp)
{
    for (enum rnicsim_qp_state state = RNICSIM_QPS_INIT; state <= RNICSIM_QPS_RTS; state++) {
        struct rnicsim_qp_attr attr = {.qp_state = state};
        unsigned mask = 0;

        CHECK_EQ(rnicsim_cm_init_qp_attr(id, &attr, &mask), 0);
        CHECK_EQ(rnicsim_modify_qp(qp, &attr, mask), 0);
    }
}

TEST(api_cm, an_application_may_move_its_own_qps)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_cm_conn_param param = {.responder_resources = 1, .initiator_depth = 1};
    struct rig rig;

    options.unconnected = true;
    rig_open(&rig, &options);

    struct rnicsim_cm_id *active = cm_id_towards(rig.a.device, RNICSIM_CM_PS_TCP, B_IPV4, CM_TEST_PORT);

    cm_listener(rig.b.device, RNICSIM_CM_PS_TCP);
    param.qp_num = rnicsim_qp_num(rig.a.qp);
    CHECK_EQ(rnicsim_cm_connect(active, &param), 0);

    struct rnicsim_cm_id *passive = cm_expect(&rig.b, EVENT(CONNECT_REQUEST)).id;

    move_by_hand(passive, rig.b.qp);
    param.qp_num = rnicsim_qp_num(rig.b.qp);
    CHECK_EQ(rnicsim_cm_accept(passive, &param), 0);
    cm_expect(&rig.a, EVENT(CONNECT_RESPONSE));
    move_by_hand(active, rig.a.qp);
    CHECK_EQ(rnicsim_cm_establish(active), 0);
    cm_expect(&rig.b, EVENT(ESTABLISHED));
    check_traffic(&rig);
    rig_close(&rig);
}

TEST(api_cm, a_host_connects_to_itself)
{
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, "192.0.2.1");
    cm_listener(cm.rig.a.device, RNICSIM_CM_PS_TCP);
    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    cm.passive = cm_expect(&cm.rig.a, EVENT(CONNECT_REQUEST)).id;
    CHECK_EQ(rnicsim_cm_attach_qp(cm.passive, rig_create_qp(&cm.rig.a)), 0);
    CHECK_EQ(rnicsim_cm_accept(cm.passive, NULL), 0);
    CHECK(cm_expect(&cm.rig.a, EVENT(ESTABLISHED)).id == cm.active);
    CHECK(cm_expect(&cm.rig.a, EVENT(ESTABLISHED)).id == cm.passive);
    CHECK_EQ(cm.rig.events[EVENT_FRAME_SENT], 0);
    rig_close(&cm.rig);
}

TEST(api_cm, refuses_what_librdmacm_would)
{
    static const uint8_t too_long[RNICSIM_CM_MAX_CONNECT_DATA + 1];
    struct rnicsim_cm_addr address = {.port = CM_TEST_PORT};
    struct rnicsim_cm_event event;
    struct rnicsim_cm_id *id;
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    REQUIRE_EQ(rnicsim_cm_create_id(cm.rig.b.device, NULL, RNICSIM_CM_PS_TCP, &id), 0);
    CHECK_EQ(rnicsim_cm_bind_addr(id, &address), -EADDRINUSE);
    CHECK_EQ(rnicsim_cm_parse_addr("192.0.2", 1, &address), -EINVAL);
    CHECK_EQ(rnicsim_cm_parse_addr("192.0.2.1", 1, &address), 0);
    CHECK_EQ(rnicsim_cm_bind_addr(id, &address), -EADDRNOTAVAIL);
    CHECK_EQ(rnicsim_cm_parse_addr("203.0.113.1", 1, &address), 0);
    CHECK_EQ(rnicsim_cm_resolve_addr(id, NULL, &address), -ENETUNREACH);
    CHECK_EQ(rnicsim_cm_connect(id, NULL), -EINVAL);
    CHECK_EQ(rnicsim_cm_accept(cm.active, NULL), -EINVAL);
    CHECK_EQ(rnicsim_cm_disconnect(cm.active, NULL, 0), -EINVAL);
    CHECK_EQ(
        rnicsim_cm_connect(cm.active, &(struct rnicsim_cm_conn_param){too_long, .private_data_len = sizeof too_long}),
        -EINVAL);
    /* A listener takes its unread requests with it. */
    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    CHECK_EQ(rnicsim_cm_get_event(cm.rig.a.device, PICOS_PER_MS, &event), -ETIMEDOUT);
    CHECK_EQ(rnicsim_cm_id_count(cm.rig.b.device), 3);
    CHECK_EQ(rnicsim_cm_destroy_id(cm.listener), 0);
    CHECK_EQ(rnicsim_cm_id_count(cm.rig.b.device), 1);
    CHECK_EQ(cm_expect(&cm.rig.a, EVENT(REJECTED)).status, 28);
    rig_close(&cm.rig);
}

static uint64_t digest_of_a_connection(bool every_cycle)
{
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    cm.rig.world->sched.every_cycle = every_cycle;

    struct digest *digest = digest_create(&cm.rig.world->observer, 2, true);

    cm_rig_establish(&cm);
    check_traffic(&cm.rig);
    disconnect(&cm);

    const uint64_t value = digest_value(digest);

    digest_destroy(digest);
    rig_close(&cm.rig);
    return value;
}

TEST(api_cm, skipping_idle_cycles_changes_nothing)
{
    CHECK_EQ(digest_of_a_connection(true), digest_of_a_connection(false));
}

TEST(api_cm, connects_uc_qps_and_refuses_another_type_for_the_request)
{
    struct rig_options options = rig_defaults();
    struct cm_rig cm;

    options.qp.qp_type = RNICSIM_QPT_UC;
    cm_rig_open(&cm, &options, B_IPV4);
    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    cm.passive = cm_expect(&cm.rig.b, EVENT(CONNECT_REQUEST)).id;
    cm.rig.options.qp.qp_type = RNICSIM_QPT_RC;
    CHECK_EQ(rnicsim_cm_attach_qp(cm.passive, rig_create_qp(&cm.rig.b)), -EINVAL);
    CHECK_EQ(rnicsim_cm_attach_qp(cm.passive, cm.rig.b.qp), 0);
    CHECK_EQ(rnicsim_cm_accept(cm.passive, NULL), 0);
    cm_expect(&cm.rig.a, EVENT(ESTABLISHED));
    rig_post_recv(&cm.rig.b, 1, 0, 100);
    rig_post(&cm.rig.a, RNICSIM_WR_SEND, 2, 0, 100);
    CHECK_EQ(rig_next(&cm.rig.b).byte_len, 100);
    rig_close(&cm.rig);
}

TEST(api_cm, connects_an_xrc_sender_to_an_xrc_receiver)
{
    struct rnicsim_qp_init_attr sender = {.cap = {.max_send_wr = 1}, .qp_type = RNICSIM_QPT_XRC_SEND};
    struct rnicsim_qp_init_attr receiver = {.qp_type = RNICSIM_QPT_XRC_RECV};
    struct rnicsim_qp *qps[2];
    struct rnicsim_qp_attr attr;
    struct rig rig;

    rig_open(&rig, NULL);
    sender.send_cq = rig.a.cq;
    REQUIRE_EQ(rnicsim_open_xrcd(rig.b.device, &receiver.xrcd), 0);
    cm_listener(rig.b.device, RNICSIM_CM_PS_TCP);

    struct rnicsim_cm_id *id = cm_id_towards(rig.a.device, RNICSIM_CM_PS_TCP, B_IPV4, CM_TEST_PORT);

    REQUIRE_EQ(rnicsim_cm_create_qp(id, rig.a.pd, &sender, &qps[0]), 0);
    CHECK_EQ(rnicsim_cm_connect(id, NULL), 0);
    id = cm_expect(&rig.b, EVENT(CONNECT_REQUEST)).id;
    REQUIRE_EQ(rnicsim_cm_create_qp(id, rig.b.pd, &receiver, &qps[1]), 0);
    CHECK_EQ(rnicsim_cm_accept(id, NULL), 0);
    cm_expect(&rig.a, EVENT(ESTABLISHED));
    CHECK_EQ(rnicsim_query_qp(qps[0], &attr), 0);
    CHECK(attr.qp_state == RNICSIM_QPS_RTS && attr.dest_qp_num == rnicsim_qp_num(qps[1]));
    rig_close(&rig);
}

static void try_to_end_the_host(void *context, const struct rnicsim_cm_event *event)
{
    struct cm_rig *cm = context;

    CHECK_EQ(world_close(cm->rig.world, 1), -EPERM);
    CHECK_EQ(world_reboot(cm->rig.world, 0, &cm->rig.a.device), -EPERM);
    CHECK_EQ(rnicsim_cm_destroy_id(event->id), 0);
}

TEST(api_cm, a_handler_cannot_take_away_a_device_that_is_being_waited_on)
{
    struct cm_rig cm;

    cm_rig_open(&cm, NULL, B_IPV4);
    rnicsim_cm_set_handler(cm.listener, try_to_end_the_host, &cm);
    CHECK_EQ(rnicsim_cm_connect(cm.active, NULL), 0);
    CHECK_EQ(cm_expect(&cm.rig.a, EVENT(REJECTED)).status, 28);
    rig_close(&cm.rig);
}
