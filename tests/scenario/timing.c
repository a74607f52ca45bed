/* Simulated times against sums worked by hand. */
#include "program.h"

static const char two_writes[] = ONE_CONNECTION "steps: [write: {size: 8}, wait: all, write: {size: 8}]\n";

#define CYCLE     4.0
#define PCIE_BYTE (8 / 227.4)

static double edge(double ns)
{
    const double whole_cycles = CYCLE * (double)(long)(ns / CYCLE);

    return whole_cycles < ns ? whole_cycles + CYCLE : ns;
}

/* The table of docs/timing.md, for any PCIe latency and cable. */
static double warm_write_latency(double pcie, double cable)
{
    const double read = 24 * PCIE_BYTE + pcie + 150 + pcie;
    double clock = edge(60 + 20 + 28 * PCIE_BYTE + pcie) + 3 * CYCLE;

    clock += read + (288 + 2 * 20) * PCIE_BYTE + (4 + 4) * CYCLE;
    clock = edge(clock + read + (8 + 20) * PCIE_BYTE) + (2 + 4 + 20) * CYCLE;
    clock = edge(clock + (82 + 24) * 0.08 + cable + (20 + 6) * CYCLE) + (1 + 3) * CYCLE + (1 + 4 + 20) * CYCLE;
    clock = edge(clock + (62 + 24) * 0.08 + cable + (20 + 6) * CYCLE) + (3 + 4) * CYCLE;
    return edge(clock + (32 + 24) * PCIE_BYTE + pcie) + CYCLE + 30 + 20;
}

TEST(timing, a_small_write_takes_the_sum_in_the_manual)
{
    const struct outcome outcome = SIMULATE(two_writes);
    const char *manual = test_read_file(test_source_path("docs/timing.md"), NULL);

    CHECK_EQ(warm_write_latency(200, 500), 3178);
    CHECK_EQ(number_at(outcome, "/steps/2/latency_ns/max"), 3178);
    CHECK_EQ(number_at(outcome, "/steps/0/latency_ns/max"), 3178 + 2 * 552);
    CHECK_CONTAINS(manual, "**3178**");
    CHECK_CONTAINS(manual, "**4282**");
}

TEST(timing, the_sum_holds_for_other_latencies)
{
    const struct outcome outcome =
        SIMULATE(two_writes, "--set", "nic.pcie.latency=333ns", "--set", "link.delay=7001ns");

    CHECK_EQ(number_at(outcome, "/steps/2/latency_ns/max"), warm_write_latency(333, 7001));
}

TEST(timing, a_narrow_pcie_link_bounds_the_stream)
{
    const char *stream = ONE_CONNECTION "payload: none\nsteps: [write: {size: 1MiB, count: 20}]\n";
    const struct outcome outcome = SIMULATE(stream, "--set", "nic.pcie.generation=3", "--set", "nic.pcie.lanes=8");

    /* pcie-bench's model gives 52.92 Gb/s for writes on this link, and the receiver writes every byte. */
    CHECK_RANGE(number_at(outcome, "/steps/0/gbps"), 52.92 * 0.98, 52.92);
}

TEST(timing, a_window_of_one_packet_sends_one_for_each_round_trip)
{
    const char *hundred_packets = ONE_CONNECTION "steps: [write: {size: 400KiB}]\n";
    const struct outcome outcome = SIMULATE(hundred_packets, "--set", "nic.send.window=1", "--set", "link.delay=1ms");

    CHECK_RANGE(number_at(outcome, "/steps/0/latency_ns/max"), 100 * 2e6, 100 * (2e6 + 4e3));
}
