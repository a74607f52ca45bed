// Registers the C tests with GoogleTest, and is the main program of every test binary.
#include "support/runner.h"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

namespace
{

std::vector<std::function<void()>> deferred;

class CTest : public testing::Test
{
  public:
    explicit CTest(void (*body)()) : body_(body)
    {
    }

  private:
    void TestBody() override
    {
        body_();
    }

    void TearDown() override
    {
        for (; !deferred.empty(); deferred.pop_back())
            deferred.back()();
    }

    void (*body_)();
};

void report(testing::TestPartResult::Type type, test_place place, const char *format, va_list arguments)
{
    char *text = nullptr;

    if (vasprintf(&text, format, arguments) < 0)
        std::abort();
    GTEST_MESSAGE_AT_(place.file, place.line, text, type);
    std::free(text);
}

// .mk/run-tests adds up these files.
void write_tally(const testing::UnitTest &tests)
{
    if (const char *path = std::getenv("TEST_TALLY_FILE"))
        std::ofstream(path) << tests.successful_test_count() << ' ' << tests.failed_test_count() << ' '
                            << tests.skipped_test_count() << '\n';
}

} // namespace

void test_register(const char *suite, const char *name, test_place place, void (*body)())
{
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): GoogleTest keeps the factory
    testing::RegisterTest(suite, name, nullptr, nullptr, place.file, place.line, [body] { return new CTest(body); });
}

void test_fail(test_place place, const char *format, ...) // NOLINT(cert-dcl50-cpp): called from C
{
    va_list arguments;

    va_start(arguments, format);
    report(testing::TestPartResult::kNonFatalFailure, place, format, arguments);
    va_end(arguments);
}

void test_skip(test_place place, const char *format, ...) // NOLINT(cert-dcl50-cpp): called from C
{
    va_list arguments;

    va_start(arguments, format);
    report(testing::TestPartResult::kSkip, place, format, arguments);
    va_end(arguments);
}

bool test_failed()
{
    return testing::Test::HasFailure();
}

void test_defer(void (*action)(void *), void *argument)
{
    deferred.emplace_back([=] { action(argument); });
}

int test_count_failures(void (*body)())
{
    testing::TestPartResultArray results;
    const testing::ScopedFakeTestPartResultReporter intercept(&results);
    int failures = 0;

    body();
    for (int i = 0; i < results.size(); i++)
        failures += results.GetTestPartResult(i).failed();
    return failures;
}

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);

    const int status = RUN_ALL_TESTS();
    const testing::UnitTest &tests = *testing::UnitTest::GetInstance();

    write_tally(tests);
    if (tests.test_to_run_count() == 0) {
        std::fprintf(stderr, "error: no test ran: the filter '%s' matches none of the %d tests\n",
                     GTEST_FLAG_GET(filter).c_str(), tests.total_test_count());
        return EXIT_FAILURE;
    }
    return status;
}
