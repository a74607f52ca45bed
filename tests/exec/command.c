/* `rnicsim exec` as a command: what passes through to COMMAND and back, and how a run ends. */
#include <string.h>
#include <unistd.h>

#include "harness.h"

TEST(command, passes_streams_and_arguments_through)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_outside(
        "echo in | rnicsim exec -- sh -c 'cat; echo \"$1\"; echo trouble >&2; ls /proc/$$/fd' sh '$a  --b'");

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.err, "trouble\n");
    CHECK_STR(run.out, test_format("in\n$a  --b\n%s", exec_outside("sh -c 'ls /proc/$$/fd; :'").out));
}

TEST(command, gives_statuses_as_a_shell_does)
{
    REQUIRE_EXEC();
    test_write_file("plain", "not a program");

    const struct test_run run = exec_outside("try() { rnicsim exec \"$@\"; echo $?; }\n"
                                             "try --json=result.json -- sh -c 'exit 42'\n"
                                             "try -- sh -c 'kill -PIPE $$'\n"
                                             "try -- no-such-program\n"
                                             "try -- ./plain\n"
                                             "try --provider mlx5 -- true\n"
                                             "try --set 'expect={hosts.a.counters.tx_packets: 5}' -- true\n"
                                             "TMPDIR=/nowhere try -- true");

    CHECK_STR(run.out, "42\n141\n127\n126\n2\n1\n3\n");
    CHECK_CONTAINS(run.err, "sh ended with status 42");
    CHECK_CONTAINS(run.err, "cannot run 'no-such-program': command not found");
    CHECK_CONTAINS(run.err, "cannot run './plain': Permission denied");
    CHECK_CONTAINS(run.err, "'mlx5' is no provider; choose qedr or rxe");
    CHECK_CONTAINS(run.err, "cannot make the folder /nowhere/");
    CHECK_CONTAINS(test_read_file(test_temp_path("result.json"), NULL), "\"command\"");
}

TEST(command, gets_the_signals_and_keeps_its_devices_meanwhile)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_script("", "trap 'device_files nodes; exit 7' TERM\n"
                                                "kill $PPID\n"
                                                "await false");

    CHECK_EQ(run.status, 7);
    CHECK_STR(run.out, "passed\n");
}

TEST(command, has_the_terminal_and_may_survive_ctrl_c)
{
    REQUIRE_EXEC();
    REQUIRE_TOOL("script");
    test_write_file("inner", "trap 'echo interrupt >>seen' INT; [ -t 0 ] && touch started\n"
                             "until [ -e seen ]; do sleep 0.01; done; device_files nodes >>seen");
    CHECK_PASSED(exec_outside("{ await test -e started; printf '\\003'; await grep -qs passed seen; } |\n"
                              "SHELL=/bin/sh script -qec 'exec rnicsim exec -- sh inner' /dev/null"));
    CHECK_STR(test_read_file(test_temp_path("seen"), NULL), "interrupt\npassed\n");
}

TEST(command, ended_by_ctrl_c_stops_the_calling_script)
{
    REQUIRE_EXEC();
    REQUIRE_TOOL("script");
    test_write_file("outer", "rnicsim exec --json=result -- sh -c ': >started; exec sleep 50'; touch went_on");
    exec_outside("{ await test -e started; printf '\\003'; await test -e result; } |\n"
                 "SHELL=/bin/sh script -qec 'exec bash outer' /dev/null");
    CHECK(test_file_exists(test_temp_path("result")));
    CHECK(!test_file_exists(test_temp_path("went_on")));
}

TEST(command, may_be_built_with_address_sanitizer)
{
    REQUIRE_EXEC();
    REQUIRE_EQ(RUN("cc", "-D_GNU_SOURCE", "-fsanitize=address", test_source_path("tests/exec/programs/device_files.c"),
                   "-o", "sanitized", "-lrdmacm", "-libverbs")
                   .status,
               0);
    CHECK_STR(exec_script("", "./sanitized nodes").out, "passed\n");
}

TEST(command, keeps_an_existing_preload_and_works_from_an_awkward_path)
{
    REQUIRE_EXEC();

    const struct test_run run =
        exec_outside("mkdir -p 'a b:c/bin' 'a b:c/lib/rnicsim' && cp .build/bin/rnicsim 'a b:c/bin' && ln -s "
                     "../.build/share 'a b:c'\n"
                     "'a b:c/bin/rnicsim' exec -- true; echo $?\n"
                     "cp .build/lib/rnicsim/librnicsim-preload.so 'a b:c/lib/rnicsim'\n"
                     "export ASAN_OPTIONS=verify_asan_link_order=0\n" /* for a build with SANITIZE */
                     "TMPDIR=\"$PWD/a b:c\" LD_PRELOAD=libm.so.6 'a b:c/bin/rnicsim' exec -- \\\n"
                     "    sh -c 'grep -q libm.so /proc/$$/maps && device_files nodes'");

    CHECK_PASSED(run);
    CHECK_STR(run.out, "3\npassed\n");
    CHECK_CONTAINS(run.err, "librnicsim-preload.so: No such file or directory");
}

