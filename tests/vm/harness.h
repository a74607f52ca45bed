/* Runs `rnicsim vm` for tests, in the test's temporary folder, which the guests share and can write to.
 *
 *     REQUIRE_VM();
 *     struct test_run run = VM_SCRIPT("hosts: {a: {guest: qed}, b: {guest: rxe, command: rping -s -C 3}}",
 *                                     "rping -c -a 192.0.2.2 -C 3 -V", "--pcap", "out.pcap");
 *     CHECK_VM_STATUS(run, 0);
 *
 * A boot takes many seconds, so pack many checks into one. CI runs only the tests whose names begin with "quick". */
#pragma once

#include "support/test.h"

#define REQUIRE_VM()                                                                                                   \
    do {                                                                                                               \
        REQUIRE_TOOL("qemu-system-x86_64");                                                                            \
        REQUIRE_TOOL("apt-get");                                                                                       \
    } while (0)

/* The arguments are those after "vm": VM("--nic", "rxe", "--", "ibv_devinfo"). */
#define VM(...) vm_run((const char *const[]){__VA_ARGS__, NULL})
struct test_run vm_run(const char *const arguments[]);

/* VM_SCRIPT(scenario, script, option...) runs shell text in the first guest, and stops at a command that fails. The
 * scenario is YAML, or NULL. */
#define VM_SCRIPT(scenario, ...) vm_run_script(scenario, (const char *const[]){__VA_ARGS__, NULL})
struct test_run vm_run_script(const char *scenario, const char *const script_and_options[]);

/* Shows all that the run printed if its status is another. */
#define CHECK_VM_STATUS(run, expected) vm_check_status(TEST_HERE, run, expected)
bool vm_check_status(struct test_place place, struct test_run run, int expected);

/* The kernels' log of the test's last run. Lines of guests other than the first begin with "[NAME] ". */
const char *vm_kernel_log(void);
