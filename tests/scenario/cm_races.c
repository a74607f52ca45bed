/* Connections that end, and runs that are stopped, while the connection manager is in the middle of something. */
#include "program.h"

TEST(cm_races, requests_held_for_a_connection_that_is_disconnected_first_are_flushed)
{
    const char *scenario = "connections: [{name: q, from: a, to: b, setup: cm_steps}]\n"
                           "faults: [drop: {cm: RTU}]\n"
                           "steps: [listen: {}, connect: {}, expect_cm_event: {at: a, type: ESTABLISHED},\n"
                           "        send: {from: b, size: 64, status: WR_FLUSH_ERR}, disconnect: {at: a}]\n";
    const struct outcome outcome = SIMULATE(scenario);

    CHECK_PASSED(outcome);
    CHECK_EQ(number_at(outcome, "/steps/3/completions/WR_FLUSH_ERR"), 1);
}

TEST(cm_races, a_dreq_right_behind_the_rtu_never_leaves_the_qp_in_rtr)
{
    const char *scenario = "connections: [{name: q, from: a, to: b, setup: cm_steps, cm: {wait_in_rtr: true}}]\n"
                           "faults: [delay: {cm: RTU, by: 1us}]\n"
                           "steps: [listen: {}, connect: {},\n"
                           "        write: {from: b, size: 64, status: [SUCCESS, WR_FLUSH_ERR, RETRY_EXC_ERR]},\n"
                           "        expect_cm_event: {at: a, type: ESTABLISHED}, disconnect: {at: a}]\n";

    for (int late_us = 1; late_us <= 30; late_us++)
        CHECK_PASSED(SIMULATE(scenario, "--set", test_format("faults.0.delay.by=%dus", late_us)));
}

TEST(cm_races, until_stops_a_backlog_of_connections)
{
    const char *scenario = "connections: [{name: q, from: a, to: b, setup: cm, count: 500}]\n";
    const struct outcome outcome = SIMULATE(scenario, "--until", "1ms");

    CHECK_STR(text_at(outcome, "/ending"), "until");
    /* The worker finishes the one connection that it has begun, which takes a few commands of microseconds each. */
    CHECK_RANGE(number_at(outcome, "/sim_time_ps"), 1e9, 1.1e9);
}
