/* Addresses and values here are those that Linux was seen to use, not taken from our layout headers. */
#include <stdlib.h>

#include "base/bytes.h"
#include "base/rng.h"
#include "hostif/qed/function.h"
#include "support/test.h"

struct bench {
    struct sched sched;
    struct observer observer;
    struct listener listener;
    struct site site;
    struct host_port host;
    struct ilt ilt;
    struct pcie *pcie;
    struct qed_function *function;
    unsigned mistakes, consumed, interrupts, last_vector;
    enum reason last_reason;
    uint8_t memory[0x20000];
};

static bool host_read(void *host, uint64_t address, void *data, uint32_t length, enum dma_purpose purpose)
{
    const struct bench *bench = host;

    (void)purpose;
    return address < sizeof bench->memory && length <= sizeof bench->memory - address &&
           memcpy(data, bench->memory + address, length);
}

static bool host_write(void *host, uint64_t address, const void *data, uint32_t length, enum dma_purpose purpose)
{
    struct bench *bench = host;

    (void)purpose;
    return address < sizeof bench->memory && length <= sizeof bench->memory - address &&
           memcpy(bench->memory + address, data, length);
}

static void host_interrupt(void *host, uint32_t vector)
{
    ((struct bench *)host)->interrupts++;
    ((struct bench *)host)->last_vector = vector;
}

static void on_consumed(void *owner)
{
    ((struct bench *)owner)->consumed++;
}

static void on_mistake(struct listener *listener, const struct event *event)
{
    struct bench *bench = CONTAINER_OF(listener, struct bench, listener);

    bench->mistakes++;
    bench->last_reason = event->reason;
}

static struct bench *bench_create(void)
{
    const struct pcie_config config = {4, 16, 256, 512, 64, 8192, 100 * PICOS_PER_NS, 50 * PICOS_PER_NS};
    struct bench *bench = must_calloc(1, sizeof *bench);

    bench->listener = (struct listener){.notify = on_mistake, .kinds = EVENT_BIT(EVENT_HOST_MISTAKE)};
    observer_add(&bench->observer, &bench->listener);
    bench->site = (struct site){.sched = &bench->sched, .observer = &bench->observer};
    bench->host =
        (struct host_port){.read = host_read, .write = host_write, .interrupt = host_interrupt, .host = bench};
    bench->pcie = pcie_create(&bench->site, &config, 2000, &bench->host);
    bench->function = qed_function_create(&bench->site, bench->pcie, &bench->ilt, on_consumed, bench);
    qed_config_write(bench->function, 4, 2, 6);
    qed_bar_write(bench->function, 0, 0x208, 4, 0x1c02);
    qed_bar_write(bench->function, 0, 0x21c, 4, 0x1d80);
    return bench;
}

static void bench_destroy(struct bench *bench)
{
    qed_function_destroy(bench->function);
    pcie_destroy(bench->pcie);
    ilt_release(&bench->ilt);
    sched_release(&bench->sched);
    free(bench);
}

static void set(struct bench *bench, uint32_t address, uint32_t value)
{
    qed_bar_write(bench->function, 0, 8, 4, address / 4);
    qed_bar_write(bench->function, 0, 0x2000, 4, value);
}

static uint64_t get(struct bench *bench, uint32_t address)
{
    qed_bar_write(bench->function, 0, 8, 4, address / 4 - 1);
    return qed_bar_read(bench->function, 0, 0x2004, 4);
}

static void set_rt(struct bench *bench, uint32_t index, uint32_t value)
{
    set(bench, 0x1f80000 + 4 * index, value);
}

/* True if the completion word was written. */
static bool dmae(struct bench *bench, uint32_t opcode, uint32_t from, uint32_t to, uint32_t dwords)
{
    const uint32_t command[] = {opcode | 0x8160, from, 0, to, 0, dwords | 0xffff0000, 0x10, 0, 0xd1ae};

    store_le32(bench->memory + 0x10, 0);
    for (uint32_t i = 0; i < ARRAY_SIZE(command); i++)
        set(bench, 0xc800 + 4 * i, command[i]);
    set(bench, 0xc048, 1);
    return load_le32(bench->memory + 0x10) == 0xd1ae;
}

static unsigned interrupts_so_far(struct bench *bench)
{
    sched_advance(&bench->sched, bench->sched.now + 10 * PICOS_PER_US);
    pcie_catch_up(bench->pcie);
    return bench->interrupts;
}