TEST(command, that_cannot_be_preloaded_gets_a_note)
{
    REQUIRE_EXEC();
    test_write_file("empty.c", "int main(void) { return 0; }\n");
    REQUIRE_EQ(RUN("cc", "-static", "empty.c", "-o", "static").status, 0);

    const struct test_run run = exec_outside("rnicsim exec -- ./static && rnicsim exec -- true && "
                                             "rnicsim exec -- mount --version");

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.err, "note: ./static is linked statically");
    CHECK(!strstr(run.err, "note: true"));
    if (!geteuid() && RUN("sh", "-c", "test -u \"$(command -v mount)\"").status == 0)
        CHECK_CONTAINS(run.err, "note: mount is setuid");
}

TEST(command, is_outlived_briefly_by_programs_with_devices)
{
    REQUIRE_EXEC();
    test_write_file("inner", ". ./.functions\n"
                             "(device_files linger >first; echo $? >ended) &\n"
                             "sleep 50 & echo $! >bystander\n"
                             "await test -s first\n"
                             "(sleep 0.1; device_files nodes) &");

    const struct test_run run =
        exec_outside("rnicsim exec -- sh inner && await test -s ended && cat ended && kill $(cat bystander)");

    CHECK_PASSED(run);
    CHECK_STR(run.out, "passed\n143\n");
    CHECK_CONTAINS(run.err, "1 program with a device outlived sh, and got SIGTERM");
}

TEST(command, gets_a_note_if_both_ends_share_a_device)
{
    static const char server[] = "ibv_rc_pingpong -g 0 -n 3";

    REQUIRE_EXEC();

    const struct test_run shared = exec_pair("", server, test_format("%s 127.0.0.1", server));
    const struct test_run apart = exec_pair("", server, test_format("%s -d rnic1 127.0.0.1", server));

    CHECK_PASSED(shared);
    CHECK_CONTAINS(shared.err, "put one end on rnic0 and the other on rnic1");
    CHECK_PASSED(apart);
    CHECK_MSG(!strstr(apart.err, "note:"), "%s", apart.err);
}

TEST(command, that_fails_for_want_of_ud_is_told_of_the_other_provider)
{
    REQUIRE_EXEC();
    CHECK_CONTAINS(exec_script("", "ibv_ud_pingpong -g 0").err, "needs --provider rxe");
    CHECK(!strstr(exec_script("", "ibv_ud_pingpong -g 0; true").err, "note:"));
}

TEST(command, is_stopped_and_fails_at_until)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_outside("rnicsim exec --until 1ms -- sleep 50");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.err, "sleep had not ended at --until");
}

TEST(command, shares_its_hosts_with_a_scenario)
{
    REQUIRE_EXEC();
    /* The bad key raises an asynchronous event for the scenario, while rping's completions raise the program's. */
    test_write_file("shared.yaml", "hosts: {a: {}, b: {answers: rping}}\n"
                                   "connections: [{name: q, from: a, to: b}]\n"
                                   "steps:\n"
                                   "  - write: {conn: q, size: 64KiB, count: 20}\n"
                                   "  - write: {conn: q, size: 8, rkey: 0xbad, status: REM_ACCESS_ERR}\n");

    const struct test_run run = exec_script("--scenario shared.yaml --json", "rping -c -a 192.0.2.2 -C 3 -V -v");

    CHECK_PASSED(run);
    CHECK_CONTAINS(run.out, "rdma-ping-2");
    CHECK_CONTAINS(run.out, "QP_ACCESS_ERR");
}

TEST(command, refuses_a_scenario_that_cannot_have_programs)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_outside("try() { rnicsim exec --set \"$1\" -- true; echo $?; }\n"
                                             "try payload=none; try 'steps=[{reboot: {host: a}}]'\n"
                                             "try 'hosts={a: {guest: qed}, b: {}}'\n"
                                             "try 'hosts={a: {wire: {listen: x}}, b: {wire: {listen: y}}}'");

    CHECK_STR(run.out, "2\n2\n2\n2\n");
    CHECK_CONTAINS(run.err, "real software needs real bytes");
    CHECK_CONTAINS(run.err, "a host that runs programs cannot reboot");
    CHECK_CONTAINS(run.err, "only vm starts guests");
    CHECK_CONTAINS(run.err, "COMMAND would have no device");
}

TEST(command, virtual_time_is_refused_with_a_real_peer)
{
    REQUIRE_EXEC();

    const struct test_run run =
        exec_outside("rnicsim exec --virtual-time --set 'hosts={a: {}, b: {wire: {listen: x}}}' -- echo ran");

    CHECK_EQ(run.status, 2);
    CHECK_STR(run.out, "");
    CHECK_CONTAINS(run.err, "--virtual-time cannot be used with a host that has a wire");
}
