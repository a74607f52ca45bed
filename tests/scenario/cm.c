/* The connection manager in scenarios. Times follow from Linux's defaults: a REQ waits 6144 ms, a REP 4096 ms, and
 * timewait lasts 2048 ms. */
#include <string.h>

#include "base/util.h"
#include "program.h"

#define WITH(keys)  "connections: [{name: q, from: a, to: b, " keys "}]\n"
#define BY_CM       WITH("setup: cm")
#define BY_STEPS    WITH("setup: cm_steps")
#define SHORT_TIMES "cm: {response_timeout: 8, packet_lifetime: 0}"
#define TRAFFIC     "{write: {size: 5000, count: 3}}, {send: {size: 300, count: 20}}"
#define MS          1e9

static void check_fails(struct outcome outcome, const char *ending, const char *text)
{
    CHECK_EQ(outcome.status, 1);
    CHECK_STR(text_at(outcome, "/ending"), ending);
    CHECK_CONTAINS(text_at(outcome, "/failures/0/text"), text);
}

static const char *example(const char *name)
{
    return test_read_file(test_source_path(test_format("configs/examples/cm_%s.yaml", name)), NULL);
}

TEST(cm, the_examples_meet_their_expectations_in_every_payload_mode)
{
    static const char *const names[] = {"lost_rtu",  "late_accept", "stale_connection", "crossed_disconnects",
                                        "rejection", "unreachable"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const struct outcome verified = SIMULATE(example(names[i]));
        const struct outcome timed = SIMULATE(example(names[i]), "--set", "payload=none");

        CHECK_PASSED(verified);
        CHECK_PASSED(timed);
        CHECK_EQ(number_at(timed, "/sim_time_ps"), number_at(verified, "/sim_time_ps"));
    }
}

/* ---- setup: cm ---- */

TEST(cm, three_mads_come_before_the_first_step_and_psns_keep_their_meaning)
{
    const struct outcome outcome = SIMULATE(
        WITH("setup: cm, psn: 0x111111, reverse_psn: 0x222222, mtu: 1024") "steps: [{write: {size: 2048}}, {wait: "
                                                                           "all}, {write: {from: b, size: 1}}]",
        "--pcap", "out.pcap");
    const struct packets a = packets_from("out.pcap", 0), b = packets_from("out.pcap", 1);

    CHECK_PASSED(outcome);
    REQUIRE_EQ(a.count, 5);
    REQUIRE_EQ(b.count, 3);
    CHECK(a.items[0].desc.dest_qp == 1 && b.items[0].desc.dest_qp == 1 && a.items[1].desc.dest_qp == 1);
    CHECK(a.items[0].time_ns > 0 && a.items[0].time_ns < b.items[0].time_ns);
    CHECK(number_at(outcome, "/steps/0/start_ps") > (double)a.items[1].time_ns * 1e3);
    CHECK_EQ(a.items[2].desc.psn, 0x111111);
    CHECK_EQ(a.items[2].desc.payload_length, 1024);
    CHECK_EQ(b.items[2].desc.psn, 0x222222);
}

TEST(cm, the_qps_get_what_a_direct_connection_would)
{
    static const char *const scenario = WITH("timeout: 9, retry_cnt: 3, rnr_retry: 2, min_rnr_timer: 5, read_depth: 4, "
                                             "mtu: 512") "steps: [{query: {at: a}}, {query: {at: b}}]";
    static const char *const fields[] = {"state",         "timeout",       "retry_cnt",          "rnr_retry",
                                         "min_rnr_timer", "max_rd_atomic", "max_dest_rd_atomic", "mtu"};
    const struct outcome direct = SIMULATE(scenario), managed = SIMULATE(scenario, "--set", "connections.q.setup=cm");

    for (size_t i = 0; i < 2 * ARRAY_SIZE(fields); i++) {
        const char *pointer = test_format("/steps/%zu/%s", i % 2, fields[i / 2]);

        CHECK_STR(text_at(managed, pointer), text_at(direct, pointer));
    }
}

