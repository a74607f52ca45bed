/* Every kind of address from the verbs to the wire and back, loopback, and path migration. */
#include "addressing_tap.h"
#include "driver/objects.h"
#include "wire/layout.h"

#define VLAN 100

static const struct way {
    int gid_index;
    enum pkt_encap encap;
    bool tagged;
} ways[] = {
    {0, ENCAP_ROCE_V2_IPV4, false}, {1, ENCAP_ROCE_V2_IPV6, false}, {2, ENCAP_ROCE_V1, false},
    {3, ENCAP_ROCE_V2_IPV4, true},  {4, ENCAP_ROCE_V2_IPV6, true},  {5, ENCAP_ROCE_V1, true},
    {-1, ENCAP_IB_LOCAL, false},    {0, ENCAP_IB_GLOBAL, false},
};

static const struct service {
    enum rnicsim_qp_type type;
    unsigned create_flags;
    uint8_t port_num;
} services[] = {{RNICSIM_QPT_RC, 0, 1},
                {RNICSIM_QPT_RC, RNICSIM_QP_CREATE_CONTROL_BLOCK, 2},
                {RNICSIM_QPT_UC, 0, 1},
                {RNICSIM_QPT_UD, 0, 2}};

static struct rig_options options_for(const struct way *way, const struct service *service)
{
    struct rig_options options = rig_defaults();

    options.fabric.host_count = 3;
    options.fabric.link.layer = encap_is_infiniband(way->encap) ? LINK_INFINIBAND : LINK_ETHERNET;
    options.fabric.link.second_port = true;
    options.fabric.link.vlan = VLAN;
    options.qp.qp_type = service->type;
    options.qp.create_flags = service->create_flags;
    return options;
}

static void exchange(struct rig_end *from, struct rig_end *to, const struct way *way, const struct service *service)
{
    struct rnicsim_ah_attr forth = address_of(to, service->port_num, way->gid_index);
    const struct rnicsim_ah_attr back = address_of(from, service->port_num, way->gid_index);
    const bool datagram = service->type == RNICSIM_QPT_UD;

    forth.sl = 5;
    connect_at(from, to->qp, forth);
    connect_at(to, from->qp, back);
    rig_fill(from->bytes, 100, 1);
    rig_post_recv(to, 1, 1000, 200);
    send_to(from, forth, rnicsim_qp_num(to->qp));

    const struct rnicsim_wc wc = rig_next(to);

    CHECK_MSG(wc.status == RNICSIM_WC_SUCCESS, "GID %d, QP type %d", way->gid_index, service->type);
    CHECK_BYTES(to->bytes + 1000 + (datagram ? 40 : 0), from->bytes, 100);
    CHECK_EQ(wc.wc_flags, datagram && way->gid_index >= 0 ? RNICSIM_WC_GRH : 0);
    CHECK_EQ(wc.slid, datagram ? back.dlid : 0);
}

TEST(addressing, every_service_crosses_a_switch_in_every_encapsulation)
{
    for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way++) {
        for (const struct service *service = services; service < services + ARRAY_SIZE(services); service++) {
            struct tapped_rig tapped;
            struct rig *rig = tapped_open(&tapped, options_for(way, service));
            const struct pkt_route *route = &tapped.last[0].route;

            exchange(&rig->a, &rig->b, way, service);
            CHECK_EQ(route->encap, way->encap);
            CHECK_EQ(route->vlan_tci, way->tagged ? 5 << 13 | VLAN : 0);
            CHECK_EQ(route->service_level, encap_is_infiniband(way->encap) ? 5 : 0);
            CHECK_EQ(tapped.sent_on_port[2 - service->port_num], 0);
            if (way->gid_index >= 0)
                CHECK_BYTES(route->src_gid, address_of(&rig->a, service->port_num, way->gid_index).grh.dgid.raw, 16);
            rig_close(rig);
        }
    }
}

TEST(addressing, every_service_loops_back_without_touching_the_wire)
{
    for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way += way->tagged ? 2 : 1) {
        for (const struct service *service = services; service < services + ARRAY_SIZE(services); service++) {
            struct tapped_rig tapped;
            struct rig *rig = tapped_open(&tapped, options_for(way, service));
            struct rig_end other = another_end(&rig->a);

            exchange(&rig->a, &other, way, service);
            CHECK_EQ(rig->events[EVENT_FRAME_SENT], 0);
            rig_close(rig);
        }
    }
}

