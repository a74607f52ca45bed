/* The first port's link, as the management processor reports it. It is watched only from INIT_PHY on, so outages cost a
 * driver that does not ask for the link no events. The fabric itself loses the frames. */
#include "hostif/qed/function_state.h"
#include "hostif/qed/scratchpad.h"

#define GIGABIT UINT64_C(1000000000)

struct outage {
    picos_t start, end;
};

const struct qed_speed *qed_link_speed(const struct qed_function *function)
{
    static const struct qed_speed speeds[] = {{1, 2, 1},  {10, 3, 2}, {20, 4, 3}, {25, 8, 4},
                                              {40, 5, 5}, {50, 6, 6}, {100, 7, 7}};
    const struct qed_speed *speed = speeds + ARRAY_SIZE(speeds) - 1;

    while (speed > speeds && speed->gigabits * GIGABIT > function->cable.bits_per_second)
        speed--;
    return speed;
}

/* Also says when to look again, and drops the outages that are over. */
static bool has_carrier(struct qed_cable *cable, picos_t now, picos_t *next_edge)
{
    bool carrier = cable->bits_per_second != 0;
    uint32_t kept = 0;

    *next_edge = TIME_NEVER;
    for (uint32_t i = 0; i < cable->outages.count; i++) {
        const struct outage outage = *(struct outage *)fifo_at(&cable->outages, i);

        if (outage.end <= now)
            continue;
        *(struct outage *)fifo_at(&cable->outages, kept++) = outage;
        carrier &= outage.start > now;
        *next_edge = time_min(*next_edge, outage.start > now ? outage.start : outage.end);
    }
    fifo_truncate(&cable->outages, kept);
    return carrier;
}

static void stop_watching(struct qed_cable *cable)
{
    if (timer_running(&cable->next_edge))
        timer_stop(cable->timers, &cable->next_edge);
}

/* True if that is a change. */
static bool show_link(struct qed_function *function, bool up)
{
    const uint32_t link = up ? QED_LINK_UP | field_put(qed_link_speed(function)->link_code, QED_LINK_SPEED) : 0;
    const uint32_t changes = QED_GRC_PORT + QED_PORT_LINK_CHANGES;

    if (link == qed_grc_read(function, QED_GRC_PORT + QED_PORT_LINK))
        return false;
    qed_grc_store(function, QED_GRC_PORT + QED_PORT_LINK, link);
    qed_grc_store(function, changes, qed_grc_read(function, changes) + 1);
    return true;
}

static bool follow_carrier(struct qed_function *function)
{
    struct qed_cable *cable = &function->cable;
    picos_t next_edge;
    const bool carrier = has_carrier(cable, function->site->sched->now, &next_edge);

    stop_watching(cable);
    if (next_edge != TIME_NEVER)
        timer_start(cable->timers, &cable->next_edge, next_edge);
    return show_link(function, carrier);
}

static void report_changes(struct qed_function *function)
{
    const uint32_t counter = QED_GRC_EVENTS + QED_EVENTS_RAISED;

    if (!function->watches_link || !follow_carrier(function))
        return;
    qed_grc_store(function, counter, qed_grc_read(function, counter) + field_put(1, QED_EVENTS_LINK_CHANGE));
    qed_attention_update(function);
}

static void edge_reached(void *owner, struct timer *timer)
{
    (void)owner;
    report_changes(CONTAINER_OF(timer, struct qed_function, cable.next_edge));
}

void qed_plug_in(struct qed_function *function, struct timers *timers, uint64_t bits_per_second)
{
    function->cable.timers = timers;
    function->cable.bits_per_second = bits_per_second;
    function->cable.next_edge.fire = edge_reached;
    function->cable.outages.item_size = sizeof(struct outage);
    report_changes(function);
}

void qed_plan_outage(struct qed_function *function, picos_t start, picos_t end)
{
    if (!function->cable.timers)
        return;
    *(struct outage *)fifo_push(&function->cable.outages) = (struct outage){start, end};
    report_changes(function);
}

/* The driver reads the link straight after its command, and needs no event. */
void qed_link_start(struct qed_function *function)
{
    function->watches_link = true;
    follow_carrier(function);
}

void qed_link_stop(struct qed_function *function)
{
    function->watches_link = false;
    stop_watching(&function->cable);
    show_link(function, false);
}
