#include "unit/cm_rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "support/test.h"

struct flight {
    struct timer timer;
    struct list link;
    struct cm_side *to;
    struct cm_address address;
    uint8_t mad[MAD_SIZE];
};

static void land(void *owner, struct timer *timer)
{
    struct flight *flight = CONTAINER_OF(timer, struct flight, timer);

    (void)owner;
    list_remove(&flight->link);
    cm_receive(flight->to->cm, &flight->address, flight->mad, MAD_SIZE);
    free(flight);
}

static void launch(struct cm_side *from, const struct cm_address *to, const uint8_t *mad, picos_t delay)
{
    struct cm_rig *rig = from->rig;
    struct flight *flight = must_calloc(1, sizeof *flight);

    *flight = (struct flight){.timer.fire = land, .to = from == &rig->a ? &rig->b : &rig->a, .address = *to};
    memcpy(flight->mad, mad, MAD_SIZE);
    list_append(&rig->flights, &flight->link);
    /* A picosecond for each message keeps those of one instant in order. */
    timer_start(&rig->timers, &flight->timer, rig->sched.now + CM_RIG_LATENCY + delay + rig->sent.count);
}

static bool send_mad(void *owner, const struct cm_address *to, const uint8_t *mad)
{
    struct cm_side *side = owner;
    struct cm_rig *rig = side->rig;

    if (side->cannot_send)
        return false;

    struct cm_sent *sent = fifo_push(&rig->sent);

    sent->time = rig->sched.now;
    sent->to = *to;
    CHECK_EQ(cm_decode(mad, MAD_SIZE, &sent->message), REASON_NONE);

    struct cm_fate fate = {.passes = !rig->drops[sent->message.kind]};

    for (size_t i = 0; i < ARRAY_SIZE(rig->script); i++) {
        if (rig->script[i].number == rig->sent.count)
            fate = rig->script[i];
    }
    if (fate.passes)
        launch(side, to, mad, 0);
    if (fate.again)
        launch(side, to, mad, fate.again);
    return true;
}

static void answer(struct cm_side *side, const struct cm_event *event)
{
    if (event->kind == CM_EVENT_REQ_RECEIVED) {
        struct cm_offer offer = cm_rig_offer(side->next_qpn++);

        CHECK_EQ(cm_accept(event->id, &offer, CM_NO_DATA), CM_OK);
    } else if (event->kind == CM_EVENT_REP_RECEIVED) {
        CHECK_EQ(cm_confirm(event->id, CM_NO_DATA), CM_OK);
    } else if (event->kind == CM_EVENT_DREQ_RECEIVED) {
        CHECK_EQ(cm_confirm_disconnect(event->id, CM_NO_DATA), CM_OK);
    }
}

static void handle(void *owner, const struct cm_event *event)
{
    struct cm_side *side = owner;

    side->id = event->id;
    side->events[event->kind]++;
    side->event_time[event->kind] = side->rig->sched.now;
    if (event->message)
        side->heard = *event->message;
    if (side->answers)
        answer(side, event);
    if (side->hook)
        side->hook(side, event);
}

static bool resolve_path(void *owner, struct cm_path *path, bool alternate)
{
    const struct cm_side *side = owner;

    path->port = alternate ? 2 : 1;
    return !side->refused_gid || path->route.src_gid[15] != side->refused_gid;
}

static void observe(struct listener *listener, const struct event *event)
{
    struct cm_rig *rig = CONTAINER_OF(listener, struct cm_rig, listener);
    struct cm_side *side = event->host ? &rig->b : &rig->a;
    size_t used = strlen(side->states);

    if (event->kind == EVENT_CM_IGNORED)
        side->ignored[event->reason]++;
    else
        snprintf(side->states + used, sizeof side->states - used, "%s%s", used ? " " : "", event->text);
}

static void add_side(struct cm_rig *rig, struct cm_side *side, struct cm_config config)
{
    config.host = side == &rig->b;
    config.guid = config.host ? CM_RIG_GUID_B : CM_RIG_GUID_A;
    config.period = 1;
    config.ack_delay = 15;
    config.owner = side;
    config.send = send_mad;
    config.handle = handle;
    config.resolve_path = resolve_path;
    *side = (struct cm_side){.rig = rig, .next_qpn = 0xb1, .cm = cm_create(&config, &rig->sched, &rig->observer)};
}

struct cm_rig *cm_rig_create(const struct cm_config *config)
{
    struct cm_rig *rig = must_calloc(1, sizeof *rig);

