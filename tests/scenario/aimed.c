/* Each kind of wire fault, and each key that aims one. */
#include "base/util.h"
#include "scenario/program.h"

/* Four packets, with the PSNs 0xfffffe, 0xffffff, 0 and 1. The timeout is 65.5 us. */
#define WRAPPING    "connections: [{name: q, from: a, to: b, mtu: 1024, psn: 0xfffffe, timeout: 4}]\n"
#define ONE_WRITE   "steps: [write: {size: 4096}]\n"
#define FIRST_ROUND "16777214 16777215 0 1"

static struct outcome write_with(const char *faults)
{
    struct outcome run = SIMULATE(test_format(WRAPPING ONE_WRITE "faults: [%s]\n", faults), "--pcap", "run.pcap");

    CHECK_PASSED(run);
    return run;
}

static const char *sent_by_a(void)
{
    return psn_list(packets_from("run.pcap", 0));
}

TEST(aimed, a_relative_psn_counts_across_the_wrap_and_in_responses)
{
    write_with("drop: {from: a, relative_psn: 2}");
    CHECK_STR(sent_by_a(), FIRST_ROUND " 0 1");

    struct outcome run = write_with("drop: {from: b, relative_psn: 3}");

    CHECK_EQ(number_at(run, "/hosts/b/drops/fault_drop"), 1);
    CHECK_STR(sent_by_a(), FIRST_ROUND " " FIRST_ROUND);
}

TEST(aimed, round_and_nth_pick_a_copy)
{
    struct outcome run = write_with("drop: {from: a, nth: 2}, drop: {from: a, psn: 0, round: 2}");

    CHECK_STR(sent_by_a(), FIRST_ROUND " 16777215 0 1 0 1");
    CHECK_STR(text_at(run, "/faults/1/kind"), "drop");
    CHECK_EQ(number_at(run, "/faults/1/fired"), 1);
    CHECK_CONTAINS(text_at(write_with("drop: {nth: 9}"), "/notes/0"), "nth is 9, and fewer packets matched");
}

TEST(aimed, a_duplicate_arrives_when_asked_and_is_not_executed)
{
    struct outcome run = write_with("duplicate: {from: a, psn: 0, after_delay: 30us}");

    CHECK_STR(sent_by_a(), FIRST_ROUND);
    CHECK_EQ(number_at(run, "/hosts/b/drops/duplicate"), 1);
    CHECK_RANGE(number_at(run, "/sim_time_ps"), 30e6, 36e6);
}

TEST(aimed, a_delay_adds_its_time)
{
    double clean = number_at(write_with(""), "/steps/0/latency_ns/min");

    CHECK_RANGE(number_at(write_with("delay: {from: b, by: 20us}"), "/steps/0/latency_ns/min") - clean, 19990, 20010);
}

TEST(aimed, a_reordered_frame_waits_for_later_ones_or_for_its_time)
{
    double clean = number_at(write_with(""), "/steps/0/latency_ns/min");

    CHECK_EQ(number_at(write_with("reorder: {from: a, behind: 2}"), "/hosts/b/drops/out_of_sequence"), 3);

    struct outcome run = write_with("reorder: {from: a, psn: 1, at_most: 9us}");

    /* Coming alone, it no longer queues behind the others for the bus. */
    CHECK_RANGE(number_at(run, "/steps/0/latency_ns/min") - clean, 8000, 9010);
    CHECK_STR(sent_by_a(), FIRST_ROUND);
}

TEST(aimed, an_ecn_mark_costs_no_packet)
{
    struct outcome run = write_with("ecn: {from: a, times: all}");

    CHECK_EQ(number_at(run, "/faults/0/fired"), 4);
    CHECK_EQ(number_at(run, "/hosts/b/counters/dropped_packets"), 0);
}

/* Rounds begin at about 2, 68, 134 and 200 us. */
TEST(aimed, windows_count_from_time_0)
{
    CHECK_EQ(number_at(write_with("link_down: {host: b, end: 100us}"), "/hosts/a/drops/link_down"), 8);
    CHECK_EQ(number_at(write_with("link_down: {host: a, start: 50us}"), "/faults/0/fired"), 0);

    struct outcome run = write_with("drop: {start: 50us, end: 150us, times: all}, drop: {from: b}");

    CHECK_EQ(number_at(run, "/faults/0/fired"), 8);
}

TEST(aimed, a_port_is_told_from_the_other)
{
    struct outcome run = SIMULATE("link: {ports: 2}\nconnections: [{from: a, to: b, port: 2}]\n" ONE_WRITE
                                  "faults: [ecn: {port: 1}, ecn: {port: 2}, link_down: {host: a, port: 1}]\n");

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/faults/0/fired") + number_at(run, "/faults/2/fired"), 0);
    CHECK_EQ(number_at(run, "/faults/1/fired"), 1);
}

