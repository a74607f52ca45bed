/* The raw level: registers, interrupts and the bring-up helper. */
#include <errno.h>

#include "api_fixture.h"

static void post_nothing(struct bare *bare)
{
    bare_post(bare, QED_PROTOCOL_ROCE, QED_RDMA_FUNC_UPDATE, 0, bare->data.addr);
}

TEST(raw, a_read_takes_a_round_trip_and_runs_the_device)
{
    struct bare bare;
    uint32_t id;
    unsigned reads = 0;

    bare_open(&bare, NULL);
    CHECK_EQ(rnicsim_delay(bare.raw, RNICSIM_MS), 0);

    const int64_t start = rnicsim_now(bare.sim);

    CHECK_EQ(rnicsim_config_read(bare.raw, 0, 4, &id), 0);
    CHECK_EQ(id, 0x80701077);
    CHECK_EQ(rnicsim_now(bare.sim) - start, 600 * RNICSIM_NS);
    post_nothing(&bare);
    for (uint64_t value; *bare.function.events.produced == bare.function.events.count && reads < 1000; reads++)
        CHECK_EQ(rnicsim_bar_read(bare.raw, QED_REGISTER_BAR, QED_BAR0_OPAQUE_ID, 4, &value), 0);
    CHECK_RANGE(reads, 2, 999);
    CHECK_EQ(rnicsim_destroy(bare.sim), 0);
}

struct handled {
    struct bare bare;
    struct rnicsim_device *other;
    unsigned calls;
};

static void acknowledge(void *context, uint32_t vector)
{
    struct handled *handled = context;
    struct bare *bare = &handled->bare;

    handled->calls++;
    CHECK_EQ(rnicsim_bar_write(bare->raw, QED_REGISTER_BAR, QED_BAR0_IGU_ACK(vector), 4,
                               *bare->function.events.interrupts | QED_ACK_UPDATE),
             0);
}

TEST(raw, each_interrupt_runs_the_handler_and_ends_one_wait)
{
    const struct rnicsim_host_fault lost = {
        .point = RNICSIM_AT_INTERRUPT, .action = RNICSIM_LOSE, .kind = "0", .nth = 3};
    struct handled handled = {0};
    struct bare *bare = &handled.bare;
    uint32_t vector = 9;

    bare_open(bare, NULL);
    CHECK_EQ(rnicsim_add_host_fault(bare->sim, &lost), 0);
    CHECK_EQ(rnicsim_on_interrupt(bare->raw, acknowledge, &handled), 0);
    post_nothing(bare);
    CHECK_EQ(rnicsim_wait_interrupt(bare->raw, RNICSIM_FOREVER, &vector), 0);
    CHECK_EQ(vector, 0);
    CHECK_EQ(handled.calls, 1);

    post_nothing(bare);
    CHECK_EQ(rnicsim_delay(bare->raw, RNICSIM_MS), 0);
    CHECK_EQ(handled.calls, 2);
    CHECK_EQ(rnicsim_wait_interrupt(bare->raw, 0, NULL), 0);

    post_nothing(bare);
    CHECK_EQ(rnicsim_wait_interrupt(bare->raw, RNICSIM_MS, NULL), -ETIMEDOUT);
    CHECK_EQ(rnicsim_wait_interrupt(bare->raw, RNICSIM_FOREVER, NULL), -EDEADLK);
    CHECK_EQ(rnicsim_tear_down(bare->raw), 0);
    CHECK_EQ(handled.calls, 2);
    CHECK_EQ(rnicsim_destroy(bare->sim), 0);
}

static void try_to_block(void *context, uint32_t vector)
{
    struct handled *handled = context;
    struct bare *bare = &handled->bare;
    struct rnicsim_cq *cq;

    handled->calls++;
    CHECK_EQ(rnicsim_delay(bare->raw, 1), -EPERM);
    CHECK_EQ(rnicsim_wait_interrupt(bare->raw, 1, &vector), -EPERM);
    CHECK_EQ(rnicsim_advance(bare->sim, 1), -EPERM);
    CHECK_EQ(rnicsim_tear_down(bare->raw), -EPERM);
    CHECK_EQ(rnicsim_close_raw(bare->raw), -EPERM);
    CHECK_EQ(rnicsim_close(bare->sim, 1), -EPERM);
    CHECK_EQ(rnicsim_destroy(bare->sim), -EPERM);
    CHECK_EQ(rnicsim_create_cq(handled->other, &(struct rnicsim_cq_init_attr){.cqe = 1}, &cq), -EPERM);
}

