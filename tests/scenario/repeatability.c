/* One scenario and seed give one run, however it is simulated; and the RTL is held to the model. */
#include <string.h>

#include "base/util.h"
#include "scenario/program.h"

static const char mixed[] = "connections:\n"
                            "- {name: q, from: a, to: b, mtu: 1024, psn: 0xfffff0, timeout: 2}\n"
                            "- {name: r, from: b, to: a, mtu: 256, timeout: 2, receives: manual, min_rnr_timer: 1}\n"
                            "faults: [loss: {rate: 2%}, corrupt: {conn: q, psn: 3}]\n"
                            "steps:\n"
                            "- write: {conn: q, size: 5001, count: 10, imm: 7}\n"
                            "- send: {conn: r, size: 700, count: 5, sges: 3}\n"
                            "- wait: 15us\n"
                            "- recv: {conn: r, size: 1KiB, count: 5}\n"
                            "- read: {conn: q, size: 3000, count: 10}\n"
                            "- wait: all\n"
                            "- send: {conn: q, size: 33, count: 50, inline: true}\n"
                            "- fetch_add: {conn: r, count: 5}\n";

static void check_same_file(const char *first, const char *second)
{
    size_t first_length, second_length;
    const char *a = test_read_file(test_temp_path(first), &first_length);
    const char *b = test_read_file(test_temp_path(second), &second_length);

    REQUIRE(first_length > 1000);
    REQUIRE_EQ(first_length, second_length);
    CHECK_MSG(memcmp(a, b, first_length) == 0, "%s and %s differ", first, second);
}

static void check_same_results(struct outcome run, struct outcome plain)
{
    CHECK_PASSED(run);
    CHECK_STR(text_at(run, "/sim_time_ps"), text_at(plain, "/sim_time_ps"));
    CHECK_STR(text_at(run, "/steps"), text_at(plain, "/steps"));
    CHECK_STR(text_at(run, "/hosts"), text_at(plain, "/hosts"));
}

TEST(repeatability, plain_rtl_and_every_cycle_give_one_digest)
{
    static const char *const settings[] = {"payload=verify", "payload=none", "hosts=[a, b, c]",
                                           "hosts={a: {nic: {clock: 400MHz}}, b: {}}"};

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        const char *set = test_format("--set=%s", settings[i]);
        struct outcome plain = SIMULATE(mixed, set);
        struct outcome others[] = {SIMULATE(mixed, set, "--rtl"), SIMULATE(mixed, set, "--every-cycle"),
                                   SIMULATE(mixed, set, "--rtl", "--every-cycle"),
                                   SIMULATE(mixed, set, "--pcap=out.pcap")};

        for (size_t j = 0; j < ARRAY_SIZE(others); j++) {
            check_same_results(others[j], plain);
            CHECK_STR(text_at(others[j], "/digest"), text_at(plain, "/digest"));
        }
        CHECK(!has_field(plain, "/rtl"));
        CHECK_EQ(number_at(others[0], "/rtl/frames"),
                 number_at(plain, "/hosts/a/counters/tx_packets") + number_at(plain, "/hosts/b/counters/tx_packets"));
    }
}

TEST(repeatability, two_runs_give_identical_files_and_another_seed_does_not)
{
    static const char *const formats[] = {"vcd", "fst"};

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        const char *one = test_format("1.%s", formats[i]), *two = test_format("2.%s", formats[i]);
        struct outcome first = SIMULATE(mixed, "--pcap", "1.pcap", "--waves", one);
        struct outcome second = SIMULATE(mixed, "--pcap", "2.pcap", "--waves", two);

        CHECK_PASSED(first);
        CHECK_STR(second.out, first.out);
        check_same_file("1.pcap", "2.pcap");
        check_same_file(one, two);
    }

    struct outcome plain = SIMULATE(mixed, "--pcap", "plain.pcap");

    check_same_file("plain.pcap", "1.pcap");
    CHECK(strcmp(text_at(SIMULATE(mixed, "--seed", "2"), "/digest"), text_at(plain, "/digest")) != 0);
}

TEST(repeatability, payload_modes_give_the_same_times)
{
    /* The slots outgrow the translation cache, so its misses show in the times. */
    const char *yaml = test_format("%s- write: {conn: q, size: 300000, count: 8, offset: 100}\n"
                                   "nic: {cache: {translations: 4}}\n",
                                   mixed);
    struct outcome verified = SIMULATE(yaml);

    check_same_results(SIMULATE(yaml, "--set", "payload=move"), verified);
    check_same_results(SIMULATE(yaml, "--set", "payload=none"), verified);
}

/* The plug-in has bit 8 of the PSN stuck at zero. */
TEST(lockstep, a_planted_fault_is_caught_and_the_command_repeats_it)
{
    const char *path = test_write_file("it's $a \"test\".yaml", "connections: [{name: q, from: a, to: b, mtu: 256}]\n"
                                                                "steps: [write: {size: 8}]\n");
    const char *rtl = test_format("--rtl=%s", test_build_path("tests/pkt_builder_fault.so"));
    struct test_run first = RUN(PROGRAM, "run", path, rtl, "--set", "steps=[write: {size: 100KiB}]");
    const char *report = strstr(first.out, "lockstep mismatch"), *rerun = strstr(first.out, "  rerun   ");

    CHECK_EQ(first.status, 1);
    REQUIRE(report && rerun);
    CHECK_CONTAINS(report, "after 256 matching frames");
    CHECK_CONTAINS(report, "BTH.psn");

    const char *command = rerun + strlen("  rerun   ");
    struct test_run second = RUN("sh", "-c", test_format("%.*s", (int)strcspn(command, "\n"), command));

    CHECK_EQ(second.status, 1);
    CHECK_CONTAINS(second.out, test_format("%.*s", (int)(rerun - report), report));
    CHECK(test_file_exists(test_temp_path("mismatch.fst")));
}

TEST(lockstep, the_mismatch_is_in_the_json)
{
    const char *yaml = "connections: [{name: q, from: a, to: b, psn: 0xff}]\nsteps: [write: {size: 8KiB}]\n";
    const char *rtl = test_format("--rtl=%s", test_build_path("tests/pkt_builder_fault.so"));
    struct outcome run = SIMULATE(yaml, rtl);

    CHECK_EQ(run.status, 1);
    CHECK_STR(text_at(run, "/verdict"), "fail");
    CHECK_EQ(number_at(run, "/rtl/mismatches"), 1);
    CHECK_EQ(number_at(run, "/rtl/mismatch/frames_matched"), 1);
    CHECK_EQ(number_at(run, "/rtl/mismatch/beat"), 0);
    CHECK_STR(text_at(run, "/rtl/mismatch/field"), "BTH.psn");
    CHECK_STR(text_at(run, "/rtl/mismatch/model"), "0x000100");
    CHECK_STR(text_at(run, "/rtl/mismatch/rtl"), "0x000000");
    CHECK_CONTAINS(text_at(run, "/rtl/mismatch/rerun"), "--until");
    CHECK_EQ(number_at(run, "/rtl/mismatch/time_ps"), 4000 * number_at(run, "/rtl/mismatch/cycle"));
    CHECK_PASSED(SIMULATE(yaml, rtl, "--until", test_format("%.0fps", number_at(run, "/rtl/mismatch/time_ps") - 1)));
}
