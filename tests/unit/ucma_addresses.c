/* Which device and port an id of the rdma_cm file gets. Statuses and errors are those of Linux's cma.c. */
#include <errno.h>

#include "ucma_fixture.h"

#define GUID_OF(route) (*(const uint8_t *)&(route).node_guid)

TEST(ucma, the_address_picks_the_device)
{
    static const struct {
        const char *listen, *from, *to, *source, *destination;
        uint8_t client_guid, server_guid, gid_index;
    } cases[] = {
        {"192.0.2.2", NULL, "192.0.2.2", "192.0.2.1", "192.0.2.2", 0xa, 0xb, 0},
        {"0.0.0.0", NULL, "192.0.2.1", "192.0.2.2", "192.0.2.1", 0xb, 0xa, 0},
        {"0.0.0.0", NULL, "127.0.0.1", "192.0.2.2", "192.0.2.1", 0xb, 0xa, 0},
        {"127.0.0.1", NULL, "127.0.0.1", "192.0.2.2", "192.0.2.1", 0xb, 0xa, 0},
        {"0.0.0.0", "192.0.2.2", "127.0.0.1", "192.0.2.2", "192.0.2.2", 0xb, 0xb, 0},
        {"192.0.2.1", "192.0.2.1", "192.0.2.1", "192.0.2.1", "192.0.2.1", 0xa, 0xa, 0},
        {"::", NULL, "192.0.2.2", "192.0.2.1", "192.0.2.2", 0xa, 0xb, 0},
        {"::", NULL, "::1", "2001:db8::2", "2001:db8::1", 0xb, 0xa, 1},
        {"2001:db8::2", NULL, "2001:db8::2", "2001:db8::1", "2001:db8::2", 0xa, 0xb, 1},
        {"::", NULL, "fe80::c0ff:fe00:202", "fe80::c0ff:fe00:201", "fe80::c0ff:fe00:202", 0xa, 0xb, 2},
    };
    char text[INET6_ADDRSTRLEN];
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct handle listener = listening_id(&rig, RDMA_PS_TCP, cases[i].listen, 0);
        const struct handle active = new_id(&rig, rig.client, RDMA_PS_TCP, 0);

        aim_id(active, cases[i].from, cases[i].to);
        CHECK_EQ(ASK(active, CONNECT, connect, 0, .conn_param = {.qp_num = CLIENT_QPN, .valid = 1}), 0);

        const struct handle passive = establish(listener, active);
        const struct rdma_ucm_query_route_resp out = route_of(active), back = route_of(passive);

        CHECK_STR(ip_text(&out.src_addr, text), cases[i].source);
        CHECK_STR(ip_text(&out.dst_addr, text), cases[i].destination);
        CHECK_BYTES(&back.src_addr, &out.dst_addr, sizeof out.dst_addr);
        CHECK_BYTES(&back.dst_addr, &out.src_addr, sizeof out.src_addr);
        CHECK_EQ(GUID_OF(out), cases[i].client_guid);
        CHECK_EQ(GUID_OF(back), cases[i].server_guid);
        CHECK_EQ(out.num_paths + back.num_paths, 2);
        CHECK_BYTES(back.ib_route[0].sgid, out.ib_route[0].dgid, 16);
        CHECK_EQ(attributes_of(passive, RNICSIM_QPS_RTR).ah_attr.grh.sgid_index, cases[i].gid_index);
        destroy_id(active);
        destroy_id(passive);
        destroy_id(listener);
        CHECK(has_no_event(listener));
    }
    ucma_rig_close(&rig);
}

TEST(ucma, an_unknown_address_is_an_event_and_another_can_be_tried)
{
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);

    const struct handle id = new_id(&rig, rig.client, RDMA_PS_TCP, 0);

    CHECK_EQ(bind_id(id, "192.0.2.3", 0), -EADDRNOTAVAIL);
    CHECK_EQ(resolve_id(id, "203.0.113.1", "192.0.2.2"), -EADDRNOTAVAIL);
    CHECK_EQ(resolve_id(id, NULL, "192.0.2.3"), 0);
    CHECK_EQ((int)expect_event(id, ADDR_ERROR).status, -ETIMEDOUT);
    CHECK_EQ(resolve_id(id, NULL, "203.0.113.1"), 0);
    CHECK_EQ((int)expect_event(id, ADDR_ERROR).status, -ENETUNREACH);
    CHECK_EQ(route_of(id).node_guid, 0);
    CHECK_EQ(ASK(id, RESOLVE_ROUTE, resolve_route, 0, .timeout_ms = 1), -EINVAL);
    CHECK_EQ(resolve_id(id, NULL, "2001:db8::2"), -EINVAL);
    aim_id(id, NULL, "192.0.2.2");
    CHECK_EQ(resolve_id(id, NULL, "192.0.2.2"), -EINVAL);
    CHECK_EQ(destroy_id(id), 4);
    ucma_rig_close(&rig);
}

