/* Runs that go wrong end, with status 1, and say why. */
#include "scenario/program.h"

#define MANUAL "connections: [{name: q, from: a, to: b, receives: manual}, {name: r, from: a, to: b}]\n"

TEST(failures, an_unexpected_status_is_explained_and_the_run_goes_on)
{
    const char *yaml = "connections: [{name: q, from: a, to: b}, {name: r, from: a, to: b}]\n"
                       "steps: [write: {conn: q, size: 8, rkey: 0xbad}, wait: all, write: {conn: r, size: 8}]\n";
    struct outcome run = SIMULATE(yaml), summary = SUMMARIZE(yaml);

    CHECK_EQ(run.status, 1);
    CHECK_STR(text_at(run, "/verdict"), "fail");
    CHECK_STR(text_at(run, "/failures/0/kind"), "status");
    CHECK_EQ(number_at(run, "/steps/2/completions/SUCCESS"), 1);
    CHECK_EQ(summary.status, 1);
    CHECK_CONTAINS(summary.out, "steps[0] (write on q): request 0 completed with REM_ACCESS_ERR, not SUCCESS");
    CHECK_CONTAINS(summary.out, "no memory region has that key");
}

TEST(failures, exhausted_retries_name_the_drops)
{
    struct outcome run = SUMMARIZE(ONE_CONNECTION "faults: [drop: {psn: 0, times: all}]\nsteps: [write: {size: 8}]\n");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.out, "RETRY_EXC_ERR");
    CHECK_CONTAINS(run.out, "b missed 8 packets, the last at PSN 0x000000: a drop fault matched it");
}

TEST(failures, only_the_same_step_may_be_flushed_behind_an_expected_error)
{
    const char *yaml = ONE_CONNECTION "steps:\n- write: {size: 5000, count: 40, rkey: 0xbad, status: REM_ACCESS_ERR}\n";
    struct outcome alone = SIMULATE(yaml), followed = SIMULATE(test_format("%s- send: {size: 8}\n", yaml));

    CHECK_PASSED(alone);
    CHECK_EQ(number_at(alone, "/steps/0/completions/WR_FLUSH_ERR"), 39);
    CHECK_EQ(followed.status, 1);
    CHECK_EQ(number_at(followed, "/failures/0/step"), 1);
}

TEST(failures, flushes_behind_an_unexpected_error_are_not_reported_again)
{
    struct outcome run = SIMULATE(ONE_CONNECTION "steps: [write: {size: 8, rkey: 0xbad}, read: {size: 8}]\n");

    CHECK_EQ(number_at(run, "/steps/1/completions/WR_FLUSH_ERR"), 1);
    CHECK_EQ(number_at(run, "/failures/0/step"), 0);
    CHECK(!has_field(run, "/failures/1"));
}

TEST(failures, a_slow_cpu_between_two_posts_is_no_stall)
{
    struct outcome run =
        SIMULATE(MANUAL "nic: {host: {poll: 5ms}}\n"
                        "steps: [send: {conn: q, size: 8}, write: {conn: r, size: 8, count: 3, depth: 1}]\n");

    CHECK_STR(text_at(run, "/ending"), "stalled");
    CHECK_EQ(number_at(run, "/steps/1/completions/SUCCESS"), 3);
}

TEST(failures, an_expected_error_that_does_not_come)
{
    struct outcome run = SUMMARIZE(ONE_CONNECTION "steps: [write: {size: 8, status: REM_ACCESS_ERR}]\n");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.out, "completed with SUCCESS, not REM_ACCESS_ERR");
}

TEST(failures, a_lost_packet_with_no_timer_is_a_stall)
{
    struct outcome run = SIMULATE("connections: [{name: q, from: a, to: b, timeout: 0}]\n"
                                  "faults: [drop: {from: a}]\nsteps: [write: {size: 8}]\n");

    CHECK_EQ(run.status, 1);
    CHECK_STR(text_at(run, "/ending"), "stalled");
    CHECK_CONTAINS(text_at(run, "/failures/0/text"), "waits for an answer from b");
    CHECK_CONTAINS(text_at(run, "/failures/0/text"), "timeout 0");
    CHECK_CONTAINS(text_at(run, "/failures/0/causes/0"), "a drop fault matched it");
    CHECK_RANGE(number_at(run, "/sim_time_ps"), 0, 1e7);
}