TEST(cm, every_service_and_path_carries_the_headers_of_a_direct_connection)
{
    /* The BTH, the DETH and the ICRC are 24 bytes. */
    static const struct {
        const char *text;
        int headers;
    } scenarios[] = {
        {WITH("transport: uc"), 14 + 20 + 8},
        {WITH("transport: xrc"), 14 + 20 + 8},
        {WITH("count: 3, srq: true"), 14 + 20 + 8},
        {WITH("encapsulation: ipv6, traffic_class: 32"), 14 + 40 + 8},
        {WITH("encapsulation: roce_v1"), 14 + 40},
        {WITH("vlan: 7, service_level: 3"), 18 + 20 + 8},
        {WITH("port: 2"), 14 + 20 + 8},
        {WITH("alternate_path: true"), 14 + 20 + 8},
        {WITH("service_level: 5") "link: {layer: infiniband}\n", 8 + 2},
        {WITH("grh: true") "link: {layer: infiniband}\n", 8 + 40 + 2},
    };

    for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++) {
        const char *scenario = test_format("%ssteps: [" TRAFFIC "]", scenarios[i].text);
        const struct outcome direct = SIMULATE(scenario),
                             managed = SIMULATE(scenario, "--set", "connections.q.setup=cm");
        const double copies = number_at(managed, "/hosts/a/cm/sent/REQ");
        const double mad_bytes =
            number_at(managed, "/hosts/a/counters/tx_bytes") - number_at(direct, "/hosts/a/counters/tx_bytes");

        CHECK_PASSED(managed);
        CHECK_EQ(number_at(managed, "/hosts/b/counters/recv_bytes"), copies * 6000);
        CHECK_EQ(mad_bytes, copies * 2 * (256 + 24 + scenarios[i].headers)); /* a REQ and an RTU */
    }
}

TEST(cm, connections_on_several_vlans_are_set_up_together)
{
    CHECK_PASSED(SIMULATE("connections: [{name: p, from: a, to: b, setup: cm, vlan: 5},\n"
                          "  {name: q, from: b, to: a, setup: cm, vlan: 6}, {name: r, from: b, to: a, setup: cm}]"));
}

TEST(cm, an_alternate_path_from_the_req_takes_over)
{
    CHECK_PASSED(SIMULATE(WITH(
        "setup: cm, alternate_path: true, timeout: 6, retry_cnt: 1") "faults: [{link_down: {host: a, start: 1ms}}]\n"
                                                                     "steps: [{write: {size: 8}}, {wait: 1ms}, {write: "
                                                                     "{size: 8}}]\n"
                                                                     "expect: {hosts.a.events.0.type: PATH_MIG}"));
}

TEST(cm, a_set_up_that_fails_says_why)
{
    const struct outcome outcome =
        SIMULATE(BY_CM "faults: [{drop: {cm: REQ, times: all}}]\nsteps: [{write: {size: 8}}]");

    check_fails(outcome, "not_connected", "UNREACHABLE with ETIMEDOUT, as no answer came to its REQ");
    CHECK_STR(text_at(outcome, "/failures/0/kind"), "connection");
    CHECK_CONTAINS(text_at(outcome, "/failures/0/causes/0"), "sent 16 REQ and received nothing");
    CHECK_CONTAINS(text_at(outcome, "/failures/0/causes/1"), "a lost 16 frames");
    CHECK_RANGE(number_at(outcome, "/sim_time_ps"), 98304 * MS, 98305 * MS);
    CHECK_EQ(number_at(outcome, "/steps/0/posted"), 0);
}

TEST(cm, timeouts_and_retries_are_the_connections)
{
    const struct outcome outcome = SIMULATE(WITH("setup: cm, cm: {response_timeout: 12, packet_lifetime: 9, "
                                                 "max_retries: 2}") "faults: [{drop: {cm: REQ, times: all}}]");

    CHECK_EQ(number_at(outcome, "/hosts/a/cm/sent/REQ"), 3);
    CHECK_RANGE(number_at(outcome, "/sim_time_ps"), 3 * (16 + 2 * 2) * MS, 61 * MS);
    check_fails(SIMULATE(BY_CM "faults: [{drop: {cm: RTU, times: all}}]"), "not_connected", "came to its REP");
}

TEST(cm, until_stops_a_set_up)
{
    const struct outcome outcome = SIMULATE(BY_CM "faults: [{drop: {cm: REQ, times: all}}]", "--until", "7s");

    CHECK_STR(text_at(outcome, "/ending"), "until");
    CHECK_EQ(number_at(outcome, "/sim_time_ps"), 7000 * MS);
    CHECK_EQ(number_at(outcome, "/hosts/a/cm/sent/REQ"), 2);
}

