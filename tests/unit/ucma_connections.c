/* Connections through the rdma_cm file. Events, statuses and attributes are those of Linux's ucma.c, cma.c and cm.c. */
#include <errno.h>
#include <string.h>

#include "base/rng.h"
#include "ucma_fixture.h"

#define AN_HOUR (3600 * PICOS_PER_S)

static void check_exchange(enum link_layer layer)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, layer, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);
    const struct handle active = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");
    const struct rdma_ucm_event_resp request = expect_event(listener, CONNECT_REQUEST);
    const struct handle passive = {&rig, rig.server, request.id};

    CHECK_STR((const char *)request.param.conn.private_data, "hello");
    CHECK_EQ(request.param.conn.private_data_len, 56);
    CHECK_EQ(request.param.conn.responder_resources, 3);
    CHECK_EQ(request.param.conn.initiator_depth, 2);

    /* The library takes the passive QP to RTS before it accepts. */
    const struct ib_uverbs_qp_attr passive_rtr = attributes_of(passive, RNICSIM_QPS_RTR);
    const struct ib_uverbs_qp_attr passive_rts = attributes_of(passive, RNICSIM_QPS_RTS);

    CHECK_EQ(accept_request(passive), 0);

    const struct rdma_ucm_event_resp response = expect_event(active, CONNECT_RESPONSE);
    const struct ib_uverbs_qp_attr active_rtr = attributes_of(active, RNICSIM_QPS_RTR);
    const struct ib_uverbs_qp_attr active_rts = attributes_of(active, RNICSIM_QPS_RTS);

    CHECK_STR((const char *)response.param.conn.private_data, "welcome");
    CHECK_EQ(response.param.conn.private_data_len, 196);
    CHECK_EQ(active_rtr.qp_attr_mask, 0x129181);
    CHECK_EQ(active_rts.qp_attr_mask, 0x12e01);
    CHECK_EQ(active_rtr.dest_qp_num & 0xfff, SERVER_QPN);
    CHECK_EQ(passive_rtr.dest_qp_num & 0xfff, CLIENT_QPN);
    CHECK_EQ(active_rts.sq_psn, passive_rtr.rq_psn);
    CHECK_EQ(passive_rts.sq_psn, active_rtr.rq_psn);
    CHECK_EQ(active_rtr.path_mtu, RNICSIM_MTU_4096);
    CHECK_EQ(active_rtr.ah_attr.dlid, layer == LINK_INFINIBAND ? 2 : 0);
    CHECK_EQ(active_rtr.max_dest_rd_atomic, 2);
    CHECK_EQ(active_rts.max_rd_atomic, 1);
    CHECK_EQ(active_rts.rnr_retry, 4);
    CHECK_EQ(passive_rts.rnr_retry, 5);
    CHECK_EQ(passive_rts.retry_cnt, 6);
    CHECK_EQ(passive_rts.timeout, 19);
    CHECK(has_no_event(passive));
    CHECK_EQ(ASK(active, ACCEPT, accept, 0, .uid = 0), 0);
    CHECK_EQ(expect_event(passive, ESTABLISHED).uid, 2);

    CHECK_EQ(disconnect_id(active), 0);
    expect_event(passive, DISCONNECTED);
    CHECK(has_no_event(active));
    CHECK_EQ(disconnect_id(passive), 0);
    CHECK_EQ(expect_event(active, DISCONNECTED).status, 0);
    CHECK(ucma_needs_real_time(rig.ucma));
    ucma_pass(&rig, 3 * PICOS_PER_S);
    CHECK(!ucma_needs_real_time(rig.ucma));
    expect_event(active, TIMEWAIT_EXIT);
    CHECK_EQ(destroy_id(active), 5);
    CHECK_EQ(destroy_id(passive), 2); /* its TIMEWAIT_EXIT was never read */
    CHECK_EQ(destroy_id(listener), 1);
    CHECK(has_no_event(listener));
    ucma_rig_close(&rig);
}

