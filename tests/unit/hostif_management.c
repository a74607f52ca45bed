/* The management processor and the firmware file, used as Linux 6.1's qed uses them. Addresses, offsets and codes are
 * that driver's, not taken from our layout headers. */
#include <stdlib.h>

#include "base/bytes.h"
#include "hostif/qed/firmware_file.h"
#include "rig.h"

#define GIGABIT         UINT64_C(1000000000)
#define ATTENTION_BLOCK 0x100
#define STATUS_BLOCK    0x200
#define DMAE_DONE       0x300
#define COMMAND_DATA    0x400
#define EQ_LIST         0x800
#define COMMAND_RING    0x1000
#define EQ_PAGE         0x2000
#define FUNC_INIT_DATA  0x3000
#define RT_TABLE        0x10000
#define CONTEXT_PAGE    0x40000
#define SPQ_CID         17136U

enum section {
    DRV_MB,
    MFW_MB,
    GLOBAL,
    PATH,
    PORT,
    FUNC,
};

enum {
    LOAD_REQ = 0x1000,
    UNLOAD_REQ = 0x2000,
    INIT_PHY = 0x2200,
    LINK_RESET = 0x2300,
};

struct pc {
    struct world *world;
    struct nic *nic;
    struct host_port bus;
    struct listener listener;
    unsigned mistakes, interrupts;
    uint16_t sequence, attention_count;
    uint32_t parameter, known_attentions;
    uint32_t links_told[8];
    unsigned link_events;
    bool rt_valid[0x8900];
    uint8_t memory[0x50000];
};

static bool bus_read(void *host, uint64_t address, void *data, uint32_t length, enum dma_purpose purpose)
{
    (void)purpose;
    return address + length <= sizeof((struct pc *)host)->memory &&
           memcpy(data, ((struct pc *)host)->memory + address, length);
}

static bool bus_write(void *host, uint64_t address, const void *data, uint32_t length, enum dma_purpose purpose)
{
    (void)purpose;
    return address + length <= sizeof((struct pc *)host)->memory &&
           memcpy(((struct pc *)host)->memory + address, data, length);
}

static void bus_interrupt(void *host, uint32_t vector)
{
    CHECK_EQ(vector, 0);
    ((struct pc *)host)->interrupts++;
}

static void count_mistake(struct listener *listener, const struct event *event)
{
    (void)event;
    CONTAINER_OF(listener, struct pc, listener)->mistakes++;
}

static void bar_write(struct pc *pc, unsigned bar, uint32_t offset, uint32_t value)
{
    nic_bar_write(pc->nic, pc->world->sched.now, bar, offset, 4, value);
}

static void wr(struct pc *pc, uint32_t address, uint32_t value)
{
    bar_write(pc, 0, 8, address / 4);
    bar_write(pc, 0, 0x2000, value);
}

static uint32_t rd(struct pc *pc, uint32_t address)
{
    bar_write(pc, 0, 8, address / 4);
    return (uint32_t)nic_bar_read(pc->nic, 0, 0x2000, 4);
}

static uint32_t section_word(struct pc *pc, enum section section)
{
    return rd(pc, (rd(pc, 0x8c20) | 0xe00000) + 4 + 4 * section);
}

static uint32_t section_at(struct pc *pc, enum section section)
{
    return 0xe20000 + 4 * (section_word(pc, section) & 0xffff);
}

static uint32_t nvm(struct pc *pc, uint32_t offset)
{
    return rd(pc, 0xe20000 + rd(pc, rd(pc, 0x8c80) + 4) + offset);
}

static uint32_t link_word(struct pc *pc)
{
    return rd(pc, section_at(pc, PORT) + 4);
}

static uint32_t mailbox(struct pc *pc, uint32_t command)
{
    const uint32_t box = section_at(pc, DRV_MB);

    wr(pc, box, command << 16 | ++pc->sequence);
    pc->parameter = rd(pc, box + 12);
    CHECK_EQ(rd(pc, box + 8) & 0xffff, pc->sequence);
    return rd(pc, box + 8) >> 16;
}

static void power_on(struct pc *pc)
{
    nic_config_write(pc->nic, 4, 2, 6);
    nic_config_write(pc->nic, 0xb2, 2, 0x8000);
    bar_write(pc, 4, 12, 0);
    bar_write(pc, 0, 0x208, 0x1c02);
    wr(pc, 0x180820, ATTENTION_BLOCK);
    wr(pc, 0x180800, 0xb);
}

