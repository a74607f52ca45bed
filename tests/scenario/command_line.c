/* Usage, exit statuses, streams and files. */
#include <glob.h>
#include <signal.h>
#include <string.h>

#include "base/util.h"
#include "scenario/program.h"

#define SMALL   ONE_CONNECTION "steps: [write: {size: 8}]\n"
#define ENDLESS ONE_CONNECTION "steps: [write: {size: 8, count: 1000000000}]\n"

static struct test_run in_shell(const char *script)
{
    return RUN("sh", "-c", script, PROGRAM);
}

TEST(command_line, help_version_and_keys)
{
    CHECK_CONTAINS(RUN(PROGRAM, "--help").out, "run SCENARIO");
    CHECK_CONTAINS(RUN(PROGRAM, "run", "--help").out, "--rtl[=PLUGIN]");
    CHECK_CONTAINS(RUN(PROGRAM, "--version").out, "rnicsim ");
    CHECK_STR(RUN(PROGRAM, "keys").out, test_read_file(test_source_path("docs/keys.md"), NULL));
    CHECK_EQ(RUN(PROGRAM, "run", "--help").status, 0);
    CHECK_EQ(RUN(PROGRAM).status, 2);
    CHECK_EQ(RUN(PROGRAM, "run").status, 2);
    CHECK_CONTAINS(RUN(PROGRAM, "rnu").err, "did you mean run?");
}

TEST(command_line, bad_options_are_status_2)
{
    static const char *const cases[][2] = {
        {"--jsn", "did you mean --json?"},
        {"--seed=x", "--seed: 'x'"},
        {"--seed=-1", "--seed: '-1'"},
        {"--until=5", "--until: '5'"},
        {"--pcap", "needs a value"},
        {"--every-cycle=1", "takes no value"},
        {"--waves=out.txt", ".fst or .vcd"},
        {"other.yaml", "takes one"},
        {"--set=link.rat=1", "rate"},
        {"--pcap=./scenario.yaml", "overwrite the scenario"},
        {"--pcap=/dev/stdout", "standard output"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = SUMMARIZE(SMALL, cases[i][0]);

        CHECK_EQ(run.status, 2);
        CHECK_CONTAINS(run.err, cases[i][1]);
        CHECK_STR(run.out, "");
    }
    CHECK_EQ(SUMMARIZE(SMALL, "--pcap=same.vcd", "--waves=./same.vcd").status, 2);
    CHECK_EQ(RUN(PROGRAM, "run", "missing.yaml").status, 2);
}

TEST(command_line, bad_scenarios_get_their_place_and_status_2)
{
    const char *bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
    char nested[10001] = "";

    for (int i = 1; i < 30; i++)
        bomb = test_format("%sa%d: &a%d [*a%d, *a%d, *a%d, *a%d]\n", bomb, i, i, i - 1, i - 1, i - 1, i - 1);
    memset(nested, '[', sizeof nested - 1);

    const char *const cases[][2] = {
        {ONE_CONNECTION "stepz: []\n", "scenario.yaml:2:1: error"},
        {"seed: 1\nseed: 2\n", "scenario.yaml:2:1: error"},
        {"seed: [1]\n", "scenario.yaml:1:7: error"},
        {"connections: [{from: a, to: b, mtu: 1500}]\n", "scenario.yaml:1:37: error"},
        {ONE_CONNECTION "steps: [write: {conn: z, size: 1}]\n", "scenario.yaml:2:23: error"},
        {"hosts: 4000000000\n", "scenario.yaml:1:8: error"},
        {bomb, "error"},
        {test_format("steps: %s", nested), "error"},
        {"connections: [{from: a, to: b, count: 1000}]\nsteps: [send: {size: 1GiB}]\n", "need more than 64 GiB"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome run = SUMMARIZE(cases[i][0]);

        CHECK_EQ(run.status, 2);
        CHECK_CONTAINS(run.err, cases[i][1]);
    }
}

TEST(command_line, a_failing_environment_is_status_3)
{
    CHECK_EQ(SUMMARIZE(ENDLESS, "--pcap=no/such/folder.pcap").status, 3);
    CHECK_EQ(SUMMARIZE(ENDLESS, "--waves=no/such/folder.vcd").status, 3);
    CHECK_EQ(SUMMARIZE(ENDLESS, "--rtl=missing.so").status, 3);
    CHECK_EQ(SUMMARIZE(ENDLESS, "--pcap=/dev/full").status, 3);
    test_write_file("small.yaml", SMALL);
    CHECK_EQ(in_shell("exec \"$0\" run small.yaml >/dev/full").status, 3);
    CHECK_EQ(in_shell("exec \"$0\" keys >/dev/full").status, 3);
}

TEST(command_line, a_failed_write_leaves_the_older_file_and_nothing_else)
{
    test_write_file("endless.yaml", ENDLESS);
    test_write_file("out.pcap", "older");

    struct test_run run = in_shell("ulimit -f 64; exec \"$0\" run endless.yaml --pcap out.pcap");

    CHECK_EQ(run.status, 3);
    CHECK_CONTAINS(run.err, "out.pcap");
    CHECK_STR(test_read_file(test_temp_path("out.pcap"), NULL), "older");
    CHECK_STR(in_shell("ls -A | grep pcap").out, "out.pcap\n");
}

TEST(command_line, an_interrupt_ends_with_what_there_is)
{
    test_write_file("endless.yaml", ENDLESS);

    /* The signal is sent once the capture, under its working name, has grown. */
    struct test_run run =
        in_shell("(until [ -n \"$(find . -name '*pcap*' -size +16)\" ]; do sleep 0.01; done; "
                 "kill -INT $$) & exec env --default-signal=INT \"$0\" run endless.yaml --pcap out.pcap");

    CHECK_EQ(run.status, 128 + SIGINT);
    CHECK_CONTAINS(run.out, "unfinished");
    CHECK_CONTAINS(run.out, "interrupted: stopped at");
    CHECK(packets_from("out.pcap", 0).count > 10);
}

TEST(command_line, results_and_speed_have_their_own_streams)
{
    struct outcome run = SIMULATE(SMALL, "--seed", "0xffffffffffffffff");

    CHECK_EQ(number_at(run, "/format"), 1);
    CHECK_STR(text_at(run, "/verdict"), "pass");
    CHECK_STR(text_at(run, "/seed"), "18446744073709551615");
    CHECK_EQ(strlen(text_at(run, "/digest")), 16);
    CHECK_CONTAINS(run.err, "packets/s");
    CHECK(!strchr(run.err, '\r'));
}

TEST(command_line, finds_its_files_through_a_link_and_reads_standard_input)
{
    test_write_file("small.yaml", SMALL);
    CHECK_EQ(in_shell("ln -s \"$0\" linked && ./linked run - --rtl <small.yaml").status, 0);
}

TEST(examples, all_pass_and_expect_something)
{
    glob_t found;

    REQUIRE_EQ(glob(test_source_path("configs/examples/*.yaml"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct test_run run = RUN(PROGRAM, "run", found.gl_pathv[i]);

        CHECK_MSG(run.status == 0 && !strstr(run.out, "note:"), "%s:\n%s%s", found.gl_pathv[i], run.out, run.err);
        CHECK_CONTAINS(test_read_file(found.gl_pathv[i], NULL), "\nexpect:\n");
    }
    globfree(&found);
}
