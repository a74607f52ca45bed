/* What steps mean: order, depth, waits, receives, and the memory that they cost. */
#include "scenario/program.h"
#include "wire/opcode.h"

#define TWO_CONNECTIONS "connections: [{name: q, from: a, to: b}, {name: r, from: a, to: b}]\n"

TEST(steps, time_starts_with_the_first_post)
{
    struct outcome run = SIMULATE(ONE_CONNECTION "steps: [write: {size: 8}]\n", "--pcap", "out.pcap");
    struct packets sent = packets_from("out.pcap", 0);
    double latency = number_at(run, "/steps/0/latency_ns/min");

    CHECK_EQ(number_at(run, "/steps/0/start_ps"), 0);
    CHECK_RANGE(number_at(run, "/steps/0/end_ps"), 1000 * latency - 0.5, 1000 * latency + 0.5);
    CHECK_RANGE(number_at(run, "/sim_time_ps"), 1000 * latency, 1000 * (latency + 500));
    CHECK_RANGE(number_at(run, "/steps/0/gbps"), 64 / latency * 0.9999, 64 / latency * 1.0001);
    REQUIRE_EQ(sent.count, 1);
    CHECK_RANGE(sent.items[0].time_ns, 80, latency - 1000);
}

TEST(steps, latency_includes_the_post_and_the_poll)
{
    const char *yaml = ONE_CONNECTION "nic: {host: {post: 100ns, poll: 100ns}}\nsteps: [write: {size: 8}]\n";
    double base = number_at(SIMULATE(yaml), "/steps/0/latency_ns/min");

    CHECK_RANGE(number_at(SIMULATE(yaml, "--set", "nic.host.post=1100ns"), "/steps/0/latency_ns/min") - base, 996,
                1004);
    CHECK_RANGE(number_at(SIMULATE(yaml, "--set", "nic.host.poll=1100ns"), "/steps/0/latency_ns/min") - base, 999,
                1001);
}

TEST(steps, the_cpu_bounds_the_message_rate)
{
    struct outcome run = SIMULATE(ONE_CONNECTION "nic: {host: {post: 301ns, doorbell: 20ns, poll: 30ns}}\n"
                                                 "steps: [write: {size: 8, count: 10000, depth: 64}]\n");

    /* The post and the poll each ring a doorbell. The sum is no multiple of the 4 ns clock. */
    CHECK_RANGE(number_at(run, "/steps/0/end_ps") / 10000, 371000, 371500);
}

TEST(steps, one_connection_keeps_the_order_written)
{
    struct outcome run = SIMULATE(ONE_CONNECTION "steps:\n"
                                                 "- write: {size: 8, count: 3, depth: 1}\n"
                                                 "- send: {size: 8, count: 2}\n",
                                  "--pcap", "out.pcap");
    struct packets sent = packets_from("out.pcap", 0);

    CHECK_PASSED(run);
    REQUIRE_EQ(sent.count, 5);
    for (size_t i = 0; i < sent.count; i++)
        CHECK_EQ(sent.items[i].desc.opcode, i < 3 ? IB_WRITE_ONLY : IB_SEND_ONLY);
    /* Depth 1 costs a round trip for each WRITE, but the SENDs have a depth of their own. */
    CHECK_RANGE(sent.items[2].time_ns - sent.items[1].time_ns, 1000, 10000);
    CHECK(number_at(run, "/steps/1/start_ps") < number_at(run, "/steps/0/end_ps") - 1e6);
}

TEST(steps, connections_share_the_host_fairly)
{
    struct outcome run = SIMULATE(TWO_CONNECTIONS "steps:\n"
                                                  "- write: {conn: q, size: 64, count: 5000, depth: 64}\n"
                                                  "- write: {conn: r, size: 64, count: 5000, depth: 64}\n");

    CHECK_PASSED(run);
    CHECK_RANGE(number_at(run, "/steps/0/end_ps") / number_at(run, "/steps/1/end_ps"), 0.98, 1.02);
}

TEST(steps, waits_hold_later_steps_back)
{
    struct outcome run = SIMULATE(TWO_CONNECTIONS "steps:\n"
                                                  "- send: {conn: q, size: 1MiB}\n"
                                                  "- wait: 10001ns\n"
                                                  "- write: {conn: r, size: 8}\n"
                                                  "- wait: all\n"
                                                  "- read: {conn: r, size: 8}\n"
                                                  "- wait: 1s\n");

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/steps/1/op"), "wait");
    CHECK_RANGE(number_at(run, "/steps/2/start_ps"), 10001000, 10005000);
    CHECK_RANGE(number_at(run, "/steps/4/start_ps") - number_at(run, "/steps/0/end_ps"), 0, 1e6);
    CHECK_EQ(number_at(run, "/sim_time_ps"), number_at(run, "/steps/3/end_ps") + 1e12);
}

