#include "support/test.h"

#include <inttypes.h>
#include <string.h>

bool test_check_eq(struct test_place place, const char *what, uint64_t actual, uint64_t expected)
{
    if (actual == expected)
        return true;
    test_fail(place, "%s\n  actual:   %" PRId64 " (0x%" PRIx64 ")\n  expected: %" PRId64 " (0x%" PRIx64 ")", what,
              (int64_t)actual, actual, (int64_t)expected, expected);
    return false;
}

static const char *quoted(const char *text)
{
    return text ? test_format("\"%s\"", text) : "NULL";
}

bool test_check_str(struct test_place place, const char *what, const char *actual, const char *expected)
{
    if (actual && expected ? strcmp(actual, expected) == 0 : actual == expected)
        return true;
    test_fail(place, "%s\n  actual:   %s\n  expected: %s", what, quoted(actual), quoted(expected));
    return false;
}

bool test_check_contains(struct test_place place, const char *what, const char *text, const char *part)
{
    if (text && strstr(text, part))
        return true;
    test_fail(place, "%s\n  lacks: %s\n  is:    %s", what, quoted(part), quoted(text));
    return false;
}

bool test_check_bytes(struct test_place place, const char *what, const void *actual, const void *expected,
                      size_t length)
{
    if (!length || memcmp(actual, expected, length) == 0)
        return true;

    const uint8_t *have = actual, *want = expected;
    size_t at = 0;

    while (have[at] == want[at])
        at++;
    test_fail(place, "%s first differs at byte %zu of %zu\n  actual:   0x%02x\n  expected: 0x%02x", what, at, length,
              have[at], want[at]);
    return false;
}

bool test_check_range(struct test_place place, const char *what, double value, double low, double high)
{
    if (value >= low && value <= high)
        return true;
    test_fail(place, "%s\n  actual:   %.10g\n  expected: %.10g to %.10g", what, value, low, high);
    return false;
}
