/* The PCIe link's arithmetic. */
#include <stdio.h>
#include <stdlib.h>

#include "pcie/link.h"
#include "support/test.h"

#define TRANSFERS 20000

static struct pcie_config link_of(uint32_t generation, uint32_t lanes)
{
    return (struct pcie_config){.generation = generation,
                                .lanes = lanes,
                                .max_payload = 256,
                                .max_read_request = 512,
                                .tags = 1024,
                                .write_buffer = 32768,
                                .latency = 200 * PICOS_PER_NS,
                                .memory_latency = 150 * PICOS_PER_NS};
}

/* In Gb/s, with the link saturated. */
static double rate_of(const struct pcie_config *config, uint32_t bytes, bool reads)
{
    struct pcie_link link;
    picos_t first = 0, last = 0;

    pcie_link_init(&link, config);
    for (int i = 0; i <= TRANSFERS; i++) {
        last = reads ? pcie_link_read(&link, 0, 0, 0, bytes) : pcie_link_write(&link, 0, 0, 0, bytes);
        first = i ? first : last;
    }
    pcie_link_release(&link);
    return 8e3 * bytes * TRANSFERS / (double)(last - first);
}

/* The model of Neugebauer et al., "Understanding PCIe performance for end host networking". */
TEST(pcie_link, bandwidth_agrees_with_the_published_model)
{
    REQUIRE_SHARED("calibration/pcie_model_bw.csv");

    FILE *file = fopen(test_shared_path("calibration/pcie_model_bw.csv"), "r");
    char line[128], *field;
    int rows = 0;

    REQUIRE(file);
    while (fgets(line, sizeof line, file)) {
        const uint32_t generation = (uint32_t)strtoul(line + sizeof "gen" - 1, &field, 10);

        if (!generation)
            continue;

        const struct pcie_config config = link_of(generation, (uint32_t)strtoul(field + 2, &field, 10));
        const uint32_t bytes = (uint32_t)strtoul(field + 1, &field, 10);
        const double write = strtod(field + 1, &field), read = strtod(field + 1, &field);

        /* That model does not round 257 bytes up to whole dwords, which is 1%. */
        CHECK_RANGE(rate_of(&config, bytes, false), write * 0.985, write * 1.005);
        CHECK_RANGE(rate_of(&config, bytes, true), read * 0.985, read * 1.005);
        rows++;
    }
    CHECK_EQ(rows, 24);
    CHECK_EQ(fclose(file), 0);
}

TEST(pcie_link, few_tags_limit_reads_to_one_request_each_for_a_round_trip)
{
    struct pcie_config config = link_of(4, 16);

    config.tags = 4;
    /* 550 ns of latency, and 24 + 512 + 2 x 20 bytes at 227.4 Gb/s. */
    const double expected = 4 * 512 * 8 / (550 + 576 * 8 / 227.4);

    CHECK_RANGE(rate_of(&config, 4096, true), expected * 0.999, expected * 1.001);
}

TEST(pcie_link, a_burst_that_straddles_a_payload_boundary_takes_two_tlps)
{
    const struct pcie_config config = link_of(4, 16);
    struct pcie_link link;

    pcie_link_init(&link, &config);

    const picos_t aligned = pcie_link_write(&link, 0, 0, 0, 8), straddling = pcie_link_write(&link, 0, 0, 252, 8);

    CHECK_RANGE(aligned, 32 * 35.17, 32 * 35.20); /* picoseconds for a byte */
    CHECK_RANGE(straddling - aligned, 56 * 35.17, 56 * 35.20);
    pcie_link_release(&link);
}

TEST(pcie_link, a_read_that_waits_for_another_does_not_block_the_link_meanwhile)
{
    const struct pcie_config config = link_of(4, 16);
    struct pcie_link link;

    pcie_link_init(&link, &config);
    CHECK_RANGE(pcie_link_read(&link, 0, 10 * PICOS_PER_US, 0, 64), 10550e3, 10555e3);
    CHECK_RANGE(pcie_link_read(&link, 0, 0, 0, 64), 550e3, 560e3);
    pcie_link_release(&link);
}
