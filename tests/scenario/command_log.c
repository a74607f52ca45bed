#include <string.h>

#include "hostif/qed/firmware_file.h"
#include "program.h"

#define LIFE_OF_A_CQ(name) "  - create_cq: {name: " name ", entries: 100}\n  - destroy: {cq: " name "}\n"

static const char *log_of(const char *scenario)
{
    const struct outcome outcome = SUMMARIZE(scenario, "--commands", "commands.log");

    CHECK_PASSED(outcome);
    return test_read_file(test_temp_path("commands.log"), NULL);
}

TEST(command_log, shows_the_toggle_of_each_life_of_an_icid)
{
    const char *log = log_of("steps:\n" LIFE_OF_A_CQ("c") LIFE_OF_A_CQ("d") LIFE_OF_A_CQ("e"));

    CHECK(strncmp(log, "# rnicsim commands 1:", 21) == 0);
    CHECK_CONTAINS(log, "\nsetup a done PF_START echo=0\n");
    CHECK_CONTAINS(log, "0 a fetched CREATE_CQ echo=2 cid=0 protocol=2 opcode=5 entries=127 toggle=1\n");
    CHECK_CONTAINS(log, "0 a fetched CREATE_CQ echo=4 cid=0 protocol=2 opcode=5 entries=127 toggle=0\n");
    CHECK_CONTAINS(log, "0 a fetched CREATE_CQ echo=6 cid=0 protocol=2 opcode=5 entries=127 toggle=1\n");
    CHECK_CONTAINS(log, "0 a done DESTROY_CQ echo=7\n");
}

TEST(command_log, tells_a_lost_command_from_a_failed_one)
{
    const char *log = log_of("faults: [{lose: {command: CREATE_CQ}}, {fail: {command: DESTROY_CQ}}]\n"
                             "steps:\n"
                             "  - create_cq: {name: c, entries: 100, result: EBUSY}\n"
                             "  - create_cq: {name: c, entries: 100}\n"
                             "  - destroy: {cq: c, result: EINVAL}\n");

    CHECK_CONTAINS(log, " a fetched CREATE_CQ echo=2 cid=0 protocol=2 opcode=5\n");
    CHECK_CONTAINS(log, " a lost CREATE_CQ echo=2\n");
    CHECK_CONTAINS(log, " a failed DESTROY_CQ echo=");
}

TEST(command_log, names_the_half_and_the_attributes_of_a_qp_and_changes_no_result)
{
    const char *scenario = "connections: [{name: q, from: a, to: b, mtu: 1024, psn: 0x123}]\n"
                           "steps: [{write: {conn: q, size: 64}}]\n";
    const char *log = log_of(scenario);

    CHECK_CONTAINS(log, "half=responder state=RTR dest_gid=::ffff:192.0.2.1 dest_qp=0xff0000 receive_psn=0x123 ");
    CHECK_CONTAINS(log, "half=requester state=RTS dest_gid=::ffff:192.0.2.2 dest_qp=0xff0000 send_psn=0x123 mtu=1024 ");
    CHECK_STR(SUMMARIZE(scenario, "--commands", "commands.log").out, SUMMARIZE(scenario).out);
}

TEST(command_log, refuses_a_path_that_would_lose_something)
{
    static const struct {
        const char *path, *other, *words;
        int status;
    } cases[] = {
        {"scenario.yaml", "--seed=1", "would overwrite the scenario", 2},
        {"both", "--pcap=both", "both name both", 2},
        {"commands.log", "--fail-each", "does not go with", 2},
        {"missing/commands.log", "--seed=1", "cannot write missing/commands.log", 3},
    };

    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        const struct outcome outcome =
            SUMMARIZE("steps:\n" LIFE_OF_A_CQ("c"), "--commands", cases[i].path, cases[i].other);

        CHECK_EQ(outcome.status, cases[i].status);
        CHECK_CONTAINS(outcome.err, cases[i].words);
    }
}

TEST(firmware_command, writes_the_file_or_says_why_not)
{
    const struct test_run to_file = RUN(PROGRAM, "firmware", "ours.bin"), to_pipe = RUN(PROGRAM, "firmware", "-");
    size_t length = 0;
    const char *bytes = test_read_file(test_temp_path("ours.bin"), &length);

    CHECK_EQ(to_file.status, 0);
    CHECK_CONTAINS(to_file.err, "/lib/firmware/qed/qed_init_values_zipped-8.59.1.0.bin");
    REQUIRE_EQ(length, QED_FIRMWARE_FILE_BYTES);
    REQUIRE_EQ(to_pipe.out_length, length);
    CHECK_BYTES(to_pipe.out, bytes, length);
    CHECK_EQ(RUN(PROGRAM, "firmware", ".").status, 2);
    CHECK_EQ(RUN(PROGRAM, "firmware", "missing/ours.bin").status, 3);
}