TEST(ucma, a_connection_from_request_to_timewait)
{
    check_exchange(LINK_ETHERNET);
    check_exchange(LINK_INFINIBAND);
}

TEST(ucma, options_reach_the_path_and_the_qp)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "192.0.2.2", 0);
    const struct handle active = new_id(&rig, rig.client, RDMA_PS_TCP, 0);

    CHECK_EQ(set_id_option(active, RDMA_OPTION_ID_TOS, 0x68), 0);
    CHECK_EQ(set_id_option(active, RDMA_OPTION_ID_ACK_TIMEOUT, 21), 0);
    CHECK_EQ(set_id_option(listener, RDMA_OPTION_ID_REUSEADDR, 1), -EINVAL);
    CHECK_EQ(set_id_option(active, 4, 0), -ENOSYS);
    aim_id(active, NULL, "192.0.2.2");
    CHECK_EQ(ASK(active, CONNECT, connect, 0, .conn_param = {.private_data_len = 57, .valid = 1}), -EINVAL);
    CHECK_EQ(ASK(active, CONNECT, connect, 0, .conn_param = {.qp_num = CLIENT_QPN, .valid = 1}), 0);

    const struct handle passive = establish(listener, active);

    CHECK_EQ(attributes_of(active, RNICSIM_QPS_RTS).timeout, 21);
    CHECK_EQ(attributes_of(passive, RNICSIM_QPS_RTS).timeout, 21);
    CHECK_EQ(attributes_of(passive, RNICSIM_QPS_RTR).ah_attr.grh.traffic_class, 0x68);
    ucma_rig_close(&rig);
}

TEST(ucma, refusals_give_their_reasons)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);
    CHECK_EQ(expect_event(connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2"), REJECTED).status, 8);
    CHECK_EQ(expect_event(connecting_id(&rig, RDMA_PS_UDP, "192.0.2.2"), UNREACHABLE).status, 1);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);
    struct handle active = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2"), passive = take_request(listener);

    CHECK_EQ(ASK(passive, REJECT, reject, 0, .reason = 9), -EINVAL);
    CHECK_EQ(ASK(passive, REJECT, reject, 0, .private_data = "busy", .private_data_len = 4), 0);

    const struct rdma_ucm_event_resp refusal = expect_event(active, REJECTED);

    CHECK_EQ(refusal.status, 28);
    CHECK_STR((const char *)refusal.param.conn.private_data, "busy");

    /* A request that is given up before it is accepted has no name in the library, and so no event. */
    active = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");
    passive = take_request(listener);
    destroy_id(active);
    CHECK(has_no_event(passive));
    CHECK_EQ(accept_request(passive), -EINVAL);
    ucma_rig_close(&rig);
}

TEST(ucma, a_closed_file_ends_its_connections)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);
    const struct handle established = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");

    establish(listener, established);

    const struct handle unread = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");

    ucma_pass(&rig, PICOS_PER_MS);
    rig.server->release(rig.server);
    rig.server = ucma_open(rig.ucma);
    CHECK_EQ(expect_event(unread, REJECTED).id, unread.id);
    CHECK_EQ(expect_event(established, DISCONNECTED).id, established.id);
    listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);
    ucma_rig_close(&rig);
}

TEST(ucma, a_notice_of_data_stands_in_for_the_rtu)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);

    connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");

    const struct handle passive = take_request(listener);

    CHECK_EQ(ASK(passive, NOTIFY, notify, 0, .event = 4), -EINVAL);
    CHECK_EQ(accept_request(passive), 0);
    CHECK_EQ(ASK(passive, NOTIFY, notify, 0, .event = 4), 0);
    expect_event(passive, ESTABLISHED);
    CHECK_EQ(ASK(passive, NOTIFY, notify, 0, .event = 4), -EISCONN);
    ucma_rig_close(&rig);
}

