/* Data arrives whole. The program itself checks every byte, and tests/unit/run_checker.c shows that it would notice. */
#include "base/util.h"
#include "scenario/program.h"
#include "wire/opcode.h"

static double packets_for(unsigned size, unsigned mtu)
{
    unsigned packets = size ? DIV_ROUND_UP(size, mtu) : 1;

    return packets;
}

TEST(transfer, every_length_round_each_mtu)
{
    for (unsigned mtu = 256; mtu <= 4096; mtu *= 2) {
        const char *yaml = test_format("connections: [{name: q, from: a, to: b, mtu: %u}]\nsteps:\n", mtu);
        double packets = 0, bytes = 0, messages = 0;

        for (unsigned size = 0; size <= 3 * mtu + 5; size += size % mtu == 5 ? mtu - 10 : 1) {
            yaml =
                test_format("%s- write: {size: %u}\n- send: {size: %u}\n- read: {size: %u}\n", yaml, size, size, size);
            packets += 2 * packets_for(size, mtu) + 1;
            bytes += size;
            messages++;
        }

        struct outcome run = SIMULATE(yaml);

        CHECK_PASSED(run);
        CHECK_EQ(number_at(run, "/hosts/a/counters/tx_packets"), packets);
        CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), messages);
        CHECK_EQ(number_at(run, "/hosts/b/counters/recv_bytes"), bytes);
    }
}

TEST(transfer, scatter_gather_lists_at_odd_offsets)
{
    static const unsigned sizes[] = {0, 1, 3, 255, 1025, 4096, 10001}, offsets[] = {0, 1, 4093};
    const char *yaml = "connections: [{name: q, from: a, to: b, mtu: 1024, receives: manual}]\nsteps:\n";

    for (unsigned sges = 1; sges <= 4; sges++) {
        for (size_t i = 0; i < ARRAY_SIZE(sizes) * ARRAY_SIZE(offsets); i++) {
            unsigned size = sizes[i / ARRAY_SIZE(offsets)], offset = offsets[i % ARRAY_SIZE(offsets)];
            const char *keys = test_format("{size: %u, sges: %u, offset: %u, count: 2}", size, sges, offset);

            yaml = test_format("%s- recv: {size: %u, sges: %u, offset: %u, count: 2}\n- send: %s\n- write: %s\n"
                               "- read: %s\n",
                               yaml, size + 7, 5 - sges, 4095 - offset, keys, keys, keys);
        }
    }

    struct outcome run = SIMULATE(yaml);

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), 2 * 4 * 7 * 3);
    CHECK_EQ(number_at(run, "/hosts/b/counters/naks_sent"), 0);
}

TEST(transfer, inline_data_of_every_length)
{
    const char *yaml = ONE_CONNECTION "steps:\n";

    for (unsigned size = 0; size <= 256; size++)
        yaml = test_format("%s- %s: {size: %u, inline: true, sges: %u}\n", yaml, size % 2 ? "send" : "write", size,
                           size % 3 + 1);

    struct outcome run = SIMULATE(yaml);

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_bytes"), 128 * 128);
}

TEST(transfer, immediates_ride_on_the_last_packet_and_use_a_receive)
{
    struct outcome run = SIMULATE("connections: [{name: q, from: a, to: b, mtu: 1024}]\n"
                                  "steps:\n"
                                  "- write: {size: 3000, imm: 0x01020304}\n"
                                  "- send: {size: 0, imm: 0xffffffff, solicited: true}\n"
                                  "- write: {size: 0, imm: 0}\n",
                                  "--pcap", "out.pcap");
    struct packets sent = packets_from("out.pcap", 0);

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), 3);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_bytes"), 3000);
    REQUIRE_EQ(sent.count, 5);
    CHECK_EQ(sent.items[2].desc.opcode, IB_WRITE_LAST_IMM);
    CHECK_EQ(sent.items[2].desc.immediate, 0x01020304);
    CHECK_EQ(sent.items[3].desc.opcode, IB_SEND_ONLY_IMM);
    CHECK(sent.items[3].desc.solicited);
    CHECK_EQ(sent.items[4].desc.opcode, IB_WRITE_ONLY_IMM);
}

