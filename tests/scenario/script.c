/* The steps that inject and expect packets. Expected sequences follow chapter 9 of the InfiniBand specification. */
#include "base/util.h"
#include "scenario/program.h"

static const char *scenario(const char *connection, const char *steps)
{
    return test_format("connections: [{name: q, from: a, to: b, %s}]\nsteps: [%s]\n", connection, steps);
}

static struct outcome play(const char *connection, const char *steps)
{
    return SIMULATE(scenario(connection, steps));
}

#define WRITE_THEN_READ                                                                                                \
    "inject: {opcode: write_first, dma_length: 300, size: 256, payload: '01 02 03 04'},"                               \
    "inject: {opcode: write_last, size: 44, payload: [aB, '0xcd']},"                                                   \
    "expect_packet: {opcode: ack, relative_psn: 1, syndrome: ack, msn: 1},"                                            \
    "inject: {opcode: read_request, dma_length: 300},"                                                                 \
    "expect_packet: {opcode: read_response_first, psn: 1, size: 256, payload: '01020304'},"                            \
    "expect_packet: {opcode: read_response_last, psn: 2, size: 44, payload: abcd, msn: 2},"                            \
    "inject: {opcode: fetch_add, swap_or_add: 5}, expect_packet: {opcode: atomic_ack, psn: 3, original: 0},"           \
    "inject: {opcode: compare_swap, compare: 5, swap_or_add: 9}, expect_packet: {psn: 4, original: 5},"                \
    "inject: {opcode: fetch_add, psn: 3, swap_or_add: 5}, expect_packet: {psn: 3, original: 0},"                       \
    "expect_no_packet: {within: 20us}"

#define REQUESTER "scripted: a, mtu: 256, psn: 0xffffff"

TEST(script, a_scripted_requester_needs_no_address_key_or_psn_on_any_path)
{
    static const char *const settings[] = {
        "payload=move",         "connections.q.encapsulation=ipv6", "connections.q.encapsulation=roce_v1",
        "connections.q.vlan=5", "connections.q.transport=xrc",      "link.layer=infiniband",
        "hosts=[a, b, c]",
    };

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        struct outcome run = SIMULATE(scenario(REQUESTER, WRITE_THEN_READ), "--set", settings[i]);

        CHECK_MSG(run.status == 0, "%s:\n%s", settings[i], run.err);
    }
}

TEST(script, one_digest_with_rtl_and_every_cycle_even_when_it_fails)
{
    const char *const yamls[] = {
        scenario(REQUESTER, WRITE_THEN_READ),
        scenario("mtu: 256", "wait: 70us, write: {size: 1MiB}, expect_no_packet: {within: 1ms}")};

    for (int i = 0; i < 2; i++) {
        struct outcome run = SIMULATE(yamls[i]), slow = SIMULATE(yamls[i], "--every-cycle");

        CHECK_EQ(run.status, i);
        CHECK_STR(slow.out, run.out);
        CHECK_STR(text_at(SIMULATE(yamls[i], "--rtl"), "/digest"), text_at(run, "/digest"));
    }
}

TEST(script, a_scripted_responder_answers_reads_atomics_and_sends)
{
    struct outcome run =
        play("scripted: b, mtu: 256, min_rnr_timer: 1",
             "read: {size: 1024}, expect_packet: {opcode: read_request, psn: 0, dma_length: 1024},"
             "inject: {opcode: read_response_first}, inject: {opcode: read_response_middle, count: 2},"
             "inject: {opcode: read_response_last, size: 256},"
             "fetch_add: {add: 3}, expect_packet: {psn: 4, swap_or_add: 3}, inject: {opcode: atomic_ack, original: 77},"
             "send: {size: 5, imm: 7, solicited: true}, expect_packet: {imm: 7, pad: 3, solicited: true},"
             "inject: {opcode: ack, syndrome: rnr_nak}, expect_packet: {psn: 5, after: 10us, within: 14us},"
             "inject: {opcode: ack}, wait: all");

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/steps/3/packets"), 2);
    CHECK_EQ(number_at(run, "/steps/3/last_psn"), 2);
    CHECK_EQ(number_at(run, "/steps/5/last_value"), 77);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_completions"), 0);
    CHECK_EQ(number_at(run, "/hosts/b/counters/rx_packets"), 4);
}

