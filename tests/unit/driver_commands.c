/* Bring-up, the command ring, ids and the ILT. */
#include <errno.h>
#include <stdlib.h>

#include "driver_log.h"

static struct rnicsim_cq *create_cq(struct rig_end *end)
{
    struct rnicsim_cq *cq = NULL;

    CHECK_EQ(rnicsim_create_cq(end->device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &cq), 0);
    return cq;
}

static void keep_owner(void *owner)
{
    (void)owner;
}

TEST(driver_commands, a_pool_hands_out_its_lowest_free_id)
{
    struct id_pool pool = {.limit = 65536};
    uint32_t id;

    for (uint32_t i = 0; i < pool.limit; i++)
        REQUIRE(id_take(&pool, &pool, &id) && id == i);
    CHECK(!id_take(&pool, &pool, &id));
    id_return(&pool, 65535);
    id_return(&pool, 4096);
    id_return(&pool, 63);
    CHECK(!id_owner(&pool, 63) && id_owner(&pool, 64) && !id_owner(&pool, 1 << 20));
    CHECK(id_take(&pool, &pool, &id) && id == 63);
    CHECK(id_take(&pool, &pool, &id) && id == 4096);
    CHECK(id_take(&pool, &pool, &id) && id == 65535);
    id_pool_release(&pool, keep_owner);
}

TEST(driver_commands, ring_space_returns_only_for_an_unbroken_run)
{
    struct rig rig;
    struct ramrod ramrods[3] = {0};

    rig_open(&rig, NULL);

    struct spq *spq = &rig.a.device->spq;
    uint16_t first = spq->produced;

    for (size_t i = 0; i < 3; i++)
        spq_post(spq, &ramrods[i]);
    for (int i = 2; i >= 0; i--) {
        CHECK(!ramrods[i].done && spq->released == first);
        CHECK_EQ(spq_complete(spq, (uint16_t)(first + i), 0), 0);
        CHECK(ramrods[i].done);
    }
    CHECK_EQ(spq->released, first + 3);
    CHECK_EQ(spq_complete(spq, first, 0), -EEXIST);
    rig_close(&rig);
}

TEST(driver_commands, commands_beyond_the_ring_wait_their_turn)
{
    enum {
        COUNT = 1500 /* also laps the event ring */
    };
    struct rig rig;
    struct ramrod *queries = must_calloc(COUNT, sizeof *queries);
    uint8_t result[QED_RESULT_BYTES];

    rig_open(&rig, NULL);

    uint16_t first = commands_sent(&rig.a);

    for (size_t i = 0; i < COUNT; i++) {
        queries[i] = RAMROD_FOR_RESULT(QED_PROTOCOL_ROCE, QED_RDMA_QUERY_QP, 0, result);
        spq_post(&rig.a.device->spq, &queries[i]);
    }
    CHECK_EQ(commands_sent(&rig.a) - first, 255);
    rig_run_for(&rig, 10 * PICOS_PER_MS);
    for (size_t i = 0; i < COUNT; i++)
        REQUIRE(queries[i].done && queries[i].code == 0 && queries[i].echo == first + i);
    rig_close(&rig);
    free(queries);
}

TEST(driver_commands, a_lost_interrupt_costs_one_drain)
{
    struct rig rig;

    rig_open(&rig, NULL);

    picos_t start = rig.world->sched.now;
    uint64_t steps = rig.world->sched.steps;
    void (*handler)(void *, uint32_t) = rig.a.host->interrupt_handler;

    rig.a.host->interrupt_handler = NULL;
    create_cq(&rig.a);
    CHECK_RANGE(rig.world->sched.now - start, 5e12, 5.1e12);
    CHECK(rig.world->sched.steps - steps < 100);
    rig.a.host->interrupt_handler = handler;
    create_cq(&rig.a);
    CHECK_EQ(rig.a.device->drains, 1);
    rig_close(&rig);
}

/* The device runs commands, but announces their events in another status block. */
static struct dma divert_events(struct rig_end *end)
{
    struct dma elsewhere;

    end->rig->expects_mistakes = true;
    CHECK_EQ(dma_alloc(end->host, QED_STATUS_BLOCK_BYTES, "status block", &elsewhere), 0);
    CHECK_EQ(register_write_wide(&end->device->registers, QED_GRC_STATUS_ADDRESS(0), elsewhere.address), 0);
    return elsewhere;
}

static void restore_events(struct rig_end *end, struct dma elsewhere)
{
    const struct dma *status_block = &end->device->vectors[0].status_block;

    memcpy(status_block->bytes, elsewhere.bytes, QED_STATUS_BLOCK_BYTES);
    CHECK_EQ(register_write_wide(&end->device->registers, QED_GRC_STATUS_ADDRESS(0), status_block->address), 0);
    interrupts_poll(end->device);
}

TEST(driver_commands, a_silent_command_times_out_and_its_late_echo_is_unknown)
{
    struct rig rig;
    struct rnicsim_cq *cq;

    rig_open(&rig, NULL);

    struct dma elsewhere = divert_events(&rig.a);
    uint64_t allocations = rig.a.host->memory.live_allocations, steps = rig.world->sched.steps;
    picos_t start = rig.world->sched.now;

    CHECK_EQ(rnicsim_create_cq(rig.a.device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &cq), -EBUSY);
    CHECK_RANGE(rig.world->sched.now - start, 10e12, 10.1e12);
    CHECK(rig.world->sched.steps - steps < 100);
    CHECK_EQ(rig.a.device->drains, 1);
    CHECK_EQ(rig.a.host->memory.live_allocations, allocations);
    restore_events(&rig.a, elsewhere);
    CHECK_EQ(rig.a.device->unknown_echoes, 1);
    create_cq(&rig.a);
    CHECK(command_was(&rig.a, 1, QED_RDMA_CREATE_CQ, 1));
    CHECK_EQ(command_before(&rig.a, 1).data[QED_CQ_TOGGLE], 1);
    CHECK_EQ(rig.reasons[REASON_REPEATED_TOGGLE], 1);
    rig_close(&rig);
}

