/* Tests are written in C and run by GoogleTest:
 *
 *     TEST(fifo, keeps_order)
 *     {
 *         CHECK_EQ(fifo.count, 3);
 *     }
 *
 * A failed CHECK lets the test go on, and is false. REQUIRE and SKIP return from the function that they are in, so
 * they suit only functions that return nothing. Each argument is evaluated once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/environment.h"
#include "support/runner.h"

#define TEST(suite, name)                                                                                              \
    static void test_##suite##_##name(void);                                                                           \
    __attribute__((constructor)) static void register_##suite##_##name(void)                                           \
    {                                                                                                                  \
        test_register(#suite, #name, TEST_HERE, test_##suite##_##name);                                                \
    }                                                                                                                  \
    static void test_##suite##_##name(void)

#define CHECK(condition)                      CHECK_MSG(condition, "%s is false", #condition)
#define CHECK_MSG(condition, ...)             test_outcome((condition) || (test_fail(TEST_HERE, __VA_ARGS__), false))
#define CHECK_EQ(actual, expected)            test_check_eq(TEST_HERE, #actual, (uint64_t)(actual), (uint64_t)(expected))
#define CHECK_STR(actual, expected)           test_check_str(TEST_HERE, #actual, actual, expected)
#define CHECK_CONTAINS(text, part)            test_check_contains(TEST_HERE, #text, text, part)
#define CHECK_BYTES(actual, expected, length) test_check_bytes(TEST_HERE, #actual, actual, expected, length)
#define CHECK_RANGE(value, low, high)                                                                                  \
    test_check_range(TEST_HERE, #value, (double)(value), (double)(low), (double)(high))

#define TEST_RETURN_UNLESS(passed)                                                                                     \
    do {                                                                                                               \
        if (!(passed))                                                                                                 \
            return;                                                                                                    \
    } while (0)

#define REQUIRE(condition)           TEST_RETURN_UNLESS(CHECK(condition))
#define REQUIRE_EQ(actual, expected) TEST_RETURN_UNLESS(CHECK_EQ(actual, expected))

#define SKIP(why) TEST_RETURN_UNLESS((test_skip(TEST_HERE, "%s", why), false))

/* Skips the test if the program is not on PATH (or, given with a slash, not there). Under CI=true it fails instead. */
#define REQUIRE_TOOL(program) TEST_RETURN_UNLESS(test_have_tool(TEST_HERE, program))

/* The same for a module of TEST_PYTHON. */
#define REQUIRE_PYTHON_MODULE(module) TEST_RETURN_UNLESS(test_have_python_module(TEST_HERE, module))

/* Skips the test if there is nothing at test_shared_path(path). */
#define REQUIRE_SHARED(path) TEST_RETURN_UNLESS(test_have_shared(TEST_HERE, path))

/* Being a call, it lets a check stand as a statement without an "unused value" warning. */
static inline bool test_outcome(bool passed)
{
    return passed;
}

bool test_check_eq(struct test_place place, const char *what, uint64_t actual, uint64_t expected);
bool test_check_str(struct test_place place, const char *what, const char *actual, const char *expected);
bool test_check_contains(struct test_place place, const char *what, const char *text, const char *part);
bool test_check_bytes(struct test_place place, const char *what, const void *actual, const void *expected,
                      size_t length);
bool test_check_range(struct test_place place, const char *what, double value, double low, double high);
