/* The rings through which the device tells the driver of things: the event ring, and the CNQs that announce
 * completions. What does not fit waits on chip until the driver has consumed more. */
#pragma once

#include "base/fifo.h"
#include "base/list.h"
#include "base/timers.h"
#include "hostif/qed/commands.h"
#include "hostif/qed/function.h"
#include "queue/ring.h"

struct notify_ring {
    struct notify_ring_attrs attrs;
    struct ring ring;
    struct fifo backlog;
    uint32_t entry_bytes;
    uint16_t produced;
};

struct notifier {
    const struct site *site;
    struct pcie *pcie;
    struct qed_function *function;
    struct timers *timers;
    struct list held; /* events that are to be raised later */
    struct notify_ring events;
    struct notify_ring *queues;
    uint32_t queue_count;
};

void notifier_init(struct notifier *notifier, const struct site *site, struct pcie *pcie, struct qed_function *function,
                   struct timers *timers);
void notifier_release(struct notifier *notifier);

/* Each replaces what was there. NULL, or no queues, takes it away. */
void notifier_set_event_ring(struct notifier *notifier, const struct notify_ring_attrs *attrs);
void notifier_set_queues(struct notifier *notifier, const struct notify_ring_attrs *attrs, uint32_t count);

void notify_command_done(struct notifier *notifier, const struct command *command, enum command_status status,
                         picos_t ready);
void notify_async(struct notifier *notifier, enum async_event event, uint64_t subject, picos_t ready);

/* Raises the event at `time`, holding up nothing meanwhile. */
void notify_async_at(struct notifier *notifier, enum async_event event, uint64_t subject, picos_t time);
bool notifier_holds(const struct notifier *notifier, enum async_event event, uint64_t subject);

/* False if there is no such queue. */
bool notify_completion(struct notifier *notifier, uint32_t queue, uint64_t cq_handle, picos_t ready);

/* The driver has moved a consumer index. */
void notifier_drain(struct notifier *notifier);

static inline bool notifier_events_wait(const struct notifier *notifier)
{
    return notifier->events.backlog.count != 0;
}
