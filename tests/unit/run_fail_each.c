/* Each kind of finding, on a planted fault. */
#include "run/fail_each.h"
#include "scenario_load.h"
#include "world/world.h"

static const struct fail_case harmless = {.point = POINT_INTERRUPT, .action = HOST_FAULT_LOSE, .nth = 1};

static void check_finding(const char *text, struct run_options options, enum failure_kind kind, const char *words)
{
    struct scenario *scenario = load_good(text, NULL);
    struct run_error error;

    REQUIRE(scenario);

    struct run_result *result = fail_each_run_case(scenario, options, &(struct run_result){0}, harmless, &error);

    REQUIRE(result && result->failure_count);
    CHECK_EQ(result->failures[0].kind, kind);
    CHECK_CONTAINS(result->failures[0].text, words);
    result_destroy(result);
    scenario_destroy(scenario);
}

static void forget_a_buffer(void *context, struct world *world)
{
    (void)context;
    CHECK_EQ(rnicsim_alloc_buffer(world->devices[1], 100, &(struct rnicsim_buffer){0}), 0);
}

static void forget_a_cq(void *context, struct world *world)
{
    struct rnicsim_cq *cq;

    (void)context;
    CHECK_EQ(rnicsim_create_cq(world->devices[0], &(struct rnicsim_cq_init_attr){.cqe = 1}, &cq), 0);
}

TEST(run_fail_each, leaks)
{
    check_finding(ONE_CONNECTION, (struct run_options){.prepare = forget_a_buffer}, FAILURE_LEAK,
                  "host b leaked the buffer");
    check_finding(ONE_CONNECTION, (struct run_options){.prepare = forget_a_cq}, FAILURE_LEAK, "host a leaked CQ 0x2");
}

TEST(run_fail_each, a_stall_that_no_failed_step_explains)
{
    check_finding("{connections: [{from: a, to: b, timeout: 0}], faults: [drop: {}], steps: [write: {size: 1}]}",
                  (struct run_options){0}, FAILURE_STALL, "waits for an answer");
}

TEST(run_fail_each, a_case_that_outlasts_the_clean_run_by_far)
{
    check_finding(ONE_CONNECTION "steps: [wait: 200s]", (struct run_options){0}, FAILURE_HANG,
                  "does not come to an end");
}

/* For the sanitizers' sake as much as for the verdicts. */
TEST(run_fail_each, every_case_of_an_example_cleans_up)
{
    struct scenario *scenario = load_path(test_source_path("configs/examples/memory_window.yaml"), NULL).scenario;
    struct fail_each all = {.points = FAIL_EACH_DEFAULT_POINTS};
    struct run_error error;

    REQUIRE(scenario);
    all.clean = fail_each_run_clean(scenario, (struct run_options){0}, &error);
    REQUIRE(all.clean);
    CHECK(fail_each_run_cases(&all, scenario, &(struct run_options){0}, &error));
    CHECK(all.cases_done > 0 && all.cases_done == all.case_count);
    CHECK_STR(fail_each_verdict(&all), "pass");
    fail_each_release(&all);
    scenario_destroy(scenario);
}
