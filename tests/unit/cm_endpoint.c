/* Destroying ids, alternate paths, SIDR, IP addressing, refusals and limits. */
#include <string.h>

#include "base/util.h"
#include "support/test.h"
#include "unit/cm_rig.h"

/* One step of a connection's life, in which each side asks for time once. */
static void take_step(struct cm_rig *rig, int step)
{
    struct cm_offer offer = cm_rig_offer(0xb1);

    if (step == 0)
        cm_rig_connect(rig, NULL);
    else if (step == 1 || step == 3)
        CHECK_EQ(cm_ask_for_time(step == 1 ? rig->b.id : rig->a.id, 24, false, CM_NO_DATA), CM_OK);
    else if (step == 2)
        CHECK_EQ(cm_accept(rig->b.id, &offer, CM_NO_DATA), CM_OK);
    else if (step == 4)
        CHECK_EQ(cm_confirm(rig->a.id, CM_NO_DATA), CM_OK);
    else if (step == 5)
        CHECK_EQ(cm_disconnect(rig->a.id, CM_NO_DATA), CM_OK);
    else
        CHECK_EQ(cm_confirm_disconnect(rig->b.id, CM_NO_DATA), CM_OK);
    cm_rig_run(rig, 0);
}

TEST(cm_endpoint, destroying_an_id_in_any_state_tells_the_peer)
{
    static const struct {
        enum cm_state state;
        enum cm_kind sends;
        uint16_t reason;
        enum cm_state peer;
    } cases[][2] = {
        {{CM_REQ_SENT, CM_REJ, 4, CM_IDLE}, {CM_REQ_RCVD, CM_REJ, 28, CM_IDLE}},
        {{CM_MRA_REQ_RCVD, CM_REJ, 4, CM_IDLE}, {CM_MRA_REQ_SENT, CM_REJ, 28, CM_IDLE}},
        {{CM_REP_RCVD, CM_REJ, 28, CM_IDLE}, {CM_REP_SENT, CM_REJ, 28, CM_TIMEWAIT}},
        {{CM_MRA_REP_SENT, CM_REJ, 28, CM_IDLE}, {CM_MRA_REP_RCVD, CM_REJ, 28, CM_TIMEWAIT}},
        {{CM_ESTABLISHED, CM_DREQ, 0, CM_DREQ_RCVD}, {CM_ESTABLISHED, CM_DREQ, 0, CM_DREQ_RCVD}},
        {{CM_DREQ_SENT, CM_NO_MESSAGE, 0, CM_DREQ_RCVD}, {CM_DREQ_RCVD, CM_DREP, 0, CM_TIMEWAIT}},
        {{CM_TIMEWAIT, CM_NO_MESSAGE, 0, CM_TIMEWAIT}, {CM_TIMEWAIT, CM_NO_MESSAGE, 0, CM_TIMEWAIT}},
    };

    for (int i = 0; i < 2 * (int)ARRAY_SIZE(cases); i++) {
        struct cm_rig *rig = cm_rig_create(NULL);
        struct cm_side *side = i % 2 ? &rig->b : &rig->a, *peer = i % 2 ? &rig->a : &rig->b;

        for (int step = 0; step <= i / 2; step++)
            take_step(rig, step);
        cm_id_destroy(rig->service);

        uint32_t before = rig->sent.count;

        CHECK_EQ(cm_id_state(side->id), cases[i / 2][i % 2].state);
        cm_id_destroy(side->id);
        cm_rig_run(rig, 0);

        struct cm_message last = cm_rig_last(rig);

        CHECK_EQ(rig->sent.count > before ? last.kind : CM_NO_MESSAGE, cases[i / 2][i % 2].sends);
        CHECK_EQ(last.kind == CM_REJ ? last.rej.reason : 0, cases[i / 2][i % 2].reason);
        CHECK_EQ(cm_id_state(peer->id), cases[i / 2][i % 2].peer);
        CHECK_EQ(cm_rig_count(side), 0);
        cm_rig_destroy(rig);
    }
}

static void establish_then_destroy(struct cm_side *side, const struct cm_event *event)
{
    CHECK_EQ(cm_notify_established(event->id), CM_OK);
    CHECK_EQ(side->events[CM_EVENT_USER_ESTABLISHED], 0);
    cm_id_destroy(event->id);
}

