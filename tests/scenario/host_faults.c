/* Faults on the host's side: from `faults`, and in turn with --fail-each. */
#include "base/util.h"
#include "scenario/program.h"

#define THREE_CQS "steps: [create_cq: {name: c}, create_cq: {name: d}, create_cq: {name: e}]\n"
#define TRAFFIC   ONE_CONNECTION "steps: [send: {size: 100}, read: {size: 100}, wait: all, create_srq: {name: s}]\n"

static const char *example(const char *name)
{
    return test_read_file(test_source_path(test_format("configs/examples/%s.yaml", name)), NULL);
}

TEST(host_faults, each_hits_its_nth_operation)
{
    static const struct {
        const char *fault, *result;
        double least_ps, most_ps;
    } cases[] = {
        {"fail: {command: any, nth: 2}", "EINVAL", 0, 2e7},
        {"lose: {command: create_cq, nth: 2}", "EBUSY", 10e12, 10.1e12},
        {"delay: {command: any, nth: 2, by: 1ms}", "SUCCESS", 1e9, 1.02e9},
        {"busy: {command: any, nth: 2, times: 2}", "SUCCESS", 2e9, 2.05e9},
        {"fail: {allocation: any, nth: 4}", "ENOMEM", 0, 2e7}, /* after an ILT page, a ring and its page list */
        {"lose: {interrupt: 0, nth: 2}", "SUCCESS", 5e12, 5.1e12},
        {"delay: {dma: event, nth: 2, by: 3ms}", "SUCCESS", 3e9, 3.02e9},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = SIMULATE(test_format(THREE_CQS "faults: [%s]", cases[i].fault));

        CHECK_STR(text_at(run, "/steps/0/result"), "SUCCESS");
        CHECK_STR(text_at(run, "/steps/1/result"), cases[i].result);
        CHECK_RANGE(number_at(run, "/steps/1/duration_ps"), cases[i].least_ps, cases[i].most_ps);
        CHECK_STR(text_at(run, "/steps/2/result"), "SUCCESS");
    }
}

TEST(host_faults, one_that_never_fired_gets_a_note)
{
    struct outcome run = SIMULATE(THREE_CQS "faults: [fail: {command: any, nth: 4}, fail: {command: any, at: b}]");

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/notes/0"), "faults[0] (fail) never fired: nth is 4, and 3 operations matched");
    CHECK_CONTAINS(text_at(run, "/notes/1"), "faults[1]");
}

TEST(host_faults, a_lost_payload_write_is_caught_by_verify)
{
    struct outcome run = SIMULATE(ONE_CONNECTION "steps: [write: {size: 64}]\nfaults: [lose: {dma: payload, at: b}]");

    CHECK_STR(text_at(run, "/failures/0/kind"), "payload");
}

TEST(host_faults, the_msn_starts_short_of_its_wrap)
{
    CHECK_PASSED(SIMULATE(ONE_CONNECTION "steps: [write: {size: 8}]\nshort_of_wrap: {msn: 2}", "--pcap", "p.pcap"));

    struct packets acks = packets_from("p.pcap", 1);

    REQUIRE_EQ(acks.count, 1);
    CHECK_EQ(acks.items[0].desc.msn, 0xffffff);
}

TEST(host_faults, a_broken_rule_is_named)
{
    const char *yaml = "quirks: no_toggle_flip\nsteps: [create_cq: {name: c}, destroy: {cq: c}, create_cq: {name: c}]";
    struct outcome run = SIMULATE(yaml);

    CHECK_EQ(run.status, 1);
    CHECK_STR(text_at(run, "/failures/0/rule"), "repeated_toggle");
    CHECK_STR(text_at(run, "/failures/0/host"), "a");
    CHECK_CONTAINS(text_at(run, "/failures/0/detail"), "CREATE_CQ of CQ 0x0");
    CHECK_CONTAINS(SUMMARIZE(yaml).out, "the driver of a broke the rule repeated_toggle: CREATE_CQ of CQ 0x0");
}

TEST(fail_each, the_reference_driver_has_no_finding)
{
    const char *scenarios[] = {TRAFFIC, example("memory_window"), example("enable_step_fails"), example("srq_limit")};

    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
        struct outcome run = SIMULATE(scenarios[i], "--fail-each=command,allocation,dma,interrupt,event");

        CHECK_PASSED(run);
        CHECK(number_at(run, "/points/dma/steps_failed") > 0);
        CHECK_EQ(number_at(run, "/points/allocation/steps_failed"), number_at(run, "/points/allocation/cases"));
    }
}

TEST(fail_each, covers_set_up_and_tear_down)
{
    /* PF_START, FUNC_INIT, 3 creates, 3 destroys, FUNC_CLOSE and PF_STOP, each failed and lost. */
    CHECK_CONTAINS(SUMMARIZE(THREE_CQS, "--fail-each=command").out, "pass: 0 of 20 cases");
    CHECK_STR(text_at(SIMULATE(THREE_CQS, "--fail-case=fail:command:1@a"), "/faulted"),
              "command 1 of host a (PF_START) fails during set-up");
    CHECK_STR(text_at(SIMULATE(THREE_CQS, "--fail-case=lose:command:6@a"), "/faulted"),
              "command 6 of host a (DESTROY_CQ) is lost during tear-down");
    CHECK_CONTAINS(text_at(SIMULATE(THREE_CQS, "--fail-case=lose:command:11@a"), "/notes/0"), "never fired");
}

TEST(fail_each, a_step_that_fails_ends_its_case_and_is_no_finding)
{
    struct outcome run = SIMULATE(THREE_CQS, "--fail-case=fail:command:4@a");

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/ending"), "gave_up");
    CHECK_CONTAINS(text_at(run, "/notes/0"), "because of the fault, steps[1]");
    CHECK(!has_field(run, "/steps/2/start_ps"));
}

TEST(fail_each, finds_a_planted_bug_and_its_command_repeats_it)
{
    struct outcome run = SIMULATE(THREE_CQS, "--fail-each", "--set", "quirks=[forget_timeouts]");

    CHECK_EQ(run.status, 1);
    REQUIRE(has_field(run, "/findings/0"));

    struct test_run again = RUN("sh", "-c", text_at(run, "/findings/0/rerun"));

    CHECK_EQ(again.status, 1);
    CHECK_CONTAINS(again.out, text_at(run, "/findings/0/faulted"));
    CHECK_CONTAINS(again.out, text_at(run, "/findings/0/failures/0/text"));
}

TEST(fail_each, needs_a_clean_run_that_passes)
{
    struct outcome run = SUMMARIZE(THREE_CQS "expect: {steps.0.id: 9}", "--fail-each");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.out, "the clean run must pass");
}

TEST(fail_each, bad_usage)
{
    static const char *const cases[][3] = {
        {"--fail-each=commands", "--json", "'commands' is not a point"},
        {"--fail-each", "--pcap=p.pcap", "does not go with"},
        {"--fail-each", "dma", "equals sign"},
        {"--fail-case=lose:command:0@a", "--json", "is not a case"},
        {"--fail-case=lose:command:1@c", "--json", "is not a case"},
        {"--fail-case=lose", "--json", "is not a case"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = SUMMARIZE(THREE_CQS, cases[i][0], cases[i][1]);

        CHECK_EQ(run.status, 2);
        CHECK_CONTAINS(run.err, cases[i][2]);
    }
}
