/* Linux's own qed, qede and qedr: loading, commands, faults and the link. A run fails by itself on a kernel warning or
 * on a finding of the driver checker. */
#include <string.h>

#include "vm/harness.h"

#define COMMAND_LOG "commands.log"

/* Shell functions. A client that finds no server has made its CQ by then, and gives it back as it exits. */
#define TOOLS                                                                                                          \
    "await() { n=0; until \"$@\" >/dev/null 2>&1; do [ $((n += 1)) -lt 600 ]; usleep 50000; done; }\n"                 \
    "port_is() { grep -q \"$1\" /sys/class/infiniband/qedr0/ports/1/state; }\n"                                        \
    "carrier_is() { grep -q \"$1\" /sys/class/net/eth0/carrier; }\n"                                                   \
    "listens() { grep -q ':4853 .* 0A ' /proc/net/tcp /proc/net/tcp6; }\n"                                             \
    "cq_life() { ibv_rc_pingpong -g 3 -p 1 127.0.0.1 2>&1 || true; }\n"                                                \
    "loop_back() { \"$@\" >/dev/null & await listens; \"$@\" 127.0.0.1 >/dev/null; wait $!; }\n"

/* The toggles that the log shows for an icid, with "?" for a command that was lost. */
static const char *toggles_of(unsigned icid)
{
    const char *cid = test_format(" cid=%u ", icid), *toggles = "";
    char *log = test_read_file(test_temp_path(COMMAND_LOG), NULL);

    for (const char *line; (line = strsep(&log, "\n"));) {
        const char *toggle = strstr(line, "toggle=");

        if (strstr(line, " a fetched CREATE_CQ ") && strstr(line, cid))
            toggles = test_format("%s%c", toggles, toggle ? toggle[strlen("toggle=")] : '?');
    }
    return toggles;
}

/* The listening server keeps icid 0, which the MAD layer has used before. */
TEST(driver, quick_binds_flips_its_toggle_and_loads_again)
{
    REQUIRE_VM();

    const struct test_run run = VM_SCRIPT(NULL,
                                          TOOLS "ibv_devinfo\n"
                                                "ibv_rc_pingpong -g 3 >/dev/null & await listens\n"
                                                "cq_life; cq_life; cq_life; kill $!; wait\n"
                                                "rmmod qedr qede qed; test ! -e /sys/class/net/eth0\n"
                                                "modprobe qedr; ip address add 192.0.2.1/24 dev eth0\n"
                                                "ip link set eth0 up; await port_is ACTIVE\n"
                                                "rping -c -a 192.0.2.2 -C 3 -V\n"
                                                "rmmod qedr; modprobe qedr; await port_is ACTIVE\n"
                                                "rping -c -a 192.0.2.2 -C 3 -V\n"
                                                "echo tainted: $(cat /proc/sys/kernel/tainted)\n",
                                          "--commands", COMMAND_LOG);

    CHECK_VM_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "hca_id:\tqedr0\n");
    CHECK_CONTAINS(run.out, "PORT_ACTIVE");
    CHECK_CONTAINS(run.out, "tainted: 0\n");
    CHECK_STR(toggles_of(1), "101");
}

TEST(driver, unwinds_from_a_lost_create_cq_and_goes_on)
{
    REQUIRE_VM();

    /* Each round takes about twenty commands, so the command ring passes the lost one's place again. */
    const struct test_run run = VM_SCRIPT("faults: [{lose: {command: CREATE_CQ, at: a, nth: 2}}]",
                                          TOOLS "cq_life\n"
                                                "await sh -c 'dmesg | grep -q \"Triggering a recovery\"'\n"
                                                "for i in $(seq 16); do rping -c -a 192.0.2.2 -C 1 -V; done\n"
                                                "await port_is ACTIVE\n",
                                          "--commands", COMMAND_LOG);

    CHECK_VM_STATUS(run, 0);
    CHECK_CONTAINS(run.out, "Couldn't create CQ");
    CHECK_CONTAINS(vm_kernel_log(), "Ramrod is stuck [CID 00000000 RDMA_RAMROD_CREATE_CQ:05");
    CHECK_CONTAINS(vm_kernel_log(), "exceeds maximum size");
    CHECK(strncmp(toggles_of(0), "1?01", 4) == 0);
}

/* How long a boot takes is not known, so the link is down for one second in every four. */
TEST(driver, sees_the_link_go_and_come_back)
{
    const char *scenario = "faults:\n";

    REQUIRE_VM();
    for (unsigned second = 4; second < 300; second += 4)
        scenario = test_format("%s  - link_down: {host: a, start: %us, end: %us}\n", scenario, second, second + 1);

    const struct test_run run = VM_SCRIPT(scenario, TOOLS "for flap in 1 2; do\n"
                                                          "    await carrier_is 0; await port_is DOWN\n"
                                                          "    await carrier_is 1; await port_is ACTIVE\n"
                                                          "done\n"
                                                          "ethtool eth0\n"
                                                          "await ping -c 1 -W 1 192.0.2.2\n");

    CHECK_VM_STATUS(run, 0);
    CHECK_CONTAINS(vm_kernel_log(), "Link is down");
    CHECK_CONTAINS(run.out, "100000baseKR4/Full");
}

/* GIDs 0, 2 and 4 are RoCEv1; 1 and 5 are RoCEv2 over IPv6, and 3 over IPv4. */
TEST(driver, sends_every_flavour_of_qp_command)
{
    static const char *const expected[] = {
        "dest_gid=fe80::", "dest_gid=2001:db8::1 ", "dest_gid=::ffff:192.0.2.1 ", " xrc=0",
        " xrc=1",          " done QUERY_QP ",       " done DESTROY_SRQ ",
    };

    REQUIRE_VM();

    const struct test_run run =
        VM_SCRIPT(NULL,
                  TOOLS "for gid in 0 1 2 3 5; do loop_back ibv_rc_pingpong -g $gid -n 5 -c; done\n"
                        "loop_back ibv_rc_pingpong -g 3 -n 20 -s 32 -e -c\n"
                        "loop_back ibv_srq_pingpong -g 3 -n 20 -q 2 -c\n"
                        "loop_back ibv_xsrq_pingpong -g 3 -n 5\n"
                        "rping -c -a 192.0.2.2 &\n"
                        "await sh -c 'rdma resource show qp | grep \"type RC state RTS\"'; kill $!; wait\n",
                  "--commands", COMMAND_LOG);
    const char *log = test_read_file(test_temp_path(COMMAND_LOG), NULL);

    CHECK_VM_STATUS(run, 0);
    for (size_t i = 0; i < sizeof expected / sizeof expected[0]; i++)
        CHECK_MSG(strstr(log, expected[i]), "the log lacks \"%s\"", expected[i]);
    CHECK(!strstr(log, " bad_"));
}