TEST(cm_endpoint, events_do_not_nest_and_end_with_their_id)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    rig->b.answers = true;
    rig->b.hook = establish_then_destroy;
    cm_rig_connect(rig, NULL);
    cm_rig_run(rig, 0);
    CHECK_STR(cm_rig_wire(rig), "REQ REP DREQ");
    CHECK_EQ(rig->b.events[CM_EVENT_USER_ESTABLISHED], 0);
    cm_rig_destroy(rig);
}

TEST(cm_endpoint, a_dreq_that_cannot_be_sent_leads_to_timewait)
{
    struct cm_rig *rig = cm_rig_established();

    rig->a.cannot_send = true;
    cm_disconnect(rig->a.id, CM_NO_DATA);
    CHECK_EQ(cm_id_state(rig->a.id), CM_TIMEWAIT);
    cm_rig_destroy(rig);
}

TEST(cm_endpoint, a_rep_for_a_connected_qp_is_stale)
{
    struct cm_rig *rig = cm_rig_established();
    struct cm_connect_params params = cm_rig_params(0xa2);

    rig->b.answers = true;
    rig->b.next_qpn = 0xb1;
    cm_rig_connect(rig, &params);
    cm_rig_run(rig, 0);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU REQ REP REJ DREQ DREP");
    CHECK(cm_rig_sent(rig, 6)->message.rej.reason == 10 && cm_rig_sent(rig, 6)->message.rej.subject == 1);
    CHECK_EQ(rig->b.events[CM_EVENT_REJ_RECEIVED], 1);
    cm_rig_destroy(rig);
}

static void check_paths(const struct cm_id *id, uint8_t primary_peer, uint8_t alternate_peer, uint8_t timeout)
{
    struct cm_qp_attrs attrs;

    REQUIRE_EQ(cm_qp_attrs(id, CM_QP_RTR, &attrs), CM_OK);
    CHECK_EQ(attrs.path.route.dst_gid[15], primary_peer);
    CHECK_EQ(attrs.alternate.route.dst_gid[15], alternate_peer);
    CHECK_EQ(attrs.alternate_ack_timeout, timeout);
}

TEST(cm_endpoint, an_alternate_path_comes_with_the_req_or_a_lap)
{
    struct cm_rig *rig = cm_rig_create(NULL);
    struct cm_connect_params params = cm_rig_params(0xa1);
    struct cm_path third = cm_rig_path(5, 6);

    params.alternate = cm_rig_path(3, 4);
    params.alternate.packet_lifetime = 14; /* a round trip of code 15, and an ACK delay of 15 */
    rig->a.answers = rig->b.answers = true;
    cm_rig_connect(rig, &params);
    cm_rig_run(rig, 0);
    check_paths(rig->a.id, 2, 4, 16);
    check_paths(rig->b.id, 1, 3, 16);
    CHECK(!cm_notify_migrated(rig->a.id) && !cm_notify_migrated(rig->b.id));
    CHECK_EQ(cm_notify_migrated(rig->a.id), CM_WRONG_STATE);
    CHECK_EQ(cm_propose_path(rig->a.id, &third, CM_NO_DATA), CM_OK);
    CHECK_EQ(cm_propose_path(rig->a.id, &third, CM_NO_DATA), CM_WRONG_STATE);
    cm_rig_run(rig, 0);
    CHECK_EQ(cm_ask_for_time(rig->b.id, 22, false, CM_NO_DATA), CM_OK);
    cm_rig_run(rig, 16000);
    check_paths(rig->a.id, 4, 0, 0);
    rig->script[0].number = 6;
    CHECK_EQ(cm_answer_path(rig->b.id, CM_APR_LOADED, CM_NO_DATA, CM_NO_DATA), CM_OK);
    cm_rig_finish(rig);
    CHECK_STR(cm_rig_wire(rig), "REQ REP RTU LAP MRA APR LAP APR");
    CHECK_EQ(cm_rig_sent(rig, 6)->to.port, 2);
    CHECK_EQ(rig->b.events[CM_EVENT_LAP_RECEIVED], 1);
    check_paths(rig->a.id, 4, 6, 19);
    check_paths(rig->b.id, 3, 5, 19);
    cm_rig_destroy(rig);
}

