/* Good scenarios give the right values. */
#include "base/rng.h"
#include "rnicsim/verbs.h"
#include "scenario_load.h"

#include <math.h>

static const char every_key[] =
    "format: 1\n"
    "seed: 7\n"
    "hosts: [a, b, c]\n"
    "link: {rate: 25Gbps}\n"
    "payload: none\n"
    "connections:\n"
    "  - {name: loop, from: c, to: c}\n"
    "  - {name: q, from: b, to: a, count: 3, transport: rc, setup: direct, mtu: 1KiB, psn: 0xfffffe, reverse_psn: 5,\n"
    "     timeout: 10, retry_cnt: 3, rnr_retry: 2, min_rnr_timer: 1, read_depth: 4, receives: manual}\n"
    "faults:\n"
    "  - drop: {from: a, psn: 0}\n"
    "  - corrupt: {conn: q, opcode: 0x11, times: all}\n"
    "  - loss: {rate: 0.1%, opcode: RC RDMA WRITE ONLY WITH IMMEDIATE}\n"
    "steps:\n"
    "  - write: {conn: q, size: 200, count: 100, depth: 8, imm: 0, inline: true, sges: 3, offset: 5, signal_every: 4,\n"
    "            fence: yes, solicited: True, rkey: 0xbad, status: [rem_access_err, IBV_WC_WR_FLUSH_ERR]}\n"
    "  - send: {conn: q, from: a, size: 0}\n"
    "  - cmp_swap: {conn: loop, compare: 0xffffffffffffffff, swap: 9}\n"
    "  - recv: {conn: loop, size: 4KiB, count: 2}\n"
    "  - recv: {conn: q, at: b, size: 1}\n"
    "  - wait: all\n"
    "  - wait: 1.5us\n";

TEST(scenario_values, connections)
{
    struct scenario *s = load_good(every_key, NULL);

    REQUIRE(s);
    CHECK(s->seed == 7 && s->payload == SCENARIO_PAYLOAD_NONE && s->host_count == 3 && s->connection_count == 2);
    CHECK(s->link.bits_per_second == 25000000000 && s->link.delay == 500000);
    const struct scenario_connection *plain = &s->connections[0], *q = &s->connections[1];

    CHECK(plain->from == 2 && plain->to == 2 && plain->count == 1 && plain->mtu == 4096 && plain->psn == 0);
    CHECK(plain->timeout == 14 && plain->retry_cnt == 7 && plain->rnr_retry == 7 && plain->min_rnr_timer == 12);
    CHECK(plain->read_depth == 16 && plain->receives == SCENARIO_RECEIVES_AUTO);
    CHECK(q->from == 1 && q->to == 0 && q->count == 3 && q->mtu == 1024 && q->psn == 0xfffffe && q->reverse_psn == 5);
    CHECK(q->timeout == 10 && q->retry_cnt == 3 && q->rnr_retry == 2 && q->min_rnr_timer == 1);
    CHECK(q->read_depth == 4 && q->receives == SCENARIO_RECEIVES_MANUAL);
    scenario_destroy(s);
}

TEST(scenario_values, faults)
{
    struct scenario *s = load_good(every_key, NULL);

    REQUIRE(s);
    const struct scenario_fault *f = s->faults;

    CHECK(f[0].kind == SCENARIO_FAULT_DROP && f[0].from == 0 && f[0].psn == 0 && f[0].times == 1 && f[0].rate == 1);
    CHECK(f[0].conn == SCENARIO_UNSET && f[0].opcode == SCENARIO_UNSET);
    CHECK(f[1].kind == SCENARIO_FAULT_CORRUPT && f[1].conn == 1 && f[1].opcode == 0x11 && f[1].times == SCENARIO_ALL);
    CHECK(f[2].kind == SCENARIO_FAULT_LOSS && f[2].rate == 0.001 && f[2].opcode == 0x0b && f[2].times == SCENARIO_ALL);
    CHECK(f[2].position.line == 13 && f[2].position.column == 5);
    scenario_destroy(s);
}