static struct pc *pc_create(uint32_t host_count, uint32_t host, uint64_t rate)
{
    struct rig_options options = rig_defaults();
    struct pc *pc = must_calloc(1, sizeof *pc);

    options.fabric.host_count = host_count;
    options.fabric.link.bits_per_second = rate;
    pc->world = world_create(&(struct world_config){options.fabric, &options.node, 1});
    pc->bus = (struct host_port){.read = bus_read, .write = bus_write, .interrupt = bus_interrupt, .host = pc};
    pc->world->hosts[host]->bus = &pc->bus;
    pc->nic = pc->world->hosts[host]->nic;
    pc->listener = (struct listener){.notify = count_mistake, .kinds = EVENT_BIT(EVENT_HOST_MISTAKE)};
    observer_add(&pc->world->observer, &pc->listener);
    power_on(pc);
    return pc;
}

static void pc_destroy(struct pc *pc)
{
    CHECK_EQ(pc->mistakes, 0);
    world_destroy(pc->world);
    free(pc);
}

static void pass(struct pc *pc, picos_t microseconds)
{
    sched_advance(&pc->world->sched, pc->world->sched.now + microseconds * PICOS_PER_US);
}

static void read_events(struct pc *pc)
{
    const uint32_t box = section_at(pc, MFW_MB), counters = rd(pc, box + 4);

    CHECK_MSG(counters != rd(pc, box + 32), "an attention with no new message");
    CHECK_EQ(counters & 0xffffff, 0);
    pc->links_told[pc->link_events++ % ARRAY_SIZE(pc->links_told)] = link_word(pc);
    wr(pc, box + 32, counters);
}

/* The slow path's handler. False if there was no interrupt. */
static bool handle_interrupt(struct pc *pc)
{
    const uint8_t *block = pc->memory + ATTENTION_BLOCK;

    pass(pc, 2);
    if (!pc->interrupts)
        return false;
    pc->interrupts--;
    CHECK(pc->attention_count != load_le16(block + 10));
    pc->attention_count = load_le16(block + 10);

    const uint32_t bits = load_le32(block), acks = load_le32(block + 4);
    const uint32_t asserted = bits & ~acks & ~pc->known_attentions, deasserted = ~bits & acks & pc->known_attentions;

    CHECK_EQ((asserted | deasserted) & ~0x100U, 0);
    if (asserted) {
        read_events(pc);
        bar_write(pc, 0, 0xff88, asserted);
    }
    if (deasserted)
        bar_write(pc, 0, 0xff90, ~deasserted);
    pc->known_attentions ^= asserted | deasserted;
    pass(pc, 2);
    CHECK_EQ(load_le16(block + 10), pc->attention_count); /* the driver stores it back meanwhile */
    bar_write(pc, 0, 0xf000, 0x0d000000U | pc->attention_count);
    bar_write(pc, 0, 0xf000, 0x01000000);
    return true;
}

static void handle_interrupts(struct pc *pc)
{
    for (int turns = 0; handle_interrupt(pc); turns++)
        REQUIRE(turns < 8);
}

static void cut(struct pc *pc, uint32_t host, picos_t start_us, picos_t end_us)
{
    fabric_add_fault(
        pc->world->fabric,
        &(struct wire_fault){FAULT_LINK_DOWN,
                             .match = {.from = host, .start = start_us * PICOS_PER_US, .end = end_us * PICOS_PER_US}});
}

TEST(hostif_management, the_scratchpad_describes_one_roce_function_with_the_hosts_mac)
{
    static const uint32_t sizes[] = {56, 60, 104, 40, 3488, 136};
    struct pc *pc = pc_create(2, 1, 25 * GIGABIT);

    for (enum section section = DRV_MB; section <= FUNC; section++) {
        CHECK_EQ(4 * (section_word(pc, section) >> 16), sizes[section]);
        CHECK(section == DRV_MB || section_at(pc, section) >= section_at(pc, section - 1) + sizes[section - 1]);
    }
    CHECK_EQ(rd(pc, section_at(pc, MFW_MB)), 27);
    CHECK_EQ(rd(pc, section_at(pc, GLOBAL) + 4), 1);
    CHECK_EQ(rd(pc, section_at(pc, FUNC) + 8), 1500);
    CHECK_EQ(rd(pc, section_at(pc, FUNC) + 40), 0x640100);
    CHECK_EQ(rd(pc, section_at(pc, FUNC) + 48), 0x0200);
    CHECK_EQ(rd(pc, section_at(pc, FUNC) + 52), 0xc0000202);
    CHECK_EQ(rd(pc, section_at(pc, FUNC) + 72), 0xffff);
    CHECK_EQ(nvm(pc, 0), 0x10);
    CHECK_EQ(nvm(pc, 44), 0xd);
    CHECK_EQ(nvm(pc, 136), 9);
    pc_destroy(pc);
}

