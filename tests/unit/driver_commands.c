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

TEST(driver_commands, a_pool_that_delays_reuse_still_hands_out_every_id)
{
    static const uint32_t first[] = {0, 1, 2, 0, 1}, then[] = {2, 3, 0, 1};
    struct id_pool pool = {.limit = 4};
    uint32_t id;

    id_pool_delay_reuse(&pool, 2);
    for (size_t i = 0; i < ARRAY_SIZE(first); i++) {
        REQUIRE(id_take(&pool, &pool, &id));
        CHECK_EQ(id, first[i]);
        id_return(&pool, id);
        CHECK(!id_owner(&pool, id));
    }
    for (size_t i = 0; i < ARRAY_SIZE(then); i++) {
        REQUIRE(id_take(&pool, &pool, &id));
        CHECK_EQ(id, then[i]);
    }
    CHECK(!id_take(&pool, &pool, &id));
    id_pool_release(&pool, keep_owner);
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
