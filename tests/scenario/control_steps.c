/* Named objects, and control steps on connections. Most scenarios here judge themselves, with `result` and `expect`. */
#include "base/util.h"
#include "scenario/program.h"

/* Steps 0 to 4. */
#define PAIR_WITH(cq_keys, qp_keys, connect_keys)                                                                      \
    "steps:\n- create_cq: {name: ca" cq_keys "}\n- create_cq: {name: cb, at: b" cq_keys "}\n"                          \
    "- create_qp: {name: A, cq: ca" qp_keys "}\n- create_qp: {name: B, cq: cb" qp_keys "}\n"                           \
    "- connect_qps: {qp: A, peer: B" connect_keys "}\n"
#define PAIR PAIR_WITH("", "", "")

static struct outcome passing(const char *yaml)
{
    struct outcome run = SIMULATE(yaml);

    CHECK_PASSED(run);
    return run;
}

TEST(control_steps, every_kind_of_request_completes_through_poll)
{
    passing(PAIR "- recv: {qp: B, size: 100, count: 2, sges: 2, wr_id: 50}\n"
                 "- send: {qp: A, size: 13, imm: 7, wr_id: 1}\n"
                 "- write: {qp: A, size: 9000, count: 4, signal_every: 2, wr_id: 10}\n"
                 "- read: {qp: A, size: 5000, sges: 3, wr_id: 20}\n"
                 "- fetch_add: {qp: A, wr_id: 30}\n"
                 "- cmp_swap: {qp: A, compare: 1, swap: 2, wr_id: 40}\n"
                 "- poll: {cq: ca, order: [1, 11, 13, 20, 30, 40]}\n"
                 "- poll: {cq: cb, order: [50]}\n"
                 "expect: {steps.12.polled.0.imm: 7, steps.12.polled.0.bytes: 13, steps.12.polled.0.step: 5,"
                 " steps.7.posted: 4, steps.7.completions.SUCCESS: 2, steps.11.polled.3.qp: A}");
}

TEST(control_steps, attributes_read_back_on_both_control_paths)
{
    for (int block = 0; block < 2; block++)
        CHECK_PASSED(SIMULATE(
            PAIR_WITH(
                "", ", entries: 9, recv_entries: 5",
                ", mtu: 512, sq_psn: 5, rq_psn: 6, timeout: 9, retry_cnt: 3, rnr_retry: 4, min_rnr_timer: 8,"
                " max_rd_atomic: 1, max_dest_rd_atomic: 2, pkey_index: 3, access: remote_read") "- query: {qp: B}\n"
                                                                                                "expect: "
                                                                                                "{steps.5.state: RTS, "
                                                                                                "steps.5.mtu: 512, "
                                                                                                "steps.5.sq_psn: 6, "
                                                                                                "steps.5.rq_psn: 5, "
                                                                                                "steps.5.timeout: 9,"
                                                                                                " steps.5.retry_cnt: "
                                                                                                "3, steps.5.rnr_retry: "
                                                                                                "4, "
                                                                                                "steps.5.min_rnr_timer:"
                                                                                                " 8, "
                                                                                                "steps.5.max_rd_atomic:"
                                                                                                " 2,"
                                                                                                " steps.5.max_dest_rd_"
                                                                                                "atomic: 1, "
                                                                                                "steps.5.pkey_index: "
                                                                                                "3, steps.5.access: "
                                                                                                "remote_read, "
                                                                                                "steps.5.port: 1,"
                                                                                                " steps.5.dest_qp_num: "
                                                                                                "0xff0000, "
                                                                                                "steps.5.entries: 9, "
                                                                                                "steps.5.recv_entries: "
                                                                                                "5}",
            "--set", block ? "steps.3.create_qp.control_block=true" : "seed=1"));
}

TEST(control_steps, a_qp_goes_to_rts_with_qeds_ramrods)
{
    passing("steps:\n- create_cq: {name: c}\n- create_qp: {name: A, cq: c}\n"
            "- send: {qp: A, size: 1, result: EINVAL}\n"
            "- modify_qp: {qp: A, state: INIT}\n- modify_qp: {qp: A, state: RTR, peer: A}\n"
            "- modify_qp: {qp: A, state: RTS, cur_state: RTR}\n- destroy: {cq: c, result: EBUSY}\n"
            "expect: {steps.3.commands: '', steps.4.commands: CREATE_QP,"
            " steps.5.commands: CREATE_QP MODIFY_QP MODIFY_QP}");
}