TEST(cm, one_digest_plain_with_the_rtl_and_every_cycle)
{
    static const char *const scenario = WITH(
        "setup: cm, count: 2, " SHORT_TIMES) "faults: [{drop: {cm: RTU}}]\n"
                                             "steps: [" TRAFFIC
                                             ", {wait: all}, {disconnect: {}}, {wait: all}, {connect: {}}, " TRAFFIC
                                             "]";
    const struct outcome plain = SIMULATE(scenario);
    const struct outcome others[] = {SIMULATE(scenario, "--rtl"), SIMULATE(scenario, "--every-cycle")};

    CHECK_PASSED(plain);
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        CHECK_PASSED(others[i]);
        CHECK_STR(text_at(others[i], "/digest"), text_at(plain, "/digest"));
        CHECK_EQ(number_at(others[i], "/sim_time_ps"), number_at(plain, "/sim_time_ps"));
    }
}

TEST(cm, mads_are_in_the_digest)
{
    const struct outcome usual = SIMULATE(BY_CM), other = SIMULATE(BY_CM, "--set", "connections.q.retry_cnt=3");

    CHECK(strcmp(text_at(usual, "/digest"), text_at(other, "/digest")) != 0);
}

TEST(cm, timewait_runs_on_but_nothing_waits_for_it)
{
    const struct outcome ended = SIMULATE(BY_CM "steps: [{disconnect: {}}]");

    CHECK_PASSED(ended);
    CHECK_RANGE(number_at(ended, "/sim_time_ps"), 0, 1 * MS);
    CHECK_PASSED(SIMULATE(BY_CM
                          "steps: [{disconnect: {}}, {wait: all}, {expect_cm_state: {state: TIMEWAIT}}, "
                          "{wait: 2047ms}, {expect_cm_state: {at: b, state: TIMEWAIT}}, {wait: 2ms}, "
                          "{expect_cm_state: {state: IDLE}}, {expect_cm_event: {type: TIMEWAIT_EXIT, within: 0}}]"));
}

/* ---- Faults ---- */

TEST(cm, a_dreq_that_is_repeated_after_timewait_is_still_answered)
{
    CHECK_PASSED(SIMULATE(BY_CM "faults: [{drop: {cm: DREP}}]\n"
                                "steps: [{disconnect: {}}, {expect_cm_event: {type: DISCONNECTED, status: SUCCESS}}]\n"
                                "expect: {steps.1.time_ps: {min: 6144ms, max: 6145ms}}"));
}

TEST(cm, every_kind_of_fault_hits_a_message_by_name)
{
    static const struct {
        const char *fault, *pointer;
        int count;
    } cases[] = {
        {"drop: {cm: rep}", "/hosts/b/cm/sent/REP", 2},
        {"corrupt: {cm: REQ}", "/hosts/a/cm/sent/REQ", 2},
        {"loss: {cm: REQ, rate: 100%, times: 3}", "/hosts/a/cm/sent/REQ", 4},
        {"duplicate: {cm: REQ}", "/hosts/b/cm/ignored/cm_duplicate", 1},
        {"delay: {cm: RTU, by: 5s}", "/hosts/a/cm/sent/RTU", 2},
        {"reorder: {cm: RTU}", "/faults/0/fired", 1},
        {"ecn: {cm: any, times: all}", "/faults/0/fired", 3},
        {"drop: {cm: any, from: a, nth: 2}", "/hosts/a/cm/sent/RTU", 2},
        {"drop: {cm: REQ, from: b}", "/faults/0/fired", 0},
        {"drop: {conn: q, from: a}", "/hosts/a/cm/sent/REQ", 1},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct outcome outcome =
            SIMULATE(test_format(BY_CM "faults: [%s]\nsteps: [" TRAFFIC "]", cases[i].fault));

        CHECK_PASSED(outcome);
        CHECK_MSG(number_at(outcome, cases[i].pointer) == cases[i].count, "%s", cases[i].fault);
    }
}

