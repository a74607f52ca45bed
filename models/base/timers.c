#include "base/timers.h"

#include "base/util.h"

static picos_t next_deadline(const struct timers *timers)
{
    const struct heap_node *first = heap_top(&timers->running);

    return first ? first->time : TIME_NEVER;
}

static picos_t fire_due_timers(struct block *block, picos_t now)
{
    struct timers *timers = CONTAINER_OF(block, struct timers, block);

    while (next_deadline(timers) <= now) {
        struct timer *timer = CONTAINER_OF(heap_top(&timers->running), struct timer, node);

        if (timer->deadline > now) {
            heap_set(&timers->running, &timer->node, timer->deadline);
        } else {
            heap_remove(&timers->running, &timer->node);
            timer->fire(timers->owner, timer);
        }
    }
    return next_deadline(timers);
}

void timers_init(struct timers *timers, struct sched *sched, picos_t period, void *owner)
{
    *timers = (struct timers){.owner = owner};
    sched_add(sched, &timers->block, period, fire_due_timers);
}

void timers_release(struct timers *timers)
{
    heap_release(&timers->running);
}

void timer_start(struct timers *timers, struct timer *timer, picos_t deadline)
{
    timer->deadline = deadline;
    /* Retry timers are pushed back far more often than they fire, so a later deadline is sorted in only when the
     * earlier one comes up. */
    if (timer_running(timer) && timer->node.time <= deadline)
        return;
    heap_set(&timers->running, &timer->node, deadline);
    block_wake(&timers->block, deadline);
}

void timer_stop(struct timers *timers, struct timer *timer)
{
    if (!timer_running(timer))
        return;
    heap_remove(&timers->running, &timer->node);
    /* A forgotten deadline would make the simulation look busy until it came. */
    if (!timers->running.count)
        block_sleep(&timers->block);
}
