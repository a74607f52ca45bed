#include "fabric/holding.h"

#include <stdlib.h>

#include "base/util.h"

#define CLOCK_PERIOD PICOS_PER_NS

struct held_frame {
    struct heap_node deadline;
    struct list link;
    struct frame *frame;
    struct wire_port onward;
    uint32_t overtakers; /* still to come */
};

static struct list *held_from(const struct holding *holding, struct endpoint sender)
{
    return &holding->by_sender[sender.host * FABRIC_MAX_PORTS + sender.port];
}

static struct frame *forget(struct holding *holding, struct held_frame *held)
{
    struct frame *frame = held->frame;

    heap_remove(&holding->deadlines, &held->deadline);
    list_remove(&held->link);
    free(held);
    return frame;
}

static void let_go(struct holding *holding, struct held_frame *held, picos_t time)
{
    const struct wire_port onward = held->onward;

    onward.deliver(onward.receiver, forget(holding, held), time);
}

/* A frame must be handed on before its time, so the block acts one cycle early. */
static picos_t next_wake(const struct holding *holding)
{
    const struct heap_node *top = heap_top(&holding->deadlines);

    return top ? top->time - CLOCK_PERIOD : TIME_NEVER;
}

static picos_t step(struct block *block, picos_t now)
{
    struct holding *holding = CONTAINER_OF(block, struct holding, block);

    while (next_wake(holding) <= now) {
        struct heap_node *top = heap_top(&holding->deadlines);

        let_go(holding, CONTAINER_OF(top, struct held_frame, deadline), time_max(top->time, now + 1));
    }
    return next_wake(holding);
}

/* Leaves no step behind for a frame that has gone, which would make the run look longer. */
static void set_alarm(struct holding *holding)
{
    /* A step that is due in this very instant must not be put off. It sets the alarm itself. */
    if (holding->block.wake == holding->sched->now)
        return;
    block_sleep(&holding->block);
    block_wake(&holding->block, time_max(next_wake(holding), holding->sched->now + 1));
}

void holding_prepare(struct holding *holding)
{
    const uint32_t senders = holding->host_count * FABRIC_MAX_PORTS;

    if (holding->by_sender)
        return;
    holding->by_sender = must_calloc(senders, sizeof holding->by_sender[0]);
    for (uint32_t i = 0; i < senders; i++)
        list_init(&holding->by_sender[i]);
    sched_add(holding->sched, &holding->block, CLOCK_PERIOD, step);
}

void holding_release(struct holding *holding)
{
    for (struct heap_node *top; (top = heap_top(&holding->deadlines));)
        frame_release(forget(holding, CONTAINER_OF(top, struct held_frame, deadline)));
    heap_release(&holding->deadlines);
    free(holding->by_sender);
}

void holding_add(struct holding *holding, struct endpoint sender, struct frame *frame, uint32_t overtakers,
                 picos_t deadline, struct wire_port onward)
{
    struct held_frame *held = must_calloc(1, sizeof *held);

    *held = (struct held_frame){
        .deadline.rank = holding->next_rank++, .frame = frame, .onward = onward, .overtakers = overtakers};
    list_append(held_from(holding, sender), &held->link);
    heap_set(&holding->deadlines, &held->deadline, deadline);
    set_alarm(holding);
}

void holding_overtake(struct holding *holding, struct endpoint sender, picos_t time)
{
    if (!holding->deadlines.count)
        return;

    struct list *head = held_from(holding, sender);

    for (struct list *link = head->next, *next; link != head; link = next) {
        struct held_frame *held = CONTAINER_OF(link, struct held_frame, link);

        next = link->next;
        if (time < held->deadline.time && !--held->overtakers) {
            let_go(holding, held, time);
            set_alarm(holding);
        }
    }
}
