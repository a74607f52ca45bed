/* What goes on the wire after a loss, read from the capture. */
#include "scenario/program.h"
#include "wire/opcode.h"

#define SYNDROME_SEQUENCE_NAK 0x60
#define SYNDROME_KIND_MASK    0xe0
#define SYNDROME_RNR          0x20

/* The timeout is 4.096 us x 2^4. */
#define CONNECTION "connections: [{name: q, from: a, to: b, mtu: 1024, timeout: 4}]\n"
#define TIMEOUT_NS 65536

static size_t count_syndromes(struct packets packets, uint8_t mask, uint8_t syndrome)
{
    size_t count = 0;

    for (size_t i = 0; i < packets.count; i++)
        count += packets.items[i].desc.opcode == IB_ACK && (packets.items[i].desc.syndrome & mask) == syndrome;
    return count;
}

static void check_go_back_n(const char *fault, const char *counter)
{
    struct outcome run = SIMULATE(test_format(CONNECTION "faults: [%s: {from: a, psn: 2}]\n"
                                                         "steps: [write: {size: 6KiB}]\n",
                                              fault),
                                  "--pcap", "out.pcap");
    struct packets requests = packets_from("out.pcap", 0), responses = packets_from("out.pcap", 1);

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, counter), 1);
    CHECK_EQ(number_at(run, "/hosts/a/counters/retransmitted_packets"), 4);
    CHECK_STR(psn_list(requests), "0 1 2 3 4 5 2 3 4 5");
    CHECK_STR(psn_list(responses), "2 5");
    REQUIRE(requests.count == 10 && responses.count == 2);
    CHECK_EQ(responses.items[0].desc.syndrome, SYNDROME_SEQUENCE_NAK);
    CHECK_EQ(responses.items[1].desc.msn, 1);
    CHECK_RANGE(requests.items[6].time_ns - responses.items[0].time_ns, 500, TIMEOUT_NS / 10.0);
}

TEST(recovery, a_gap_draws_one_sequence_nak_and_the_requester_goes_back)
{
    check_go_back_n("drop", "/hosts/a/drops/fault_drop");
}

TEST(recovery, a_corrupted_packet_counts_as_lost)
{
    check_go_back_n("corrupt", "/hosts/b/drops/bad_icrc");
}

TEST(recovery, the_timer_resends_a_lost_last_packet)
{
    struct outcome run =
        SIMULATE(CONNECTION "faults: [drop: {from: a, times: 2}]\nsteps: [send: {size: 10}]\n", "--pcap", "out.pcap");
    struct packets requests = packets_from("out.pcap", 0);

    CHECK_PASSED(run);
    CHECK_STR(psn_list(requests), "0 0 0");
    for (size_t i = 1; i < requests.count; i++)
        CHECK_RANGE(requests.items[i].time_ns - requests.items[i - 1].time_ns, TIMEOUT_NS - 1000, TIMEOUT_NS + 5000);
    CHECK_STR(psn_list(packets_from("out.pcap", 1)), "0");
}

TEST(recovery, a_lost_ack_makes_a_duplicate_that_is_not_delivered)
{
    struct outcome run = SIMULATE(CONNECTION "faults: [drop: {from: b, opcode: 0x11}]\nsteps: [send: {size: 10}]\n",
                                  "--pcap", "out.pcap");

    CHECK_PASSED(run);
    CHECK_STR(psn_list(packets_from("out.pcap", 0)), "0 0");
    CHECK_STR(psn_list(packets_from("out.pcap", 1)), "0 0");
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), 1);
}

TEST(recovery, a_read_is_asked_for_again_from_its_missing_response)
{
    struct outcome run =
        SIMULATE(CONNECTION "faults: [drop: {from: b, psn: 1}]\nsteps: [read: {size: 4KiB}]\n", "--pcap", "out.pcap");
    struct packets requests = packets_from("out.pcap", 0);

    CHECK_PASSED(run);
    CHECK_STR(psn_list(requests), "0 1");
    REQUIRE_EQ(requests.count, 2);
    CHECK_EQ(requests.items[1].desc.address, requests.items[0].desc.address + 1024);
    CHECK_EQ(requests.items[1].desc.dma_length, 3072);
    CHECK_EQ(number_at(run, "/hosts/a/counters/retransmitted_packets"), 1);
}

TEST(recovery, acks_that_fall_due_together_become_one)
{
    const char *yaml = CONNECTION "steps: [write: {size: 8, count: 64, depth: 64}]\n";

    CHECK_PASSED(SIMULATE(yaml, "--pcap", "held.pcap", "--set", "nic.receive.ack_holdoff=2us"));
    CHECK_PASSED(SIMULATE(yaml, "--pcap", "eager.pcap", "--set", "nic.receive.ack_holdoff=0"));

    struct packets held = packets_from("held.pcap", 1), eager = packets_from("eager.pcap", 1);

    /* Posts are 80 ns apart, so they span 5.1 us. */
    CHECK_RANGE(held.count, 2, 4);
    CHECK_RANGE(eager.count, 32, 64);
    REQUIRE(held.count > 0);
    CHECK_EQ(held.items[held.count - 1].desc.psn, 63);
    CHECK_EQ(held.items[held.count - 1].desc.msn, 64);
}

TEST(recovery, rnr_retries_run_out)
{
    struct outcome run = SIMULATE("connections: [{name: q, from: a, to: b, receives: manual, rnr_retry: 2}]\n"
                                  "steps: [send: {size: 8, count: 3, depth: 1, status: RNR_RETRY_EXC_ERR}]\n",
                                  "--pcap", "out.pcap");

    CHECK_PASSED(run);
    CHECK_EQ(count_syndromes(packets_from("out.pcap", 1), SYNDROME_KIND_MASK, SYNDROME_RNR), 3);
    CHECK_EQ(number_at(run, "/steps/0/completions/RNR_RETRY_EXC_ERR"), 1);
    CHECK_EQ(number_at(run, "/steps/0/completions/WR_FLUSH_ERR"), 2);
}