TEST(ucma, a_lookup_finds_a_datagram_qp)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_UDP, "0.0.0.0", 0);
    const struct handle active = connecting_id(&rig, RDMA_PS_UDP, "192.0.2.2");
    const struct rdma_ucm_event_resp request = expect_event(listener, CONNECT_REQUEST);
    const struct sockaddr_in6 gid = socket_address("::ffff:192.0.2.2", 0);

    CHECK_STR((const char *)request.param.ud.private_data, "hello");
    CHECK_EQ(request.param.ud.private_data_len, 180);
    ucma_pass(&rig, AN_HOUR);
    CHECK_EQ(accept_request((struct handle){&rig, rig.server, request.id}), 0);

    const struct rdma_ucm_ud_param found = expect_event(active, ESTABLISHED).param.ud;

    CHECK_EQ(found.qp_num & 0xfff, SERVER_QPN);
    CHECK_EQ(found.qkey, 0x01234567);
    CHECK_BYTES(found.ah_attr.grh.dgid, &gid.sin6_addr, 16);
    CHECK_STR((const char *)found.private_data, "welcome");
    ucma_rig_close(&rig);
}

TEST(ucma, the_ib_port_space_carries_the_qp_type)
{
    static const struct {
        uint8_t active, listening;
        uint32_t rts_mask; /* at the passive end; 0 if it refuses */
    } cases[] = {
        {RNICSIM_QPT_UC, RNICSIM_QPT_UC, RNICSIM_QP_STATE | RNICSIM_QP_SQ_PSN},
        {RNICSIM_QPT_XRC_SEND, RNICSIM_QPT_XRC_RECV, RNICSIM_QP_STATE | RNICSIM_QP_SQ_PSN | RNICSIM_QP_TIMEOUT},
        {RNICSIM_QPT_RC, 0, 0x12e01},
        {RNICSIM_QPT_RC, RNICSIM_QPT_UC, 0},
        {RNICSIM_QPT_RC, RNICSIM_QPT_UD, 0},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct ucma_rig rig;

        ucma_rig_open(&rig, LINK_ETHERNET, false);

        const struct handle listener = new_id(&rig, rig.server, RDMA_PS_IB, cases[i].listening);
        const struct handle active = new_id(&rig, rig.client, RDMA_PS_IB, cases[i].active);

        CHECK_EQ(bind_id(listener, "192.0.2.2", UCMA_TEST_PORT), 0);
        CHECK_EQ(ASK(listener, LISTEN, listen, 0, .backlog = 0), 0);
        aim_id(active, NULL, "192.0.2.2");
        CHECK_EQ(ASK(active, CONNECT, connect, 0, .conn_param = {.qp_num = CLIENT_QPN, .valid = 1}), 0);
        if (cases[i].rts_mask)
            CHECK_EQ(attributes_of(establish(listener, active), RNICSIM_QPS_RTS).qp_attr_mask, cases[i].rts_mask);
        else
            CHECK_EQ(expect_event(active, REJECTED).status, 28);
        ucma_rig_close(&rig);
    }
}

/* ---- Slow programs ---- */

TEST(ucma, nothing_is_repeated_while_a_program_thinks)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);
    const struct handle active = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");

    ucma_pass(&rig, AN_HOUR);

    const struct handle passive = take_request(listener);

    ucma_pass(&rig, AN_HOUR);
    CHECK_EQ(accept_request(passive), 0);
    ucma_pass(&rig, AN_HOUR);
    expect_event(active, CONNECT_RESPONSE);
    CHECK_EQ(ASK(active, ACCEPT, accept, 0, .uid = 0), 0);
    expect_event(passive, ESTABLISHED);
    CHECK_EQ(disconnect_id(active), 0);
    ucma_pass(&rig, AN_HOUR);
    CHECK_EQ(rig.rig.events[EVENT_CM_SENT], 4);
    CHECK(!ucma_needs_real_time(rig.ucma));

    /* A DREQ that has been heard of, and is never answered, times out. */
    expect_event(passive, DISCONNECTED);
    CHECK(ucma_needs_real_time(rig.ucma));
    ucma_pass(&rig, AN_HOUR);
    CHECK_EQ((int)expect_event(active, DISCONNECTED).status, -ETIMEDOUT);
    CHECK(!ucma_needs_real_time(rig.ucma));
    ucma_rig_close(&rig);
}

