#include "check/findings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

struct kept_finding {
    struct rnicsim_finding finding;
    char text[];
};

struct closing {
    struct findings *findings;
    picos_t time;
};

static void keep(struct findings *findings, const struct rnicsim_finding *finding)
{
    const size_t size = strlen(finding->text) + 1;
    struct kept_finding *kept = must_calloc(1, sizeof *kept + size);

    kept->finding = *finding;
    kept->finding.text = memcpy(kept->text, finding->text, size);
    *(struct kept_finding **)fifo_push(&findings->kept) = kept;
}

static void add(struct findings *findings, const struct rnicsim_finding *finding)
{
    if (findings->count++ < RNICSIM_FINDINGS_KEPT)
        keep(findings, finding);
    if (findings->witness.read)
        findings->witness.read(findings->witness.context, finding);
    if (!findings->handler.read)
        return;
    findings->in_handler = true;
    findings->handler.read(findings->handler.context, finding);
    findings->in_handler = false;
}

struct rnicsim_finding finding_of_leak(const struct leak *leak, picos_t time)
{
    return (struct rnicsim_finding){
        .rule = leak->is_memory ? RULE_MEMORY_LEFT : reason_name(REASON_OBJECTS_LEFT),
        .meaning = leak->is_memory ? "DMA memory was never freed" : reason_words(REASON_OBJECTS_LEFT),
        .text = leak->text,
        .time_ps = time,
        .host = leak->host,
    };
}

static void add_leak(void *context, const struct leak *leak)
{
    const struct closing *closing = context;
    const struct rnicsim_finding finding = finding_of_leak(leak, closing->time);

    add(closing->findings, &finding);
}

static void add_event(struct findings *findings, const struct event *event, const char *text)
{
    add(findings, &(struct rnicsim_finding){.rule = reason_name(event->reason),
                                            .meaning = reason_words(event->reason),
                                            .text = text,
                                            .time_ps = event->time,
                                            .host = event->host});
}

/* To the device these are only errors of a QP, but it is the driver that sizes, drains and destroys CQs. */
static void judge_qp_error(struct findings *findings, const struct event *event)
{
    char text[64];

    if (event->reason != REASON_CQ_OVERRUN && event->reason != REASON_CQ_GONE)
        return;
    (void)snprintf(text, sizeof text, "a completion of QP 0x%x cannot be written", event->qpn);
    add_event(findings, event, text);
}

/* The device only counts the objects that it closes with. This names each instead, if it knows of any. */
static bool name_objects_left(struct findings *findings, const struct event *event)
{
    return leaks_each(findings->leaks, event->host, LEAKS_OBJECTS, add_leak, &(struct closing){findings, event->time});
}

static void notify(struct listener *listener, const struct event *event)
{
    struct findings *findings = CONTAINER_OF(listener, struct findings, listener);

    if (event->kind == EVENT_QP_ERROR)
        judge_qp_error(findings, event);
    else if (event->reason != REASON_OBJECTS_LEFT || !name_objects_left(findings, event))
        add_event(findings, event, event->text);
}

void findings_start(struct findings *findings, struct observer *observer, const struct leaks *leaks)
{
    *findings = (struct findings){
        .listener = {.notify = notify, .kinds = EVENT_BIT(EVENT_HOST_MISTAKE) | EVENT_BIT(EVENT_QP_ERROR)},
        .leaks = leaks,
        .kept = FIFO_OF(struct kept_finding *)};
    observer_add(observer, &findings->listener);
}

void findings_release(struct findings *findings)
{
    for (uint32_t i = 0; i < findings->kept.count; i++)
        free(*(struct kept_finding **)fifo_at(&findings->kept, i));
    fifo_release(&findings->kept);
}

const struct rnicsim_finding *findings_at(const struct findings *findings, uint64_t index)
{
    if (index >= findings->kept.count)
        return NULL;
    return &(*(struct kept_finding **)fifo_at(&findings->kept, (uint32_t)index))->finding;
}