TEST(cm_endpoint, a_lap_that_is_refused_or_lost_changes_no_path)
{
    struct cm_rig *rig = cm_rig_established();
    struct cm_path path = cm_rig_path(3, 4);

    rig->b.refused_gid = 4;
    cm_propose_path(rig->a.id, &path, CM_NO_DATA);
    cm_rig_finish(rig);
    CHECK(rig->a.heard.kind == CM_APR && rig->a.heard.apr.status == 8);
    rig->drops[CM_LAP] = true;
    cm_propose_path(rig->a.id, &path, CM_NO_DATA);
    cm_rig_finish(rig);
    CHECK_EQ(rig->a.events[CM_EVENT_LAP_ERROR], 1);
    check_paths(rig->a.id, 2, 0, 0);
    check_paths(rig->b.id, 1, 0, 0);
    cm_rig_destroy(rig);
}

TEST(cm_endpoint, sidr_finds_a_qp_or_says_why_not)
{
    struct cm_rig *rig = cm_rig_create(NULL);
    struct cm_lookup_params params = {CM_RIG_SERVICE, cm_rig_path(1, 2), 0xffff, 20, 2, {"who", 3}};
    struct cm_id *id = cm_id_create(rig->a.cm, NULL);

    CHECK_EQ(cm_look_up(id, &params), CM_OK);
    cm_rig_run(rig, 4096);
    CHECK_STR((const char *)rig->b.heard.private_data, "who");
    CHECK_EQ(rig->b.ignored[REASON_CM_DUPLICATE], 1);
    CHECK_EQ(cm_answer_lookup(rig->b.id, &(struct cm_lookup_answer){.qpn = 0x77, .qkey = 0x88}), CM_OK);
    cm_rig_finish(rig);
    CHECK(rig->a.heard.sidr.status == 0 && rig->a.heard.sidr.qpn == 0x77 && rig->a.heard.sidr.qkey == 0x88);
    cm_look_up(id, &params);
    cm_rig_run(rig, 0);
    cm_id_destroy(rig->b.id);
    cm_rig_finish(rig);
    CHECK_EQ(rig->a.heard.sidr.status, 2);
    params.service_id++;
    cm_look_up(id, &params);
    cm_rig_finish(rig);
    CHECK_EQ(rig->a.heard.sidr.status, 1);
    rig->drops[CM_SIDR_REP] = true;
    cm_look_up(id, &params);
    cm_rig_finish(rig);
    CHECK_EQ(rig->a.events[CM_EVENT_SIDR_REQ_ERROR], 1);
    CHECK_EQ(cm_census(rig->b.cm).sidr_requests, 0);
    cm_rig_destroy(rig);
}

static struct cm_ip_address ipv4(uint8_t last, uint16_t port)
{
    return (struct cm_ip_address){{[10] = 0xff, 0xff, last ? 192 : 0, 0, last ? 2 : 0, last}, port};
}

static struct cm_ip_address ipv6(uint8_t last, uint16_t port)
{
    return (struct cm_ip_address){{last ? 0xfd : 0, [15] = last}, port};
}

static enum cm_status listen_at(struct cm_rig *rig, struct cm_ip_address address, bool ipv6_only, char *name)
{
    return cm_ip_listen(cm_id_create(rig->b.cm, name), CM_PORTS_TCP, &address, ipv6_only, 0);
}

/* The name of the listener that got the request, or the reason of the REJ. */
static const char *who_answers(struct cm_rig *rig, struct cm_ip_address from, struct cm_ip_address to)
{
    struct cm_ip_flow flow = {CM_PORTS_TCP, from, to}, seen;
    struct cm_connect_params params = cm_rig_params(rig->a.next_qpn++);
    struct cm_data data;

    params.data = (struct cm_data){"hello", 5};
    if (cm_ip_connect(cm_id_create(rig->a.cm, NULL), &flow, &params))
        return "bad argument";
    cm_rig_run(rig, 0);
    if (cm_rig_last(rig).kind == CM_REJ)
        return test_format("REJ %u", rig->a.heard.rej.reason);
    if (CHECK(cm_ip_parse(&rig->b.heard, &seen, &data))) {
        CHECK_BYTES(&seen, &flow, sizeof flow);
        CHECK_STR(data.bytes, "hello");
        CHECK_EQ(data.length, 56);
    }
    return cm_id_context(rig->b.id);
}