TEST(addressing, an_address_that_the_port_cannot_use_is_refused)
{
    struct tapped_rig tapped;
    struct rig *rig = tapped_open(&tapped, rig_defaults());
    struct rnicsim_ah_attr address = address_of(&rig->b, 1, RNICSIM_GID_INDEX_IPV6);
    static const int errors[] = {-ENETUNREACH, 0, -ENETUNREACH, -EINVAL};
    struct rnicsim_ah *ah;

    for (address.grh.sgid_index = 0; address.grh.sgid_index < ARRAY_SIZE(errors); address.grh.sgid_index++)
        CHECK_EQ(rnicsim_create_ah(rig->a.pd, &address, &ah), errors[address.grh.sgid_index]);
    CHECK_EQ(rnicsim_create_ah(rig->a.pd, &(struct rnicsim_ah_attr){.dlid = 2}, &ah), -EINVAL);
    CHECK_EQ(rnicsim_query_gid(rig->a.device, 1, RNICSIM_GID_INDEX_VLAN, &address.grh.dgid), -EINVAL);
    CHECK_EQ(rnicsim_query_gid(rig->a.device, 3, 0, &address.grh.dgid), -EINVAL);
    rig_close(rig);
}

TEST(addressing, a_datagram_qp_hears_only_its_own_port)
{
    struct tapped_rig tapped;
    struct rig *rig = tapped_open(&tapped, options_for(&ways[0], &services[3]));

    connect_at(&rig->a, rig->b.qp, address_of(&rig->b, 2, 0));
    connect_at(&rig->b, rig->a.qp, address_of(&rig->a, 1, 0));
    rig_post_recv(&rig->b, 1, 0, 200);
    send_to(&rig->a, address_of(&rig->b, 2, 0), rnicsim_qp_num(rig->b.qp));
    CHECK(rig_stays_quiet(&rig->b));
    CHECK_EQ(rig->reasons[REASON_WRONG_ADDRESS], 1);
    rig_close(rig);
}

/* ---- Path migration ---- */

static enum rnicsim_mig_state migration_state(struct rig_end *end)
{
    struct rnicsim_qp_attr attr = {0};

    CHECK_EQ(rnicsim_query_qp(end->qp, &attr), 0);
    return attr.path_mig_state;
}

static void write_once(struct rig_end *end)
{
    rig_post(end, RNICSIM_WR_RDMA_WRITE, 0, 0, 8);
    CHECK_EQ(rig_next(end).status, RNICSIM_WC_SUCCESS);
}

static void arm(struct rig *rig, uint8_t alt_port_num, int gid_index)
{
    for (struct rig_end *end = &rig->a; end <= &rig->b; end++) {
        const struct rnicsim_qp_attr attr = {.alt_ah_attr = address_of(end->peer, alt_port_num, gid_index),
                                             .alt_port_num = alt_port_num,
                                             .alt_timeout = 8,
                                             .path_mig_state = RNICSIM_MIG_REARM};

        CHECK_EQ(rnicsim_modify_qp(end->qp, &attr, RNICSIM_QP_ALT_PATH | RNICSIM_QP_PATH_MIG_STATE), 0);
    }
    write_once(&rig->a);
    CHECK(migration_state(&rig->a) == RNICSIM_MIG_ARMED && migration_state(&rig->b) == RNICSIM_MIG_ARMED);
}

static struct rig *open_on_port_1(struct tapped_rig *tapped, const struct way *way)
{
    struct rig *rig = tapped_open(tapped, options_for(way, &services[1]));

    rig->options.attr.timeout = 8;
    for (struct rig_end *end = &rig->a; end <= &rig->b; end++)
        connect_at(end, end->peer->qp, address_of(end->peer, 1, way->gid_index));
    return rig;
}

static unsigned migration_events(struct rig_end *end)
{
    struct rnicsim_async_event event;
    unsigned count = 0;

    for (; !rnicsim_get_async_event(end->device, PICOS_PER_MS, &event); count++)
        CHECK(event.event_type == RNICSIM_EVENT_PATH_MIG && event.element.qp == end->qp);
    return count;
}

