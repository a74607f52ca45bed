/* When queues fill up, every source of packets still gets its turn, and skipping cycles still changes nothing. */
#include "program.h"

TEST(back_pressure, short_frames_do_not_keep_a_long_one_out_of_the_mac)
{
    const struct outcome outcome = SIMULATE("link: {rate: 10Gbps}\n"
                                            "connections: [{name: q, from: a, to: b}, {name: r, from: b, to: a}]\n"
                                            "steps: [write: {conn: q, size: 256, count: 5000, depth: 256},\n"
                                            "        wait: 100us, read: {conn: r, size: 4096}]\n");

    CHECK_PASSED(outcome);
    /* The response waits for one MAC buffer, 12 KiB, and takes 3.3 us itself; the stream goes on for 1.3 ms. */
    CHECK_RANGE(number_at(outcome, "/steps/2/latency_ns/max"), 3300, 25000);
}

static const char slow_receiver[] = "hosts: {a: {}, b: {nic: {pcie: {generation: 3, lanes: 8}}}}\n"
                                    "connections: [{name: q, from: a, to: b, timeout: 4}]\n"
                                    "steps: [write: {size: 16KiB, count: 300}]\n";

TEST(back_pressure, a_receive_backlog_does_not_hold_acks_back)
{
    const struct outcome outcome = SIMULATE(slow_receiver);

    CHECK_PASSED(outcome);
    CHECK_EQ(number_at(outcome, "/hosts/a/counters/retransmitted_packets"), 0);
    CHECK_EQ(number_at(outcome, "/hosts/b/counters/tx_packets"), 300);
}

TEST(back_pressure, a_run_cut_short_under_backlog_counts_the_same_in_every_cycle_mode)
{
    CHECK_STR(SIMULATE(slow_receiver, "--until", "20us").out,
              SIMULATE(slow_receiver, "--until", "20us", "--every-cycle").out);
}

TEST(back_pressure, frames_held_back_in_the_instant_in_which_another_is_due_give_one_digest)
{
    const char *scenario =
        "seed: 13472\n"
        "nic: {clock: 800MHz, pcie: {lanes: 8}, send: {fetch_bytes: 128}}\n"
        "link: {delay: 0}\n"
        "connections: [{name: q, from: a, to: b, count: 10, mtu: 256, encapsulation: ipv6, timeout: 7}]\n"
        "faults: [reorder: {behind: 5, at_most: 227ns, probability: 50%, end: 11us}]\n"
        "steps: [read: {size: 565, count: 20, depth: 64}, write: {from: b, size: 195, count: 3},\n"
        "        write: {from: b, size: 513, sges: 3, offset: 2485}, read: {from: b, size: 511, count: 20, depth: "
        "5}]\n";

    CHECK_STR(text_at(SIMULATE(scenario), "/digest"), text_at(SIMULATE(scenario, "--every-cycle"), "/digest"));
}

TEST(back_pressure, a_thrashing_context_cache_gives_one_digest)
{
    const char *scenario = "nic: {cache: {contexts: 16, misses_in_flight: 3, translations: 1}, pcie: {tags: 2}}\n"
                           "connections: [{name: q, from: a, to: b, count: 24, mtu: 256, timeout: 4}]\n"
                           "faults: [loss: {rate: 2%}]\n"
                           "steps: [send: {size: 700, count: 6}, read: {size: 900, count: 3, from: b},\n"
                           "        write: {size: 9, count: 6, imm: 1}]\n";
    const struct outcome skipping = SIMULATE(scenario);

    CHECK_PASSED(skipping);
    CHECK_STR(text_at(skipping, "/digest"), text_at(SIMULATE(scenario, "--every-cycle"), "/digest"));
}