TEST(failures, endless_rnr_naks_are_a_stall_once_all_else_is_done)
{
    struct outcome run = SIMULATE(MANUAL "steps: [recv: {conn: q, size: 8}, send: {conn: q, size: 8, count: 3},\n"
                                         "        write: {conn: r, size: 1MiB, count: 30}]\n");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(text_at(run, "/failures/0/text"), "request 1 waits for a receive at b, which no step will post");
    CHECK_EQ(number_at(run, "/steps/1/completions/SUCCESS"), 1);
    CHECK_EQ(number_at(run, "/steps/2/completions/SUCCESS"), 30);
}

TEST(failures, a_receive_behind_wait_all_comes_too_late)
{
    const char *yaml = MANUAL "steps: [send: {conn: q, size: 8}, wait: all, recv: {conn: q, size: 8}]\n";
    struct outcome run = SIMULATE(yaml);

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(text_at(run, "/failures/0/text"), "steps[2], which would post one, waits for it at steps[1]");
    CHECK_PASSED(SIMULATE(yaml, "--set", "steps.1.wait=20ms"));
}

TEST(failures, until_leaves_steps_unfinished_without_failing)
{
    const char *yaml = ONE_CONNECTION "steps: [write: {size: 64KiB, count: 1000000}, wait: all, read: {size: 8}]\n";
    struct outcome run = SIMULATE(yaml, "--until", "100us");

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/ending"), "until");
    CHECK_EQ(number_at(run, "/sim_time_ps"), 100e6);
    CHECK_STR(text_at(run, "/steps/0/finished"), "false");
    /* One takes 5.35 us on the wire. */
    CHECK_RANGE(number_at(run, "/steps/0/completions/SUCCESS"), 17, 18);
    CHECK_EQ(number_at(run, "/steps/2/posted"), 0);
    CHECK_CONTAINS(SUMMARIZE(yaml, "--until=0").out, "1,000,000 unfinished");
}

TEST(failures, a_fault_that_never_matched_gets_a_note)
{
    struct outcome run = SIMULATE("connections: [{name: q, from: a, to: b}, {name: r, from: a, to: b}]\n"
                                  "faults: [drop: {conn: q, psn: 0}, drop: {conn: r, psn: 0}]\n"
                                  "steps: [write: {conn: q, size: 8}]\n");

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/notes/0"), "faults[1] (drop) never matched a packet");
    CHECK(!has_field(run, "/notes/1"));
}

static struct outcome expecting(const char *expectation)
{
    return SUMMARIZE(test_format("hosts: [a, a.b]\nconnections: [{name: q, from: a, to: a.b}]\n"
                                 "steps: [write: {size: 1KiB, count: 3}, wait: all]\nexpect:\n  %s\n",
                                 expectation));
}

TEST(expectations, met_and_unmet)
{
    CHECK_PASSED(expecting("steps.0.bytes: 3KiB"));
    CHECK_PASSED(expecting("hosts.a.b.counters.rx_packets: {min: 3, max: 3}"));
    CHECK_PASSED(expecting("steps.0.completions.RETRY_EXC_ERR: 0"));
    CHECK_PASSED(expecting("hosts.a.drops.bad_icrc: 0"));
    CHECK_PASSED(expecting("steps.1.op: wait"));
    CHECK_CONTAINS(expecting("rtl.mismatches: 0").out, "needs --rtl");

    struct outcome unmet = expecting("hosts.a.counters.tx_packets: {min: 4}");

    CHECK_EQ(unmet.status, 1);
    CHECK_CONTAINS(unmet.out, "hosts.a.counters.tx_packets is 3, but at least 4 was expected");
    CHECK_EQ(expecting("steps.0.latency_ns.max: {max: 1us}").status, 1);
    CHECK_EQ(expecting("steps.0.completions.RETRY_EXC_ERR: 1").status, 1);
    CHECK_EQ(expecting("digest: abc").status, 1);
}

TEST(expectations, a_path_that_can_name_nothing_is_bad_input)
{
    static const char *const cases[][2] = {
        {"hosts.a.counters.tx_pakets: 1", "did you mean tx_packets?"},
        {"steps.0.completions.SUCESS: 1", "did you mean SUCCESS?"},
        {"hosts.c.counters.tx_packets: 1", "the hosts are a, a.b"},
        {"steps.2.bytes: 1", "the scenario has 2"},
        {"steps.0.last_value: 1", "the fields there are"},
        {"steps.0.latency_ns: 1", "min, p50, p99, max"},
        {"steps.0.bytes.more: 1", "single value"},
        {"verdict: {min: 1}", "not a number"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct outcome run = expecting(cases[i][0]);

        CHECK_EQ(run.status, 2);
        CHECK_CONTAINS(run.err, "scenario.yaml:5:");
        CHECK_CONTAINS(run.err, cases[i][1]);
        CHECK_STR(run.out, "");
    }
}
