#include "vm/harness.h"

#include <string.h>

#include "base/util.h"

#define MAX_WORDS  64
#define KERNEL_LOG "kernel.log"
#define SHOWN      6000 /* bytes, from the end of each stream */

struct words {
    const char *list[MAX_WORDS];
    size_t count;
};

static void add(struct words *words, const char *const more[])
{
    for (; *more && CHECK(words->count + 1 < MAX_WORDS); more++)
        words->list[words->count++] = *more;
}

struct test_run vm_run(const char *const arguments[])
{
    struct words words = {0};

    /* Whatever else the developer has on PATH stays out of the guest's way. */
    add(&words, (const char *[]){"env", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C", NULL});
    add(&words, (const char *[]){test_build_path("bin/rnicsim"), "vm", "--kernel-log", KERNEL_LOG, NULL});
    add(&words, arguments);
    return test_run(words.list);
}

struct test_run vm_run_script(const char *scenario, const char *const script_and_options[])
{
    struct words words = {0};

    if (scenario)
        add(&words, (const char *[]){"--scenario", test_write_file("scenario.yaml", scenario), NULL});
    add(&words, script_and_options + 1);
    add(&words, (const char *[]){"--", "sh", "-ec", script_and_options[0], NULL});
    return vm_run(words.list);
}

static const char *end_of(const char *text)
{
    return text + strlen(text) - MIN(strlen(text), (size_t)SHOWN);
}

bool vm_check_status(struct test_place place, struct test_run run, int expected)
{
    if (run.status != expected)
        test_fail(place, "the status is %d, not %d\n-- output:\n%s\n-- errors:\n%s", run.status, expected,
                  end_of(run.out), end_of(run.err));
    return run.status == expected;
}

const char *vm_kernel_log(void)
{
    return test_read_file(test_temp_path(KERNEL_LOG), NULL);
}