TEST(cm, a_fault_on_a_connection_hits_each_copy_and_no_other)
{
    CHECK_PASSED(
        SIMULATE("connections: [{name: p, from: a, to: b, setup: cm_steps},\n"
                 "              {name: q, from: a, to: b, setup: cm_steps, count: 2}]\n"
                 "faults: [{drop: {cm: REP, conn: q}}, {drop: {cm: REQ, conn: q}}]\n"
                 "steps: [{listen: {conn: p}}, {listen: {conn: q}}, {connect: {conn: p}}, {connect: {conn: q}},\n"
                 "        {expect_cm_event: {conn: p, type: ESTABLISHED, within: 1ms}},\n"
                 "        {expect_no_cm_event: {conn: q, within: 10s}},\n"
                 "        {expect_cm_event: {conn: q, type: ESTABLISHED, within: 241ms}}]\n"
                 "expect: {faults.0.fired: 2, faults.1.fired: 2}"));
}

TEST(cm, a_malformed_mad_is_counted_with_its_reason)
{
    const struct outcome outcome =
        SIMULATE(BY_CM "steps:\n"
                       "- inject: {mad: '01 07 02 03', size: 100}\n"
                       "- inject: {mad: '01 04 02 03'}\n"
                       "- inject: {mad: ['01070203 00000000 0000000000000000', '0099']}\n"
                       "- inject: {mad: ['01070203 00000000 0000000000000000', '0014'], count: 2}\n"
                       "- send: {size: 100}\n");

    CHECK_PASSED(outcome);
    CHECK_EQ(number_at(outcome, "/hosts/b/cm/ignored/mad_truncated"), 1);
    CHECK_EQ(number_at(outcome, "/hosts/b/cm/ignored/mad_other_class"), 1);
    CHECK_EQ(number_at(outcome, "/hosts/b/cm/ignored/mad_unknown_message"), 1);
    CHECK_EQ(number_at(outcome, "/hosts/b/cm/ignored/cm_unknown_id"), 2);
    CHECK_CONTAINS(text_at(outcome, "/reasons/mad_truncated"), "256 bytes");
    CHECK_PASSED(SIMULATE(ONE_CONNECTION "steps: [{inject: {mad: 01, size: 1}}]\n"
                                         "expect: {hosts.b.cm.ignored.mad_truncated: 1}"));
}

/* ---- Steps ---- */

TEST(cm, private_data_travels_in_each_message)
{
    const struct outcome outcome =
        SIMULATE(BY_STEPS "steps:\n"
                          "- listen: {accept: manual}\n"
                          "- connect: {private_bytes: '00 ff 01'}\n"
                          "- expect_cm_event: {type: connect_request}\n"
                          "- accept: {private_data: 'a \"b\"'}\n"
                          "- expect_cm_event: {}\n"
                          "- expect_cm_event: {at: b, type: ESTABLISHED}\n"
                          "- disconnect: {at: b, private_data: bye}\n"
                          "- expect_cm_event: {type: DISCONNECTED, private_bytes: 627965}\n");

    CHECK_PASSED(outcome);
    CHECK_STR(text_at(outcome, "/steps/1/state"), "REQ_SENT");
    CHECK_STR(text_at(outcome, "/steps/2/private_bytes"), "00ff01");
    CHECK_STR(text_at(outcome, "/steps/3/result"), "SUCCESS");
    CHECK_STR(text_at(outcome, "/steps/4/type"), "ESTABLISHED");
    CHECK_STR(text_at(outcome, "/steps/4/private_data"), "a \"b\"");
}

TEST(cm, an_mra_stretches_the_wait_and_its_policy_can_be_chosen)
{
    static const char *const waits = "steps: [{listen: {accept: manual}}, {connect: {}}, {wait: 7s}, {accept: {}}]";
    const struct outcome by_step =
        SIMULATE(WITH("setup: cm_steps, cm: {mra: never}") "steps: [{listen: {accept: manual}}, {connect: {}}, "
                                                           "{mra: {timeout: 22}}, {wait: 18431ms}, {expect_cm_state: "
                                                           "{state: MRA_REQ_RCVD}}, {accept: {}}]");
    const struct outcome at_once = SIMULATE(test_format(WITH("setup: cm_steps, cm: {mra: at_once}") "%s", waits));
    const struct outcome never = SIMULATE(test_format(WITH("setup: cm_steps, cm: {mra: never}") "%s", waits));
    const struct outcome brief =
        SIMULATE(test_format(WITH("setup: cm_steps, cm: {mra: at_once, mra_timeout: 20}") "%s", waits));

    CHECK_PASSED(by_step);
    CHECK_EQ(number_at(by_step, "/hosts/a/cm/sent/REQ"), 1);
    CHECK_EQ(number_at(at_once, "/hosts/a/cm/sent/REQ"), 1);
    CHECK_EQ(number_at(brief, "/hosts/a/cm/sent/REQ"), 2);
    CHECK_EQ(number_at(never, "/hosts/a/cm/sent/REQ"), 2);
    CHECK(!has_field(never, "/hosts/b/cm/sent/MRA"));
}

