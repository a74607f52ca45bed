/* The preloaded library and the server: device files as descriptors, bad clients, and the simulator's death. */
#include <unistd.h>

#include "harness.h"

static void check_case(const char *name)
{
    const struct test_run run = exec_script("", test_format("device_files %s", name));

    CHECK_PASSED(run);
    CHECK_STR(run.out, "passed\n");
}

#define FILE_TEST(name, case)                                                                                          \
    TEST(device_files, name)                                                                                           \
    {                                                                                                                  \
        REQUIRE_EXEC();                                                                                                \
        check_case(case);                                                                                              \
    }

FILE_TEST(look_like_character_devices, "nodes")
FILE_TEST(leave_ordinary_files_alone, "ordinary_files")
FILE_TEST(serve_threads_and_forked_children_at_once, "threads_and_forks")
FILE_TEST(are_released_by_the_last_close, "last_close")
FILE_TEST(survive_exec, "before_exec")
FILE_TEST(open_again_after_every_descriptor_is_closed, "close_everything")
FILE_TEST(serve_a_program_that_forbids_tracing, "untraceable")
FILE_TEST(honour_non_blocking_and_poll, "non_blocking")
FILE_TEST(wait_until_a_signal_unless_it_restarts, "signals")
FILE_TEST(wait_without_a_lock_and_can_be_cancelled, "cancellation")

TEST(device_files, are_listed_for_each_simulated_host)
{
    REQUIRE_EXEC();

    const char *show = "cd $SYSFS_PATH; ls /dev/infiniband /sys/class/infiniband | xargs; "
                       "cat /sys/class/infiniband/$(ibv_devices | awk 'END { print $1 }')/node_type "
                       "class/infiniband/*2/ports/1/gids/0 class/infiniband/*2/ports/1/gid_attrs/types/0";
    const char *last = "1: CA\n0000:0000:0000:0000:0000:ffff:c000:0203\nRoCE v2\n";

    CHECK_STR(
        exec_script("--set hosts=3", show).out,
        test_format("/dev/infiniband: rdma_cm uverbs0 uverbs1 uverbs2 /sys/class/infiniband: rnic0 rnic1 rnic2\n%s",
                    last));
    CHECK_STR(exec_script("--provider RXE --set 'hosts={a: {}, b: {wire: {listen: wire}}, c: {}}'", show).out,
              test_format("/dev/infiniband: rdma_cm uverbs0 uverbs2 /sys/class/infiniband: rxe0 rxe2\n%s", last));
}

TEST(server, refuses_malformed_messages_and_serves_others)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_script("", "bad_client malformed; bad_client noise; bad_client deaf\n"
                                                "device_files threads_and_forks");

    CHECK_PASSED(run);
    CHECK_STR(run.out, "before hello: EPROTO\nother version: EPROTO\npipes for memory: EPROTO\nhello: done\n"
                       "hello again: EPROTO\nunknown kind: EPROTO\nunknown node: ENOENT\nno file: EBADF\n"
                       "other file: EBADF\ntoo short: disconnected\ntoo long: disconnected\n"
                       "noise: done\ndeaf: disconnected\npassed\n");
}

TEST(server, keeps_no_descriptor_of_a_program_that_has_gone)
{
    REQUIRE_EXEC();
    CHECK_PASSED(exec_script("", "count() { ls /proc/$PPID/fd | wc -l; }\n"
                                 "settled() { [ $(count) -le $before ]; }\n"
                                 "before=$(count)\n"
                                 "bad_client malformed && bad_client noise && device_files cancellation &&\n"
                                 "await settled"));
}

TEST(server, has_a_private_folder)
{
    REQUIRE_EXEC();
    CHECK_STR(exec_script("", "stat -c %a $RNICSIM_EXEC $RNICSIM_EXEC/socket").out, "700\n600\n");
}

TEST(server, turns_away_another_user_even_if_the_folder_is_open)
{
    if (geteuid())
        SKIP("only root can be two users");

    const char *script = "cd $RNICSIM_EXEC; cp \"$0\" client; exec 3<client; unset LD_PRELOAD\n"
                         "other() { setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/3 hello; }\n"
                         "chmod 755 client; other; chmod 755 .; chmod 666 socket; other; ./client hello";

    CHECK_STR(RUN("env", "-u", "TMPDIR", test_build_path("bin/rnicsim"), "exec", "--", "sh", "-c", script,
                  test_build_path("tests/programs/bad_client"))
                  .out,
              "EACCES\nhello: disconnected\nhello: done\n");
}

TEST(server, dying_fails_calls_and_waits_and_leaves_nothing)
{
    REQUIRE_EXEC();
    for (int rxe = 0; rxe < 2; rxe++) {
        /* cat ends when the program and the folder's keeper both have. */
        const struct test_run run = exec_outside(test_format(
            "mkdir -p tmp; TMPDIR=$PWD/tmp rnicsim exec --provider %s -- device_files simulator_death | cat\n"
            "ls -A tmp",
            rxe ? "rxe" : "qedr"));

        CHECK_PASSED(run);
        CHECK_STR(run.out, "passed\n");
    }
}

TEST(server, removes_a_folder_whose_keeper_was_killed_too)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_outside(
        "mkdir -p tmp/rnicsim-exec-other1; export TMPDIR=$PWD/tmp\n"
        "rnicsim exec -- sh -c 'read keeper rest </proc/$PPID/task/$PPID/children; kill -9 $keeper $PPID' | cat\n"
        "ls tmp | wc -l\n"
        "rnicsim exec -- sh -c 'rnicsim exec -- ls tmp | wc -l'\n"
        "ls tmp");

    CHECK_STR(run.out, "2\n3\nrnicsim-exec-other1\n");
}
