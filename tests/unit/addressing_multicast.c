#include <arpa/inet.h>

#include "addressing_tap.h"
#include "base/bytes.h"
#include "wire/layout.h"

static const struct group {
    enum link_layer layer;
    uint8_t gid_index;
    const char *gid, *mac;
} groups[] = {
    {LINK_ETHERNET, 0, "::ffff:239.129.2.3", "\x01\x00\x5e\x01\x02\x03"},
    {LINK_ETHERNET, 1, "ff0e::8001:203", "\x33\x33\x80\x01\x02\x03"},
    {LINK_ETHERNET, 2, "ff12::7", "\x33\x33\x00\x00\x00\x07"},
    {LINK_INFINIBAND, 0, "ff12:401b:ffff::1", "\0\0\0\0\0\0"},
};

static struct rig *open_for(struct tapped_rig *tapped, const struct group *group, struct rnicsim_ah_attr *address)
{
    struct rig_options options = rig_defaults();

    options.fabric.host_count = 3;
    options.fabric.link.layer = group->layer;
    options.qp.qp_type = RNICSIM_QPT_UD;
    *address =
        (struct rnicsim_ah_attr){.is_global = 1, .port_num = 1, .dlid = 0xc001, .grh.sgid_index = group->gid_index};
    CHECK_EQ(inet_pton(AF_INET6, group->gid, address->grh.dgid.raw), 1);

    struct rig *rig = tapped_open(tapped, options);

    connect_at(&rig->a, rig->b.qp, *address);
    return rig;
}

static struct rig_end join(const struct rig_end *host, const struct rnicsim_ah_attr *address)
{
    struct rig_end member = another_end(host);

    connect_at(&member, member.qp, *address);
    CHECK_EQ(rnicsim_attach_mcast(member.qp, &address->grh.dgid, address->dlid), 0);
    return member;
}

TEST(multicast, every_member_gets_one_copy_the_senders_host_included_and_a_host_without_any_counts_a_drop)
{
    for (const struct group *group = groups; group < groups + ARRAY_SIZE(groups); group++) {
        struct tapped_rig tapped;
        struct rnicsim_ah_attr address;
        struct rig *rig = open_for(&tapped, group, &address);
        struct rig_end members[] = {join(&rig->a, &address), join(&rig->b, &address), join(&rig->b, &address)};

        CHECK_EQ(rnicsim_attach_mcast(members[1].qp, &address.grh.dgid, address.dlid), 0);
        for (uint64_t i = 0; i < 2 * ARRAY_SIZE(members); i++)
            rig_post_recv(&members[i % 3], i, 1000 * (i + 1), 140);
        rig_fill(rig->a.bytes, 100, 3);
        send_to(&rig->a, address, RNICSIM_MULTICAST_QPN);
        for (uint64_t i = 0; i < ARRAY_SIZE(members); i++) {
            const struct rnicsim_wc wc = rig_next(&members[i]);

            CHECK(wc.status == RNICSIM_WC_SUCCESS && wc.wc_flags == RNICSIM_WC_GRH);
            CHECK(wc.src_qp == rnicsim_qp_num(rig->a.qp) && wc.qp_num == rnicsim_qp_num(members[i].qp));
            CHECK_BYTES(members[i].bytes + 1000 * (i + 1) + 36, address.grh.dgid.raw + 12, 4);
            CHECK_BYTES(members[i].bytes + 1000 * (i + 1) + 40, rig->a.bytes, 100);
            CHECK(rig_stays_quiet(&members[i]));
        }
        CHECK_BYTES(tapped.last[0].route.dst_mac, group->mac, 6);
        CHECK(rig->reasons[REASON_NO_SUCH_GROUP] == 1 && rig->events[EVENT_FRAME_DROPPED] == 1);
        rig_close(rig);
    }
}

TEST(multicast, a_member_without_a_receive_loses_only_its_own_copy_and_one_that_has_left_gets_none)
{
    struct tapped_rig tapped;
    struct rnicsim_ah_attr address;
    struct rig *rig = open_for(&tapped, &groups[0], &address);
    struct rig_end starved = join(&rig->b, &address), leaver = join(&rig->b, &address), last = join(&rig->b, &address);

    rig_post_recv(&leaver, 1, 0, 140);
    rig_post_recv(&last, 1, 0, 140);
    CHECK_EQ(rnicsim_destroy_qp(leaver.qp), -EBUSY);
    CHECK_EQ(rnicsim_detach_mcast(leaver.qp, &address.grh.dgid, 0), 0);
    CHECK_EQ(rnicsim_detach_mcast(leaver.qp, &address.grh.dgid, 0), -EINVAL);
    send_to(&rig->a, address, RNICSIM_MULTICAST_QPN);
    CHECK_EQ(rig_next(&last).status, RNICSIM_WC_SUCCESS);
    CHECK(rig_stays_quiet(&leaver) && rig_stays_quiet(&starved));
    CHECK_EQ(rig->reasons[REASON_NO_RECEIVE], 1);
    CHECK_EQ(rnicsim_destroy_qp(leaver.qp), 0);
    rig_close(rig);
}

TEST(multicast, on_infiniband_the_lid_the_gid_and_the_qp_number_must_all_be_the_groups)
{
    struct tapped_rig tapped;
    struct rnicsim_ah_attr address;
    struct rig *rig = open_for(&tapped, &groups[3], &address);
    struct rig_end member = join(&rig->b, &address);
    struct rnicsim_ah_attr other_lid = address, other_gid = address;

    other_lid.dlid++;
    other_gid.grh.dgid.raw[15]++;
    rig_post_recv(&member, 1, 0, 140);
    send_to(&rig->a, other_lid, RNICSIM_MULTICAST_QPN);
    send_to(&rig->a, other_gid, RNICSIM_MULTICAST_QPN);
    send_to(&rig->a, address, rnicsim_qp_num(member.qp));
    CHECK(rig_stays_quiet(&member));
    CHECK(rig->reasons[REASON_NO_SUCH_GROUP] == 4 && rig->reasons[REASON_WRONG_ADDRESS] == 1);
    CHECK_EQ(rnicsim_attach_mcast(member.qp, &address.grh.dgid, 2), -EINVAL);
    rig_close(rig);
}

TEST(multicast, the_table_is_bounded_and_takes_only_groups_and_datagram_qps)
{
    struct tapped_rig tapped;
    struct rnicsim_ah_attr address;
    struct rig *rig = open_for(&tapped, &groups[1], &address);
    struct rnicsim_gid gid = address.grh.dgid;
    struct rnicsim_device_attr limits;

    rnicsim_query_device(rig->a.device, &limits);
    for (uint32_t i = 0; i <= limits.max_total_mcast_qp_attach; i++) {
        store_be32(gid.raw + 12, i);
        CHECK_EQ(rnicsim_attach_mcast(rig->a.qp, &gid, 0), i < limits.max_total_mcast_qp_attach ? 0 : -ENOMEM);
    }
    store_be32(gid.raw + 12, 5);
    CHECK_EQ(rnicsim_detach_mcast(rig->a.qp, &gid, 0), 0);
    CHECK_EQ(rnicsim_attach_mcast(rig->a.qp, &address.grh.dgid, 0), 0);
    CHECK_EQ(rnicsim_attach_mcast(rig->b.qp, &(struct rnicsim_gid){{0xfe, 0x80}}, 0), -EINVAL);
    rig->options.qp.qp_type = RNICSIM_QPT_UC;
    CHECK_EQ(rnicsim_attach_mcast(rig_create_qp(&rig->b), &gid, 0), -EINVAL);
    rig_close(rig);
}
