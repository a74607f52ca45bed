/* The library's wire faults and hand-written packets. */
#include <errno.h>

#include "api_fixture.h"

/* A WRITE of four packets meets the fault. Returns the counter, and checks how often the fault fired. */
static uint64_t count_after(struct rnicsim_wire_fault fault, uint64_t hits, uint32_t host, const char *counter)
{
    struct pair pair;
    uint64_t fired = 0;

    pair_open(&pair, NULL);
    fault.end_ps += fault.end_ps ? rnicsim_now(pair.sim) : 0;
    CHECK_EQ(rnicsim_add_wire_fault(pair.sim, &fault), 0);
    pair_write(&pair, 4096);
    pair_spin(&pair, RNICSIM_WC_SUCCESS);
    CHECK_EQ(rnicsim_advance(pair.sim, RNICSIM_FOREVER), 0);
    CHECK_EQ(rnicsim_fault_hits(pair.sim, 0, &fired), 0);
    CHECK_EQ(fired, hits);

    const uint64_t count = counter_of(pair.sim, host, counter);

    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
    return count;
}

#define FAULT(kind, ...) ((struct rnicsim_wire_fault){.action = RNICSIM_WIRE_##kind, __VA_ARGS__})

TEST(library_wire, each_action_and_aim)
{
    const unsigned from = RNICSIM_MATCH_FROM;

    CHECK_EQ(count_after(FAULT(DUPLICATE, .match = from, .probability = 1), 4, 1, "drops.duplicate"), 4);
    CHECK_EQ(count_after(FAULT(DELAY, .nth = 3, .delay_ps = RNICSIM_MS), 1, 0, "retransmitted_packets"), 2);
    CHECK_EQ(count_after(FAULT(REORDER, .behind = 3), 1, 1, "drops.out_of_sequence"), 3);
    CHECK_EQ(count_after(FAULT(ECN, .port = 1), 1, 1, "dropped_packets"), 0);
    CHECK_EQ(count_after(FAULT(LINK_DOWN, .from = 1, .end_ps = RNICSIM_MS), 4, 0, "drops.link_down"), 4);
    CHECK_EQ(count_after(FAULT(LOSS, .rate = 0.999, .burst = 1000, .times = 2), 2, 0, "drops.fault_burst_loss"), 2);
    CHECK_EQ(count_after(FAULT(DROP, .round = 2), 0, 0, "dropped_packets"), 0);
    CHECK_EQ(count_after(FAULT(DROP, .start_ps = 9 * RNICSIM_S), 0, 0, "dropped_packets"), 0);
    CHECK_EQ(count_after(FAULT(DROP, .match = RNICSIM_MATCH_PSN, .first_psn = 0xffffff, .psn = 2), 1, 0,
                         "retransmitted_packets"),
             3);
}

TEST(library_wire, an_injected_write_lands_unless_its_icrc_is_bad)
{
    struct pair pair;

    pair_open(&pair, NULL);

    const struct pair_end *target = &pair.ends[1];
    struct rnicsim_packet write = {.to = 1,
                                   .flags = RNICSIM_PACKET_BAD_ICRC,
                                   .opcode = 0x0a,
                                   .dest_qp = rnicsim_qp_num(target->qp),
                                   .address = target->buffer.addr,
                                   .rkey = rnicsim_mr_rkey(target->mr),
                                   .dma_length = 5,
                                   .bytes = "wrong",
                                   .length = 5};

    CHECK_EQ(rnicsim_inject(pair.sim, &write), 0);
    write.flags = 0;
    write.bytes = "hello";
    CHECK_EQ(rnicsim_inject(pair.sim, &write), 0);
    write.flags = RNICSIM_PACKET_RAW;
    CHECK_EQ(rnicsim_inject(pair.sim, &write), 0);
    CHECK_EQ(rnicsim_advance(pair.sim, RNICSIM_FOREVER), 0);
    CHECK_BYTES(target->buffer.bytes, "hello", 5);
    CHECK_EQ(counter_of(pair.sim, 1, "drops.bad_icrc"), 1);
    CHECK_EQ(counter_of(pair.sim, 1, "drops.truncated"), 1);
    CHECK_EQ(rnicsim_destroy(pair.sim), 0);
}

TEST(library_wire, mistakes_are_refused)
{
    const struct rnicsim_wire_fault faults[] = {
        FAULT(DROP, .psn = 5),    FAULT(DROP, .from = 1),       FAULT(DROP, .match = RNICSIM_MATCH_FROM, .to = 1),
        FAULT(DELAY, .times = 1), FAULT(DROP, .delay_ps = 1),   FAULT(DROP, .behind = 1),
        FAULT(DROP, .burst = 2),  FAULT(LOSS, .burst = 0.5),    FAULT(DROP, .probability = 2),
        FAULT(DROP, .port = 3),   FAULT(LINK_DOWN, .times = 1), FAULT(DROP, .start_ps = 2, .end_ps = 1),
    };
    const struct rnicsim_packet packets[] = {
        {.opcode = 256},  {.psn = 1 << 24},  {.port = 2},        {.length = 9216}, {.flags = RNICSIM_PACKET_RAW},
        {.gid_index = 3}, {.flags = 1 << 6}, {.reserved[7] = 1},
    };
    struct rnicsim *sim;

    REQUIRE_EQ(rnicsim_create(NULL, &sim, NULL), 0);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        CHECK_MSG(rnicsim_add_wire_fault(sim, &faults[i]) == -EINVAL, "fault %zu was taken", i);
    for (size_t i = 0; i < ARRAY_SIZE(packets); i++)
        CHECK_MSG(rnicsim_inject(sim, &packets[i]) == -EINVAL, "packet %zu was taken", i);
    CHECK_EQ(rnicsim_inject(sim, NULL), -EINVAL);
    CHECK_EQ(rnicsim_inject(sim, &(struct rnicsim_packet){.to = 2}), -ENODEV);
    CHECK_EQ(rnicsim_destroy(sim), 0);
}
