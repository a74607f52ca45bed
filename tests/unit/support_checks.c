/* The tools that judge everything else, each shown a planted fault. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "support/test.h"

static void nine_false_checks_then_a_fatal_one(void)
{
    CHECK(abs(-1) == 2);
    CHECK_EQ(UINT64_C(1) << 32, 0);
    CHECK_STR("a", "ab");
    CHECK_STR(NULL, "");
    CHECK_CONTAINS("abc", "ac");
    CHECK_BYTES("abc", "abd", 3);
    CHECK_RANGE(2.5, 1, 2);
    CHECK_RANGE(0.5, 1, 2);
    CHECK_RANGE(NAN, 1, 2);
    REQUIRE_EQ(1, 2);
    CHECK(false);
}

TEST(support, every_kind_of_check_can_fail)
{
    if (test_count_failures(nine_false_checks_then_a_fatal_one) != 10)
        abort();
}

static void require_an_absent_tool(void)
{
    REQUIRE_TOOL("rnicsim-no-such-tool");
    CHECK(false);
}

TEST(support, a_missing_tool_fails_only_in_ci)
{
    const char *before = test_format("%s", getenv("CI") ? getenv("CI") : "");

    setenv("CI", "true", 1);
    CHECK_EQ(test_count_failures(require_an_absent_tool), 1);
    setenv("CI", "", 1);
    CHECK_EQ(test_count_failures(require_an_absent_tool), 0);
    setenv("CI", before, 1);
}

TEST(support, a_run_gives_its_status_and_both_streams)
{
    struct test_run run = RUN("sh", "-c", "cat in; printf %s \"$0\" >&2; exit 3", test_write_file("in", "text"));

    CHECK_EQ(run.status, 3);
    CHECK_STR(run.out, "text");
    CHECK_STR(run.err, test_temp_path("in"));
    CHECK_EQ(RUN("sh", "-c", "kill -TERM $$").status, 128 + 15);
}

static const char *write_script(const char *name, const char *body)
{
    const char *path = test_write_file(name, test_format("#!/bin/sh\n%s\n", body));

    CHECK_EQ(chmod(path, 0700), 0);
    return path;
}

TEST(support, a_filter_that_matches_nothing_fails)
{
    struct test_run run = RUN("/proc/self/exe", "--gtest_filter=mistyped.*");

    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.err, "no test ran");
}

TEST(support, the_totals_count_a_crash_an_early_exit_and_a_leak_as_failures)
{
    const char *good = write_script("good", "echo 3 0 1 >\"$TEST_TALLY_FILE\"");
    struct test_run run = RUN(test_source_path(".mk/run-tests"), good, good);

    CHECK_EQ(run.status, 0);
    CHECK_CONTAINS(run.out, "\n6 passed, 0 failed, 2 skipped\n");
    run = RUN(test_source_path(".mk/run-tests"), write_script("crash", "exit 134"), write_script("early", "exit 0"),
              write_script("leak", "echo 1 0 0 >\"$TEST_TALLY_FILE\"; exit 23"), good);
    CHECK_EQ(run.status, 1);
    CHECK_CONTAINS(run.out, "\n4 passed, 3 failed, 1 skipped\n");
}

static struct test_run check_layers_with(const char *file, const char *included)
{
    CHECK_EQ(RUN("mkdir", "-p", "models/base", "models/wire", "sim/cli", "sim/io").status, 0);
    test_write_file("models/wire/a.c", "#include \"base/a.h\"\n");
    test_write_file("sim/cli/a.c", "#include \"io/a.h\"\n");
    test_write_file(file, test_format("#include \"%s\"\n", included));

    struct test_run run = RUN(test_source_path(".mk/check-layers"), ".");

    test_write_file(file, "");
    return run;
}

TEST(support, the_layering_check_finds_includes_that_point_up)
{
    CHECK_EQ(check_layers_with("sim/io/b.c", "wire/a.h").status, 0);
    CHECK_CONTAINS(check_layers_with("models/base/b.c", "wire/a.h").err, "models/base/b.c:1 wire");
    CHECK_EQ(check_layers_with("models/wire/b.c", "io/a.h").status, 1);
    CHECK_EQ(check_layers_with("models/base/b.c", "../wire/a.h").status, 1);
    CHECK_EQ(check_layers_with("sim/io/b.c", "cli/a.h").status, 1);
}
