#include "base/rng.h"
#include "base/util.h"
#include "scenario/suggest.h"
#include "scenario/units.h"
#include "support/test.h"

#include <inttypes.h>

TEST(scenario_units, reads_ordinary_spellings)
{
    static const struct {
        enum quantity quantity;
        const char *text;
        uint64_t value;
    } cases[] = {
        {QUANTITY_COUNT, "0", 0},
        {QUANTITY_COUNT, "+12", 12},
        {QUANTITY_COUNT, "1_000_000", 1000000},
        {QUANTITY_COUNT, "1e6", 1000000},
        {QUANTITY_COUNT, "1.0e+06", 1000000},
        {QUANTITY_COUNT, "100.0", 100},
        {QUANTITY_COUNT, "0XfF_fF", 65535},
        {QUANTITY_COUNT, "0x1e3", 483},
        {QUANTITY_COUNT, "0x0010", 16},
        {QUANTITY_COUNT, "0o10", 8},
        {QUANTITY_COUNT, "0b101", 5},
        {QUANTITY_COUNT, "18446744073709551615", UINT64_MAX},
        {QUANTITY_SIZE, "0B", 0},
        {QUANTITY_SIZE, "64KiB", 65536},
        {QUANTITY_SIZE, " 64 kib ", 65536},
        {QUANTITY_SIZE, "64\u00a0KiB", 65536},
        {QUANTITY_SIZE, "64kB", 64000},
        {QUANTITY_SIZE, "1.5MiB", 1572864},
        {QUANTITY_SIZE, ".5GiB", 536870912},
        {QUANTITY_SIZE, "0x10KiB", 16384},
        {QUANTITY_SIZE, "13 bytes", 13},
        {QUANTITY_TIME, "0", 0},
        {QUANTITY_TIME, "7ps", 7},
        {QUANTITY_TIME, "0.1ns", 100},
        {QUANTITY_TIME, "2.5\u00b5s", 2500000},
        {QUANTITY_TIME, "2.5 \u03bcs", 2500000},
        {QUANTITY_TIME, "3MS", 3000000000},
        {QUANTITY_TIME, "1e-06s", 1000000},
        {QUANTITY_RATE, "100Gbps", 100000000000},
        {QUANTITY_RATE, "100GBPS", 100000000000},
        {QUANTITY_RATE, "2.5 Gb/s", 2500000000},
        {QUANTITY_RATE, "25gbit/s", 25000000000},
        {QUANTITY_RATE, "40G", 40000000000},
        {QUANTITY_FREQUENCY, "322.265625MHz", 322265625},
        {QUANTITY_PROBABILITY, "0.1%", PROBABILITY_ONE / 1000},
        {QUANTITY_PROBABILITY, "1 %", PROBABILITY_ONE / 100},
        {QUANTITY_PROBABILITY, "1", PROBABILITY_ONE},
        {QUANTITY_PROBABILITY, "1e-05", PROBABILITY_ONE / 100000},
        {QUANTITY_PROBABILITY, "1.0e-05", PROBABILITY_ONE / 100000},
        {QUANTITY_PROBABILITY, "0.333333333333333333333333333333333", PROBABILITY_ONE / 3},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct units_error error = {0};
        uint64_t value = 1;
        bool read = units_parse(cases[i].quantity, cases[i].text, &value, &error);

        CHECK_MSG(read && value == cases[i].value, "%s gave %" PRIu64 " %s", cases[i].text, value, error.problem);
    }
}

TEST(scenario_units, refuses_what_it_would_have_to_guess)
{
    static const struct {
        enum quantity quantity;
        const char *text, *problem;
    } cases[] = {
        {QUANTITY_COUNT, "010", "has a leading zero"},
        {QUANTITY_COUNT, "", "is not a number"},
        {QUANTITY_COUNT, ".inf", "is not a number"},
        {QUANTITY_COUNT, "0x", "is not a number"},
        {QUANTITY_COUNT, "1:30", "is not a number"},
        {QUANTITY_COUNT, "1 000", "is not a number"},
        {QUANTITY_COUNT, "1KiB", "is not a number"},
        {QUANTITY_COUNT, "1,000", "has a comma"},
        {QUANTITY_COUNT, "1.5", "is not a whole number"},
        {QUANTITY_COUNT, "-1", "is negative"},
        {QUANTITY_COUNT, "1.00000000000000000000000000000001", "is not a whole number"},
        {QUANTITY_COUNT, "18446744073709551616", "is too large"},
        {QUANTITY_COUNT, "1e99999999999", "is too large"},
        {QUANTITY_SIZE, "0xffffffffffffffffffffffffffffffffffTiB", "is too large"},
        {QUANTITY_SIZE, "64K", "is ambiguous"},
        {QUANTITY_SIZE, "0.1KiB", "is not a whole number of bytes"},
        {QUANTITY_SIZE, "4ns", "is not a size"},
        {QUANTITY_TIME, "500", "has no unit"},
        {QUANTITY_TIME, "0.5ps", "is not a whole number of ps"},
        {QUANTITY_RATE, "12.5GB/s", "looks like bytes per second"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct units_error error = {0};
        uint64_t value;

        CHECK_MSG(!units_parse(cases[i].quantity, cases[i].text, &value, &error), "%s was accepted", cases[i].text);
        CHECK_STR(error.problem, cases[i].problem);
    }
}

TEST(scenario_units, formats_for_reading)
{
    CHECK_STR(units_format(QUANTITY_TIME, 612345000).text, "612.3 us");
    CHECK_STR(units_format(QUANTITY_TIME, 0).text, "0 ps");
    CHECK_STR(units_format(QUANTITY_SIZE, 6553600).text, "6.25 MiB");
    CHECK_STR(units_format(QUANTITY_SIZE, 1023).text, "1023 B");
    CHECK_STR(units_format(QUANTITY_RATE, 97500000000).text, "97.5 Gb/s");
    CHECK_STR(units_format(QUANTITY_COUNT, 1234567).text, "1,234,567");
    CHECK_STR(units_format(QUANTITY_PROBABILITY, PROBABILITY_ONE / 1000).text, "0.1%");
    CHECK_STR(units_format_exact(QUANTITY_TIME, 612345000).text, "612345ns");
}

TEST(scenario_units, exact_form_reads_back)
{
    struct rng rng = rng_stream(1, 0);

    for (unsigned i = 0; i < 6000; i++) {
        enum quantity quantity = (enum quantity)(i % (QUANTITY_PROBABILITY + 1));
        uint64_t value = (rng_next(&rng) >> (i % 61)) * (i % 5 ? 1 : 1024000), back = 0;
        struct units_error error;

        REQUIRE(units_parse(quantity, units_format_exact(quantity, value).text, &back, &error));
        REQUIRE_EQ(back, value);
    }
}

TEST(scenario_units, suggests_only_what_is_close)
{
    struct suggestion slip = {.typed = "szie"}, far = {.typed = "banana"};
    static const char *const words[] = {"sges", "size", "status"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        suggestion_offer(&slip, words[i]);
        suggestion_offer(&far, words[i]);
    }
    CHECK(slip.best == words[1]);
    CHECK(!far.best);
}