TEST(control_steps, ehca_refuses_bad_attributes_after_the_query)
{
    static const char *const refused[] = {"pkey_index: 16", "port: 0", "state: RTS",
                                          "state: RTR, peer: A, mig_state: ARMED", "cur_state: RTS"};

    for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
        passing(test_format("steps:\n- create_cq: {name: c}\n- create_qp: {name: A, cq: c, control_block: true}\n"
                            "- modify_qp: {qp: A, state: INIT}\n- modify_qp: {qp: A, %s, result: EINVAL}\n"
                            "expect: {steps.3.commands: QUERY_QP}",
                            refused[i]));
}

TEST(control_steps, the_control_block_has_a_static_rate_and_an_alternate_path)
{
    /* 1 MiB at 10 Gb/s is 839 us, and the headers add 2%. */
    passing(PAIR_WITH("", ", control_block: true",
                      ", static_rate: 3") "- modify_qp: {qp: A, alt_port: 2, mig_state: REARM}\n- query: {qp: A}\n"
                                          "- write: {qp: A, size: 1MiB}\n- poll: {cq: ca}\n"
                                          "expect: {steps.6.alt_port: 2, steps.6.mig_state: REARM, "
                                          "steps.8.duration_ps: {min: 839us, max: 870us}}");
}

TEST(control_steps, a_region_allows_only_its_access_and_extent)
{
    static const char *const cases[][3] = {
        {"access: remote_read", "read: {size: 100", "SUCCESS"},
        {"access: remote_read", "write: {size: 100", "REM_ACCESS_ERR"},
        {"at: b", "write: {size: 100, offset: 1", "REM_ACCESS_ERR"},
        {"access: [local_write, remote_write, zero_based]", "write: {size: 99, offset: 1", "SUCCESS"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        CHECK_PASSED(SIMULATE(test_format(PAIR "- create_mr: {name: m, size: 100, %s}\n- %s, qp: A, remote: m}\n"
                                               "- poll: {cq: ca, status: %s}\n- destroy: {mr: m}",
                                          cases[i][0], cases[i][1], cases[i][2]),
                              "--set", "steps.5.create_mr.at=b"));
}

TEST(control_steps, a_fast_region_is_valid_from_registration_to_invalidation)
{
    struct outcome run = passing(PAIR "- create_mr: {name: m, size: 10000, fast: true}\n"
                                      "- fast_register: {qp: A, mr: m}\n- write: {qp: A, mr: m, size: 10000}\n"
                                      "- invalidate: {qp: A, mr: m}\n- poll: {cq: ca, count: 3}\n"
                                      "- write: {qp: A, mr: m, size: 1}\n- poll: {cq: ca, status: LOC_PROT_ERR}");

    CHECK_EQ(number_at(run, "/steps/6/key"), number_at(run, "/steps/5/key") + 1);
}

TEST(control_steps, a_full_queue_refuses_a_post)
{
    passing(PAIR_WITH("", ", entries: 4", "") "- write: {qp: A, size: 1, count: 5, result: ENOMEM}\n"
                                              "expect: {steps.5.posted: 4}");
}

TEST(control_steps, arming_is_one_shot_and_may_ask_for_solicited_events)
{
    passing(PAIR "- recv: {qp: B, size: 8, count: 3}\n- arm: {cq: cb, solicited: true}\n"
                 "- send: {qp: A, size: 8}\n- expect_no_event: {cq: cb}\n"
                 "- send: {qp: A, size: 8, solicited: true}\n- expect_event: {type: COMPLETION, cq: cb}\n"
                 "- send: {qp: A, size: 8, solicited: true}\n- expect_no_event: {at: b, within: 1ms}\n"
                 "expect: {steps.10.event.object: cb, steps.12.duration_ps: 1ms}");
}

TEST(control_steps, moderation_holds_the_event_back)
{
    passing(PAIR_WITH(", moderation: 100us, vector: 3", "",
                      "") "- arm: {cq: ca}\n- write: {qp: A, size: 8}\n- expect_event: {cq: ca}\n"
                          "expect: {steps.7.duration_ps: {min: 100us, max: 115us}}");
}

TEST(control_steps, failures_say_what_came_instead)
{
    static const char *const cases[][3] = {
        {"- destroy: {cq: ca}", "result", "steps[5] (destroy ca at a): returned EBUSY, not SUCCESS"},
        {"- poll: {cq: ca, count: 2, within: 1ms}", "completion", "found 0 of 2 completions within 1 ms"},
        {"- write: {qp: A, size: 1, wr_id: 4}\n- poll: {cq: ca, count: 0}", "completion", "found wr_id 4 of steps[5]"},
        {"- write: {qp: A, size: 1}\n- poll: {cq: ca, order: [1]}", "completion", "has wr_id 0, not 1"},
        {"- write: {qp: A, size: 1, rkey: 0xbad}\n- poll: {cq: ca}", "status", "REM_ACCESS_ERR, not SUCCESS"},
        {"- expect_event: {type: SQ_DRAINED, qp: A}", "event", "no SQ_DRAINED came within 1 s"},
        {"- write: {qp: A, size: 1, rkey: 0xbad}\n- expect_no_event: {qp: B}", "event", "QP_ACCESS_ERR came at"},
        {"- send: {qp: A, size: 1}", "stall", "QP A waits for a receive"},
        {"- create_cq: {name: c, entries: 0}\n- arm: {cq: c}", "result", "returned EINVAL"},
        {"- poll: {cq: ca, count: 0}\nexpect: {steps.5.polled.2.status: SUCCESS}", "expectation", "is null"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = SIMULATE(test_format(PAIR "%s", cases[i][0]));

        CHECK_EQ(run.status, 1);
        CHECK_STR(text_at(run, "/failures/0/kind"), cases[i][1]);
        CHECK_CONTAINS(text_at(run, "/failures/0/text"), cases[i][2]);
        CHECK(!has_field(run, "/failures/1"));
    }
}

TEST(control_steps, events_are_listed_without_any_control_step)
{
    struct outcome run = passing(ONE_CONNECTION "steps: [write: {size: 8, rkey: 0xbad, status: REM_ACCESS_ERR}]");

    CHECK_STR(text_at(run, "/hosts/b/events/0/type"), "QP_ACCESS_ERR");
    CHECK_STR(text_at(run, "/hosts/b/events/0/object"), "q");
    CHECK_EQ(number_at(run, "/hosts/b/events/0/qp_num"), 0xff0000);
}

TEST(control_steps, until_ends_a_step_that_blocks)
{
    static const char *const blockers[] = {"- create_mw: {name: w}\nfaults: [lose: {command: REGISTER_MR}]",
                                           "- poll: {cq: ca}", "- expect_event: {}"};

    for (size_t i = 0; i < ARRAY_SIZE(blockers); i++) {
        struct outcome run = SIMULATE(test_format(PAIR "%s", blockers[i]), "--until", "3ms");

        CHECK_PASSED(run);
        CHECK_STR(text_at(run, "/ending"), "until");
        CHECK_EQ(number_at(run, "/sim_time_ps"), 3e9);
        CHECK_STR(text_at(run, "/steps/5/finished"), "false");
    }
}

TEST(control_steps, every_cycle_gives_the_same_result)
{
    static const char *const examples[] = {"memory_window", "sq_drain", "cq_overrun", "lost_create_cq", "srq_limit"};

    for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
        const char *path = test_source_path(test_format("configs/examples/%s.yaml", examples[i]));

        CHECK_STR(RUN(PROGRAM, "run", path, "--json", "--every-cycle").out, RUN(PROGRAM, "run", path, "--json").out);
    }
}

/* ---- On connections ---- */

#define THREE_COPIES(keys)     "connections: [{name: q, from: a, to: b, count: 3" keys "}]\n"
#define BUSY_TRAFFIC(statuses) "steps:\n- send: {size: 16KiB, count: 100, status: " statuses "}\n- wait: 30us\n"

TEST(control_steps, err_in_mid_traffic_flushes_the_rest)
{
    struct outcome run = passing(THREE_COPIES("") BUSY_TRAFFIC("[SUCCESS, WR_FLUSH_ERR]") "- modify_qp: {state: ERR}");
    double succeeded = number_at(run, "/steps/0/completions/SUCCESS");

    CHECK_RANGE(succeeded, 10, 290);
    CHECK_EQ(succeeded + number_at(run, "/steps/0/completions/WR_FLUSH_ERR"), 300);
}

TEST(control_steps, each_copy_drains)
{
    passing(THREE_COPIES("") BUSY_TRAFFIC(
        "SUCCESS") "- modify_qp: {state: SQD, notify_drained: true}\n"
                   "- expect_event: {type: SQ_DRAINED, conn: q}\n- expect_no_event: {at: a}\n- modify_qp: {state: "
                   "RTS}\n"
                   "expect: {steps.0.completions.SUCCESS: 300, hosts.a.event_counts.SQ_DRAINED: 3}");
    CHECK_CONTAINS(SIMULATE(THREE_COPIES("") BUSY_TRAFFIC("SUCCESS") "- modify_qp: {state: SQD}").err, "to leave SQD");
}

TEST(control_steps, destroying_the_sender_discards_and_the_receiver_exhausts_retries)
{
    struct outcome run =
        passing(THREE_COPIES("") BUSY_TRAFFIC("[SUCCESS, WR_FLUSH_ERR]") "- destroy: {conn: q}\n"
                                                                         "expect: {steps.0.finished: true}");

    CHECK_RANGE(number_at(run, "/steps/0/discarded"), 10, 290);
    passing(THREE_COPIES("") BUSY_TRAFFIC("[SUCCESS, RETRY_EXC_ERR]") "- destroy: {conn: q, at: b}\n"
                                                                      "expect: {steps.0.completions.RETRY_EXC_ERR: 3}");
}

TEST(control_steps, a_connection_works_again_after_reset)
{
    static const char *const kinds[] = {"", ", srq: true", ", control_block: true, push: true"};

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        passing(test_format(THREE_COPIES("%s") BUSY_TRAFFIC(
                                "SUCCESS") "- modify_qp: {at: a, state: RESET}\n- modify_qp: {at: b, state: RESET}\n"
                                           "- modify_qp: {at: a, state: INIT}\n- modify_qp: {at: b, state: INIT}\n"
                                           "- modify_qp: {at: a, state: RTR}\n- modify_qp: {at: b, state: RTR}\n- "
                                           "modify_qp: {at: a, state: RTS}\n"
                                           "- send: {size: 100, count: 200}\n- fetch_add: {count: 2}\n"
                                           "expect: {steps.9.completions.SUCCESS: 600, steps.10.last_value: 1}",
                            kinds[i]));
    CHECK_CONTAINS(SIMULATE(ONE_CONNECTION "steps: [modify_qp: {state: RESET}, write: {size: 1}]").err,
                   "cannot be posted: the QP is in RESET");
}

TEST(control_steps, copies_share_an_srq)
{
    passing(THREE_COPIES(
        ", srq: true") "steps: [send: {size: 5000, count: 300}, write: {size: 9, imm: 1, count: 50},"
                       " send: {from: b, size: 3, count: 70}, wait: all, modify_qp: {at: b, state: ERR},"
                       " expect_event: {type: QP_LAST_WQE_REACHED, conn: q, at: b}]\n"
                       "expect: {hosts.b.counters.recv_completions: 1050, hosts.a.counters.recv_bytes: 630,"
                       " hosts.b.counters.naks_sent: 0}");
}

TEST(control_steps, pushed_requests_arrive_intact)
{
    passing(THREE_COPIES(", push: true") "steps: [write: {size: 8, inline: true, count: 10, depth: 1},"
                                         " send: {size: 200, count: 10}]\nexpect: {hosts.b.counters.recv_bytes: 6000}");
}

TEST(control_steps, misses_slow_the_qps_that_outgrow_the_cache)
{
    const char *yaml = test_read_file(test_source_path("configs/examples/context_cache.yaml"), NULL);
    struct outcome fits = passing(yaml),
                   spills = SIMULATE(yaml, "--set", "nic.cache.contexts=64", "--set", "expect=null");

    CHECK(number_at(spills, "/hosts/a/counters/context_misses") >= 8192);
    CHECK(number_at(spills, "/steps/2/gbps") < number_at(fits, "/steps/2/gbps"));
}