TEST(transfer, psns_wrap_even_with_a_loss_at_the_wrap)
{
    const char *yaml = "connections: [{name: q, from: a, to: b, mtu: 256, psn: 0xfffffe, timeout: 4}]\n"
                       "steps: [write: {size: 1024}, read: {size: 1024}, send: {size: 1}]\n";

    CHECK_PASSED(SIMULATE(yaml, "--pcap", "out.pcap"));
    CHECK_STR(psn_list(packets_from("out.pcap", 0)), "16777214 16777215 0 1 2 6");

    struct outcome lossy = SIMULATE(yaml, "--set", "faults=[drop: {psn: 0xffffff}, drop: {from: b, psn: 3}]");

    CHECK_EQ(lossy.status, 0);
    CHECK_RANGE(number_at(lossy, "/hosts/a/counters/retransmitted_packets"), 4, 20);
}

TEST(transfer, atomics_work_on_one_word_in_every_payload_mode)
{
    static const char *const modes[] = {"payload=verify", "payload=move", "payload=none"};

    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        struct outcome run = SIMULATE(ONE_CONNECTION "steps:\n"
                                                     "- fetch_add: {add: 5, count: 40}\n"
                                                     "- cmp_swap: {compare: 1, swap: 2}\n"
                                                     "- cmp_swap: {compare: 200, swap: 0xffffffffffffffff, offset: 8}\n"
                                                     "- fetch_add: {add: 1}\n",
                                      "--set", modes[i]);

        CHECK_PASSED(run);
        CHECK_EQ(number_at(run, "/steps/0/last_value"), 195);
        CHECK_EQ(number_at(run, "/steps/1/last_value"), 200);
        CHECK_EQ(number_at(run, "/steps/2/last_value"), 200);
        CHECK_STR(text_at(run, "/steps/3/last_value"), "18446744073709551615");
    }
}

TEST(transfer, one_percent_loss_over_200_seeds)
{
    const char *yaml = "connections: [{name: q, from: a, to: b, mtu: 1024, psn: 0xffff00}]\n"
                       "faults: [loss: {rate: 1%}]\n"
                       "steps:\n"
                       "- send: {size: 5000, count: 10}\n"
                       "- read: {size: 9000, count: 10}\n"
                       "- write: {size: 7000, count: 10, imm: 1}\n"
                       "- read: {size: 100, count: 10}\n"
                       "- send: {size: 100, count: 10}\n"
                       "- fetch_add: {count: 10}\n"
                       "- write: {size: 3000, count: 10, from: b}\n";
    double lost = 0, sent = 0;

    for (unsigned seed = 1; seed <= 200 && !test_failed(); seed++) {
        struct outcome run = SIMULATE(yaml, "--seed", test_format("%u", seed));

        CHECK_MSG(run.status == 0, "seed %u: %s", seed, run.err);
        for (unsigned step = 0; step < 7; step++)
            CHECK_EQ(number_at(run, test_format("/steps/%u/completions/SUCCESS", step)), 10);
        CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), 30);
        sent += number_at(run, "/hosts/a/counters/tx_packets");
        lost += number_at(run, "/hosts/a/counters/tx_packets") - number_at(run, "/hosts/b/counters/rx_packets");
    }
    CHECK_RANGE(lost / sent, 0.008, 0.012);
}

TEST(transfer, a_write_stream_fills_the_link)
{
    struct outcome run = SIMULATE(ONE_CONNECTION "steps: [write: {size: 1MiB, count: 32}]\n");

    CHECK_PASSED(run);
    CHECK_RANGE(number_at(run, "/steps/0/gbps"), 97, 98.04);
}

TEST(transfer, a_write_may_complete_before_a_slow_responder_has_placed_it)
{
    CHECK_PASSED(SIMULATE("hosts: {a: {}, b: {nic: {pcie: {generation: 1, lanes: 1, latency: 5us}}}}\n" ONE_CONNECTION
                          "steps: [write: {size: 20000, count: 8, depth: 2}, send: {size: 100, count: 100}]\n"));
}