    rig->sent = FIFO_OF(struct cm_sent);
    list_init(&rig->flights);
    timers_init(&rig->timers, &rig->sched, 1, rig);
    add_side(rig, &rig->a, config ? *config : (struct cm_config){0});
    add_side(rig, &rig->b, config ? *config : (struct cm_config){0});
    rig->service = cm_id_create(rig->b.cm, NULL);
    CHECK_EQ(cm_listen(rig->service, &(struct cm_listen_params){.service_id = CM_RIG_SERVICE}), CM_OK);
    rig->listener = (struct listener){observe, EVENT_BIT(EVENT_CM_IGNORED) | EVENT_BIT(EVENT_CM_STATE), NULL};
    observer_add(&rig->observer, &rig->listener);
    return rig;
}

void cm_rig_destroy(struct cm_rig *rig)
{
    for (struct list *node = rig->flights.next, *next; node != &rig->flights; node = next) {
        struct flight *flight = CONTAINER_OF(node, struct flight, link);

        next = node->next;
        timer_stop(&rig->timers, &flight->timer);
        free(flight);
    }
    sched_release(&rig->sched);
    cm_destroy(rig->a.cm);
    cm_destroy(rig->b.cm);
    timers_release(&rig->timers);
    fifo_release(&rig->sent);
    free(rig);
}

void cm_rig_run(struct cm_rig *rig, int64_t ms)
{
    sched_advance(&rig->sched, rig->sched.now + ms * PICOS_PER_MS + 10 * CM_RIG_LATENCY);
}

void cm_rig_finish(struct cm_rig *rig)
{
    CHECK_EQ(sched_run(&rig->sched, TIME_NEVER - 1), SCHED_IDLE);
}

struct cm_path cm_rig_path(uint8_t from, uint8_t to)
{
    return (struct cm_path){
        .route = {.src_gid = {[10] = 0xff, 0xff, 192, 0, 2, from},
                  .dst_gid = {[10] = 0xff, 0xff, 192, 0, 2, to},
                  .src_mac = {2, [5] = from},
                  .dst_mac = {2, [5] = to},
                  .hop_limit = 64},
        .port = 1,
        .packet_lifetime = 18,
    };
}

struct cm_connect_params cm_rig_params(uint32_t qpn)
{
    return (struct cm_connect_params){
        .service_id = CM_RIG_SERVICE,
        .offer = {.qpn = qpn, .starting_psn = 0x111111, .responder_resources = 4, .initiator_depth = 8, .rnr_retry = 5},
        .path = cm_rig_path(1, 2),
        .pkey = 0xffff,
        .mtu = 1024,
        .retry_count = 6,
        .remote_cm_timeout = 20,
        .local_cm_timeout = 20,
        .max_cm_retries = 15,
    };
}

struct cm_offer cm_rig_offer(uint32_t qpn)
{
    return (struct cm_offer){.qpn = qpn, .starting_psn = 0x222222, .responder_resources = 2, .rnr_retry = 3};
}

struct cm_id *cm_rig_connect(struct cm_rig *rig, const struct cm_connect_params *params)
{
    struct cm_connect_params usual = cm_rig_params(0xa1);
    struct cm_id *id = cm_id_create(rig->a.cm, NULL);

    CHECK_EQ(cm_connect(id, params ? params : &usual), CM_OK);
    rig->a.id = id;
    return id;
}

struct cm_rig *cm_rig_established(void)
{
    struct cm_rig *rig = cm_rig_create(NULL);

    rig->a.answers = rig->b.answers = true;
    cm_rig_connect(rig, NULL);
    cm_rig_run(rig, 0);
    rig->a.answers = rig->b.answers = false;
    return rig;
}

void cm_rig_inject_bytes(struct cm_side *to, const uint8_t *mad, size_t length)
{
    struct cm_path path = to == &to->rig->b ? cm_rig_path(1, 2) : cm_rig_path(2, 1);

    cm_receive(to->cm, &(struct cm_address){path.route, CM_QPN, 0xffff, 1}, mad, length);
}

void cm_rig_inject(struct cm_side *to, const struct cm_message *message)
{
    uint8_t mad[MAD_SIZE];

    cm_encode(message, mad);
    cm_rig_inject_bytes(to, mad, sizeof mad);
}

const struct cm_sent *cm_rig_sent(const struct cm_rig *rig, uint32_t number)
{
    static const struct cm_sent nothing;

    return CHECK(number >= 1 && number <= rig->sent.count) ? fifo_at(&rig->sent, number - 1) : &nothing;
}

struct cm_message cm_rig_last(const struct cm_rig *rig)
{
    return cm_rig_sent(rig, rig->sent.count)->message;
}

const char *cm_rig_wire(const struct cm_rig *rig)
{
    const char *text = "";

    for (uint32_t i = 1; i <= rig->sent.count; i++)
        text = test_format("%s%s%s", text, i > 1 ? " " : "", cm_kind_name(cm_rig_sent(rig, i)->message.kind));
    return text;
}

unsigned cm_rig_count(const struct cm_side *side)
{
    struct cm_census census = cm_census(side->cm);

    return census.ids + census.listeners + census.remote_ids + census.remote_qps + census.sidr_requests + census.timers;
}