TEST(steps, unsignalled_requests_count_but_cost_no_poll)
{
    const char *yaml = ONE_CONNECTION "steps: [send: {size: 100, count: 1001, depth: 64, signal_every: 1}]\n"
                                      "hosts: {a: {nic: {host: {poll: 500ns}}}, b: {}}\n";
    struct outcome every = SIMULATE(yaml), few = SIMULATE(yaml, "--set", "steps.0.send.signal_every=32");

    CHECK_PASSED(few);
    CHECK_EQ(number_at(few, "/steps/0/completions/SUCCESS"), 1001);
    CHECK(number_at(few, "/sim_time_ps") < number_at(every, "/sim_time_ps") / 2);
}

TEST(steps, automatic_receives_never_run_out_behind_a_slow_receiver)
{
    struct outcome run = SIMULATE("hosts: {a: {}, b: {nic: {host: {post: 5us, poll: 5us}}}}\n"
                                  "connections: [{name: q, from: a, to: b, count: 3, rnr_retry: 0}]\n"
                                  "steps: [send: {size: 9, count: 300}, write: {size: 9, imm: 1, count: 300},\n"
                                  "        send: {size: 70000, count: 5}]\n");

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/hosts/b/counters/naks_sent"), 0);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), 3 * 605);
}

TEST(steps, a_short_receive_fails_at_both_ends)
{
    struct outcome run = SIMULATE("connections: [{name: q, from: a, to: b, receives: manual}]\n"
                                  "steps: [recv: {size: 100, count: 2, status: LOC_LEN_ERR},\n"
                                  "        send: {size: 101, status: REM_INV_REQ_ERR}]\n");

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/steps/0/completions/LOC_LEN_ERR"), 1);
    CHECK_EQ(number_at(run, "/steps/0/completions/WR_FLUSH_ERR"), 1);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), 0);
}

TEST(steps, more_receives_than_a_ring_holds)
{
    struct outcome run = SIMULATE("connections: [{name: q, from: a, to: b, receives: manual, rnr_retry: 0}]\n"
                                  "steps: [recv: {size: 8, count: 70000}, send: {size: 8, count: 70000}]\n");

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/steps/0/completions/SUCCESS"), 70000);
}

TEST(steps, memory_does_not_grow_with_the_count)
{
    const char *yaml = "connections: [{name: q, from: a, to: b, timeout: 4}]\n"
                       "faults: [loss: {rate: 0.1%}]\n"
                       "steps: [send: {size: 64, count: 20000}]\n";
    struct outcome brief = SIMULATE(yaml), lengthy = SIMULATE(yaml, "--set", "steps.0.send.count=400000");

    CHECK_PASSED(lengthy);
    CHECK_RANGE(lengthy.peak_memory_kib - brief.peak_memory_kib, -1024, 1024);
}

TEST(steps, huge_messages_wait_for_buffers_and_say_so)
{
    struct outcome run =
        SIMULATE(TWO_CONNECTIONS "payload: none\n"
                                 "steps: [write: {conn: q, size: 100MiB, count: 4, signal_every: 4},\n"
                                 "        read: {conn: r, size: 100MiB, count: 4, signal_every: 4}]\n");

    CHECK_PASSED(run);
    CHECK_CONTAINS(text_at(run, "/notes/0"), "below its depth");
    CHECK_RANGE(run.peak_memory_kib, 0, 64 * 1024);
}

TEST(steps, an_incast_keeps_each_senders_depth)
{
    struct outcome run = SIMULATE("hosts: 3\npayload: none\n"
                                  "connections: [{name: q, from: h1, to: h0}, {name: r, from: h2, to: h0}]\n"
                                  "steps: [write: {conn: q, size: 1MiB, count: 200, depth: 128},\n"
                                  "        write: {conn: r, size: 1MiB, count: 200, depth: 128}]\n",
                                  "--until", "20us");

    CHECK_EQ(number_at(run, "/steps/0/posted"), 128);
    CHECK_EQ(number_at(run, "/steps/1/posted"), 128);
}

TEST(steps, thousands_of_connections_are_cheap)
{
    struct outcome run = SIMULATE("connections: [{name: q, from: a, to: b, count: 3200}]\n"
                                  "steps: [send: {size: 64, count: 2}, read: {size: 64}]\n");

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/steps/0/completions/SUCCESS"), 6400);
    CHECK_RANGE(run.peak_memory_kib, 0, 1024 * 1024 / 10.0);
}
