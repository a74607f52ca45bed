#include "driver/events.h"

#include <stdlib.h>

#include "base/util.h"
#include "driver/handles.h"

struct queued_event {
    struct list in_queue, in_object;
    struct rnicsim_async_event event;
};

void events_init(struct events *events, struct waiter *waiter)
{
    *events = (struct events){.waiter = waiter};
    list_init(&events->completions);
    list_init(&events->asynchronous);
}

static void add(struct events *events, struct list *queue, struct list *of_object, struct rnicsim_async_event event)
{
    struct queued_event *queued = must_calloc(1, sizeof *queued);

    queued->event = event;
    list_append(queue, &queued->in_queue);
    list_append(of_object, &queued->in_object);
    waiter_wake(events->waiter);
    if (events->queued)
        events->queued(events->context);
}

void events_add_completion(struct events *events, struct list *of_object, struct rnicsim_cq *cq)
{
    if (cq->taker)
        cq->taker->completion(cq->taker, cq);
    else
        add(events, &events->completions, of_object, (struct rnicsim_async_event){.element.cq = cq});
}

void events_add_async(struct events *events, struct list *of_object, struct event_taker *taker,
                      struct rnicsim_async_event event)
{
    if (taker)
        taker->async(&event);
    else
        add(events, &events->asynchronous, of_object, event);
}

static void drop(struct queued_event *queued)
{
    list_remove(&queued->in_queue);
    list_remove(&queued->in_object);
    free(queued);
}

void events_discard(struct list *of_object)
{
    for (struct list *node = of_object->next, *next; node != of_object; node = next) {
        next = node->next;
        drop(CONTAINER_OF(node, struct queued_event, in_object));
    }
}

static bool has_event(void *queue)
{
    return !list_empty(queue);
}

static int take(struct waiter *waiter, struct list *queue, picos_t timeout, struct rnicsim_async_event *event)
{
    const int error = waiter_await(waiter, has_event, queue, timeout);

    if (error)
        return error;

    struct queued_event *queued = CONTAINER_OF(queue->next, struct queued_event, in_queue);

    *event = queued->event;
    drop(queued);
    return 0;
}

int rnicsim_get_async_event(struct rnicsim_device *device, int64_t timeout_ps, struct rnicsim_async_event *event)
{
    REFUSE_UNLESS(device, timeout_ps >= 0 && event);
    return take(&device->waiter, &device->events.asynchronous, timeout_ps, event);
}

int rnicsim_get_cq_event(struct rnicsim_device *device, int64_t timeout_ps, struct rnicsim_cq **cq)
{
    REFUSE_UNLESS(device, timeout_ps >= 0 && cq);

    struct rnicsim_async_event event;
    int error = take(&device->waiter, &device->events.completions, timeout_ps, &event);

    if (!error)
        *cq = event.element.cq;
    return error;
}

void driver_watch_events(struct rnicsim_device *device, void (*queued)(void *context), void *context)
{
    device->events.queued = queued;
    device->events.context = context;
}