static void cut_port_1(struct rig *rig, picos_t after)
{
    fabric_add_fault(
        rig->world->fabric,
        &(struct wire_fault){FAULT_LINK_DOWN, .match = {.from = 1, .start = rig->world->sched.now + after}});
}

TEST(migration, ehca_case_9_cutting_an_armed_qps_primary_path_moves_both_ends_with_psns_unbroken)
{
    for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way += 6) {
        struct tapped_rig tapped;
        struct rig *rig = open_on_port_1(&tapped, way);
        struct rnicsim_qp_attr found;

        arm(rig, 2, way->gid_index);
        rig_fill(rig->a.bytes, 64 << 10, 2);
        rig_post_recv(&rig->b, 1, 0, 64 << 10);
        cut_port_1(rig, 5 * PICOS_PER_US);
        rig_post(&rig->a, RNICSIM_WR_SEND, 1, 0, 64 << 10);
        CHECK(rig_next(&rig->a).status == RNICSIM_WC_SUCCESS && rig_next(&rig->b).byte_len == 64 << 10);
        CHECK_BYTES(rig->b.bytes, rig->a.bytes, 64 << 10);
        CHECK(tapped.last[0].psn == 16 && tapped.last[0].migrated && rig->reasons[REASON_LINK_DOWN] > 0);
        CHECK_EQ(tapped.last[0].route.dst_lid, way->encap == ENCAP_IB_LOCAL ? 0x6002 : 0);
        CHECK(migration_events(&rig->a) == 1 && migration_events(&rig->b) == 1);
        CHECK_EQ(rnicsim_query_qp(rig->b.qp, &found), 0);
        CHECK(found.path_mig_state == RNICSIM_MIG_MIGRATED && found.port_num == 2 && found.rq_psn == 17);
        rig_close(rig);
    }
}

TEST(migration, without_an_armed_alternate_a_cut_path_exhausts_the_retries)
{
    struct tapped_rig tapped;
    struct rig *rig = open_on_port_1(&tapped, &ways[0]);

    cut_port_1(rig, 0);
    rig_post(&rig->a, RNICSIM_WR_RDMA_WRITE, 0, 0, 8);
    CHECK_EQ(rig_next(&rig->a).status, RNICSIM_WC_RETRY_EXC_ERR);
    CHECK(rig->reasons[REASON_LINK_DOWN] == 8 && tapped.sent_on_port[1] == 0);
    rig_close(rig);
}

TEST(migration, a_command_moves_one_end_its_next_packet_the_other_and_both_can_be_armed_again)
{
    struct tapped_rig tapped;
    struct rig *rig = open_on_port_1(&tapped, &ways[0]);

    for (uint8_t port_num = 2; port_num >= 1; port_num--) {
        arm(rig, port_num, 0);
        CHECK_EQ(rnicsim_modify_qp(rig->a.qp, &(struct rnicsim_qp_attr){0}, RNICSIM_QP_PATH_MIG_STATE), 0);
        CHECK_EQ(migration_state(&rig->b), RNICSIM_MIG_ARMED);
        tapped.sent_on_port[0] = tapped.sent_on_port[1] = 0;
        write_once(&rig->a);
        CHECK(tapped.sent_on_port[port_num - 1] == 2 && tapped.sent_on_port[2 - port_num] == 0);
        CHECK(migration_events(&rig->a) == 1 && migration_events(&rig->b) == 1);
    }
    CHECK_EQ(rig->events[EVENT_RETRY], 0);
    rig_close(rig);
}

TEST(migration, ehca_case_9_the_event_of_a_qp_that_the_driver_never_rearmed_is_not_delivered)
{
    struct tapped_rig tapped;
    struct rig *rig = open_on_port_1(&tapped, &ways[0]);

    arm(rig, 2, 0);
    rig->b.qp->rearmed = false; /* as if the device had been armed behind the driver's back */
    cut_port_1(rig, 0);
    write_once(&rig->a);
    CHECK_EQ(migration_state(&rig->b), RNICSIM_MIG_MIGRATED);
    CHECK(migration_events(&rig->a) == 1 && migration_events(&rig->b) == 0);
    rig_close(rig);
}