TEST(driver_commands, verbs_that_timed_out_but_ran_can_be_repeated)
{
    struct rig_options options = rig_defaults();
    struct rig rig;
    struct rnicsim_mr *doomed;

    options.unconnected = true;
    rig_open(&rig, &options);

    struct rnicsim_qp_attr attr = rig_attr(&rig.a, rig.b.qp);
    const struct rnicsim_buffer *buffer = &rig.a.buffer;

    REQUIRE_EQ(rnicsim_reg_mr(rig.a.pd, buffer->addr, 8, 0, &doomed), 0);

    struct dma elsewhere = divert_events(&rig.a);

    CHECK_EQ(rnicsim_reg_mr(rig.a.pd, buffer->addr, 8, 0, &rig.a.mr), -EBUSY);
    CHECK_EQ(rnicsim_dereg_mr(doomed), -EBUSY);
    CHECK_EQ(driver_connect_qp(rig.a.qp, &attr), -EBUSY);
    restore_events(&rig.a, elsewhere);
    CHECK_EQ(rig_state(rig.a.qp), RNICSIM_QPS_INIT);
    CHECK_EQ(rnicsim_reg_mr(rig.a.pd, buffer->addr, buffer->length, 0, &rig.a.mr), 0);
    CHECK_EQ(rnicsim_dereg_mr(doomed), 0);
    CHECK_EQ(rig_move(rig.a.qp, RNICSIM_QPS_RESET), 0);
    rig_connect(&rig, rig.a.qp, rig.b.qp);
    rig_post(&rig.a, RNICSIM_WR_RDMA_WRITE, 1, 0, 10000);
    CHECK_EQ(rig_next(&rig.a).status, RNICSIM_WC_SUCCESS);
    rig_close(&rig);
}

TEST(driver_commands, a_halted_simulation_cancels_every_wait)
{
    struct rig rig;
    struct rnicsim_cq *cq;

    rig_open(&rig, NULL);
    CHECK_EQ(rnicsim_wait_cq(rig.a.cq, RNICSIM_FOREVER), -EDEADLK);
    sched_halt(&rig.world->sched);
    CHECK_EQ(rnicsim_create_cq(rig.a.device, &(struct rnicsim_cq_init_attr){.cqe = 1}, &cq), -ECANCELED);
    CHECK_EQ(rnicsim_wait_cq(rig.a.cq, RNICSIM_FOREVER), -ECANCELED);
    rig_close(&rig);
}

TEST(driver_commands, context_pages_are_mapped_on_first_use_and_kept)
{
    enum {
        PER_PAGE = 65536 / 1280
    };
    struct rig rig;
    struct rnicsim_cq *cq = NULL;

    rig_open(&rig, NULL);

    struct registers *registers = &rig.a.device->registers;
    uint32_t pages = registers->pages.count;

    for (unsigned icid = 1; icid < 2 * PER_PAGE; icid++) {
        cq = create_cq(&rig.a);
        CHECK_EQ(registers->pages.count, pages + (icid >= PER_PAGE));
    }

    uint64_t entry = load_le64(registers->dmae.bytes);

    CHECK_EQ(entry >> 52, 1);
    CHECK_STR(memory_allocation_at(&rig.a.host->memory, entry << 12)->what, "context page");
    CHECK_EQ(rnicsim_destroy_cq(cq), 0);
    CHECK_EQ(registers->pages.count, pages + 1);
    rig_close(&rig);
}

TEST(driver_commands, closing_frees_everything_and_the_device_opens_again)
{
    struct rig rig;

    rig_open(&rig, NULL);
    CHECK_EQ(world_close(rig.world, 0), -EBUSY);
    CHECK_EQ(rnicsim_dealloc_pd(rig.a.pd), -EBUSY);
    CHECK_EQ(rnicsim_destroy_cq(rig.a.cq), -EBUSY);
    CHECK_EQ(rnicsim_destroy_qp(rig.a.qp), 0);
    CHECK_EQ(rnicsim_dereg_mr(rig.a.mr), 0);
    CHECK_EQ(rnicsim_free_buffer(rig.a.device, &rig.a.buffer), 0);
    CHECK_EQ(rnicsim_destroy_cq(rig.a.cq), 0);
    CHECK_EQ(rnicsim_dealloc_pd(rig.a.pd), 0);
    CHECK_EQ(world_close(rig.world, 0), 0);
    CHECK_EQ(rig.a.host->memory.live_allocations, 0);
    REQUIRE_EQ(world_open(rig.world, 0, &rig.a.device), 0);
    create_cq(&rig.a);
    CHECK_EQ(rig.a.device->drains, 0);
    rig_close(&rig);
}

TEST(driver_commands, a_thousand_hosts_come_up_in_one_process)
{
    struct rig_options options = rig_defaults();
    struct rnicsim_device *device;

    options.fabric.host_count = 1024;

    struct world *world =
        world_create(&(struct world_config){.fabric = options.fabric, .nodes = &options.node, .node_count = 1});

    for (uint32_t host = 0; host < world->host_count; host++)
        CHECK_EQ(world_open(world, host, &device), 0);
    CHECK_EQ(world_open(world, world->host_count, &device), -ENODEV);
    world_destroy(world);
}
