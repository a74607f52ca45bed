/* Destroys all that a run has made and closes the drivers, as a careful application would, and then looks for leaks. */
#include "check/leaks.h"
#include "run/cm.h"
#include "run/control.h"

/* A destroy that fails leaves its object, and may be repeated. */
#define ATTEMPTS 3

static void destroy_named(struct runner *runner, enum scenario_object_kind kind)
{
    for (uint32_t i = 0; runner->control && i < runner->scenario->object_count; i++) {
        if (runner->scenario->objects[i].kind == kind)
            (void)object_destroy(&runner->control->objects[i]);
    }
}

static void destroy_side(struct side *side)
{
    for (struct end *end = side->ends; end < side->ends + side->connection->count; end++) {
        if (end->qp)
            (void)end_destroy_qp(end);
    }
    if (side->srq && rnicsim_destroy_srq(side->srq) == 0)
        side->srq = NULL;
    if (side->xrcd && rnicsim_close_xrcd(side->xrcd) == 0)
        side->xrcd = NULL;
}

static void release_region(const struct app *app, struct rnicsim_mr **mr, struct rnicsim_buffer *buffer)
{
    if (*mr && rnicsim_dereg_mr(*mr) == 0)
        *mr = NULL;
    if (!*mr && buffer->addr && rnicsim_free_buffer(app->device, buffer) == 0)
        buffer->addr = 0;
}

static void destroy_cq(struct app_cq *cq)
{
    if (cq->cq && rnicsim_destroy_cq(cq->cq) == 0)
        cq->cq = NULL;
}

static void release_host(struct app *app)
{
    destroy_cq(&app->send_cq);
    destroy_cq(&app->receive_cq);
    release_region(app, &app->mr, &app->region);
    release_region(app, &app->scratch.mr, &app->scratch.buffer);
    if (app->pd && rnicsim_dealloc_pd(app->pd) == 0)
        app->pd = NULL;
}

static void report_leak(void *context, const struct leak *leak)
{
    struct runner *runner = context;
    const char *host = runner->apps[leak->host].name;
    struct failure *failure = result_fail(runner->result, FAILURE_LEAK, NO_STEP, runner_time(runner),
                                          "host %s leaked %s", host, leak->is_memory ? leak->text : leak->name);

    if (failure)
        failure->host = host;
}

void tear_down(struct runner *runner, const struct leaks *leaks)
{
    const struct scenario *scenario = runner->scenario;

    for (struct app *app = runner->apps; app < runner->apps + scenario->host_count; app++) {
        app->stopped = true;
        if (app->device)
            driver_watch_events(app->device, NULL, NULL);
    }
    runner->awaiting_all = false;
    manager_close(runner->manager);
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        for (uint32_t i = 0; i < runner->side_count; i++)
            destroy_side(&runner->sides[i]);
        for (unsigned kind = 0; kind < SCENARIO_OBJECT_KINDS; kind++)
            destroy_named(runner, kind);
        for (uint32_t host = 0; host < scenario->host_count; host++)
            release_host(&runner->apps[host]);
    }
    /* A driver lets go of all that it holds even if closing fails, and what one does not is a leak. */
    for (uint32_t host = 0; host < scenario->host_count; host++)
        (void)world_close(runner->world, host);
    while (sched_run(&runner->world->sched, runner->world->sched.now + PICOS_PER_S) == SCHED_STOPPED)
        continue;
    for (uint32_t host = 0; host < scenario->host_count; host++)
        leaks_each(leaks, host, LEAKS_ALL, report_leak, runner);
}