TEST(script, a_scripted_responder_takes_more_sends_than_any_ring_holds)
{
    CHECK_PASSED(
        play("scripted: b, transport: uc", "send: {size: 8, count: 500}, expect_packet: {psn: 0, count: 500}"));
}

TEST(script, wrong_packets_are_refused_for_their_own_reasons)
{
    static const char *const cases[][2] = {
        {"opcode: send_only, bad_icrc: true", "bad_icrc"},
        {"opcode: send_only, pkey: 0x8001", "bad_pkey"},
        {"opcode: send_only, dest_qp: 0x42", "no_such_qp"},
        {"opcode: uc_send_only", "wrong_service"},
        {"opcode: send_only, psn: 9", "out_of_sequence"},
        {"opcode: 0x1f", "unknown_opcode"},
        {"opcode: send_only, size: 8192", "bad_length"},
        {"opcode: write_only, size: 8, address: 0", "key_out_of_bounds"},
        {"raw: '0200c0000202'", "truncated"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = play("scripted: a", test_format("inject: {%s}", cases[i][0]));

        CHECK_PASSED(run);
        CHECK_EQ(number_at(run, test_format("/hosts/b/drops/%s", cases[i][1])), 1);
    }

    struct outcome run = SIMULATE(scenario("scripted: a", "inject: {opcode: send_only, bad_icrc: true}"), "--set",
                                  "link.layer=infiniband");

    CHECK_EQ(number_at(run, "/hosts/b/drops/bad_icrc"), 1);
}

/* The injected packets take the PSNs of the real ones, which are acknowledged as duplicates and never placed. */
TEST(script, injected_messages_raise_no_false_alarm)
{
    struct outcome run = play("", "inject: {opcode: send_only, size: 99}, inject: {opcode: write_only_imm, size: 9},"
                                  "wait: all, write: {size: 8}, send: {size: 8, count: 100}, read: {size: 64}");

    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_bytes"), 99 + 9 + 99 * 8);
    run = play("transport: ud", "inject: {opcode: send_only, size: 10, count: 3}, send: {size: 8}");
    CHECK_PASSED(run);
    CHECK_EQ(number_at(run, "/hosts/b/counters/recv_bytes"), 4 * 40 + 3 * 10 + 8);
    /* An XRC sender has no receive queue to keep full. */
    CHECK_PASSED(play("transport: xrc", "inject: {from: b, opcode: send_only}"));
}

TEST(script, a_receive_that_an_injected_send_took_is_a_stall_and_no_hang)
{
    struct outcome run = play("receives: manual", "recv: {size: 8}, wait: 5us, inject: {opcode: send_only}, wait: all,"
                                                  "write: {size: 8}, send: {size: 8}");

    CHECK_STR(text_at(run, "/ending"), "stalled");
}

TEST(script, a_difference_names_the_field_and_shows_both_packets)
{
    const char *yaml =
        scenario("psn: 5", "send: {size: 8}, expect_packet: {opcode: send_only, psn: 6}, read: {size: 8}");
    struct outcome run = SIMULATE(yaml);

    CHECK_EQ(run.status, 1);
    CHECK_STR(text_at(run, "/ending"), "diverged");
    CHECK_STR(text_at(run, "/failures/0/kind"), "packet");
    CHECK_STR(text_at(run, "/failures/0/field"), "psn");
    CHECK_EQ(number_at(run, "/failures/0/expected/psn"), 6);
    CHECK_EQ(number_at(run, "/failures/0/actual/psn"), 5);
    CHECK_STR(text_at(run, "/failures/0/actual/ack_request"), "true");
    CHECK_EQ(number_at(run, "/steps/2/posted"), 0);
    CHECK_CONTAINS(SUMMARIZE(yaml).out, "steps[1] (expect_packet on q from a): psn is 0x000005, not 0x000006\n"
                                        "  expected  opcode RC SEND ONLY, psn 0x000006\n"
                                        "  actual    opcode RC SEND ONLY, psn 0x000005, size 8, ack_request true");
}

TEST(script, every_kind_of_difference_is_found)
{
    static const char *const cases[][2] = {
        {"expect_packet: {opcode: write_last}", "opcode is RC RDMA WRITE ONLY, not RC RDMA WRITE LAST"},
        {"expect_packet: {dma_length: 9}", "dma_length is 8, not 9"},
        {"expect_packet: {ack_request: false}", "ack_request is true, not false"},
        {"expect_packet: {hop_limit: 1}", "hop_limit is 64, not 1"},
        {"expect_packet: {icrc: 0}", "not 0x00000000"},
        {"expect_packet: {syndrome: ack}", "syndrome is absent, not ack"},
        {"expect_packet: {from: b, syndrome: rnr_nak}", "(ack), not rnr_nak"},
        {"expect_packet: {size: 8, payload: '00'}", "payload byte 0 is"},
        {"expect_packet: {after: 1ms}", "not after 1 ms"},
        {"expect_packet: {within: 100ns}", "no packet came within 100 ns"},
        {"expect_packet: {count: 2}", "packet 1: no packet came, nothing is in flight"},
        {"expect_packet: {skip: true, psn: 7}", "1 did not match"},
        {"expect_no_packet: {within: 1ms}", "none was to come within 1 ms"},
        {"wait: all, expect_no_packet: {within: 0}", "before the step began"},
        {"wait: all, expect_packet: {}, expect_packet: {from: b, within: 1ns}", "not within 1 ns"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = play("", test_format("write: {size: 8}, %s", cases[i][0]));

        CHECK_EQ(run.status, 1);
        CHECK_CONTAINS(text_at(run, "/failures/0/text"), cases[i][1]);
    }
}

TEST(script, a_backlog_is_bounded_and_skip_finds_its_way)
{
    const char *long_write = "write: {size: 5MiB}, wait: all, ";

    CHECK_CONTAINS(play("mtu: 256", test_format("%sexpect_packet: {}", long_write)).err, "more than 16384 packets");
    CHECK_PASSED(play("mtu: 256", test_format("%sexpect_packet: {opcode: write_last, skip: true}", long_write)));
    CHECK_PASSED(play("mtu: 256", "write: {size: 5MiB}, expect_packet: {psn: 0, count: 20480}"));
}

TEST(script, until_ends_a_step_that_waits)
{
    struct outcome run = SIMULATE(scenario("", "expect_no_packet: {within: 1s}"), "--until", "5us");

    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/ending"), "until");
    CHECK_STR(text_at(run, "/steps/0/finished"), "false");
}

TEST(script, mistakes_are_refused)
{
    static const char *const cases[][3] = {
        {"", "inject: {psn: 1}", "the key opcode is missing"},
        {"", "inject: {opcode: read_request}", "the key dma_length is missing"},
        {"", "inject: {opcode: ack, rkey: 1}", "RC ACKNOWLEDGE does not carry this field"},
        {"", "inject: {opcode: ack, syndrome: rnr_nack}", "did you mean rnr_nak?"},
        {"", "inject: {opcode: ack, psn: 1, relative_psn: 1}", "already has psn"},
        {"", "inject: {opcode: send_only, payload: abc}", "byte 1 is not two hex digits"},
        {"", "inject: {opcode: send_only, payload: abcd, size: 1}", "2 bytes are more than size"},
        {"", "inject: {raw: ''}", "there are no bytes"},
        {"", "inject: {raw: ab, psn: 1}", "raw is the whole frame"},
        {"", "inject: {opcode: ack, within: 1us}", "inject does not take this key"},
        {"", "expect_packet: {after: 2s}", "cannot come after this"},
        {"", "expect_no_packet: {}", "the key within is missing"},
        {"count: 2", "expect_packet: {}", "stands for 2 connections"},
        {"count: 2, scripted: a", "", "cannot be scripted"},
        {"scripted: a", "send: {size: 8}", "is scripted, and only injects"},
        {"scripted: a", "expect_packet: {from: a}", "is scripted, and only injects"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = play(cases[i][0], cases[i][1]);

        CHECK_EQ(run.status, 2);
        CHECK_CONTAINS(run.err, cases[i][2]);
    }
    CHECK_CONTAINS(SUMMARIZE(scenario("", "expect_packet: {}"), "--set", "connections.q.to=a").err, "loopback");
    CHECK_CONTAINS(SUMMARIZE(scenario("", "expect_packet: {icrc: 1}"), "--set", "payload=none").err, "have no bytes");
}