TEST(hostif_management, the_link_has_the_fastest_standard_speed_that_the_cable_reaches)
{
    static const struct {
        uint32_t megabits, link, mask, speed;
    } cases[] = {{100, 0x05, 0x01, 1},   {10000, 0x07, 0x02, 2}, {24999, 0x09, 0x04, 3},  {25000, 0x11, 0x08, 4},
                 {40000, 0x0b, 0x10, 5}, {56000, 0x0d, 0x20, 6}, {100000, 0x0f, 0x40, 7}, {400000, 0x0f, 0x40, 7}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct pc *pc = pc_create(2, 0, cases[i].megabits * UINT64_C(1000000));

        CHECK_EQ(link_word(pc), 0);
        mailbox(pc, INIT_PHY);
        CHECK_EQ(link_word(pc), cases[i].link);
        CHECK_EQ(nvm(pc, 580), cases[i].mask);
        CHECK_EQ(nvm(pc, 584), cases[i].speed);
        CHECK(!handle_interrupt(pc));
        mailbox(pc, LINK_RESET);
        CHECK_EQ(link_word(pc), 0);
        pc_destroy(pc);
    }
}

TEST(hostif_management, the_mailbox_loads_the_engine_and_invents_no_successes)
{
    struct pc *pc = pc_create(2, 0, 25 * GIGABIT);
    const uint32_t data = section_at(pc, DRV_MB) + 24;

    pc->sequence = 0xfffe;
    CHECK_EQ(mailbox(pc, 0x002b), 0x0016);
    CHECK_EQ(pc->parameter, 1);
    CHECK_EQ(mailbox(pc, 0x001e), 0); /* BIST_TEST */
    CHECK_EQ(pc->parameter, 0);
    for (uint32_t at = 0; at < 32; at += 4)
        wr(pc, data + at, UINT32_MAX);
    CHECK_EQ(mailbox(pc, LOAD_REQ), 0x1010);
    for (uint32_t at = 0; at < 32; at += 4)
        CHECK_EQ(rd(pc, data + at), 0);
    CHECK_EQ(mailbox(pc, 0x1100), 0x1110);
    CHECK_EQ(mailbox(pc, UNLOAD_REQ), 0x2011);
    CHECK_EQ(mailbox(pc, 0x2100), 0x2110);
    pc_destroy(pc);
}

TEST(hostif_management, an_outage_reaches_both_ends_of_a_cable_but_one_port_of_a_switch)
{
    static const struct {
        uint32_t host_count, cut_host, events;
    } cases[] = {{2, 0, 1}, {2, 1, 1}, {3, 0, 1}, {3, 1, 0}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct pc *pc = pc_create(cases[i].host_count, 0, 100 * GIGABIT);

        mailbox(pc, INIT_PHY);
        cut(pc, cases[i].cut_host, 100, 200);
        cut(pc, cases[i].cut_host, 150, 300);
        pass(pc, 99);
        CHECK_EQ(link_word(pc), 0x0f);
        pass(pc, 1);
        handle_interrupts(pc);
        CHECK_EQ(pc->link_events, cases[i].events);
        pass(pc, 150);
        CHECK(!handle_interrupt(pc));
        pass(pc, 50);
        handle_interrupts(pc);
        CHECK_EQ(pc->link_events, 2 * cases[i].events);
        CHECK_EQ(pc->links_told[0], 0);
        CHECK_EQ(pc->links_told[1], cases[i].events ? 0x0f : 0);
        CHECK_EQ(pc->known_attentions, 0);
        pc_destroy(pc);
    }
}

TEST(hostif_management, the_driver_ends_up_with_the_link_however_its_return_meets_an_attention)
{
    for (picos_t length = 1; length < 16; length++) {
        struct pc *pc = pc_create(2, 0, 100 * GIGABIT);

        mailbox(pc, INIT_PHY);
        cut(pc, 0, 1, 1 + length);
        handle_interrupts(pc);
        pass(pc, 20);
        handle_interrupts(pc);
        REQUIRE(pc->link_events);
        CHECK_EQ(pc->links_told[pc->link_events - 1], 0x0f);
        CHECK_EQ(pc->known_attentions, 0);
        pc_destroy(pc);
    }
}