TEST(scenario_values, steps)
{
    struct scenario *s = load_good(every_key, NULL);

    REQUIRE(s);
    const struct scenario_step *t = s->steps;

    CHECK(t[0].op == SCENARIO_OP_WRITE && t[0].conn == 1 && t[0].host == 1 && !t[0].at_to_end && t[0].size == 200);
    CHECK(t[0].count == 100 && t[0].depth == 8 && t[0].imm == 0 && t[0].sges == 3 && t[0].offset == 5);
    CHECK(t[0].signal_every == 4 && t[0].is_inline && t[0].fence && t[0].solicited && t[0].rkey == 0xbad);
    CHECK_EQ(t[0].statuses, BIT(RNICSIM_WC_REM_ACCESS_ERR) | BIT(RNICSIM_WC_WR_FLUSH_ERR));
    CHECK(t[1].op == SCENARIO_OP_SEND && t[1].host == 0 && t[1].at_to_end && t[1].count == 1 && t[1].depth == 16);
    CHECK(t[1].imm == SCENARIO_UNSET && t[1].rkey == SCENARIO_UNSET && t[1].statuses == BIT(RNICSIM_WC_SUCCESS));
    CHECK(t[2].compare == UINT64_MAX && t[2].swap == 9 && t[2].size == 8 && t[2].sges == 1 && !t[2].at_to_end);
    CHECK(t[3].op == SCENARIO_OP_RECV && t[3].host == 2 && t[3].at_to_end && t[3].depth == 2);
    CHECK(t[4].host == 1 && !t[4].at_to_end);
    CHECK(t[5].wait == SCENARIO_ALL && t[6].wait == 1500000);
    CHECK(t[1].position.line == 17 && t[1].position.column == 5 && t[1].position.width == 4);
    scenario_destroy(s);
}

TEST(scenario_values, expectations_take_the_unit_of_their_path)
{
    struct scenario *s = load_good("expect:\n"
                                   "  steps[0].latency_ns.max: {max: 5us}\n"
                                   "  steps.0.gbps: {min: 91.4Gbps, max: 98}\n"
                                   "  hosts.b.counters.recv_bytes: 4KiB\n"
                                   "  steps.1.last_value: 0xfffffffffffffffe\n"
                                   "  verdict: pass\n"
                                   "  digest: 0123456789012345\n"
                                   "  sim_time_ps: {min: 1ns}\n",
                                   NULL);

    REQUIRE(s);
    const struct scenario_expectation *e = s->expectations;

    CHECK_STR(e[0].path, "steps.0.latency_ns.max");
    CHECK(e[0].numeric && !e[0].text && e[0].min == -INFINITY && e[0].max == 5000);
    CHECK(e[1].min == 91.4 && e[1].max == 98);
    CHECK(e[2].min == 4096 && e[2].max == 4096);
    CHECK(e[3].min == UINT64_MAX - 1);
    CHECK(!e[4].numeric && strcmp(e[4].text, "pass") == 0);
    CHECK_STR(e[5].text, "0123456789012345");
    CHECK(e[6].min == 1000 && e[6].max == INFINITY);
    scenario_destroy(s);
}

static void check_small_write(struct loaded loaded)
{
    struct scenario *s = loaded.scenario;

    CHECK_STR(loaded.errors, "");
    REQUIRE(s);
    CHECK(s->step_count == 1 && s->steps[0].op == SCENARIO_OP_WRITE && s->steps[0].size == 4096);
    CHECK(s->steps[0].count == 10 && s->steps[0].depth == 16 && s->connections[0].to == 1);
    scenario_destroy(s);
}