static struct outcome datagrams_with(const char *fault)
{
    return SIMULATE(test_format("connections: [{from: a, to: b, transport: uc, mtu: 256}]\n"
                                "faults: [%s]\nsteps: [write: {size: 512, count: 10000}]\n",
                                fault));
}

/* Of 20,000 packets. The bounds are five standard deviations. */
TEST(aimed, probability_hits_its_share_without_a_limit)
{
    CHECK_RANGE(number_at(datagrams_with("ecn: {probability: 10%}"), "/faults/0/fired"), 1780, 2220);
    CHECK_EQ(number_at(datagrams_with("ecn: {probability: 10%, times: 3}"), "/faults/0/fired"), 3);
    CHECK_EQ(number_at(datagrams_with("ecn: {probability: 0}"), "/faults/0/fired"), 0);
    CHECK_EQ(number_at(datagrams_with("ecn: {probability: 1, opcode: write_last}"), "/faults/0/fired"), 10000);
}

/* A Last packet is refused if its First alone was lost: after half of all runs, and 2000 losses make 200 runs. */
TEST(aimed, bursts_lose_the_same_share_in_fewer_runs)
{
    struct outcome run = datagrams_with("loss: {rate: 10%, burst: 10}");

    CHECK_RANGE(number_at(run, "/hosts/a/drops/fault_burst_loss"), 1100, 2900);
    CHECK_RANGE(number_at(run, "/hosts/b/counters/dropped_packets"), 50, 150);
}

TEST(aimed, every_kind_gives_one_digest_with_rtl_and_every_cycle)
{
    const char *yaml =
        "connections: [{from: a, to: b, mtu: 256, timeout: 2}]\n"
        "faults: [drop: {nth: 3}, corrupt: {nth: 9}, duplicate: {probability: 3%, after_delay: 333ns},\n"
        "  delay: {by: 1234ns, probability: 2%}, reorder: {probability: 2%, behind: 2, at_most: 3us},\n"
        "  ecn: {probability: 5%}, loss: {rate: 1%}, loss: {rate: 2%, burst: 2.5},\n"
        "  link_down: {host: a, start: 5us, end: 9us}]\n"
        "steps: [write: {size: 2KiB, count: 20}, read: {size: 1KiB, count: 10}, send: {size: 9, count: 9}]\n";
    struct outcome run = SIMULATE(yaml);

    CHECK_PASSED(run);
    for (unsigned i = 0; i < 9; i++)
        CHECK_MSG(number_at(run, test_format("/faults/%u/fired", i)) > 0, "faults[%u] did not fire", i);
    CHECK_STR(text_at(SIMULATE(yaml, "--rtl"), "/digest"), text_at(run, "/digest"));
    CHECK_STR(text_at(SIMULATE(yaml, "--every-cycle"), "/digest"), text_at(run, "/digest"));
}

TEST(aimed, firings_are_in_the_summary_and_can_be_expected)
{
    const char *yaml = WRAPPING ONE_WRITE "faults: [ecn: {times: 3}, delay: {dma: cqe, by: 1us}]\n";

    CHECK_CONTAINS(SUMMARIZE(yaml).out, "fault 0 (ecn): fired 3 times\nfault 1 (delay): fired 1 time\n");
    CHECK_PASSED(SUMMARIZE(yaml, "--set", "expect.faults.0.fired=3"));
    CHECK_EQ(SUMMARIZE(yaml, "--set", "expect.faults.0.fired=2").status, 1);
    CHECK_CONTAINS(SUMMARIZE(yaml, "--set", "expect.faults.2.fired=2").err, "the scenario has 2");
}

TEST(aimed, mistakes_are_refused)
{
    static const char *const cases[][2] = {
        {"drop: {relative_psn: 1}", "a relative PSN needs a connection"},
        {"drop: {start: 2us, end: 2us}", "the end must come after the start"},
        {"drop: {port: 2}", "no cable is in port 2"},
        {"drop: {round: 0}", "out of range"},
        {"drop: {probability: 101%}", "probability"},
        {"drop: {burst: 2}", "only loss takes it"},
        {"drop: {conn: g}", "a group's packets do not name a connection"},
        {"loss: {rate: 1%, burst: 0.5}", "a mean length from 1"},
        {"loss: {rate: 90%, burst: 2}", "bursts so short"},
        {"delay: {from: a}", "the key by is missing"},
        {"delay: {by: 1us, dma: any, psn: 1}", "a delay on the host's side does not take this key"},
        {"delay: {by: 1us, at: a}", "does not say what it hits"},
        {"link_down: {start: 1us}", "the key host is missing"},
        {"link_down: {host: a, psn: 1}", "link_down does not take this key"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = SUMMARIZE(test_format(
            "connections: [{name: q, from: a, to: b}, {name: g, from: a, to: [b], transport: ud}]\nfaults: [%s]\n",
            cases[i][0]));

        CHECK_EQ(run.status, 2);
        CHECK_CONTAINS(run.err, "scenario.yaml:2:");
        CHECK_CONTAINS(run.err, cases[i][1]);
    }
}
