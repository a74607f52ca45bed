#include "queue/notify.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "hostif/qed/rings.h"

/* Two events for every QP and one for every CQ fit. */
#define MAX_BACKLOG (1U << 17)

struct entry {
    uint8_t bytes[QED_EQE_BYTES];
};

struct held_event {
    struct list link;
    struct timer timer;
    struct notifier *notifier;
    enum async_event event;
    uint64_t subject;
};

static void free_held(struct held_event *held)
{
    timer_stop(held->notifier->timers, &held->timer);
    list_remove(&held->link);
    free(held);
}

static void open_ring(struct notifier *notifier, struct notify_ring *ring, const struct notify_ring_attrs *attrs,
                      uint32_t entry_bytes)
{
    *ring = (struct notify_ring){.backlog = FIFO_OF(struct entry), .entry_bytes = entry_bytes};
    if (!attrs)
        return;
    ring->attrs = *attrs;
    ring->produced = (uint16_t)counter_start(notifier->site->faults,
                                             ring == &notifier->events ? WRAP_EVENT_RING : WRAP_NOTIFY_QUEUE);
    ring_init(&ring->ring, notifier->pcie, &attrs->ring, notifier->site->sched->now);
}

void notifier_init(struct notifier *notifier, const struct site *site, struct pcie *pcie, struct qed_function *function,
                   struct timers *timers)
{
    *notifier = (struct notifier){.site = site, .pcie = pcie, .function = function, .timers = timers};
    list_init(&notifier->held);
    notifier_set_event_ring(notifier, NULL);
}

void notifier_release(struct notifier *notifier)
{
    notifier_set_event_ring(notifier, NULL);
    notifier_set_queues(notifier, NULL, 0);
}

void notifier_set_event_ring(struct notifier *notifier, const struct notify_ring_attrs *attrs)
{
    for (struct list *node = notifier->held.next, *next; node != &notifier->held; node = next) {
        next = node->next;
        free_held(CONTAINER_OF(node, struct held_event, link));
    }
    fifo_release(&notifier->events.backlog);
    open_ring(notifier, &notifier->events, attrs, QED_EQE_BYTES);
}

void notifier_set_queues(struct notifier *notifier, const struct notify_ring_attrs *attrs, uint32_t count)
{
    for (uint32_t i = 0; i < notifier->queue_count; i++)
        fifo_release(&notifier->queues[i].backlog);
    free(notifier->queues);
    notifier->queues = count ? must_calloc(count, sizeof *notifier->queues) : NULL;
    notifier->queue_count = count;
    for (uint32_t i = 0; i < count; i++) {
        open_ring(notifier, &notifier->queues[i], &attrs[i], QED_CNQE_BYTES);
        /* Linux leaves there what its last load consumed. */
        qed_set_notify_queue_consumer(notifier->function, attrs[i].consumer_zone, notifier->queues[i].produced);
    }
}

static bool has_room(const struct notifier *notifier, const struct notify_ring *ring)
{
    uint16_t consumed = ring == &notifier->events
                            ? qed_event_ring_consumer(notifier->function)
                            : qed_notify_queue_consumer(notifier->function, ring->attrs.consumer_zone);
    uint64_t capacity = MIN(ring_bytes(&ring->attrs.ring) / ring->entry_bytes, UINT16_MAX);

    return (uint16_t)(ring->produced - consumed) < capacity;
}

static void drain_ring(struct notifier *notifier, struct notify_ring *ring, picos_t ready)
{
    const uint16_t before = ring->produced;
    const struct entry *entry;
    uint64_t address;

    while ((entry = fifo_front(&ring->backlog)) && has_room(notifier, ring) &&
           ring_address(&ring->ring, notifier->pcie, &address, &ready)) {
        pcie_write(notifier->pcie, address, entry->bytes, ring->entry_bytes, DMA_EVENT, &ready);
        fifo_pop(&ring->backlog);
        ring_seek(&ring->ring, notifier->pcie, ring->ring.position + ring->entry_bytes, notifier->site->sched->now);
        ring->produced++;
    }
    if (ring->produced != before)
        qed_publish_index(notifier->function, ring->attrs.status_block, ring->attrs.status_slot, ring->produced, ready);
}

static void post(struct notifier *notifier, struct notify_ring *ring, const struct entry *entry, picos_t ready)
{
    if (!ring->attrs.ring.page_count)
        return;
    if (ring->backlog.count == MAX_BACKLOG) {
        SITE_MISTAKE(notifier->site, REASON_EVENT_OVERRUN, "%u entries wait for the ring of status block %u",
                     MAX_BACKLOG, ring->attrs.status_block);
        return;
    }
    *(struct entry *)fifo_push(&ring->backlog) = *entry;
    drain_ring(notifier, ring, ready);
}

void notify_command_done(struct notifier *notifier, const struct command *command, enum command_status status,
                         picos_t ready)
{
    struct entry entry;

    SITE_OBSERVE(notifier->site, EVENT_COMMAND_ENDED, .command = command, .count = (uint16_t)status);
    qed_encode_command_done(command, status, entry.bytes);
    post(notifier, &notifier->events, &entry, ready);
}

static void post_async(struct notifier *notifier, enum async_event event, uint64_t subject, picos_t ready)
{
    struct entry entry;

    qed_encode_async_event(event, subject, entry.bytes);
    post(notifier, &notifier->events, &entry, ready);
}

static void raise_held(void *owner, struct timer *timer)
{
    struct held_event *held = CONTAINER_OF(timer, struct held_event, timer);

    (void)owner;
    post_async(held->notifier, held->event, held->subject, held->notifier->site->sched->now);
    free_held(held);
}

static void raise_event(struct notifier *notifier, enum async_event event, uint64_t subject, picos_t time, bool hold)
{
    const struct fault_effect fault = host_faults_apply(notifier->site->faults, POINT_EVENT, (int)event);

    if (fault_prevents(fault))
        return;
    time += fault.delay;
    if (!(hold || fault.delay) || time <= notifier->site->sched->now) {
        post_async(notifier, event, subject, time);
        return;
    }

    struct held_event *held = must_calloc(1, sizeof *held);

    *held = (struct held_event){.timer.fire = raise_held, .notifier = notifier, .event = event, .subject = subject};
    list_append(&notifier->held, &held->link);
    timer_start(notifier->timers, &held->timer, time);
}

void notify_async(struct notifier *notifier, enum async_event event, uint64_t subject, picos_t ready)
{
    raise_event(notifier, event, subject, ready, false);
}

void notify_async_at(struct notifier *notifier, enum async_event event, uint64_t subject, picos_t time)
{
    raise_event(notifier, event, subject, time, true);
}

bool notifier_holds(const struct notifier *notifier, enum async_event event, uint64_t subject)
{
    LIST_FOR_EACH (node, &notifier->held) {
        const struct held_event *held = CONTAINER_OF(node, struct held_event, link);

        if (held->event == event && held->subject == subject)
            return true;
    }
    return false;
}

bool notify_completion(struct notifier *notifier, uint32_t queue, uint64_t cq_handle, picos_t ready)
{
    struct entry entry = {0};

    if (queue >= notifier->queue_count)
        return false;
    store_le64(entry.bytes, cq_handle);
    post(notifier, &notifier->queues[queue], &entry, ready);
    return true;
}

void notifier_drain(struct notifier *notifier)
{
    picos_t now = notifier->site->sched->now;

    drain_ring(notifier, &notifier->events, now);
    for (uint32_t i = 0; i < notifier->queue_count; i++)
        drain_ring(notifier, &notifier->queues[i], now);
}