TEST(cm, the_first_packet_establishes_a_qp_that_waits_in_rtr)
{
    CHECK_PASSED(SIMULATE(
        WITH("setup: cm_steps, cm: {wait_in_rtr: true}") "faults: [{drop: {cm: RTU}}]\n"
                                                         "steps: [{listen: {}}, {connect: {}}, {send: {size: 8}}, "
                                                         "{send: {from: b, size: 8}}]\n"
                                                         "expect: {hosts.b.cm.sent.REP: 1, "
                                                         "hosts.b.cm.events.ESTABLISHED: 1, sim_time_ps: {max: 1ms}}"));
}

TEST(cm, requests_wait_for_their_connection_and_are_flushed_after_it)
{
    CHECK_PASSED(SIMULATE(BY_STEPS "steps: [" TRAFFIC ", {send: {from: b, size: 9}}, {listen: {}}, {wait: 1ms}, "
                                   "{connect: {}}, {wait: all}, {disconnect: {}}, {wait: all}, "
                                   "{write: {size: 8, status: WR_FLUSH_ERR}}, "
                                   "{write: {from: b, size: 8, status: WR_FLUSH_ERR}}]\n"
                                   "expect: {steps.0.start_ps: {min: 1ms}, hosts.a.counters.recv_bytes: 9}"));
    check_fails(SIMULATE(BY_STEPS "steps: [{write: {size: 8}}]"), "stalled", "has not established it");
    CHECK_CONTAINS(SUMMARIZE(BY_STEPS "steps: [{connect: {}}, {write: {size: 8}}]").out, "REJECTED with reason 8");
}

TEST(cm, a_receive_that_follows_a_connect_is_for_the_new_connection)
{
    CHECK_PASSED(SIMULATE(WITH("setup: cm, receives: manual") "steps: [{disconnect: {}}, {wait: all}, {connect: {}}, "
                                                              "{recv: {size: 8}}, {send: {size: 8}}]"));
}

TEST(cm, a_disconnect_in_the_midst_of_traffic_flushes_it)
{
    static const char *const transports[] = {"rc", "uc", "xrc"}, *const ops[] = {"send", "write"};

    for (unsigned i = 0; i < 12; i++) {
        CHECK_PASSED(SIMULATE(test_format(
            WITH(
                "setup: cm, transport: %s") "steps: [{%s: {size: 9000, count: 200, status: [SUCCESS, WR_FLUSH_ERR]}}, "
                                            "{wait: 13us}, {disconnect: {at: %s}}, {wait: all}, {connect: {}}, " TRAFFIC
                                            "]\n"
                                            "expect: {steps.0.completions.WR_FLUSH_ERR: {min: 1}}",
            transports[i % 3], ops[i % 2], i < 6 ? "a" : "b")));
    }
}

TEST(cm, a_server_that_reboots_fails_requests_and_listens_again)
{
    static const char *const steps =
        "steps: [" TRAFFIC ", {fetch_add: {add: 5}}, {wait: all}, {reboot: {host: b}}, "
        "{write: {size: 8, status: RETRY_EXC_ERR}}, {wait: all}, {connect: {}}, " TRAFFIC ", {fetch_add: {}}]\n"
        "expect: {steps.10.last_value: 0}";

    CHECK_PASSED(SIMULATE(test_format(WITH("setup: cm, count: 3") "%s", steps)));
    CHECK_PASSED(SIMULATE(test_format(WITH("setup: cm, transport: xrc") "%s", steps)));
}