TEST(hostif_management, outages_cost_no_events_until_the_link_is_asked_for_and_outlast_a_reset)
{
    struct pc *pc = pc_create(2, 0, 100 * GIGABIT);

    cut(pc, 0, 10, 20);
    cut(pc, 0, 50, 0);
    CHECK_EQ(sched_run(&pc->world->sched, PICOS_PER_S), SCHED_IDLE);
    CHECK_EQ(pc->world->sched.now, 0);
    mailbox(pc, INIT_PHY);
    nic_config_write(pc->nic, 0x78, 2, 0x8000);
    power_on(pc);
    pass(pc, 15);
    CHECK(!handle_interrupt(pc));
    mailbox(pc, INIT_PHY);
    CHECK_EQ(link_word(pc), 0);
    pass(pc, 5);
    handle_interrupts(pc);
    CHECK_EQ(pc->links_told[0], 0x0f);
    mailbox(pc, UNLOAD_REQ);
    pass(pc, 100);
    CHECK(!handle_interrupt(pc));
    mailbox(pc, INIT_PHY);
    CHECK_EQ(link_word(pc), 0);
    pc_destroy(pc);
}

static void store_rt(struct pc *pc, uint32_t index, uint32_t value)
{
    store_le32(pc->memory + RT_TABLE + 4 * index, value);
    pc->rt_valid[index] = true;
}

static void copy_rt_word(struct pc *pc, uint32_t index, uint32_t dword_address)
{
    const uint32_t command[] = {0x8164, RT_TABLE + 4 * index, 0, dword_address, 0, 1, DMAE_DONE, 0, 0xd1ae};

    for (uint32_t i = 0; i < ARRAY_SIZE(command); i++)
        wr(pc, 0xc800 + 4 * i, command[i]);
    wr(pc, 0xc048, 1);
}

static const uint8_t *buffer_of(const uint8_t *part, unsigned number, uint32_t *length)
{
    *length = load_le32(part + 8 * number + 4);
    return part + load_le32(part + 8 * number);
}

/* As qed_init_run(), for the two operations that the file may have. Returns how many copies it ran. */
static unsigned run_phase(struct pc *pc, uint32_t phase)
{
    uint8_t file[QED_FIRMWARE_FILE_BYTES];
    uint32_t length;
    unsigned copies = 0;

    qed_firmware_file(file);
    for (const uint8_t *op = buffer_of(file + 4, 1, &length), *end = op + length; op < end; op += 8) {
        const uint32_t word = load_le32(op), count = load_le16(op + 4), first = load_le16(op + 6);

        if ((word & 0xf) == 3) {
            op += op[4] == phase && first == 0xffff ? 0 : 8 * (word >> 16);
            continue;
        }
        CHECK_EQ(word & 0x1ff, 1 | 3 << 4 | 1 << 8);
        for (uint32_t i = 0; i < count; i++) {
            if (pc->rt_valid[first + i])
                copy_rt_word(pc, first + i, (word >> 9) + i);
        }
        copies++;
    }
    return copies;
}

/* The geometry is what Linux chooses under RoCE: 51 contexts to a page, so that cid 17136 is the first of line 336. */
static void load_driver(struct pc *pc)
{
    memset(pc->memory, 0, sizeof pc->memory);
    CHECK_EQ(mailbox(pc, LOAD_REQ), 0x1010);
    store_rt(pc, 2, SPQ_CID / 16);
    store_rt(pc, 3, SPQ_CID / 16 + 1);
    store_rt(pc, 0x1731, 4);
    store_rt(pc, 0x885c, 0x33100500);
    store_rt(pc, 0x2fa, STATUS_BLOCK);
    store_rt(pc, 0x174f + 2 * 336, CONTEXT_PAGE >> 12);
    store_rt(pc, 0x174f + 2 * 336 + 1, 1 << 20);
    for (uint32_t phase = 0; phase < 5; phase++)
        CHECK_EQ(run_phase(pc, phase) != 0, phase == 2);
    wr(pc, 0x100400, 18);
    store_le64(pc->memory + CONTEXT_PAGE + 128, COMMAND_RING);
}