TEST(ucma, a_program_can_be_late_if_that_is_asked_for)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, true);
    listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);

    const struct handle active = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");

    ucma_pass(&rig, AN_HOUR);
    CHECK_EQ((int)expect_event(active, UNREACHABLE).status, -ETIMEDOUT);
    ucma_rig_close(&rig);
}

TEST(ucma, the_backlog_counts_unread_requests_of_all_devices)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 2);
    const struct handle first = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");

    connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2");
    connecting_id(&rig, RDMA_PS_TCP, "192.0.2.1");
    ucma_pass(&rig, AN_HOUR);
    CHECK_EQ(rig.rig.reasons[REASON_CM_BACKLOG_FULL], 1);
    take_request(listener);
    take_request(listener);
    take_request(listener);
    CHECK(has_no_event(listener));
    CHECK_EQ(rig.rig.events[EVENT_CM_SENT], 4);
    CHECK(has_no_event(first));
    ucma_rig_close(&rig);
}

/* ---- Bad commands ---- */

TEST(ucma, a_malformed_command_changes_nothing)
{
    struct ucma_rig rig;
    struct rdma_ucm_event_resp event;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle id = new_id(&rig, rig.client, RDMA_PS_TCP, 0);
    const struct handle stranger = {&rig, rig.server, id.id}, unknown = {&rig, rig.client, id.id + 1};
    const struct rdma_ucm_cmd_hdr promises_more = {RDMA_USER_CM_CMD_LISTEN, 8, 0};
    const struct rdma_ucm_create_id wild = {.response = 8, .ps = RDMA_PS_TCP};

    CHECK_EQ(ucma_write(&rig, rig.client, &promises_more, 7), -EINVAL);
    CHECK_EQ(ucma_write(&rig, rig.client, &promises_more, 8), -EINVAL);
    CHECK_EQ(ucma_ask(id, 23, &wild, 0, 0), -EINVAL);
    CHECK_EQ(ucma_ask(id, RDMA_USER_CM_CMD_GET_OPTION, &wild, 0, 0), -ENOSYS);
    CHECK_EQ(ucma_ask(id, RDMA_USER_CM_CMD_CREATE_ID, &wild, sizeof wild, 3), -ENOSPC);
    CHECK_EQ(ucma_ask(id, RDMA_USER_CM_CMD_CREATE_ID, &wild, sizeof wild, 4), -EFAULT);
    CHECK_EQ(bind_id(unknown, "0.0.0.0", 0), -ENOENT);
    CHECK_EQ(bind_id(stranger, "0.0.0.0", 0), -EINVAL);
    CHECK_EQ(ASK(id, BIND_IP, bind_ip, 0, .addr.sin6_family = AF_UNIX), -EINVAL);
    CHECK_EQ(ASK(id, SET_OPTION, set_option, 0, .optval = 8, .optlen = 1), -EFAULT);
    CHECK_EQ(disconnect_id(id), -EINVAL);
    CHECK_EQ(resolve_id(id, NULL, "192.0.2.2"), 0);
    CHECK_EQ(take_event(id, NULL), -EFAULT);
    CHECK_EQ(take_event(id, &event), 0);
    CHECK_EQ(destroy_id(id), 1);
    ucma_rig_close(&rig);
}