static void try_in_finding(void *context, const struct rnicsim_finding *finding)
{
    try_to_block(context, finding->host);
    CHECK_EQ(rnicsim_bar_write(((struct handled *)context)->bare.raw, 0, 0, 4, 0), -EPERM);
}

TEST(raw, handlers_may_not_block)
{
    struct handled handled = {0};
    struct bare *bare = &handled.bare;

    bare_open(bare, NULL);
    CHECK_EQ(rnicsim_open(bare->sim, 1, &handled.other), 0);
    CHECK_EQ(rnicsim_on_interrupt(bare->raw, try_to_block, &handled), 0);
    CHECK_EQ(rnicsim_on_finding(bare->sim, try_in_finding, &handled), 0);
    post_nothing(bare);
    bare_doorbell(bare, QED_DOORBELL_CQ, 0, 0);
    CHECK_EQ(rnicsim_advance(bare->sim, RNICSIM_FOREVER), 0);
    CHECK_EQ(handled.calls, 2);
    CHECK_EQ(rnicsim_close(bare->sim, 1), 0);
    CHECK_EQ(rnicsim_leaks(bare->sim, 1, NULL, NULL), 0);
    CHECK_EQ(rnicsim_destroy(bare->sim), 0);
}

TEST(raw, a_host_is_open_at_one_level_at_a_time)
{
    struct bare bare;
    struct rnicsim_device *device;
    struct rnicsim_raw *again;

    bare_open(&bare, NULL);
    CHECK_EQ(rnicsim_open(bare.sim, 0, &device), -EBUSY);
    CHECK_EQ(rnicsim_close(bare.sim, 0), -EBUSY);
    CHECK_EQ(rnicsim_open_raw(bare.sim, 0, &again), -EBUSY);
    CHECK_EQ(rnicsim_bring_up(bare.raw, &bare.function), -EBUSY);
    CHECK_EQ(rnicsim_start_short_of_wrap(bare.sim, 0, "all", 1), -EBUSY);
    CHECK_EQ(rnicsim_close_raw(bare.raw), -EBUSY);
    bare_detach(&bare);
    CHECK_EQ(rnicsim_close_raw(bare.raw), 0);
    CHECK_EQ(rnicsim_delay(bare.raw, 1), -EINVAL);
    CHECK_EQ(rnicsim_open(bare.sim, 0, &device), 0);
    CHECK_EQ(rnicsim_open_raw(bare.sim, 0, &again), -EBUSY);
    CHECK_EQ(rnicsim_close(bare.sim, 0), 0);
    CHECK_EQ(rnicsim_finding_count(bare.sim), 0);
    CHECK_EQ(rnicsim_destroy(bare.sim), 0);
}

TEST(raw, the_helper_takes_its_rings_back_after_laps_and_a_wrap)
{
    struct rnicsim *sim;
    struct bare bare;

    REQUIRE_EQ(rnicsim_create(NULL, &sim, NULL), 0);
    CHECK_EQ(rnicsim_start_short_of_wrap(sim, 0, "all", 5), 0);
    bare_attach(&bare, sim);
    /* PF_START and FUNC_INIT have been posted and answered. */
    CHECK_EQ(bare.function.commands.count, 0x10000 - 5 + 2);
    CHECK_EQ(bare.function.events.count, 0x10000 - 5 + 2);
    for (uint32_t i = 0; i < bare.function.events.entry_count + 100; i++)
        CHECK_EQ(bare_command(&bare, QED_PROTOCOL_ROCE, QED_RDMA_FUNC_UPDATE, 0), 0);

    const int64_t start = rnicsim_now(sim);

    CHECK_EQ(rnicsim_tear_down(bare.raw), 0);
    CHECK(rnicsim_now(sim) - start < RNICSIM_MS);
    CHECK_EQ(rnicsim_dma_free(bare.raw, bare.data.addr), 0);
    CHECK_EQ(rnicsim_leaks(sim, 0, NULL, NULL), 0);
    CHECK_EQ(rnicsim_finding_count(sim), 0);
    CHECK_EQ(rnicsim_destroy(sim), 0);
}
