/* Stock programs on libqedr, whose rings the device reads and writes itself. */
#include <string.h>

#include "base/util.h"
#include "harness.h"

/* Runs a tool as a server on the second host and as its client on the first. With -c the pingpongs only print what they
 * find wrong. */
static struct test_run check_tool(const char *options, const char *tool, const char *result)
{
    const struct test_run run =
        exec_pair(options, test_format("%s -d rnic1", tool), test_format("%s -d rnic0 127.0.0.1", tool));

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.out, result);
    CHECK_MSG(!strstr(run.out, "invalid data"), "%s: %s", tool, run.out);
    return run;
}

TEST(qedr, ibv_devinfo_shows_an_active_device_for_each_host)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_script("", "ibv_devinfo -v");

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.out, "hca_id:\trnic0");
    CHECK_CONTAINS(run.out, "hca_id:\trnic1");
    CHECK_CONTAINS(run.out, "0x1077");
    CHECK_CONTAINS(run.out, "PORT_ACTIVE");
    CHECK_CONTAINS(run.out, "RoCE v2");
}

TEST(qedr, the_summary_lists_flushed_requests_only_after_an_error)
{
    static const char server[] = "ibv_rc_pingpong -g 0 -n 3 -d rnic1";

    REQUIRE_EXEC();

    const struct test_run clean = check_tool("", "ibv_rc_pingpong -g 0 -n 3", "3 iters in");
    const struct test_run too_long = exec_pair("", server, "ibv_rc_pingpong -g 0 -n 3 -d rnic0 -s 8192 127.0.0.1");

    CHECK_MSG(!strstr(clean.err, "flushed"), "%s", clean.err);
    CHECK_CONTAINS(too_long.err, "failed requests, flushed");
}

TEST(qedr, the_pingpongs_pass_by_polling_and_by_events)
{
    static const char *const tools[] = {"ibv_rc_pingpong -c", "ibv_srq_pingpong -c", "ibv_xsrq_pingpong"};

    REQUIRE_EXEC();
    for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
        const char *result = strstr(tools[i], "xsrq") ? "success" : "300 iters in";

        check_tool("", test_format("%s -g 0 -n 300", tools[i]), result);
        check_tool("", test_format("%s -g 0 -n 300 -e", tools[i]), result);
    }
}

/* Each spends half a second in measuring the CPU's clock, so they run side by side. */
TEST(qedr, perftest_passes_for_every_operation)
{
    REQUIRE_EXEC();

    const struct test_run run =
        exec_script("", "port=18515\n"
                        "pair() {\n"
                        "    $1 -F -n 100 -p $2 -d rnic1 >$1.server 2>&1 &\n"
                        "    await_tcp $2\n"
                        "    $1 -F -n 100 -p $2 -d rnic0 127.0.0.1 >$1.client 2>&1 && wait $! &&\n"
                        "        grep -qE '^ *[0-9]+ +100 ' $1.client && echo $1 passed || cat $1.*\n"
                        "}\n"
                        "for kind in bw lat; do\n"
                        "    for operation in send write read atomic; do\n"
                        "        port=$((port + 1))\n"
                        "        pair ib_${operation}_$kind $port &\n"
                        "    done\n"
                        "    wait\n"
                        "done");
    static const char *const operations[] = {"send", "write", "read", "atomic"};

    CHECK_PASSED(run);
    for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
        CHECK_CONTAINS(run.out, test_format("ib_%s_bw passed", operations[i]));
        CHECK_CONTAINS(run.out, test_format("ib_%s_lat passed", operations[i]));
    }
}

TEST(qedr, data_survives_one_percent_loss)
{
    REQUIRE_EXEC();
    test_write_file("loss.yaml", "faults:\n  - loss: {rate: 1%}\n");

    const struct test_run run = check_tool("--scenario loss.yaml", "ibv_rc_pingpong -g 0 -c -n 500", "500 iters in");

    CHECK_CONTAINS(run.err, "retr");
}

