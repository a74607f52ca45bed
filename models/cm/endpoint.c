/* The life of an endpoint and its ids, changes of state, and the consumer's events. */
#include "cm/endpoint.h"

#include <stdlib.h>

#include "base/util.h"

#define TIME_CODE_UNIT   (4096 * PICOS_PER_NS)
#define MILLISECOND_CODE 8

/* Ids are named, not pointed to: a handler may destroy them while their events wait. */
struct queued_event {
    enum cm_event_kind kind;
    uint32_t local_id, listener_id;
    struct cm_message message;
};

struct cm *cm_create(const struct cm_config *config, struct sched *sched, const struct observer *observer)
{
    struct cm *cm = must_calloc(1, sizeof *cm);

    cm->config = *config;
    cm->config.ack_delay = MIN(config->ack_delay, CM_MAX_TIME_CODE);
    cm->sched = sched;
    cm->observer = observer;
    cm->rng = rng_stream(config->seed, config->guid);
    cm->events = FIFO_OF(struct queued_event);
    list_init(&cm->ids);
    timers_init(&cm->timers, sched, config->period, cm);
    cm_reset(cm);
    return cm;
}

void cm_reset(struct cm *cm)
{
    for (struct list *node = cm->ids.next, *next; node != &cm->ids; node = next) {
        next = node->next;
        cm_free_id(CONTAINER_OF(node, struct cm_id, link));
    }
    cm_table_release(&cm->local_ids);
    cm_table_release(&cm->listeners);
    cm_table_release(&cm->remote_ids);
    cm_table_release(&cm->remote_qps);
    cm_table_release(&cm->sidr_requests);
    fifo_release(&cm->events);
    cm->id_operand = (uint32_t)rng_next(&cm->rng);
    cm->next_index = 0;
}

void cm_destroy(struct cm *cm)
{
    if (!cm)
        return;
    cm_reset(cm);
    timers_release(&cm->timers);
    free(cm);
}

struct cm_census cm_census(const struct cm *cm)
{
    return (struct cm_census){
        .ids = cm->local_ids.count,
        .listeners = cm->listeners.count,
        .remote_ids = cm->remote_ids.count,
        .remote_qps = cm->remote_qps.count,
        .sidr_requests = cm->sidr_requests.count,
        .timers = cm->timers.running.count,
        .in_timewait = cm->in_timewait,
    };
}

picos_t cm_duration(const struct cm *cm, uint8_t code)
{
    if (cm->config.exact_times)
        return TIME_CODE_UNIT << code;
    return PICOS_PER_MS << MAX(code - MILLISECOND_CODE, 0);
}

struct cm_id *cm_find_id(const struct cm *cm, uint32_t local_id)
{
    struct cm_entry *entry = cm_table_find(&cm->local_ids, 0, local_id);

    return entry ? CONTAINER_OF(entry, struct cm_id, by_local_id) : NULL;
}

struct cm_id *cm_id_create(struct cm *cm, void *context)
{
    struct cm_id *id = must_calloc(1, sizeof *id);

    id->cm = cm;
    id->context = context;
    id->timer.fire = cm_timer_fired;
    while (!id->local_id || cm_find_id(cm, id->local_id))
        id->local_id = cm->next_index++ ^ cm->id_operand;
    cm_table_add(&cm->local_ids, &id->by_local_id, 0, id->local_id);
    list_append(&cm->ids, &id->link);
    return id;
}

static void leave_tables(struct cm_id *id)
{
    cm_table_remove(&id->by_name);
    cm_table_remove(&id->by_remote_qp);
}

void cm_free_id(struct cm_id *id)
{
    id->cm->in_timewait -= id->state == CM_TIMEWAIT;
    timer_stop(&id->cm->timers, &id->timer);
    cm_leave_backlog(id);
    leave_tables(id);
    cm_table_remove(&id->by_local_id);
    list_remove(&id->link);
    free(id);
}

static void enter_state(struct cm_id *id, enum cm_state state)
{
    struct cm *cm = id->cm;

    cm->in_timewait += state == CM_TIMEWAIT;
    cm->in_timewait -= id->state == CM_TIMEWAIT;
    id->state = state;
    if (state != CM_MRA_REQ_RCVD && state != CM_MRA_REP_RCVD) {
        timer_stop(&cm->timers, &id->timer);
        id->paused = false;
    }
    if (state == CM_IDLE || state == CM_TIMEWAIT)
        leave_tables(id);
    if (state == CM_ESTABLISHED)
        cm_leave_backlog(id);
    if (state == CM_TIMEWAIT) {
        id->retries_left = 0;
        timer_start(&cm->timers, &id->timer, cm->sched->now + cm_duration(cm, id->terms.primary.ack_timeout));
    }
    OBSERVE(cm->observer, EVENT_CM_STATE, .host = cm->config.host, .time = cm->sched->now, .id = id->local_id,
            .qpn = id->terms.ours.qpn, .count = (uint16_t)state, .text = cm_state_name(state));
}

static void enter_lap_state(struct cm_id *id, enum cm_lap_state state)
{
    id->terms.lap = state;
    if (state == LAP_IDLE)
        timer_stop(&id->cm->timers, &id->timer);
}

void cm_apply(struct cm_id *id, struct cm_rule rule, const struct cm_message *message)
{
    if (rule.of_lap)
        enter_lap_state(id, rule.next);
    else
        enter_state(id, rule.next);
    if (rule.verdict != RULE_MOVE_AND_TELL)
        return;

    struct queued_event *queued = fifo_push(&id->cm->events);
    bool is_new = rule.event == CM_EVENT_REQ_RECEIVED || rule.event == CM_EVENT_SIDR_REQ_RECEIVED;

    *queued = (struct queued_event){rule.event, id->local_id, is_new ? id->backlog_of : 0, {0}};
    if (message)
        queued->message = *message;
}

static void deliver(struct cm *cm, const struct queued_event *queued)
{
    struct cm_event event = {
        .kind = queued->kind,
        .id = cm_find_id(cm, queued->local_id),
        .listener = cm_find_id(cm, queued->listener_id),
        .message = queued->message.kind ? &queued->message : NULL,
    };

    if (!event.id)
        return;
    if (queued->listener_id && !event.listener)
        cm_id_destroy(event.id); /* nobody is left to own it */
    else
        cm->config.handle(cm->config.owner, &event);
}

void cm_deliver_events(struct cm *cm)
{
    if (cm->delivering)
        return;
    cm->delivering = true;
    while (cm->events.count) {
        struct queued_event queued = *(struct queued_event *)fifo_front(&cm->events);

        fifo_pop(&cm->events);
        deliver(cm, &queued);
    }
    cm->delivering = false;
}

void *cm_id_context(const struct cm_id *id)
{
    return id->context;
}

void cm_id_set_context(struct cm_id *id, void *context)
{
    id->context = context;
}

enum cm_state cm_id_state(const struct cm_id *id)
{
    return id->state;
}

uint32_t cm_id_local(const struct cm_id *id)
{
    return id->local_id;
}

uint32_t cm_id_remote(const struct cm_id *id)
{
    return id->terms.remote_id;
}

const struct cm_path *cm_id_path(const struct cm_id *id)
{
    return &id->terms.primary.path;
}