/* Any command on any id in any order, with arguments good enough that connections come about. */
static void give_random_command(struct ucma_rig *rig, struct device_file *file, struct rng *rng, unsigned seen[16])
{
    static const char *const ips[] = {"192.0.2.1", "192.0.2.2", "0.0.0.0", "192.0.2.2", "239.0.0.1", "::"};
    static const uint16_t spaces[] = {RDMA_PS_TCP, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB};
    const uint64_t draw = rng_next(rng);
    const struct handle at = {rig, file, 3 + (uint32_t)(draw >> 8 & 7)};
    const char *ip = ips[(draw >> 16 & 0xff) % ARRAY_SIZE(ips)];
    const uint8_t small = draw >> 24 & 7, big = (uint8_t)(draw >> 32 & 3 ? small : draw >> 40);
    const struct rdma_ucm_conn_param param = {
        .qp_num = (uint32_t)(draw >> 32), .private_data_len = big, .initiator_depth = big, .valid = small & 3};
    struct rdma_ucm_event_resp room = {0};
    const uint64_t reply = (uintptr_t)&room;

    /* clang-format off */
    switch (draw % 23) {
    case 0:  new_id(rig, file, spaces[small & 3], small & 4 ? RNICSIM_QPT_UD : 0); break;
    case 1:  ASK(at, DESTROY_ID, destroy_id, 4, .response = reply); break;
    case 2:  bind_id(at, ip, UCMA_TEST_PORT); ASK(at, LISTEN, listen, 0, .backlog = small & 1); break;
    case 3:
    case 4:  resolve_id(at, NULL, ip); break;
    case 5:
    case 6:  ASK(at, RESOLVE_ROUTE, resolve_route, 0, .timeout_ms = 0); break;
    case 7:
    case 8:  ASK(at, CONNECT, connect, 0, .conn_param = param); break;
    case 9:
    case 10: ASK(at, ACCEPT, accept, 0, .uid = big, .conn_param = param); break;
    case 11: ASK(at, REJECT, reject, 0, .private_data_len = big, .reason = small * 5); break;
    case 12: disconnect_id(at); break;
    case 13: ASK(at, INIT_QP_ATTR, init_qp_attr, sizeof room, .response = reply, .qp_state = big); break;
    case 14: ASK(at, QUERY_ROUTE, query, sizeof room, .response = reply); break;
    case 15: ASK(at, NOTIFY, notify, 0, .event = big); break;
    case 16: set_id_option(at, small, big); break;
    case 17: ASK(at, JOIN_IP_MCAST, join_ip_mcast, 4, .response = reply, .addr = socket_address(ip, 0)); break;
    case 18: ASK(((struct handle){rig, file, small}), LEAVE_MCAST, destroy_id, 4, .response = reply); break;
    case 19: ucma_pass(rig, small ? PICOS_PER_MS : 7 * PICOS_PER_S); break;
    default: if (!take_event(at, &room)) seen[room.event]++; break;
    }
    /* clang-format on */
}

TEST(ucma, random_commands_harm_only_their_sender)
{
    struct rng rng = rng_stream(7, 0);
    unsigned seen[16] = {0};
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle listener = listening_id(&rig, RDMA_PS_TCP, "0.0.0.0", 0);
    const struct handle active = connecting_id(&rig, RDMA_PS_TCP, "192.0.2.2"), passive = establish(listener, active);

    destroy_id(listener);
    new_id(&rig, rig.server, RDMA_PS_TCP, 0);
    for (unsigned round = 0; round < 200; round++) {
        struct device_file *file = ucma_open(rig.ucma);

        for (unsigned i = 0; i < 600; i++)
            give_random_command(&rig, file, &rng, seen);
        file->release(file);
    }
    CHECK(seen[CONNECT_REQUEST] && seen[CONNECT_RESPONSE] && seen[REJECTED] && seen[MULTICAST_JOIN]);
    CHECK(has_no_event(active) && has_no_event(passive));
    CHECK_EQ(disconnect_id(active), 0);
    expect_event(passive, DISCONNECTED);
    ucma_rig_close(&rig);
}
