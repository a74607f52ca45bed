/* The recorded runs in traces/runs must replay with no difference. */
#include <glob.h>
#include <string.h>

#include "support/test.h"

static void replay_all(const char *option)
{
    const char *listed = test_read_file(test_source_path("traces/README.md"), NULL);
    glob_t found;

    REQUIRE_EQ(glob(test_source_path("traces/runs/*.rnt"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        const struct test_run run = RUN(test_build_path("bin/rnicsim"), "replay", path, option);

        CHECK_MSG(run.status == 0, "%s: exit status %d:\n%s%s", path, run.status, run.out, run.err);
        CHECK_MSG(!strstr(run.out, "cut off") && !strstr(run.err, "cut off"), "%s is not whole", path);
        CHECK_MSG(strstr(listed, strrchr(path, '/') + 1), "traces/README.md does not say what %s shows", path);
    }
    globfree(&found);
}

TEST(corpus, replays)
{
    replay_all(NULL);
}

TEST(corpus, replays_with_the_rtl)
{
    replay_all("--rtl");
}
