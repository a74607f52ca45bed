/* The life of a program's objects, through stock libibverbs on both providers. */
#include <string.h>

#include "harness.h"

/* The run fails if the driver is blamed for anything. */
static void check_cases(const char *options, const char *names)
{
    for (const char *const *provider = (const char *const[]){"qedr", "rxe", NULL}; *provider; provider++) {
        const struct test_run run =
            exec_script(test_format("--provider %s %s", *provider, options),
                        test_format("for name in %s; do uverbs_life $name || exit; done", names));

        CHECK_PASSED(run);
        CHECK_CONTAINS(run.out, ": ok");
    }
}

TEST(uverbs, events_are_counted_and_unread_ones_go_with_their_object)
{
    REQUIRE_EXEC();
    check_cases("", "completion_events async_events");
}

TEST(uverbs, threads_and_children_share_a_context)
{
    REQUIRE_EXEC();
    check_cases("", "threads forks");
}

TEST(uverbs, the_peer_of_a_killed_program_runs_out_of_retries)
{
    REQUIRE_EXEC();
    check_cases("", "killed killed killed");
}

TEST(uverbs, wild_pointers_harm_only_their_program)
{
    REQUIRE_EXEC();
    check_cases("", "wild_pointers");
}

TEST(uverbs, traffic_into_an_unmapped_range_is_blamed_on_the_program_once)
{
    REQUIRE_EXEC();

    const struct test_run run = exec_script("", "uverbs_life unmapped; uverbs_life unmapped");
    const char *first = strstr(run.err, "failure at");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.err, "a program on b broke the rule dma_failed");
    CHECK_MSG(first && !strstr(first + 1, "failure at"), "%s", run.err);
}

TEST(uverbs, a_program_at_its_descriptor_limit_is_told_so)
{
    REQUIRE_EXEC();
    CHECK_PASSED(exec_script("--provider rxe", "uverbs_life no_descriptors"));
}

TEST(uverbs, host_faults_are_errors_from_verbs)
{
    REQUIRE_EXEC();
    test_write_file("faults.yaml", "faults:\n"
                                   "  - fail: {command: REGISTER_MR, at: a}\n"
                                   "  - lose: {command: CREATE_CQ, at: a}\n");
    check_cases("--scenario faults.yaml", "faults");
}
