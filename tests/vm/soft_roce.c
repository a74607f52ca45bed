/* In front of Linux: its ARP, neighbour discovery and Soft-RoCE, and QEMU's own socket backends. */
#include "vm/harness.h"

#define HOSTS "hosts: [a, b, c]\n"

static void run_checks(const char *scenario, const char *nic, const char *checks, const char *option)
{
    const char *script = test_write_file("checks.sh", test_read_file(test_source_path("tests/vm/soft_roce.sh"), NULL));

    CHECK_VM_STATUS(
        VM_SCRIPT(scenario, test_format("sh '%s' %s", script, checks), "--nic", nic, "--until", "250s", option), 0);
}

/* All that soft_roce.sh's checks but the last ask of b. */
static void check_everything(const char *nic)
{
    run_checks(HOSTS "expect: {hosts.b.rping.clients: 17, hosts.b.rping.pings: 62, hosts.b.rping.failures: 0,\n"
                     "         hosts.b.drops.not_rdma: 0, hosts.c.drops.not_rdma: 0}\n",
               nic, "ping sizes together killed own_mac vlan", NULL);
}

TEST(soft_roce, quick_pings_simulated_hosts_in_every_way)
{
    REQUIRE_VM();
    check_everything("rxe");
}

TEST(soft_roce, the_stock_driver_does_the_same)
{
    REQUIRE_VM();
    check_everything("qed");
}

TEST(soft_roce, pings_survive_loss_and_aimed_faults_with_the_rtl)
{
    REQUIRE_VM();
    run_checks(HOSTS "faults:\n"
                     "  - drop: {from: a, cm: RTU}\n"
                     "  - drop: {from: a, opcode: 0x0e}\n"
                     "  - corrupt: {from: b, opcode: 0x07}\n"
                     "  - loss: {rate: 1%}\n"
                     "expect: {hosts.b.rping.pings: 60, hosts.b.rping.failures: 0, hosts.a.drops.fault_drop: 2,\n"
                     "         hosts.b.counters.retransmitted_packets: {min: 2}, rtl.frames: {min: 300}}\n",
               "rxe", "long", "--rtl");
}

/* No guest boots: a hub inside QEMU joins a stream to datagrams. */
TEST(soft_roce, quick_qemu_carries_frames_between_both_framings)
{
    REQUIRE_TOOL("qemu-system-x86_64");

    const char *connection = "connections: [{name: q, from: a, to: b, setup: cm}]\n";
    const char *script = "\"$0\" run b.yaml --until 50s & b=$!\n"
                         "timeout 60 qemu-system-x86_64 -M none -nodefaults -nic none -display none"
                         " -netdev stream,id=s,server=on,addr.type=unix,addr.path=stream"
                         " -netdev dgram,id=d,local.type=unix,local.path=qemu,remote.type=unix,remote.path=ours"
                         " -netdev hubport,id=hs,hubid=0,netdev=s -netdev hubport,id=hd,hubid=0,netdev=d & qemu=$!\n"
                         "\"$0\" run a.yaml --until 40s && wait $b; status=$?\n"
                         "kill $qemu; wait $qemu; exit $status";

    test_write_file("a.yaml", test_format("hosts: {a: {}, b: {wire: {connect: stream}}}\n%s"
                                          "steps: [send: {size: 9000, count: 50, depth: 1}]\n",
                                          connection));
    test_write_file("b.yaml", test_format("hosts: {a: {wire: {local: ours, remote: qemu}}, b: {}}\n%s"
                                          "steps: [recv: {size: 9000, count: 50}]\n"
                                          "expect: {hosts.b.counters.recv_bytes: 450000}\n",
                                          connection));
    CHECK_VM_STATUS(RUN("sh", "-c", script, test_build_path("bin/rnicsim")), 0);
}

/* data_path.c does the same with the RTL and with loss. Here b, asked through its control port, is a client too. */
TEST(soft_roce, stock_tools_pass_in_both_roles_on_a_clean_link)
{
    REQUIRE_VM();
    CHECK_EQ(RUN("cp", test_source_path("tests/vm/data_path.sh"), ".").status, 0);

    const struct test_run run = VM_SCRIPT("hosts: {a: {guest: qed}, b: {guest: rxe, command: ./data_path.sh serve}}\n"
                                          "expect: {hosts.a.drops.bad_icrc: 0, hosts.a.counters.qp_errors: 0}\n",
                                          "checks='pingpong rping ucmatose send write read atomic'\n"
                                          "./data_path.sh serve >/dev/null 2>&1 &\n"
                                          "./data_path.sh 192.0.2.2 $checks\n"
                                          "echo ./data_path.sh 192.0.2.1 $checks | nc 192.0.2.2 7000");

    CHECK_VM_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "ok atomic\nstatus 0\n");
}
