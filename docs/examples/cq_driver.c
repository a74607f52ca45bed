/* A small driver that creates and destroys CQs through the command ring, and its test. It has one bug.
 * Usage: cq_driver [CASE] */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <rnicsim.h>
#include <rnicsim/qed/command_layout.h>
#include <rnicsim/qed/register_layout.h>

#define MAX_CQS       8
#define COMMAND_POLLS 1000
#define POLL_INTERVAL (10 * RNICSIM_US)

struct driver {
    struct rnicsim_raw *nic;
    struct rnicsim_function function;
    struct rnicsim_buffer data; /* of the one command under way, and its result */
    bool icid_taken[MAX_CQS];
    uint8_t toggle[MAX_CQS]; /* each create on an icid must send the opposite of the last */
};

struct cq {
    uint32_t icid;
    struct rnicsim_buffer ring, page_list;
};

/* Fields are little-endian, as this machine is. */
static void put(void *base, size_t offset, size_t size, uint64_t value)
{
    memcpy((uint8_t *)base + offset, &value, size);
}

static uint8_t *take_entry(struct rnicsim_ring *ring, size_t size)
{
    uint8_t *entry = (uint8_t *)ring->entries + ring->next * size;

    ring->next = (ring->next + 1) % ring->entry_count;
    ring->count++;
    return entry;
}

static int wait_for_answer(struct driver *driver, uint16_t echo)
{
    struct rnicsim_ring *events = &driver->function.events;

    for (int polls = 0; polls < COMMAND_POLLS; polls++) {
        rnicsim_delay(driver->nic, POLL_INTERVAL);
        while (events->count != *events->produced) {
            const uint8_t *event = take_entry(events, QED_EQE_BYTES);

            rnicsim_bar_write(driver->nic, QED_REGISTER_BAR, QED_BAR0_EQ_CONSUMER, 2, events->count);
            if (memcmp(event + QED_EQE_ECHO, &echo, sizeof echo) == 0)
                return event[QED_EQE_RETURN_CODE] == QED_RETURN_OK ? 0 : -EIO;
        }
    }
    return -EBUSY;
}

static int command(struct driver *driver, uint8_t opcode, uint32_t icid)
{
    struct rnicsim_ring *commands = &driver->function.commands;
    const uint16_t echo = commands->count;
    uint8_t *element = take_entry(commands, QED_SPQE_BYTES);

    put(element, QED_SPQE_CID, 4, icid);
    put(element, QED_SPQE_OPCODE, 1, opcode);
    put(element, QED_SPQE_PROTOCOL, 1, QED_PROTOCOL_ROCE);
    put(element, QED_SPQE_ECHO, 2, echo);
    put(element, QED_SPQE_DATA, 8, driver->data.addr);
    rnicsim_bar_write(driver->nic, QED_DOORBELL_BAR, driver->function.command_doorbell, 4,
                      field_put(commands->count, QED_DOORBELL_PRODUCER));
    return wait_for_answer(driver, echo);
}

static void release_cq(struct driver *driver, const struct cq *cq)
{
    rnicsim_dma_free(driver->nic, cq->page_list.addr);
    rnicsim_dma_free(driver->nic, cq->ring.addr);
    driver->icid_taken[cq->icid] = false;
}

static int create_cq(struct driver *driver, struct cq *cq)
{
    uint8_t *data = memset(driver->data.bytes, 0, QED_CQ_BYTES);
    int error;

    for (*cq = (struct cq){0}; driver->icid_taken[cq->icid];) {
        if (++cq->icid == MAX_CQS)
            return -ENOSPC;
    }
    driver->icid_taken[cq->icid] = true;
    error = rnicsim_map_context(driver->nic, RNICSIM_CONTEXT_ICID, cq->icid);
    if (!error)
        error = rnicsim_dma_alloc(driver->nic, QED_RING_PAGE_BYTES, "completion queue", &cq->ring);
    if (!error)
        error = rnicsim_dma_alloc(driver->nic, QED_RING_PAGE_BYTES, "page list", &cq->page_list);
    if (error)
        goto no_memory;

    put(cq->page_list.bytes, 0, 8, cq->ring.addr);
    put(data, QED_CQ_PAGE_LIST, 8, cq->page_list.addr);
    put(data, QED_CQ_PAGES, 2, 1);
    put(data, QED_CQ_MAX_ENTRIES, 4, 127);
    driver->toggle[cq->icid] ^= 1;
    put(data, QED_CQ_TOGGLE, 1, driver->toggle[cq->icid]);
    error = command(driver, QED_RDMA_CREATE_CQ, cq->icid);
    if (error)
        goto command_failed;
    return 0;

command_failed:
no_memory:
    release_cq(driver, cq);
    return error;
}

/* After a failure the CQ still exists, so it keeps its memory and its icid. */
static int destroy_cq(struct driver *driver, const struct cq *cq)
{
    put(driver->data.bytes, 0, 8, driver->data.addr + QED_CQ_BYTES);

    const int error = command(driver, QED_RDMA_DESTROY_CQ, cq->icid);

    if (!error)
        release_cq(driver, cq);
    return error;
}

/* ---- The test ---- */

/* An application that goes on after an error. */
static int use_cqs(struct driver *driver)
{
    int result = 0;

    for (int round = 0; round < 3; round++) {
        struct cq cq;
        int error = create_cq(driver, &cq);

        if (!error && destroy_cq(driver, &cq) != 0)
            error = destroy_cq(driver, &cq);
        result = error ? error : result;
    }
    return result;
}

static int sequence(struct rnicsim *sim, void *context)
{
    struct driver driver = {0};
    int error = rnicsim_open_raw(sim, 0, &driver.nic);

    (void)context;
    if (!error)
        error = rnicsim_bring_up(driver.nic, &driver.function);
    if (error)
        return error;
    error = rnicsim_dma_alloc(driver.nic, QED_CQ_BYTES + QED_RESULT_BYTES, "command data", &driver.data);
    if (!error)
        error = use_cqs(&driver);
    rnicsim_dma_free(driver.nic, driver.data.addr);
    rnicsim_tear_down(driver.nic);
    return error;
}

static void print_report(void *context, const struct rnicsim_case *failed)
{
    (void)context;
    fputs(failed->report, stdout);
}

int main(int argc, char **argv)
{
    const struct rnicsim_fail_nth_config config = {
        .sequence = sequence,
        .report = print_report,
        .points = RNICSIM_AT_COMMAND | RNICSIM_AT_ALLOCATION,
        .only = argc > 1 ? argv[1] : NULL,
        .in_process = argc > 1,
    };
    struct rnicsim_fail_nth_result result;

    if (rnicsim_fail_nth(&config, &result) != 0) {
        fprintf(stderr, "%s\n", result.error.text);
        return 2;
    }
    printf("%llu of %llu cases failed\n", (unsigned long long)result.failures, (unsigned long long)result.cases);
    return result.failures != 0;
}
