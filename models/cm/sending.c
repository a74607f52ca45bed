/* Messages on their way out: questions, which a timer repeats, and answers, which a duplicate draws again. */
#include "base/util.h"
#include "cm/endpoint.h"

static bool transmit(struct cm *cm, uint32_t local_id, const struct cm_address *to, const uint8_t *mad, bool repeat)
{
    if (!cm->config.send(cm->config.owner, to, mad))
        return false;
    OBSERVE(cm->observer, EVENT_CM_SENT, .host = cm->config.host, .time = cm->sched->now, .id = local_id, .bytes = mad,
            .length = MAD_SIZE, .text = cm_kind_name(cm_kind_of(mad, MAD_SIZE)), .port = (uint8_t)(to->port - 1),
            .repeat = repeat);
    return true;
}

static bool transmit_to_peer(const struct cm_id *id, const uint8_t *mad, bool repeat)
{
    const struct cm_path *path = &id->terms.primary.path;
    struct cm_address to = {.route = path->route, .qpn = CM_QPN, .pkey = id->terms.pkey, .port = path->port};

    return transmit(id->cm, id->local_id, &to, mad, repeat);
}

static void await_answer(struct cm_id *id, picos_t wait)
{
    if (!id->paused)
        timer_start(&id->cm->timers, &id->timer, id->cm->sched->now + wait);
}

struct cm_message cm_message_to_peer(const struct cm_id *id, enum cm_kind kind)
{
    return (struct cm_message){
        .kind = kind,
        .transaction = id->terms.transaction,
        .local_id = id->local_id,
        .remote_id = id->terms.remote_id,
    };
}

void cm_send_once(struct cm_id *id, const struct cm_message *message)
{
    uint8_t mad[MAD_SIZE];

    cm_encode(message, mad);
    transmit_to_peer(id, mad, false);
}

bool cm_send_question(struct cm_id *id, const struct cm_message *message)
{
    cm_encode(message, id->question);
    id->retries_left = id->terms.max_cm_retries;
    id->next_wait = id->terms.wait;
    await_answer(id, id->next_wait);
    return transmit_to_peer(id, id->question, false);
}

void cm_send_answer(struct cm_id *id, const struct cm_message *message)
{
    cm_encode(message, id->terms.answer);
    transmit_to_peer(id, id->terms.answer, false);
}

void cm_repeat_answer(struct cm_id *id, const struct cm_address *from)
{
    struct cm_address to = cm_return_address(from);

    transmit(id->cm, id->local_id, &to, id->terms.answer, true);
}

void cm_send_reply(struct cm *cm, const struct cm_address *from, const struct cm_message *message,
                   struct cm_message *reply)
{
    struct cm_address to = cm_return_address(from);
    uint8_t mad[MAD_SIZE];

    reply->transaction = message->transaction;
    reply->local_id = reply->kind == CM_SIDR_REP ? message->local_id : message->remote_id;
    reply->remote_id = message->local_id;
    cm_encode(reply, mad);
    transmit(cm, 0, &to, mad, false);
}

void cm_stretch_wait(struct cm_id *id, uint8_t service_timeout)
{
    picos_t wait = cm_duration(id->cm, service_timeout) + cm_duration(id->cm, id->terms.primary.ack_timeout);

    if (id->cm->config.mra_policy == CM_MRA_STRETCHES_EVERY_WAIT)
        id->next_wait = wait;
    await_answer(id, wait);
}

bool cm_awaits_answer(const struct cm *cm, uint32_t local_id)
{
    const uint64_t asking = BIT(CM_REQ_SENT) | BIT(CM_MRA_REQ_RCVD) | BIT(CM_REP_SENT) | BIT(CM_MRA_REP_RCVD) |
                            BIT(CM_DREQ_SENT) | BIT(CM_SIDR_REQ_SENT);
    const struct cm_id *id = cm_find_id(cm, local_id);

    return id && asking & BIT(id->state);
}

void cm_pause_retries(struct cm *cm, uint32_t local_id, bool paused)
{
    struct cm_id *id = cm_find_id(cm, local_id);

    if (!cm_awaits_answer(cm, local_id) || id->paused == paused)
        return;
    id->paused = paused;
    id->retries_left = id->terms.max_cm_retries;
    timer_stop(&cm->timers, &id->timer);
    await_answer(id, id->next_wait);
}

bool cm_retry_now(struct cm *cm, uint32_t local_id)
{
    if (!cm_awaits_answer(cm, local_id))
        return false;

    const struct cm_id *id = cm_find_id(cm, local_id);

    cm_pause_retries(cm, local_id, false);
    transmit_to_peer(id, id->question, true);
    return true;
}

void cm_timer_fired(void *owner, struct timer *timer)
{
    struct cm_id *id = CONTAINER_OF(timer, struct cm_id, timer);

    if (id->retries_left) {
        id->retries_left--;
        await_answer(id, id->next_wait);
        transmit_to_peer(id, id->question, true);
        return;
    }
    cm_apply(id, cm_rule_of(id, TIME_IS_UP), NULL);
    cm_deliver_events(owner);
}
