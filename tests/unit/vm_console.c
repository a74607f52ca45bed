/* The lines are in the forms that Linux 6.1 prints. */
#include <stdlib.h>

#include "base/util.h"
#include "support/test.h"
#include "vm/console.h"

static void release(void *console)
{
    fclose(((struct console *)console)->log);
    console_release(console);
    free(console);
}

/* Byte by byte, as QEMU writes it. */
static const struct console *read_all(const char *text)
{
    struct console *console = must_calloc(1, sizeof *console);

    *console = (struct console){.log = fopen(test_temp_path("log"), "w"), .prefix = "[b] "};
    test_defer(release, console);
    for (; *text; text++)
        console_feed(console, text, 1);
    console_end(console);
    return console;
}

TEST(vm_console, ordinary_lines_are_logged_and_no_trouble)
{
    const struct console *console =
        read_all("[    0.1] Speculative Return Stack Overflow: WARNING: See the documentation\r\n"
                 "[    9.0] traps: a.out[90] general protection fault ip:401000 sp:7ffe error:0\r\n"
                 "[    9.1] unfinished");

    CHECK_EQ(console->trouble, KERNEL_WELL);
    CHECK_CONTAINS(test_read_file(test_temp_path("log"), NULL), "error:0\n[b] [    9.1] unfinished\n");
}

TEST(vm_console, a_warning_is_reported_up_to_its_end_without_clutter)
{
    const struct console *console = read_all("[    5.0] ------------[ cut here ]------------\r\n"
                                             "[    5.0] WARNING: CPU: 0 PID: 9 at verbs.c:1 f+0x1/0x2 [qedr]\r\n"
                                             "[    5.0] RAX: 0000000000000000 RBX: 0000000000000000\r\n"
                                             "[    5.0]  ? guess+0x1/0x2\r\n"
                                             "[    5.0]  caller+0x1/0x2\r\n"
                                             "[    5.0] ---[ end trace 0000000000000000 ]---\r\n"
                                             "[    6.0] later\r\n");

    CHECK_EQ(console->trouble, KERNEL_WARNED);
    CHECK(!console->panicked);
    CHECK_STR(console->report, "[    5.0] WARNING: CPU: 0 PID: 9 at verbs.c:1 f+0x1/0x2 [qedr]\n"
                               "[    5.0]  caller+0x1/0x2\n"
                               "[    5.0] ---[ end trace 0000000000000000 ]---\n");
}

TEST(vm_console, an_oops_is_the_trouble_and_not_the_panic_that_follows)
{
    const struct console *console =
        read_all("[    5.0][    T9] BUG: kernel NULL pointer dereference, address: 0000000000000008\n"
                 "[    5.1][    T9] Kernel panic - not syncing: Fatal exception\n");

    CHECK_EQ(console->trouble, KERNEL_OOPSED);
    CHECK(console->panicked);
    CHECK_EQ(read_all("divide error: 0000 [#1] PREEMPT SMP NOPTI\n")->trouble, KERNEL_OOPSED);
}

TEST(vm_console, an_endless_line_loses_nothing)
{
    const struct console *console = read_all(test_format("%*s\nWARNING: CPU: 0\n", 3 * CONSOLE_MAX_LINE + 1, "x"));

    CHECK_EQ(console->trouble, KERNEL_WARNED);
    CHECK_CONTAINS(test_read_file(test_temp_path("log"), NULL), "\n[b] x\n");
}
