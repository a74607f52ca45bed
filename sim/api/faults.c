#include "api/faults.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "hostif/qed/register_layout.h"
#include "scenario/control.h"

_Static_assert(RNICSIM_AT_COMMAND == 1 << POINT_COMMAND && RNICSIM_AT_ALLOCATION == 1 << POINT_ALLOCATION &&
                   RNICSIM_AT_DMA == 1 << POINT_DMA && RNICSIM_AT_INTERRUPT == 1 << POINT_INTERRUPT &&
                   RNICSIM_AT_EVENT == 1 << POINT_EVENT,
               "points are in the same order");
_Static_assert(RNICSIM_LOSE << 1 == 1 << HOST_FAULT_LOSE && RNICSIM_DELAY << 1 == 1 << HOST_FAULT_DELAY &&
                   RNICSIM_FAIL << 1 == 1 << HOST_FAULT_FAIL && RNICSIM_BUSY << 1 == 1 << HOST_FAULT_BUSY,
               "actions are in the same order");

int number_fault(struct rnicsim *sim, struct host *host, uint32_t index)
{
    *(struct added_fault *)fifo_push(&sim->faults) = (struct added_fault){host, index};
    return (int)sim->faults.count - 1;
}

static bool find_vector(const char *name, int *vector)
{
    char *end;
    const unsigned long number = strtoul(name, &end, 10);

    *vector = (int)MIN(number, QED_STATUS_BLOCKS);
    return end != name && !*end && number < QED_STATUS_BLOCKS;
}

static bool find_kind(enum fault_point point, const char *name, int *kind)
{
    *kind = HOST_FAULT_ANY_KIND;
    if (!name)
        return true;
    if (point == POINT_INTERRUPT)
        return find_vector(name, kind);
    for (const char *known; (known = fault_kind_name(point, ++*kind));) {
        if (strcasecmp(name, known) == 0)
            return true;
    }
    return false;
}

static bool is_one_bit_up_to(unsigned value, unsigned highest)
{
    return value && value <= highest && !(value & (value - 1));
}

static bool is_valid_on_host(const struct rnicsim_host_fault *fault)
{
    const bool good_delay = fault->action == RNICSIM_DELAY
                                ? fault->delay_ps > 0 && fault->delay_ps <= LONGEST_FAULT_DELAY
                                : fault->delay_ps == 0;

    return is_one_bit_up_to(fault->point, RNICSIM_AT_EVENT) && is_one_bit_up_to(fault->action, RNICSIM_BUSY) &&
           (fault->action != RNICSIM_BUSY || fault->point == RNICSIM_AT_COMMAND) && good_delay &&
           api_unused(fault->reserved);
}

int rnicsim_add_host_fault(struct rnicsim *sim, const struct rnicsim_host_fault *fault)
{
    const int error = fault && is_valid_on_host(fault) ? api_check_host(sim, fault->host) : -EINVAL;

    if (error)
        return error;

    struct host *host = sim->world->hosts[fault->host];
    struct host_fault added = {.point = (enum fault_point)__builtin_ctz(fault->point),
                               .action = (enum host_fault_action)(__builtin_ctz(fault->action) + 1),
                               .nth = MAX(fault->nth, 1),
                               .times = MAX(fault->times, 1),
                               .delay = fault->delay_ps};

    if (!find_kind(added.point, fault->kind, &added.kind))
        return -EINVAL;
    return number_fault(sim, host, host_faults_add(&host->faults, &added));
}

const struct host_fault *fault_state(const struct rnicsim *sim, int number)
{
    const struct added_fault *added = fifo_at(&sim->faults, (uint32_t)number);

    return &added->host->faults.faults[added->index];
}

int rnicsim_fault_hits(const struct rnicsim *sim, int number, uint64_t *hits)
{
    if (!sim || !hits || number < 0 || (uint32_t)number >= sim->faults.count)
        return -EINVAL;

    const struct added_fault *added = fifo_at(&sim->faults, (uint32_t)number);

    *hits = added->host ? fault_state(sim, number)->fired : fabric_fault_tally(sim->world->fabric, added->index).fired;
    return 0;
}

int rnicsim_start_short_of_wrap(struct rnicsim *sim, uint32_t host, const char *counter, uint16_t distance)
{
    static const char *const names[WRAP_COUNTER_COUNT] = {
        [WRAP_SEND_QUEUE] = "send_queue",
        [WRAP_RECEIVE_QUEUE] = "receive_queue",
        [WRAP_SRQ] = "srq",
        [WRAP_CQ] = "cq",
        [WRAP_COMMAND_RING] = "command_ring",
        [WRAP_EVENT_RING] = "event_ring",
        [WRAP_NOTIFY_QUEUE] = "notify_queue",
        [WRAP_STATUS_BLOCK] = "status_block",
        [WRAP_MSN] = "msn",
    };
    int error = counter ? api_check_host(sim, host) : -EINVAL;

    if (error || api_host_is_open(sim, host))
        return error ? error : -EBUSY;
    error = -EINVAL;
    for (unsigned i = 0; i < WRAP_COUNTER_COUNT; i++) {
        if (strcasecmp(counter, "all") == 0 || strcasecmp(counter, names[i]) == 0) {
            sim->world->hosts[host]->faults.short_of_wrap[i] = distance;
            error = 0;
        }
    }
    return error;
}
