#include "report/cm.h"

#include "scenario/units.h"

static bool is_about_events(const struct scenario_step *step)
{
    return step->op == SCENARIO_OP_EXPECT_CM_EVENT || step->op == SCENARIO_OP_EXPECT_NO_CM_EVENT;
}

static bool is_text(const struct cm_raised *event)
{
    for (unsigned i = 0; i < event->data_length; i++) {
        if (event->data[i] < ' ' || event->data[i] > '~')
            return false;
    }
    return true;
}

static void put_event(struct json_object *json, const struct cm_raised *event)
{
    const bool came = event->status;

    put_text(json, "type", came ? rnicsim_cm_event_name(event->type) : NULL);
    put_text(json, "status", event->status);
    put_count_if(json, "reason", event->reason, event->reason);
    put_count_if(json, "time_ps", came, event->time);
    put(json, "private_data",
        came && is_text(event) ? made(json_object_new_string_len((const char *)event->data, event->data_length))
                               : NULL);
    put_text(json, "private_bytes", came ? cm_data_in_hex(event).text : NULL);
}

void put_cm_step(struct json_object *json, const struct scenario_step *step, const struct step_result *result)
{
    const struct cm_step_result *answer = result->cm ? result->cm : &(const struct cm_step_result){0};

    if (step->op <= SCENARIO_OP_REBOOT)
        put_text(json, "result", answer->outcome);
    if (is_about_events(step))
        put_event(json, &answer->event);
    if (step->op != SCENARIO_OP_REBOOT)
        put_text(json, "state", answer->state);
}

void print_cm_step(const struct scenario *scenario, const struct scenario_step *step, const struct step_result *result,
                   FILE *out)
{
    const struct cm_step_result *answer = result->cm;

    if (step->op != SCENARIO_OP_REBOOT)
        fprintf(out, "%s at ", scenario->connections[step->conn].name);
    fprintf(out, "%s: ", scenario->hosts[step->host].name);
    if (!result->finished) {
        fputs("unfinished", out);
        return;
    }
    if (answer->event.status)
        fputs(rnicsim_cm_event_name(answer->event.type), out);
    else if (is_about_events(step))
        fputs("none", out);
    else
        fputs(answer->outcome ? answer->outcome : answer->state, out);
    if (answer->event.reason)
        fprintf(out, " with reason %u", answer->event.reason);
    fprintf(out, " at %s",
            units_format(QUANTITY_TIME, (uint64_t)(answer->event.status ? answer->event.time : result->end)).text);
    if (answer->outcome && answer->state)
        fprintf(out, "; now %s", answer->state);
}

/* ---- Hosts ---- */

static bool has_done_anything(const struct host_counters *counters)
{
    uint64_t messages = 0;

    for (enum cm_kind kind = 0; kind < CM_KIND_COUNT; kind++)
        messages += counters->cm_sent[kind] + counters->cm_received[kind];
    return messages;
}

static void put_messages(struct json_object *json, const uint64_t counts[CM_KIND_COUNT], enum zeros zeros)
{
    for (enum cm_kind kind = CM_REQ; kind < CM_KIND_COUNT; kind++) {
        if (counts[kind] || zeros)
            put_count(json, cm_kind_name(kind), counts[kind]);
    }
}

void put_cm_host(struct json_object *json, const struct host_result *host, enum zeros zeros)
{
    const struct host_counters *counters = &host->counters;

    if (!zeros && !has_done_anything(counters))
        return;

    struct json_object *cm = put_object(json, "cm");

    put_messages(put_object(cm, "sent"), counters->cm_sent, zeros);
    put_messages(put_object(cm, "received"), counters->cm_received, zeros);

    struct json_object *ignored = put_object(cm, "ignored"), *events = put_object(cm, "events");

    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        if (counters->cm_ignored[reason] || zeros)
            put_count(ignored, reason_name(reason), counters->cm_ignored[reason]);
    }
    for (unsigned type = 0; type < SCENARIO_CM_EVENT_COUNT; type++) {
        if (rnicsim_cm_event_name(type) && (host->cm_events[type] || zeros))
            put_count(events, rnicsim_cm_event_name(type), host->cm_events[type]);
    }
}

void print_cm_host(const struct host_counters *counters, FILE *out)
{
    const char *joint = "  CM sent ";

    for (enum cm_kind kind = CM_REQ; kind < CM_KIND_COUNT; kind++) {
        if (counters->cm_sent[kind]) {
            fprintf(out, "%s%s %s", joint, units_format(QUANTITY_COUNT, counters->cm_sent[kind]).text,
                    cm_kind_name(kind));
            joint = ", ";
        }
    }
    if (*joint == ',')
        fputc('\n', out);
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        if (counters->cm_ignored[reason])
            fprintf(out, "  CM ignored %s %s: %s\n", units_format(QUANTITY_COUNT, counters->cm_ignored[reason]).text,
                    reason_name(reason), reason_words(reason));
    }
}
