/* The frames that the host builds for QP 1 go through the RTL like any others. */
#include "cosim/lockstep.h"
#include "support/environment.h"
#include "unit/api_cm_fixture.h"

static void connect_in_lockstep(enum link_layer layer, const char *ip, bool roce_v1, bool vlan)
{
    struct lockstep_error error;
    struct lockstep *lockstep =
        lockstep_open(&(struct lockstep_options){.plugin = test_build_path(LOCKSTEP_DEFAULT_PLUGIN)}, &error);
    struct rig_options options = rig_defaults();
    struct rnicsim_cm_options chosen;
    struct cm_rig cm;

    REQUIRE(lockstep);
    options.fabric.link.layer = layer;
    options.fabric.link.vlan = vlan ? 100 : 0;
    cm_rig_open(&cm, &options, ip);
    nic_set_builder_tap(cm.rig.a.host->nic, lockstep_tap(lockstep, "a"));
    nic_set_builder_tap(cm.rig.b.host->nic, lockstep_tap(lockstep, "b"));
    rnicsim_cm_get_options(cm.active, &chosen);
    chosen.roce_v1 = roce_v1;
    chosen.vlan = vlan;
    CHECK_EQ(rnicsim_cm_set_options(cm.active, &chosen), 0);
    cm_rig_establish(&cm);
    CHECK(!lockstep_mismatch(lockstep));
    CHECK_EQ(lockstep_totals(lockstep).frames, 3);
    CHECK(lockstep_close(lockstep, &error));
    rig_close(&cm.rig);
}

TEST(qp1, a_connection_is_made_through_the_rtl_in_every_encapsulation)
{
    for (int vlan = 0; vlan < 2; vlan++) {
        connect_in_lockstep(LINK_ETHERNET, "192.0.2.2", false, vlan);
        connect_in_lockstep(LINK_ETHERNET, "2001:db8::2", false, vlan);
        connect_in_lockstep(LINK_ETHERNET, "192.0.2.2", true, vlan);
    }
    connect_in_lockstep(LINK_INFINIBAND, "192.0.2.2", false, false);
}
