/* Stock librxe on the simulated device. */
#include <string.h>

#include "harness.h"

#define RXE "--provider rxe"

static void check_pair(const char *options, const char *command, const char *printed)
{
    const struct test_run run =
        exec_pair(options, test_format("%s -d rxe0", command), test_format("%s -d rxe1 127.0.0.1", command));

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.out, printed);
    CHECK_MSG(!strstr(run.out, "invalid data"), "%s: %s", command, run.out);
}

static void check_pingpong(const char *kind, const char *flags)
{
    check_pair(RXE, test_format("ibv_%s_pingpong -g 0 -n 100 -c %s", kind, flags), "100 iters in");
}

TEST(rxe, rc_pingpong)
{
    REQUIRE_EXEC();
    check_pingpong("rc", "");
    check_pingpong("rc", "-e");
    check_pingpong("rc", "-N");
    check_pingpong("rc", "-N -e -s 20000");
}

TEST(rxe, srq_uc_and_ud_pingpongs)
{
    REQUIRE_EXEC();
    for (const char *const *kind = (const char *const[]){"srq", "uc", "ud", NULL}; *kind; kind++) {
        check_pingpong(*kind, "");
        check_pingpong(*kind, "-e");
    }
}

/* -F: its check of the CPU's frequency means nothing here. */
static void check_perftest(const char *command)
{
    check_pair(RXE, test_format("%s -F -x 0 -n 200", command), " 200 ");
}

TEST(rxe, perftest_over_uc_and_ud)
{
    REQUIRE_EXEC();
    check_perftest("ib_write_bw -c UC");
    check_perftest("ib_send_bw -c UD");
}

TEST(rxe, slow_perftest)
{
    REQUIRE_SLOW_EXEC();
    check_perftest("ib_send_bw -c UC");
    check_perftest("ib_send_lat -c UC");
    check_perftest("ib_write_lat -c UC");
    check_perftest("ib_send_lat -c UD");
    check_perftest("ib_send_lat -c UD -e");
    check_perftest("ib_send_bw -c UD -R");
    check_perftest("ib_send_bw --use-srq");
    check_perftest("ib_read_bw -l 8");
    check_perftest("ib_atomic_lat");
}

TEST(rxe, ucx_tag_matching)
{
    REQUIRE_EXEC();
    REQUIRE_TOOL("ucx_perftest");

    const char *ucx = "env UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=";
    const struct test_run run =
        exec_pair(RXE, test_format("%srxe0:1 ucx_perftest", ucx),
                  test_format("%srxe1:1 ucx_perftest 127.0.0.1 -t tag_lat -n 200 -w 10 -s 30000", ucx));

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.out, "Final:");
}

static struct test_run run_case(const char *program, const char *name)
{
    const struct test_run run = exec_script(RXE, test_format("%s %s", program, name));

    CHECK_CONTAINS(run.out, test_format("%s: ok", name));
    return run;
}

#define CASE(program, name)                                                                                            \
    TEST(rxe, name)                                                                                                    \
    {                                                                                                                  \
        REQUIRE_EXEC();                                                                                                \
        CHECK_PASSED(run_case(#program, #name));                                                                       \
    }

CASE(rxe_requests, rc)
CASE(rxe_requests, uc)
CASE(rxe_requests, ud)
CASE(rxe_requests, multicast)
CASE(rxe_requests, type_1_window)
CASE(rxe_requests, type_2_window)
CASE(rxe_queues, capacities)
CASE(rxe_queues, fresh_receives)
CASE(rxe_queues, flush_and_reset)
CASE(rxe_queues, resize_cq)
CASE(rxe_queues, overrun_cq)
CASE(rxe_queues, resize_srq)
CASE(rxe_queues, notification)
CASE(rxe_queues, extended_cq)

/* The program is content, but the checker fails the run. */
TEST(rxe, bad_requests_and_scribbled_rings_fail_only_their_own_qps)
{
    REQUIRE_EXEC();
    for (const char *const *name = (const char *const[]){"bad_request", "scribbled_rings", NULL}; *name; name++) {
        const struct test_run run = run_case("rxe_queues", *name);

        CHECK_EQ(run.status, 1);
        CHECK_CONTAINS(run.err, "broke the rule bad_wqe");
    }
}
