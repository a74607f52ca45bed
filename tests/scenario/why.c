/* Every failed request and lost message is counted, and told copy by copy. */
#include <string.h>

#include "base/util.h"
#include "scenario/program.h"
#include "support/environment.h"

static const char *scenario(const char *connection, const char *faults, const char *steps)
{
    return test_format("connections: [{name: q, from: a, to: b, %s}]\nfaults: [%s]\nsteps: [%s]\n", connection, faults,
                       steps);
}

#define TO_INIT "modify_qp: {at: b, state: RESET}, modify_qp: {at: b, state: INIT}, "
#define IN_INIT "retries ran out: PSN 0x000012 was sent 8 times; each copy was dropped at b: QP 0xff0000 is in INIT"

TEST(why, the_first_cause_of_a_failure_follows_its_copies)
{
    static const char *const cases[][4] = {
        {"psn: 0x12", "", TO_INIT "write: {size: 8}", IN_INIT},
        {"psn: 0x12, control_block: true", "", TO_INIT "write: {size: 8}", IN_INIT},
        {"count: 3", "ecn: {conn: q}, drop: {conn: q, times: all}", "write: {size: 8}",
         "retries ran out: PSN 0x000000 was sent 8 times; 7 copies were dropped by faults[1] (drop); 1 arrived at b; "
         "1 answer was dropped by faults[1] (drop)"},
        {"", "drop: {from: a, times: 2}, corrupt: {from: a}, drop: {from: b, times: all}", "write: {size: 8}",
         "retries ran out: PSN 0x000000 was sent 8 times; 2 copies were dropped by faults[0] (drop); 1 copy was "
         "corrupted by faults[1] (corrupt); 5 arrived at b; 5 answers were dropped by faults[2] (drop)"},
        /* PSN 1 first goes behind the missing PSN 0. When that gets through, the retries are reloaded. */
        {"mtu: 256, retry_cnt: 2", "drop: {from: a, psn: 0}, drop: {from: a, psn: 1, nth: 2, times: all}",
         "write: {size: 768}",
         "retries ran out: PSN 0x000001 was sent 4 times; 1 copy was dropped at b: an earlier packet is missing; "
         "3 copies were dropped by faults[1] (drop)"},
        {"mtu: 256", "drop: {from: b, psn: 2, times: all}", "read: {size: 1024}",
         "retries ran out: PSN 0x000002 was sent 8 times; each copy arrived at b; 8 answers were dropped by faults[0] "
         "(drop)"},
        {"mtu: 256, retry_cnt: 0", "drop: {psn: 3}", "write: {size: 1024}",
         "retries ran out: PSN 0x000000 was sent once; it arrived at b; but PSN 0x000003 was sent once; it was dropped "
         "by faults[0] (drop)"},
        {"retry_cnt: 1", "link_down: {host: b}", "send: {size: 8}",
         "retries ran out: PSN 0x000000 was sent 2 times; each copy was dropped by faults[0] (link_down)"},
        {"retry_cnt: 0", "delay: {by: 1s}", "send: {size: 8}",
         "retries ran out: PSN 0x000000 was sent once; it was held back by faults[0] (delay)"},
        {"retry_cnt: 1, scripted: b", "", "send: {size: 8}",
         "retries ran out: PSN 0x000000 was sent 2 times; each copy arrived at b, which is scripted"},
        {"receives: manual, rnr_retry: 2", "", "send: {size: 8}",
         "RNR retries ran out: PSN 0x000000 was sent 3 times; each copy was dropped at b: no receive is posted"},
        {"", "", "read: {size: 8, rkey: 0xbad}",
         "the responder refused access to its memory: PSN 0x000000 was sent once; it was dropped at b: no memory "
         "region has that key"},
        {"", "", "fetch_add: {offset: 1}",
         "the responder found the request invalid: PSN 0x000000 was sent once; it was dropped at b: the atomic's "
         "address is not a multiple of 8"},
        {"", "fail: {at: b, dma: payload}", "read: {size: 8}",
         "the responder could not carry the request out: PSN 0x000000 was sent once; it arrived at b; it drew a NAK: "
         "the host refused a DMA access"},
        {"", "", "send: {size: 8, lkey: 5}", "it failed at a: no memory region has that key"},
        {"scripted: b", "", "read: {size: 8}, expect_packet: {}, inject: {opcode: atomic_ack}",
         "it failed at a on PSN 0x000000: the response does not fit the request"},
        {"", "", "modify_qp: {state: ERR}, send: {size: 8}", "it was flushed because QP 0xff0000 was moved to ERR"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        CHECK_STR(text_at(SIMULATE(scenario(cases[i][0], cases[i][1], cases[i][2])), "/failures/0/causes/0"),
                  cases[i][3]);
}

TEST(why, on_infiniband_and_between_named_qps)
{
    const char *named = "steps: [create_cq: {name: c}, create_cq: {name: d, at: b}, create_qp: {name: x, cq: c},\n"
                        "  create_qp: {name: y, cq: d}, connect_qps: {qp: x, peer: y, sq_psn: 0x12},\n"
                        "  modify_qp: {qp: y, state: RESET}, modify_qp: {qp: y, state: INIT},\n"
                        "  send: {qp: x, size: 8}, poll: {cq: c}]\n";
    const char *yaml = scenario("psn: 0x12", "", TO_INIT "write: {size: 8}");

    CHECK_STR(text_at(SIMULATE(named), "/failures/0/causes/0"), IN_INIT);
    CHECK_STR(text_at(SIMULATE(yaml, "--set", "link.layer=infiniband"), "/steps/2/why"), IN_INIT);
}

TEST(why, expected_errors_and_their_flushes_are_explained_and_counted)
{
    const char *yaml = scenario("receives: manual", "",
                                "recv: {size: 8, count: 2}, write: {size: 8, rkey: 0xbad, status: REM_ACCESS_ERR},"
                                "send: {size: 1MiB, count: 3, status: WR_FLUSH_ERR}");
    struct outcome run = SIMULATE(yaml), summary = SUMMARIZE(yaml);

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/steps/0/why"),
              "it was flushed when QP 0xff0000 went into error at PSN 0x000000: no memory region has that key");
    CHECK_STR(text_at(run, "/steps/2/why"), "it was flushed behind request 0 of steps[1], which failed with "
                                            "REM_ACCESS_ERR: the responder refused access to its memory");
    CHECK_EQ(number_at(run, "/hosts/a/failed_requests/remote_access"), 1);
    CHECK_EQ(number_at(run, "/hosts/a/failed_requests/flushed"), 3);
    CHECK_EQ(number_at(run, "/hosts/b/counters/failed_requests"), 2);
    CHECK(number_at(run, "/hosts/a/counters/withdrawn_packets") > 0);
    CHECK_STR(text_at(run, "/reasons/key_unknown"), "no memory region has that key");
    CHECK_CONTAINS(summary.out,
                   "\n  request 0: the responder refused access to its memory: PSN 0x000000 was sent once");
    CHECK_CONTAINS(summary.out, "\n  key_unknown: no memory region has that key\n");
}

TEST(why, an_earlier_life_of_the_same_psn_is_not_counted)
{
    struct outcome run =
        SIMULATE(scenario("retry_cnt: 1", "drop: {times: all}",
                          "send: {size: 8, status: RETRY_EXC_ERR}, wait: all, modify_qp: {state: RESET},"
                          "modify_qp: {state: INIT}, modify_qp: {state: RTR}, modify_qp: {state: RTS},"
                          "write: {size: 8, status: RETRY_EXC_ERR}"));

    CHECK_CONTAINS(text_at(run, "/steps/6/why"), "was sent 2 times; each copy was dropped");
}

TEST(why, whole_windows_on_many_dead_qps_fit_the_journal_and_a_flood_is_owned_up_to)
{
    const char *dead = "drop: {times: all}";
    struct outcome run = SIMULATE(scenario("count: 50, mtu: 256", dead, "write: {size: 64KiB}"));

    CHECK_STR(text_at(run, "/steps/0/why"),
              "retries ran out: PSN 0x000000 was sent 8 times; each copy was dropped by faults[0] (drop)");
    run = SIMULATE(scenario("count: 300, mtu: 256", dead, "read: {size: 512, count: 16}"));
    CHECK_CONTAINS(text_at(run, "/steps/0/why"), "as far as is remembered");
}

TEST(why, lost_uc_and_ud_messages)
{
    struct outcome run =
        SIMULATE(scenario("transport: uc, mtu: 256", "drop: {psn: 1}", "send: {size: 1280, count: 2}"));

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/losses/0"),
              "q from a to b: PSN 0x000001 was dropped by faults[0] (drop); PSN 0x000002 was dropped at b: an earlier "
              "packet is missing; 2 packets, from PSN 0x000003 on, were dropped at b: an earlier packet of its message "
              "was lost or dropped");
    CHECK_CONTAINS(SUMMARIZE(scenario("transport: ud", "", "send: {size: 8, qkey: 5}")).out,
                   "lost on q from a to b: PSN 0x000000 was dropped at b: its Q_Key does not match the QP's\n");
    run = SIMULATE("hosts: [a, b, c]\nconnections: [{from: a, to: [b, c], transport: ud}]\n"
                   "faults: [drop: {}]\nsteps: [send: {size: 8}]\n");
    CHECK_STR(text_at(run, "/losses/1"), "q from a to c: PSN 0x000000 was dropped by faults[0] (drop)");
    CHECK(!has_field(SIMULATE(scenario("transport: ud", "delay: {by: 1us}", "send: {size: 8}")), "/losses/0"));
}

TEST(why, the_page_of_reasons_is_current)
{
    CHECK_MSG(strcmp(RUN(PROGRAM, "reasons").out, test_read_file(test_source_path("docs/reasons.md"), NULL)) == 0,
              "docs/reasons.md is stale: run `rnicsim reasons > docs/reasons.md`");
}