TEST(cm_ip, listeners_go_by_port_address_and_family)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    CHECK_EQ(listen_at(rig, ipv4(2, 80), false, "two"), CM_OK);
    CHECK_EQ(listen_at(rig, ipv4(3, 80), false, "three"), CM_OK);
    CHECK_EQ(listen_at(rig, ipv4(0, 80), false, ""), CM_IN_USE);
    CHECK_EQ(listen_at(rig, ipv6(0, 80), false, ""), CM_IN_USE);
    CHECK_EQ(listen_at(rig, ipv6(0, 80), true, "any6"), CM_OK);
    CHECK_EQ(listen_at(rig, ipv6(0, 81), false, "any"), CM_OK);
    CHECK_EQ(listen_at(rig, ipv4(0, 82), false, "any4"), CM_OK);
    CHECK_STR(who_answers(rig, ipv4(1, 999), ipv4(2, 80)), "two");
    CHECK_STR(who_answers(rig, ipv4(1, 999), ipv4(3, 80)), "three");
    CHECK_STR(who_answers(rig, ipv4(1, 999), ipv4(4, 80)), "REJ 28");
    CHECK_STR(who_answers(rig, ipv6(1, 999), ipv6(2, 80)), "any6");
    CHECK_STR(who_answers(rig, ipv4(1, 999), ipv4(2, 81)), "any");
    CHECK_STR(who_answers(rig, ipv6(1, 999), ipv6(2, 81)), "any");
    CHECK_STR(who_answers(rig, ipv4(1, 999), ipv4(9, 82)), "any4");
    CHECK_STR(who_answers(rig, ipv6(1, 999), ipv6(2, 82)), "REJ 28");
    CHECK_STR(who_answers(rig, ipv4(1, 999), ipv4(2, 83)), "REJ 8");
    CHECK_STR(who_answers(rig, ipv6(1, 999), ipv4(2, 80)), "bad argument");
    cm_rig_destroy(rig);
}

TEST(cm_endpoint, a_bad_argument_changes_and_sends_nothing)
{
    static const uint8_t data[93];
    struct cm_rig *rig = cm_rig_create(NULL);
    struct cm_id *id = cm_id_create(rig->a.cm, NULL);
    struct cm_connect_params bad[6];
    struct cm_qp_attrs attrs;

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        bad[i] = cm_rig_params(0xa1);
    bad[0].data = (struct cm_data){data, sizeof data};
    bad[1].mtu = 1500;
    bad[2].offer.qpn = 1 << 24;
    bad[3].remote_cm_timeout = 32;
    bad[4].path.port = 0;
    bad[5].transport = CM_TRANSPORT_RD;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        CHECK_EQ(cm_connect(id, &bad[i]), CM_BAD_ARGUMENT);
    CHECK_EQ(cm_qp_attrs(id, CM_QP_INIT, &attrs), CM_WRONG_STATE);
    CHECK_EQ(rig->sent.count, 0);
    bad[0].data.length = 92;
    CHECK_EQ(cm_connect(id, &bad[0]), CM_OK);
    CHECK_EQ(cm_qp_attrs(id, CM_QP_INIT, &attrs), CM_OK);
    CHECK_EQ(cm_qp_attrs(id, CM_QP_RTR, &attrs), CM_WRONG_STATE);
    cm_rig_destroy(rig);
}