TEST(scenario_values, one_scenario_in_many_spellings)
{
    static const char *const spellings[] = {
        "connections:\r\n- from: a\r\n  to: b\r\nsteps:\r\n- write:\r\n    size: 4096\r\n    count: 10\r\n",
        "\xef\xbb\xbf%YAML 1.1\n---\n" ONE_CONNECTION "steps: [write: {size: 4 KIB, count: 1e1}]\n...\n---\n",
        "Connections: [{From: a, TO: b, Transport: RC}]\nSTEPS: [Write: {Size: '0x1000', Count: 10, Signal-Every: 1}]",
        "{\"connections\":[{\"from\":\"a\",\"to\":\"b\"}],\n\t\"faults\":null,"
        "\"steps\":[{\"write\":{\"size\":\"4096\",\"count\":10.0,\"depth\":null,\"add\":null}}]}",
        ONE_CONNECTION "steps: !!python/tuple [write: {size: !!int 4096, count: 10, depth: ~}]",
        "x-a: &a {size: 4096, count: 1}\nx-b: &b {size: 1, depth: 16}\n" ONE_CONNECTION
        "steps: [write: {count: 10, <<: [*a, *b]}]",
        "x-n: &n 10\nx-step: &s {write: {size: 4096, count: *n}}\n" ONE_CONNECTION "steps: [*s]",
    };

    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
        check_small_write(load_path(test_write_file("s.yaml", spellings[i]), NULL));
}

static const char *write_utf16(const char *text, bool big_endian)
{
    char bytes[512] = {0};
    size_t length = strlen(text);

    bytes[big_endian] = '\xff';
    bytes[!big_endian] = '\xfe';
    for (size_t i = 0; i < length; i++)
        bytes[2 + 2 * i + big_endian] = text[i];
    return test_write_bytes("s.yaml", bytes, 2 + 2 * length);
}

TEST(scenario_values, utf16)
{
    check_small_write(load_path(write_utf16(ONE_CONNECTION "steps: [write: {size: 4096, count: 10}]", false), NULL));
    check_small_write(load_path(write_utf16(ONE_CONNECTION "steps: [write: {size: 4096, count: 10}]", true), NULL));
    CHECK_CONTAINS(error_of_path(write_utf16("\r\nseed: x\r\n", false), NULL), "    2 | seed: x\n      |       ^\n");
}

TEST(scenario_values, profiles_build_on_each_other)
{
    test_write_file("slow.yaml", "format: 1\nclock: 322.265625MHz\nlink: {rate: 25Gbps, delay: 1us}\n");
    struct scenario *s = load_good("nic: {profile: RoCE-100G, pcie: {generation: 3}}\n"
                                   "hosts:\n"
                                   "  plain:\n"
                                   "  narrow: {nic: {pcie: {lanes: 4}}}\n"
                                   "  own: {nic: slow.yaml}\n"
                                   "  changed: {nic: {profile: ./slow.yaml, host: {post: 0}}}\n",
                                   NULL);

    REQUIRE(s);
    const struct scenario_host *h = s->hosts;

    CHECK(h[0].profile->nic.pcie.generation == 3 && h[0].profile->nic.pcie.lanes == 16);
    CHECK(h[1].profile->nic.pcie.generation == 3 && h[1].profile->nic.pcie.lanes == 4);
    CHECK(h[2].profile->nic.pcie.generation == 4 && h[2].profile->nic.clock_period == 3103);
    CHECK(h[2].profile->host.post == 60000 && h[3].profile->host.post == 0 && h[3].profile->nic.clock_period == 3103);
    CHECK(s->link.bits_per_second == 25000000000 && s->link.delay == 1000000);
    scenario_destroy(s);
}

