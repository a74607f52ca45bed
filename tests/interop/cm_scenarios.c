/* tshark reads the captures of scenarios that use the connection manager. */
#include "support/environment.h"
#include "support/test.h"

static const char *fields_of(const char *example, const char *filter, const char *field)
{
    const char *scenario = test_source_path(test_format("configs/examples/cm_%s.yaml", example));

    CHECK_EQ(RUN(test_build_path("bin/rnicsim"), "run", scenario, "--set", "connections.q.psn=0x123456", "--pcap",
                 "out.pcap")
                 .status,
             0);
    return RUN("tshark", "-r", "out.pcap", "-Y", filter, "-Tfields", "-e", field).out;
}

TEST(cm_scenarios, tshark_follows_a_stale_connection)
{
    REQUIRE_TOOL("tshark");
    /* REQ, REP, RTU; REQ, REJ, DREQ, DREP; REQ, REP, RTU. */
    CHECK_STR(fields_of("stale_connection", "infiniband.mad && !_ws.malformed", "infiniband.mad.attributeid"),
              "0x0010\n0x0013\n0x0014\n0x0010\n0x0012\n0x0015\n0x0016\n0x0010\n0x0013\n0x0014\n");
    CHECK_STR(fields_of("stale_connection", "infiniband.cm.rej.reason", "infiniband.cm.rej.reason"), "0x000a\n");
}

TEST(cm_scenarios, tshark_finds_the_first_psn_of_from_in_the_rep)
{
    REQUIRE_TOOL("tshark");
    CHECK_STR(fields_of("lost_rtu", "infiniband.cm.rep.startpsn", "infiniband.cm.rep.startpsn"),
              "0x123456\n0x123456\n");
}