TEST(cm_endpoint, a_malformed_req_is_dropped_or_rejected_with_its_reason)
{
    static const struct {
        size_t at, length;
        uint8_t value;
        enum reason reason;
        uint16_t rej;
    } cases[] = {
        {0, 255, 1, REASON_MAD_TRUNCATED, 0},           {1, 256, 3, REASON_MAD_OTHER_CLASS, 0},
        {2, 256, 1, REASON_MAD_BAD_VERSION, 31},        {3, 256, 1, REASON_MAD_UNKNOWN_MESSAGE, 0},
        {17, 256, 0x1b, REASON_MAD_UNKNOWN_MESSAGE, 0}, {24 + 43, 256, 2 << 1, REASON_CM_BAD_FIELD, 9},
        {24 + 50, 256, 0x60, REASON_CM_BAD_FIELD, 26},  {24 + 87, 256, 9, REASON_CM_BAD_PATH, 12},
        {24 + 131, 256, 9, REASON_CM_BAD_PATH, 18},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct cm_rig *rig = cm_rig_create(NULL);
        struct cm_connect_params params = cm_rig_params(0xa1);
        uint8_t mad[MAD_SIZE];

        params.alternate = cm_rig_path(3, 4);
        rig->drops[CM_REQ] = true;
        rig->b.refused_gid = 9;
        cm_rig_connect(rig, &params);
        cm_encode(&cm_rig_sent(rig, 1)->message, mad);
        mad[cases[i].at] = cases[i].value;
        cm_rig_inject_bytes(&rig->b, mad, cases[i].length);
        cm_rig_run(rig, 0);
        CHECK_MSG(rig->b.ignored[cases[i].reason] == 1, "case %zu", i);
        CHECK_EQ(rig->a.heard.rej.reason, cases[i].rej);
        CHECK_EQ(cm_rig_count(&rig->b), 2); /* the listener and its entry */
        cm_rig_destroy(rig);
    }
}

TEST(cm_endpoint, the_backlog_bounds_a_flood_and_the_rest_get_in_later)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    rig->a.answers = rig->b.answers = true;
    rig->drops[CM_REP] = true;
    for (uint32_t qpn = 1; qpn <= 1500; qpn++) {
        struct cm_connect_params params = cm_rig_params(qpn);

        cm_rig_connect(rig, &params);
    }
    cm_rig_run(rig, 0);
    CHECK_EQ(cm_census(rig->b.cm).ids, 1 + CM_DEFAULT_BACKLOG);
    CHECK_EQ(rig->b.ignored[REASON_CM_BACKLOG_FULL], 1500 - CM_DEFAULT_BACKLOG);
    rig->drops[CM_REP] = false;
    cm_rig_finish(rig);
    CHECK_EQ(rig->b.events[CM_EVENT_RTU_RECEIVED], 1500);
    cm_rig_destroy(rig);
}

TEST(cm_mad, lap_and_apr_fields_lie_where_the_specification_puts_them)
{
    struct cm_message message = {
        .kind = CM_LAP,
        .lap = {.remote_qpn = 0xabcdef,
                .remote_cm_timeout = 20,
                .path = {.local_lid = 0x102,
                         .remote_lid = 0x304,
                         .flow_label = 0x12345,
                         .traffic_class = 0x66,
                         .hop_limit = 0x77,
                         .rate = 7,
                         .service_level = 9,
                         .subnet_local = true,
                         .ack_timeout = 19}},
        .private_data = "x",
    };
    uint8_t mad[MAD_SIZE];

    cm_encode(&message, mad);
    CHECK_BYTES(mad + 16, "\x00\x19", 2);
    CHECK_BYTES(mad + 24 + 12, "\xab\xcd\xef\xa0\0\0\0\0\x01\x02\x03\x04", 12);
    CHECK_BYTES(mad + 24 + 56, "\x12\x34\x50\x66\x77\x07\x98\x98x", 9);
    message = (struct cm_message){.kind = CM_APR, .apr.status = 3, .info_length = 1, .info = "i", .private_data = "x"};
    cm_encode(&message, mad);
    CHECK_BYTES(mad + 16, "\x00\x1a", 2);
    CHECK_BYTES(mad + 24 + 8, "\x01\x03\0\0i", 5);
    CHECK_EQ(mad[24 + 84], 'x');
    CHECK_EQ(cm_kind_of(mad, sizeof mad), cm_kind_named("apr"));
    CHECK_EQ(cm_kind_of(mad, 23), CM_NO_MESSAGE);
    CHECK_EQ(cm_kind_named("none"), CM_NO_MESSAGE);
}