static void start_function(struct pc *pc)
{
    store_le64(pc->memory + EQ_LIST, EQ_PAGE);
    store_le64(pc->memory + COMMAND_DATA, EQ_LIST);
    pc->memory[COMMAND_DATA + 40] = 1;
    store_le32(pc->memory + COMMAND_RING + 4, 0x0801);
    store_le64(pc->memory + COMMAND_RING + 8, COMMAND_DATA);
    bar_write(pc, 2, 4 * SPQ_CID, 0x00010104);
    pass(pc, 100);
}

TEST(hostif_management, a_load_starts_afresh_after_a_driver_that_never_stopped)
{
    struct pc *pc = pc_create(2, 0, 100 * GIGABIT);

    for (unsigned load = 1; load <= 3; load++) {
        load_driver(pc);
        start_function(pc);
        CHECK_EQ(load_le16(pc->memory + EQ_PAGE), 0x0108);
        CHECK_EQ(load_le16(pc->memory + STATUS_BLOCK), 1);
        CHECK_EQ(load_le32(pc->memory + STATUS_BLOCK + 28), 1);
        CHECK_EQ(pc->interrupts, load);
        wr(pc, 0x1d80000, 1); /* the EQ's consumer */
    }
    mailbox(pc, 0x0201); /* INITIATE_PF_FLR */
    CHECK_EQ(rd(pc, 0x260000 + 8 * 336), 0);
    CHECK_EQ(rd(pc, 0x1c8000), 0);
    CHECK_EQ(rd(pc, 0x1d80000), 0);
    CHECK_EQ(rd(pc, 0x180820), ATTENTION_BLOCK);
    pc_destroy(pc);
}

TEST(hostif_management, func_init_resets_the_consumer_that_the_last_qedr_left)
{
    struct pc *pc = pc_create(2, 0, 100 * GIGABIT);
    uint8_t *data = pc->memory + FUNC_INIT_DATA, *element = pc->memory + COMMAND_RING + 16;

    load_driver(pc);
    start_function(pc);
    wr(pc, 0x1d80084 + 8 * 3, 1234);
    data[1] = data[40 + 3] = 1; /* one CNQ, of one page */
    data[40 + 16] = 3;
    store_le64(data + 40 + 8, EQ_LIST);
    store_le32(element + 4, 0x00010201);
    store_le64(element + 8, FUNC_INIT_DATA);
    bar_write(pc, 2, 4 * SPQ_CID, 0x00020104);
    pass(pc, 100);
    CHECK_EQ(rd(pc, 0x1d80084 + 8 * 3), 0);
    pc_destroy(pc);
}

TEST(hostif_management, an_acknowledge_from_before_a_clean_up_starts_no_interrupt_storm)
{
    struct pc *pc = pc_create(2, 0, 100 * GIGABIT);

    load_driver(pc);
    start_function(pc);
    wr(pc, 0x180848, 0x400 << 16);
    bar_write(pc, 0, 0xf000, 0x01000001);
    pass(pc, 10);
    CHECK_EQ(pc->interrupts, 1);
    pc_destroy(pc);
}

TEST(hostif_management, the_firmware_file_has_what_the_driver_reads_and_no_dump_that_it_would_take)
{
    uint8_t file[QED_FIRMWARE_FILE_BYTES];
    uint64_t dump_words = 0;
    uint32_t length;

    qed_firmware_file(file);
    CHECK_BYTES(buffer_of(file + 4, 0, &length) + 4, ((uint8_t[]){8, 59, 1, 0}), 4);
    CHECK_EQ(load_le32(buffer_of(file + 4, 5, &length)), 1 << 8);
    CHECK_EQ(length, 8);

    const uint8_t *debug = file + load_le32(file), *memories = buffer_of(debug, 2, &length);

    CHECK_EQ(load_le32(memories), length / 4 - 1);
    CHECK_EQ(memories[7], length / 4 - 2);
    for (uint32_t at = 8; at < length; at += 8)
        dump_words += load_le32(memories + at + 4) & 0xffffff;
    CHECK(dump_words > 0x3fffffff && dump_words < 0xf0000000);
    for (unsigned number = 0; number < 19; number++) {
        const uint8_t *buffer = buffer_of(debug, number, &length);

        CHECK(buffer + length <= file + sizeof file);
        CHECK(number == 2 || (!length && !memcmp(buffer, (uint8_t[5888]){0}, 5888)));
    }
}
