#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "host/memory.h"
#include "support/test.h"

static const char *explanation(const struct memory *memory, uint64_t address, uint64_t length)
{
    static char text[128];

    memory_explain(memory, address, length, text, sizeof text);
    return text;
}

static size_t resident_pages(uint8_t *bytes, size_t length)
{
    static unsigned char resident[1 << 19];
    size_t count = 0;

    CHECK_EQ(mincore(bytes, length, resident), 0);
    for (size_t i = 0; i < length / (size_t)getpagesize(); i++)
        count += resident[i] & 1;
    return count;
}

TEST(host_memory, addresses_depend_only_on_the_calls)
{
    struct memory one = {0}, other = {0};

    for (uint64_t length = 1; length < 1 << 24; length = length * 3 + 1) {
        uint64_t address = memory_alloc(&one, length, "buffer");

        CHECK_EQ(memory_alloc(&other, length, "buffer"), address);
        CHECK(address && address % MIN(length & -length, HOST_PAGE_SIZE) == 0);
        CHECK(length < HOST_PAGE_SIZE || address % HOST_PAGE_SIZE == 0);
    }
    memory_release(&one);
    memory_release(&other);
}

TEST(host_memory, tells_live_from_freed_from_never_mapped)
{
    struct memory memory = {0};
    uint64_t address = memory_alloc(&memory, 100, "page list");

    CHECK(memory_bytes(&memory, address + 99, 1));
    CHECK(!memory_bytes(&memory, address + 99, 2));
    CHECK_CONTAINS(explanation(&memory, address + 99, 2), "the page list at 0x1000000000 ends after 100 bytes");
    CHECK(!memory_bytes(&memory, address + 1, UINT64_MAX));
    for (uint64_t wild = 0; wild < 64; wild++)
        CHECK(!memory_bytes(&memory, (address + 128) << wild | 128, 1));
    CHECK_CONTAINS(explanation(&memory, 0, 8), "never mapped");
    CHECK_CONTAINS(explanation(&memory, address + 128, 8), "never mapped");

    CHECK(!memory_free(&memory, address + 8));
    CHECK(memory_free(&memory, address));
    CHECK(!memory_free(&memory, address));
    CHECK(!memory_bytes(&memory, address, 1));
    CHECK_CONTAINS(explanation(&memory, address + 8, 8), "the page list at 0x1000000000 has been freed");
    CHECK_EQ(memory.live_allocations, 0);
    memory_release(&memory);
}

TEST(host_memory, an_access_may_cross_into_a_live_neighbour)
{
    struct memory memory = {0};
    uint64_t first = memory_alloc(&memory, 4096, "buffer"), second = memory_alloc(&memory, 4096, "ring");

    REQUIRE_EQ(second, first + 4096);
    CHECK(memory_bytes(&memory, first + 4000, 200));
    CHECK(memory_free(&memory, second));
    CHECK(!memory_bytes(&memory, first + 4000, 200));
    CHECK_CONTAINS(explanation(&memory, first + 4000, 200), "the ring at");
    memory_release(&memory);
}

TEST(host_memory, freed_memory_rests_and_comes_back_zeroed)
{
    for (uint64_t length = 64; length <= 8192; length *= 128) {
        struct memory memory = {0};
        uint64_t first = 0;

        for (unsigned round = 0; round <= MEMORY_QUARANTINE + 1; round++) {
            uint64_t address = memory_alloc(&memory, length, "buffer");
            uint8_t *bytes = memory_bytes(&memory, address, length);

            CHECK_EQ(address == first, round == MEMORY_QUARANTINE + 1);
            CHECK_EQ(bytes[length - 1], 0);
            bytes[length - 1] = 0xff;
            first = first ? first : address;
            memory_free(&memory, address);
        }
        memory_release(&memory);
    }
}

TEST(host_memory, is_backed_only_where_touched)
{
    struct memory memory = {0};
    size_t length = (size_t)2 << 30;
    uint64_t address = memory_alloc(&memory, length, "buffer");
    uint8_t *bytes = memory_bytes(&memory, address, length);

    REQUIRE(bytes);
    if (resident_pages(bytes, length)) {
        memory_release(&memory);
        SKIP("this kernel calls every page resident");
    }
    bytes[0] = bytes[length / 2] = 1;
    CHECK_EQ(resident_pages(bytes, length), 2);
    memory_free(&memory, address);
    CHECK_EQ(resident_pages(bytes, length), 0);
    memory_release(&memory);
}

TEST(host_memory, refuses_nothing_and_too_much)
{
    struct memory memory = {0};

    CHECK_EQ(memory_alloc(&memory, 0, "buffer"), 0);
    CHECK_EQ(memory_alloc(&memory, MEMORY_MAX_ALLOCATION + 1, "buffer"), 0);
    memory_release(&memory);
}