TEST(hostif_function, config_space_has_ids_sized_bars_and_three_capabilities)
{
    struct bench *bench = bench_create();
    struct qed_function *function = bench->function;
    uint32_t ids = 0;

    CHECK_EQ(qed_config_read(function, 0, 4), 0x80701077);
    CHECK_EQ(qed_config_read(function, 11, 1), 2);
    for (uint32_t bar = 0x10; bar < 0x28; bar += 4)
        qed_config_write(function, bar, 4, UINT32_MAX);
    CHECK_EQ(qed_config_read(function, 0x10, 4), 0xfffe0000);
    CHECK_EQ(qed_config_read(function, 0x14, 4), 0);
    CHECK_EQ(qed_config_read(function, 0x18, 4), 0xfff80000);
    CHECK_EQ(qed_config_read(function, 0x20, 4), 0xfffff000);
    for (uint32_t at = qed_config_read(function, 0x34, 1); at; at = qed_config_read(function, at + 1, 1))
        ids = ids << 8 | qed_config_read(function, at, 1);
    CHECK_EQ(ids, 0x011011);
    CHECK_EQ(get(bench, 0x184000 + 4 * 3), 1 + (3 << 1) + (1 << 17));
    CHECK_EQ(get(bench, 0x2aae64), 4);
    CHECK_EQ(bench->mistakes, 0);
    CHECK_EQ(qed_bar_read(function, 0, 0x20000, 4), UINT32_MAX);
    CHECK_EQ(qed_bar_read(function, 0, 0x1001, 2), UINT16_MAX);
    CHECK_EQ(bench->mistakes, 2);
    bench_destroy(bench);
}

TEST(hostif_function, dmae_fills_the_ilt_through_which_the_command_ring_is_found)
{
    struct bench *bench = bench_create();
    uint64_t address = 0;
    picos_t ready = 0;

    set_rt(bench, 2, 17136 / 16), set_rt(bench, 0x885c, 0x33100500), set_rt(bench, 0x1731, 4);
    set_rt(bench, 0x885e, 0x282000cc), set_rt(bench, 0x1730, 4), set_rt(bench, 0x173e, 345);
    CHECK(!qed_command_ring_address(bench->function, &address, &ready));
    CHECK_EQ(bench->last_reason, REASON_NOT_SET_UP);
    store_le64(bench->memory + 0x100, 0x0010000000000010);
    store_le64(bench->memory + 0x108, 0x0010000000012340);
    store_le64(bench->memory + 0x10000 + 128, 0xabc000);
    CHECK(dmae(bench, 4, 0x100, (0x260000 + 8 * 336) / 4, 2));
    CHECK(dmae(bench, 4, 0x108, (0x260000 + 8 * 346) / 4, 2));
    CHECK(qed_command_ring_address(bench->function, &address, &ready) && address == 0xabc000);
    CHECK(ilt_locate(&bench->ilt, ILT_REGIONS, 205, &address) && address == 0x12340000 + 320);
    CHECK(dmae(bench, 3, (0x260000 + 8 * 346) / 4, 0x2000, 2) && dmae(bench, 2, 0x1800, 0x3000, 600));
    CHECK_EQ(load_le64(bench->memory + 0x3800), 0x0010000000012340);
    CHECK(!dmae(bench, 4, 0x100, 0x7fffff, 2) && bench->last_reason == REASON_BAD_DMAE);
    CHECK(!dmae(bench, 2, 0x900000, 0x3000, 1));
    store_le32(bench->memory + 0x100, 1);
    CHECK(dmae(bench, 4, 0x100, 0xc048 / 4, 1) && bench->last_reason == REASON_BAD_DMAE);
    bench_destroy(bench);
}

TEST(hostif_function, a_status_block_interrupts_once_until_it_is_acknowledged)
{
    struct bench *bench = bench_create();
    struct qed_function *function = bench->function;

    set(bench, 0x1c8000 + 8 * 2, 0x400), set(bench, 0x180800, 3);
    qed_config_write(function, 0xb2, 2, 0x8000);
    qed_publish_index(function, 2, 3, 0x1234, bench->sched.now);
    CHECK(interrupts_so_far(bench) == 0 && qed_bar_read(function, 4, 0x800, 8) == 4);
    CHECK(load_le16(bench->memory + 0x406) == 0x1234 && load_le32(bench->memory + 0x41c) == 1);
    qed_bar_write(function, 4, 2 * 16 + 12, 4, 0);
    CHECK(interrupts_so_far(bench) == 1 && bench->last_vector == 2);
    qed_publish_index(function, 2, 3, 0x1235, bench->sched.now);
    CHECK_EQ(interrupts_so_far(bench), 1);
    qed_bar_write(function, 0, 0xf010, 4, 1 << 24 | 1);
    CHECK_EQ(interrupts_so_far(bench), 2);
    qed_bar_write(function, 0, 0xf010, 4, 1 << 24 | 2);
    CHECK_EQ(interrupts_so_far(bench), 2);
    set(bench, 0x180840, 1U << 31 | 1 << 27), set(bench, 0x180848, 0x402 << 16);
    CHECK_EQ(get(bench, 0x180980), 4);
    qed_publish_index(function, 2, 3, 0, bench->sched.now);
    CHECK(interrupts_so_far(bench) == 3 && load_le32(bench->memory + 0x41c) == 1);
    qed_bar_write(function, 0, 0x14000, 2, 7);
    qed_bar_write(function, 0, 0x14084 + 8 * 3, 2, 9);
    CHECK(qed_event_ring_consumer(function) == 7 && qed_notify_queue_consumer(function, 3) == 9);
    CHECK(bench->consumed == 2 && bench->mistakes == 0);
    bench_destroy(bench);
}