TEST(cm, a_reboot_in_the_midst_of_traffic_loses_only_that_traffic)
{
    static const char *const transports[] = {"rc", "uc"}, *const hosts[] = {"a", "b"};

    for (unsigned i = 0; i < 4; i++) {
        CHECK_PASSED(SIMULATE(
            test_format(WITH("setup: cm, transport: %s") "steps: [{send: {size: 4KiB, count: 500, status: [SUCCESS, "
                                                         "RETRY_EXC_ERR, WR_FLUSH_ERR]}}, {wait: 20us}, {reboot: "
                                                         "{host: %s}}, {wait: all}, %s, "
                                                         "{wait: all}, {connect: {}}, " TRAFFIC
                                                         "]\nexpect: {steps.8.completions.SUCCESS: 20}",
                        transports[i % 2], hosts[i / 2], i / 2 ? "{disconnect: {}}" : "{connect: {}}")));
    }
}

TEST(cm, each_expectation_can_fail)
{
    static const char *const cases[][2] = {
        {"{expect_cm_event: {type: ESTABLISHED, within: 1s}}", "no ESTABLISHED came within 1 s"},
        {"{expect_cm_event: {type: REJECTED, reason: 28}}", "reason 8 (nobody listens), not 28"},
        {"{expect_cm_event: {status: SUCCESS}}", "REJECTED came with ECONNREFUSED, not SUCCESS"},
        {"{expect_cm_event: {private_data: x}}", "other private data: all zeros"},
        {"{expect_no_cm_event: {within: 1ms}}", "REJECTED came at"},
        {"{expect_cm_state: {state: ESTABLISHED}}", "the state is REQ_SENT, not ESTABLISHED"},
        {"{accept: {within: 1ms}}", "no request was open within 1 ms; listen with accept: manual first"},
        {"{disconnect: {}}", "returned EINVAL, not SUCCESS"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        check_fails(SIMULATE(test_format(BY_STEPS "steps: [{connect: {}}, %s]", cases[i][0])), "diverged", cases[i][1]);
    CHECK_PASSED(SIMULATE(BY_STEPS "steps: [{disconnect: {result: EINVAL}}]"));
}

TEST(cm, bad_scenarios_are_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {WITH("cm: {max_retries: 1}"), "a direct connection does not use the connection manager"},
        {WITH("setup: cm, cm: {max_retries: 16}"), "connections[0].cm.max_retries"},
        {WITH("setup: cm, transport: ud"), "UD has no connection to manage"},
        {WITH("setup: cm, scripted: b"), "a scripted end cannot answer"},
        {ONE_CONNECTION "steps: [{connect: {}}]", "does not use the connection manager"},
        {ONE_CONNECTION "faults: [{drop: {cm: REQ, conn: q}}]", "does not use the connection manager"},
        {ONE_CONNECTION "steps: [{reboot: {host: a}}]", "would lose the direct connection"},
        {BY_CM "steps: [{reboot: {host: a}}, {create_cq: {name: c, at: a}}]", "cannot have named objects"},
        {BY_CM "steps: [{reboot: {}}]", "the key host is missing"},
        {BY_CM "faults: [{drop: {cm: RQE}}]", "REQ"},
        {BY_CM "faults: [{drop: {cm: REQ, round: 2}}]", "nth picks a later message"},
        {BY_CM "steps: [{connect: {private_data: a, private_bytes: 61}}]", "already has private_data"},
        {BY_CM "steps: [{connect: {private_data: [a]}}]", "expected a text"},
        {BY_CM "steps: [{connect: {private_data: 123456789012345678901234567890123456789012345678901234567}}]",
         "57 bytes do not fit"},
        {BY_CM "steps: [{expect_cm_event: {reason: 8}}]", "only a rejection has a reason"},
        {BY_CM "steps: [{expect_cm_state: {state: ESTABLISHD}}]", "ESTABLISHED"},
        {BY_CM "steps: [{inject: {mad: 01, opcode: send_only}}]", "a MAD is the payload of a UD SEND"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct outcome outcome = SUMMARIZE(cases[i][0]);

        CHECK_EQ(outcome.status, 2);
        CHECK_CONTAINS(outcome.err, cases[i][1]);
    }
}

TEST(cm, every_operation_may_fail_without_a_leak)
{
    const struct outcome outcome = SUMMARIZE(example("stale_connection"), "--fail-each");

    CHECK_MSG(outcome.status == 0, "%s%s", outcome.out, outcome.err);
}
