/* Stock programs and an in-kernel consumer move data through the real drivers. data_path.sh has the checks. */
#include <string.h>

#include "vm/harness.h"

#define ETHERNET_CHECKS "ping tcp vlan tunnels offloads"
#define RDMA_CHECKS     "pingpong rping ucmatose send write read atomic"
#define LOSS            "faults: [{loss: {rate: 1%}}]\n"

static const char *two_guests(const char *first, const char *second, const char *rest)
{
    return test_format("hosts:\n  a: {guest: %s}\n  b: {guest: %s, command: ./data_path.sh serve}\n%s", first, second,
                       rest);
}

/* `option` may be NULL. Returns the run's summary. */
static const char *run_checks(const char *scenario, const char *peer, const char *checks, const char *option)
{
    CHECK_EQ(RUN("cp", test_source_path("tests/vm/data_path.sh"), ".").status, 0);

    const struct test_run run = VM_SCRIPT(scenario, test_format("./data_path.sh %s %s", peer, checks), option);
    char *names = test_format("%s", checks);

    CHECK_VM_STATUS(run, 0);
    for (const char *name; (name = strsep(&names, " "));)
        CHECK_CONTAINS(run.out, test_format("ok %s\n", name));
    return run.err;
}

TEST(data_path, quick_in_loopback)
{
    REQUIRE_VM();
    run_checks(NULL, "192.0.2.1", "pingpong_events rping nvme", "--record=guest.rnt");
    for (int with_rtl = 0; with_rtl < 2; with_rtl++) {
        const struct test_run replay =
            RUN(test_build_path("bin/rnicsim"), "replay", "guest.rnt", with_rtl ? "--rtl" : NULL);

        CHECK_MSG(replay.status == 0 && strstr(replay.out, "the recorded run passed"), "%s%s", replay.out, replay.err);
    }
}

TEST(data_path, the_other_programs_in_loopback_and_then_soft_roce_over_qede)
{
    REQUIRE_VM();
    run_checks(NULL, "192.0.2.1", RDMA_CHECKS " srq soft_roce_over_qede", NULL);
}

TEST(data_path, between_two_devices)
{
    REQUIRE_VM();
    run_checks(two_guests("qed", "qed", ""), "192.0.2.2",
               ETHERNET_CHECKS " " RDMA_CHECKS " pingpong_events srq rping_ipv6 inline nvme jumbo", "--cpus=2");
}

/* The other kernel checks the checksums in software. */
TEST(data_path, ethernet_goes_through_the_rtl_to_another_kind_of_nic)
{
    REQUIRE_VM();
    run_checks(two_guests("qed", "rxe", ""), "192.0.2.2", "ping tcp tunnels offloads", "--rtl");
}

TEST(data_path, as_the_client_of_soft_roce_with_the_rtl_and_loss)
{
    REQUIRE_VM();
    CHECK_CONTAINS(run_checks(two_guests("qed", "rxe", LOSS), "192.0.2.2", RDMA_CHECKS " nvme", "--rtl"), "fault_loss");
}

TEST(data_path, as_the_server_of_soft_roce_with_the_rtl_and_loss)
{
    REQUIRE_VM();
    CHECK_CONTAINS(run_checks(two_guests("rxe", "qed", LOSS), "192.0.2.2", RDMA_CHECKS " nvme", "--rtl"), "fault_loss");
}