TEST(scenario_values, set_reaches_any_key)
{
    struct scenario *s =
        load_good("nic: roce-100g\nhosts: 3\nseed: 5\nconnections: [{name: q.1, from: h0, to: h2}]\n"
                  "steps: [&s {write: {size: 1}}, *s]\nexpect: {steps.0.gbps: {min: 1, max: 9}}\n",
                  SETS("link.rate=1Gbps", "LINK.rate = 10 Gb/s", "steps[1].write.size=2", "connections.q.1.mtu=256",
                       "connections.0.psn=9", "nic.pcie.lanes=8", "hosts.h1.nic.clock=1GHz", "faults.0.loss.rate=1%",
                       "seed=null", "expect.steps.0.gbps.min=2", "expect.steps.1.bytes={max: 3}"));

    REQUIRE(s);
    CHECK(s->link.bits_per_second == 10000000000 && s->seed == 1 && s->faults[0].rate == 0.01);
    CHECK(s->steps[0].size == 1 && s->steps[1].size == 2);
    CHECK(s->connections[0].mtu == 256 && s->connections[0].psn == 9);
    CHECK(s->hosts[0].profile->nic.pcie.lanes == 8 && s->hosts[0].profile->nic.clock_period == 4000);
    CHECK(s->hosts[1].profile->nic.pcie.lanes == 8 && s->hosts[1].profile->nic.clock_period == 1000);
    CHECK(s->expectation_count == 2 && s->expectations[0].min == 2 && s->expectations[0].max == 9);
    CHECK_STR(s->expectations[1].path, "steps.1.bytes");
    scenario_destroy(s);
}

TEST(scenario_values, a_large_generated_scenario)
{
    const char *path = test_temp_path("large.yaml");
    FILE *file = fopen(path, "w");

    REQUIRE(file);
    fputs("hosts: 4096\nconnections:\n", file);
    for (int i = 0; i < 32000; i++)
        fprintf(file, "- {name: c%d, from: h0, to: h%d}\n", i, 1 + i % 4095);
    fputs("steps:\n", file);
    for (int i = 0; i < 100000; i++)
        fprintf(file, "- write: {conn: c%d, size: %d}\n", i % 32000, i);
    fclose(file);
    struct scenario *s = load_path(path, NULL).scenario;

    REQUIRE(s);
    CHECK(s->steps[99999].conn == 3999 && s->steps[99999].size == 99999 && s->connections[31999].to == 3335);
    scenario_destroy(s);
}

/* Any byte may be changed, removed, or replaced by a piece from elsewhere: the answer is a scenario or one error. */
TEST(scenario_values, mutated_bytes_never_crash)
{
    static const char *const pieces[] = {"&a ",
                                         "*a",
                                         "<<: ",
                                         "{",
                                         "}",
                                         "[",
                                         "]",
                                         ": ",
                                         "\n",
                                         "- ",
                                         "null",
                                         "\"",
                                         "\xff",
                                         "? ",
                                         "\nnic: {pcie: {lanes: 1}}\n",
                                         "\nexpect: {a.bytes: {min: 1}}\n",
                                         "99999",
                                         "---\n"};
    static const char *const sets[] = {"seed=1", "steps.1.send.size=2", "hosts.a.nic.clock=1GHz",
                                       "connections.q.mtu=256"};
    struct rng rng = rng_stream(2, 0);
    unsigned accepted = 0;

    for (unsigned round = 0; round < 2000; round++) {
        char text[2 * sizeof(every_key)];
        size_t length = sizeof(every_key) - 1;

        memcpy(text, every_key, length);
        for (unsigned edit = 0; edit <= round % 3; edit++) {
            char byte = (char)rng_next(&rng);
            const char *piece = round % 2 ? pieces[rng_next(&rng) % ARRAY_SIZE(pieces)] : &byte;
            size_t added = round % 2 ? strlen(piece) : 1, removed = rng_next(&rng) % 4;
            size_t at = rng_next(&rng) % (length - removed);

            memmove(text + at + added, text + at + removed, length - at - removed);
            for (size_t i = 0; i < added; i++)
                text[at + i] = piece[i];
            length += added - removed;
        }
        struct loaded loaded =
            load_path(test_write_bytes("s.yaml", text, length), SETS(sets[round / 2 % ARRAY_SIZE(sets)]));

        CHECK_MSG(!loaded.scenario == (strstr(loaded.errors, ": error: ") != NULL), "round %u: %s", round,
                  loaded.errors);
        remove(test_temp_path("s.yaml")); /* overwriting it would make some file systems flush each time */
        accepted += loaded.scenario != NULL;
        scenario_destroy(loaded.scenario);
    }
    CHECK_RANGE(accepted, 1, 1000);
}
