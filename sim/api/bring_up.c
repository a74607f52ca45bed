/* The bring-up helper. The reference driver starts the function, lends its rings to the user's driver, and takes them
 * back to stop it. */
#include <errno.h>

#include "api/blocking.h"
#include "api/raw.h"
#include "base/bytes.h"
#include "driver/device.h"
#include "hostif/qed/ring_layout.h"

static uint32_t entry_bytes(size_t vector)
{
    return vector ? QED_CNQE_BYTES : QED_EQE_BYTES;
}

static struct rnicsim_ring lend_ring(const struct rnicsim_device *device, size_t number)
{
    const struct vector *vector = &device->vectors[number];

    return (struct rnicsim_ring){.entries = vector->ring.memory.bytes,
                                 .interrupts = (const void *)(vector->status_block.bytes + QED_STATUS_COUNT),
                                 .produced = (const void *)vector->status_block.bytes,
                                 .entry_count = vector->ring.size / entry_bytes(number),
                                 .next = vector->offset / entry_bytes(number),
                                 .count = vector->consumed};
}

static void lend_rings(struct rnicsim_raw *raw, struct rnicsim_function *function)
{
    const struct spq *spq = &raw->helper->spq;

    raw->commands_posted = spq->produced;
    *function = (struct rnicsim_function){
        .commands = {.entries = spq->ring.bytes,
                     .entry_count = QED_SPQ_ELEMENTS,
                     .next = spq->produced % QED_SPQ_ELEMENTS,
                     .count = spq->produced},
        .events = lend_ring(raw->helper, 0),
        .notifications = lend_ring(raw->helper, 1),
        .command_doorbell = QED_COMMAND_DOORBELL(COMMAND_RING_CID),
        .doorbell_page = DOORBELL_PAGE,
    };
}

/* Whatever the user's driver has left unread is skipped. */
static void take_rings_back(struct rnicsim_raw *raw)
{
    struct rnicsim_device *device = raw->helper;

    device->spq.produced = device->spq.released = raw->commands_posted;
    for (size_t number = 0; number < ARRAY_SIZE(device->vectors); number++) {
        struct vector *vector = &device->vectors[number];
        const uint16_t skipped = (uint16_t)(load_le16(vector->status_block.bytes) - vector->consumed);

        vector->offset = (vector->offset + skipped * entry_bytes(number)) % vector->ring.size;
        vector->consumed += skipped;
    }
    raw->host->interrupt_handler = raw->helper_handler;
    raw->host->driver = device;
    interrupts_poll(device);
}

/* Runs a part of the helper with the host's faults out of sight, so that they count only the user's operations. */
static int without_faults(struct rnicsim_raw *raw, int (*part)(struct rnicsim_raw *raw))
{
    struct host_faults *faults = &raw->host->faults;
    const uint32_t count = faults->count;

    faults->count = 0;

    const int error = part(raw);

    faults->count = count;
    raw_take_interrupts(raw);
    return error;
}

static int start(struct rnicsim_raw *raw)
{
    raw->host->interrupt_handler = NULL;
    raw->host->driver = NULL;

    const int error = world_open(raw->sim->world, raw->host->site.host, &raw->helper);

    raw->helper_handler = raw->host->interrupt_handler;
    return error;
}

static int stop(struct rnicsim_raw *raw)
{
    take_rings_back(raw);
    raw->helper = NULL;
    return world_close(raw->sim->world, raw->host->site.host);
}

int rnicsim_bring_up(struct rnicsim_raw *raw, struct rnicsim_function *function)
{
    int error = function ? raw_check(raw) : -EINVAL;

    if (!error)
        error = raw->helper ? -EBUSY : waiter_refusal(&raw->waiter);
    if (!error)
        error = without_faults(raw, start);
    if (!error)
        lend_rings(raw, function);
    return error;
}

int rnicsim_map_context(struct rnicsim_raw *raw, enum rnicsim_context_table table, uint32_t id)
{
    static const struct {
        enum ilt_client client;
        uint32_t ids;
    } tables[] = {
        [RNICSIM_CONTEXT_ICID] = {ILT_CONNECTIONS, QED_MAX_ICIDS},
        [RNICSIM_CONTEXT_REGION] = {ILT_REGIONS, QED_MAX_REGIONS},
        [RNICSIM_CONTEXT_SRQ] = {ILT_SRQS, MAX_SRQS},
    };
    int error = raw_check(raw);

    if (error)
        return error;
    if (!raw->helper || (unsigned)table >= ARRAY_SIZE(tables) || id >= tables[table].ids)
        return -EINVAL;
    error = context_map(&raw->helper->registers, tables[table].client, id);
    if (error == -ENOMEM)
        raw->sim->faulted_noun = "context page";
    blocking_resume(raw->sim);
    return error;
}

int rnicsim_tear_down(struct rnicsim_raw *raw)
{
    int error = raw_check(raw);

    if (!error)
        error = raw->helper ? waiter_refusal(&raw->waiter) : -EINVAL;
    return error ? error : without_faults(raw, stop);
}