TEST(hostif_function, doorbells_follow_the_geometry_and_push_bursts_interleave)
{
    struct bench *bench = bench_create();
    struct qed_function *function = bench->function;
    const uint32_t page = 65 * 4096;
    struct doorbell bell;

    set_rt(bench, 2, 65536 / 16), set_rt(bench, 3, 65536 / 16 + 1), set(bench, 0x100400, 65);
    CHECK(qed_decode_doorbell(function, 4 * 65536, 4, 0x00070104, &bell) && bell.kind == DOORBELL_COMMAND);
    CHECK_EQ(bell.count, 7);
    CHECK(qed_decode_doorbell(function, page + 0x210, 4, 0x00010011, &bell) && bell.kind == DOORBELL_SEND);
    CHECK(bell.id == 0x11 && bell.count == 1);
    CHECK(qed_decode_doorbell(function, page + 0x2c8, 4, 0x0002fffe, &bell) && bell.kind == DOORBELL_RECEIVE);
    CHECK(qed_decode_doorbell(function, page + 0x260, 8, 0x1234567803080005, &bell) && bell.kind == DOORBELL_CQ);
    CHECK(bell.id == 5 && bell.count == 0x12345678 && bell.arm == CQ_ARM_SOLICITED);
    CHECK(qed_decode_doorbell(function, page, 8, 0x0000000700030001, &bell) && bell.id == 1 && bell.count == 3);
    CHECK(qed_decode_doorbell(function, page + 4096, 8, 0x0008044200040003, &bell) && bell.id == 3);
    CHECK(!qed_decode_doorbell(function, page + 8, 8, 1, &bell));
    CHECK(!qed_decode_doorbell(function, page + 4096 + 8, 8, 1, &bell));
    CHECK_EQ(bench->mistakes, 0);
    CHECK(!qed_decode_doorbell(function, page + 0x210, 4, 0x00010010, &bell));
    CHECK(!qed_decode_doorbell(function, page + 0x218, 4, 0x00010011, &bell));
    CHECK(!qed_decode_doorbell(function, page + 0x260, 4, 5, &bell));
    CHECK(!qed_decode_doorbell(function, 0x80000 + 0x210, 4, 0x00010011, &bell));
    set_rt(bench, 2, 1);
    CHECK(!qed_decode_doorbell(function, page + 0x210, 4, 0x00010011, &bell));
    CHECK(bench->mistakes == 5 && bench->last_reason == REASON_BAD_DOORBELL);
    bench_destroy(bench);
}

TEST(hostif_function, the_register_space_stops_growing_and_keeps_what_it_has)
{
    struct bench *bench = bench_create();

    for (uint32_t i = 0; i < 65536 + 10; i++)
        set(bench, 0x1000000 + 4 * i, i + 1);
    CHECK_EQ(bench->mistakes, 10);
    set(bench, 0x1000000, 77);
    CHECK(get(bench, 0x1000000) == 77 && get(bench, 0x1000000 + 4 * 65535) == 65536);
    bench_destroy(bench);
}

TEST(hostif_function, survives_a_storm_of_random_accesses)
{
    static const uint32_t lively[] = {0xc048,   0xc800,    0x100400,  0x100448,  0x180800,  0x180840, 0x184000,
                                      0x260000, 0x1c02000, 0x1d80000, 0x1f80000, 0x1f85cc0, 0x1fa2170};
    struct bench *bench = bench_create();
    struct qed_function *function = bench->function;
    struct rng rng = rng_stream(3, 0);

    for (unsigned round = 0; round < 40000; round++) {
        const uint64_t value = rng_next(&rng) >> rng_below(&rng, 64);
        const uint64_t offset = rng_next(&rng) >> (round % 8 ? 44 + rng_below(&rng, 12) : 0);
        const unsigned size = (unsigned)rng_below(&rng, 10);
        const unsigned bar = (unsigned)rng_below(&rng, 7);
        uint64_t address = 0;
        picos_t ready = 0;
        struct doorbell bell;

        qed_config_write(function, (uint32_t)offset % 300, size, (uint32_t)value);
        qed_config_read(function, (uint32_t)offset, size);
        qed_config_write(function, 4, 2, 6);
        qed_bar_write(function, bar, offset, size, value);
        qed_bar_read(function, bar, offset, size);
        set(bench, lively[rng_below(&rng, ARRAY_SIZE(lively))] + 4 * (uint32_t)rng_below(&rng, 18), (uint32_t)value);
        if (qed_decode_doorbell(function, offset & ~UINT64_C(7), size, value, &bell))
            CHECK(bell.kind != DOORBELL_SEND || bell.id % 2 == 1);
        qed_command_ring_address(function, &address, &ready);
    }
    CHECK(bench->mistakes > 0 && qed_config_read(function, 0, 4) == 0x80701077);
    bench_destroy(bench);
}
