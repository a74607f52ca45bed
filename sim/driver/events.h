/* Events that wait for the application. Each is also on its object's list, so that it can end with the object. */
#pragma once

#include <rnicsim/verbs.h>

#include "base/list.h"
#include "driver/wait.h"

/* An object that has one gives it its events, at once and perhaps inside a step, and queues none. So the objects of
 * several programs can share a device. */
struct event_taker {
    void (*completion)(struct event_taker *taker, struct rnicsim_cq *cq);
    void (*async)(const struct rnicsim_async_event *event);
};

struct events {
    struct list completions, asynchronous;
    struct waiter *waiter;
    void (*queued)(void *context);
    void *context;
};

void events_init(struct events *events, struct waiter *waiter);
void events_add_completion(struct events *events, struct list *of_object, struct rnicsim_cq *cq);
void events_add_async(struct events *events, struct list *of_object, struct event_taker *taker,
                      struct rnicsim_async_event event);
void events_discard(struct list *of_object);