/* 100 messages of four packets each way; ACKs come on top. */
TEST(qedr, every_packet_crosses_the_wire_as_the_rtl_built_it)
{
    REQUIRE_EXEC();
    REQUIRE_TOOL("tshark");

    const struct test_run run = check_tool("--rtl --pcap wire.pcap", "ibv_rc_pingpong -g 0 -c -n 100", "100 iters in");
    const struct test_run sends =
        RUN("sh", "-c", "tshark -r \"$0\" -Y 'infiniband.bth.opcode <= 2' | wc -l", test_temp_path("wire.pcap"));

    CHECK_CONTAINS(run.err, "frames matched the model");
    CHECK_STR(sends.out, "800\n");
}

TEST(qedr, libfabric_pingpong_passes)
{
    REQUIRE_EXEC();
    REQUIRE_TOOL("fi_pingpong");

    const struct test_run run = exec_pair("", "fi_pingpong -p verbs -e msg -d rnic1 -I 100 -S 4096 -c",
                                          "fi_pingpong -p verbs -e msg -d rnic0 -I 100 -S 4096 -c 127.0.0.1");

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.out, "4k      100");
}

TEST(qedr, ucx_perftest_passes)
{
    REQUIRE_EXEC();
    REQUIRE_TOOL("ucx_perftest");

    const struct test_run run = exec_pair("", "ucx_perftest -x rc_verbs -d rnic1:1",
                                          "ucx_perftest -x rc_verbs -d rnic0:1 -t put_lat -n 200 -w 10 127.0.0.1");

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.out, "Final:");
}

TEST(qedr, a_full_cq_loses_nothing_and_a_reset_starts_the_counts_afresh)
{
    REQUIRE_EXEC();
    CHECK_PASSED(exec_script("", "qedr_rings full_cq_with_srq && qedr_rings reset"));
}

TEST(qedr, an_arm_raises_a_second_event_only_if_no_poll_follows)
{
    REQUIRE_EXEC();
    CHECK_PASSED(exec_script("", "qedr_rings events"));
}

TEST(qedr, slow_thousands_of_qps_work_and_counts_wrap)
{
    REQUIRE_SLOW_EXEC();
    CHECK_PASSED(exec_script("", "qedr_rings many && qedr_rings wrap"));
}

TEST(qedr, a_scribble_is_diagnosed_and_harms_no_other_program)
{
    static const struct {
        const char *mode, *rule;
    } cases[] = {{"empty_request", "malformed"}, {"wild_count", "counts"}, {"other_icid", "its icid is"}};

    REQUIRE_EXEC();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct test_run run =
            exec_script("", test_format("ibv_rc_pingpong -g 0 -c -n 100 -d rnic0 >/dev/null &\n"
                                        "await_tcp\n"
                                        "qedr_rings %s && ibv_rc_pingpong -g 0 -c -n 100 -d rnic1 127.0.0.1 >/dev/null "
                                        "&& wait $! && echo unharmed",
                                        cases[i].mode));

        CHECK_STR(run.out, "unharmed\n");
        CHECK_CONTAINS(run.err, cases[i].rule);
    }
}

TEST(qedr, the_peer_of_a_killed_program_runs_out_of_retries)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_script("", "ib_read_bw -F -d rnic1 -D 30 >/dev/null 2>&1 &\n"
                                                "server=$!\n"
                                                "await_tcp\n"
                                                "stdbuf -oL ib_read_bw -F -d rnic0 -D 30 127.0.0.1 >client 2>&1 &\n"
                                                "await grep -qs '#bytes' client\n"
                                                "sleep 0.4; kill -KILL $server; wait; cat client");

    CHECK_CONTAINS(run.out, "Failed status 12");
    CHECK_MSG(!strstr(run.err, "DMA"), "%s", run.err);
}
