/* The C face of GoogleTest. Tests use the macros of test.h instead. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

struct test_place {
    const char *file;
    int line;
};

#define TEST_HERE ((struct test_place){__FILE__, __LINE__})

void test_register(const char *suite, const char *name, struct test_place place, void (*body)(void));
void test_fail(struct test_place place, const char *format, ...) __attribute__((format(printf, 2, 3)));
void test_skip(struct test_place place, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Whether the running test has failed so far, so that a loop can stop at its first bad case. */
bool test_failed(void);

/* Calls `action` when the running test ends, the latest first. */
void test_defer(void (*action)(void *), void *argument);

/* Calls `body` and returns how many failures it reported, without failing the running test. */
int test_count_failures(void (*body)(void));

#ifdef __cplusplus
}
#endif