TEST(ucma, ports_are_shared_only_as_linux_allows)
{
    static const struct {
        const char *first, *second;
        int option; /* set on both; -1 for none */
        int bound, listening;
    } cases[] = {
        {"192.0.2.1", "192.0.2.2", -1, 0, 0},
        {"192.0.2.1", "192.0.2.1", -1, -EADDRINUSE, 0},
        {"0.0.0.0", "192.0.2.2", -1, -EADDRNOTAVAIL, 0},
        {"0.0.0.0", "::", -1, -EADDRNOTAVAIL, 0},
        {"0.0.0.0", "::", RDMA_OPTION_ID_AFONLY, 0, 0},
        {"192.0.2.1", "192.0.2.1", RDMA_OPTION_ID_REUSEADDR, 0, -EADDRINUSE},
    };
    struct ucma_rig rig;

    ucma_rig_open(&rig, LINK_ETHERNET, false);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct handle first = new_id(&rig, rig.server, RDMA_PS_TCP, 0);
        const struct handle second = new_id(&rig, rig.client, RDMA_PS_TCP, 0);
        const struct handle datagrams = new_id(&rig, rig.client, RDMA_PS_UDP, 0);

        if (cases[i].option >= 0) {
            CHECK_EQ(set_id_option(first, (uint32_t)cases[i].option, 1), 0);
            CHECK_EQ(set_id_option(second, (uint32_t)cases[i].option, 1), 0);
        }
        CHECK_EQ(bind_id(first, cases[i].first, UCMA_TEST_PORT), 0);
        CHECK_EQ(bind_id(datagrams, cases[i].first, UCMA_TEST_PORT), 0);
        CHECK_EQ(bind_id(second, cases[i].second, UCMA_TEST_PORT), cases[i].bound);
        CHECK_EQ(ASK(first, LISTEN, listen, 0, .backlog = 1), cases[i].listening);
        if (!cases[i].bound)
            CHECK_EQ(ASK(second, LISTEN, listen, 0, .backlog = 1), cases[i].listening);
        destroy_id(first);
        destroy_id(second);
        destroy_id(datagrams);
    }
    ucma_rig_close(&rig);
}

static void check_group(enum link_layer layer, const char *own, const char *group, const char *gid, uint16_t least_lid)
{
    struct ucma_rig rig;
    uint32_t join = UINT32_MAX, events = UINT32_MAX;

    ucma_rig_open(&rig, layer, false);

    const struct handle id = new_id(&rig, rig.client, RDMA_PS_UDP, 0);
    const struct sockaddr_in6 expected = socket_address(gid, 0);

    CHECK_EQ(bind_id(id, own, 0), 0);
    CHECK_EQ(attributes_of(id, RNICSIM_QPS_INIT).qkey, 0x01234567);
    for (uint32_t read = 0; read <= 1; read++) {
        CHECK_EQ(ASK(id, JOIN_IP_MCAST, join_ip_mcast, sizeof join, .response = (uintptr_t)&join, .uid = 77,
                     .addr = socket_address(group, 0)),
                 0);
        if (read) {
            const struct rdma_ucm_event_resp event = expect_event(id, MULTICAST_JOIN);

            CHECK_EQ(event.uid, 77);
            CHECK_EQ(event.param.ud.qp_num, 0xffffff);
            CHECK_BYTES(event.param.ud.ah_attr.grh.dgid, &expected.sin6_addr, 16);
            CHECK(event.param.ud.ah_attr.dlid >= least_lid);
        }

        const struct handle joined = {&rig, rig.client, join}, stranger = {&rig, rig.server, join};

        CHECK_EQ(ASK(stranger, LEAVE_MCAST, destroy_id, sizeof events, .response = (uintptr_t)&events), -EINVAL);
        CHECK_EQ(ASK(joined, LEAVE_MCAST, destroy_id, sizeof events, .response = (uintptr_t)&events), 0);
        CHECK_EQ(events, read);
        CHECK(has_no_event(id));
    }
    CHECK_EQ(destroy_id(id), 1);
    ucma_rig_close(&rig);
}

TEST(ucma, a_join_names_its_group)
{
    check_group(LINK_ETHERNET, "192.0.2.2", "239.1.2.3", "::ffff:239.1.2.3", 0);
    check_group(LINK_ETHERNET, "2001:db8::2", "ff0e::7", "ff0e::7", 0);
    check_group(LINK_INFINIBAND, "192.0.2.2", "239.1.2.3", "ff12:4001:ffff::f01:203", 0xc000);
}
