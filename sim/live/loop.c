#include "live/loop.h"

#include <poll.h>
#include <stdlib.h>
#include <time.h>

#include "base/util.h"

/* How far simulated time may go in one stride without a wait, and so between two looks at the descriptors. */
#define STRIDE (200 * PICOS_PER_US)

struct loop {
    struct pacer pacer;
    struct sched *sched;
    struct timespec started;
    picos_t offset;         /* simulated time may reach the wall clock's, plus this */
    picos_t next_glance;    /* on the wall clock */
    struct watch **watches; /* NULL where one has been removed since the last poll */
    struct pollfd *polled;
    uint32_t count;
};

static picos_t wall_time(const struct loop *loop)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec - loop->started.tv_sec) * PICOS_PER_S + (now.tv_nsec - loop->started.tv_nsec) * PICOS_PER_NS;
}

static void list_descriptors(struct loop *loop)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < loop->count; i++) {
        struct watch *watch = loop->watches[i];

        if (!watch)
            continue;
        loop->watches[kept] = watch;
        loop->polled[kept++] = (struct pollfd){.fd = watch->events ? watch->fd : -1, .events = watch->events};
    }
    loop->count = kept;
}

static picos_t grant(struct pacer *pacer, picos_t next)
{
    struct loop *loop = CONTAINER_OF(pacer, struct loop, pacer);
    const picos_t now = loop->sched->now, wall = wall_time(loop);

    loop->offset = time_min(loop->offset, now + STRIDE - wall);

    const picos_t wait = time_max(0, time_min(next - loop->offset, loop->next_glance) - wall);
    const struct timespec timeout = {wait / PICOS_PER_S, DIV_ROUND_UP(wait, PICOS_PER_NS) % 1000000000};

    list_descriptors(loop);
    if (ppoll(loop->polled, loop->count, &timeout, NULL) < 0)
        loop->next_glance = wall;
    /* Having slept too long, or been stopped, is lost time too. */
    return time_max(now, time_min(wall_time(loop) + loop->offset, time_min(next, wall + wait + loop->offset) + STRIDE));
}

static void serve(struct pacer *pacer)
{
    struct loop *loop = CONTAINER_OF(pacer, struct loop, pacer);

    for (uint32_t i = 0; i < loop->count; i++) {
        if (loop->watches[i] && loop->polled[i].revents)
            loop->watches[i]->ready(loop->watches[i], loop->polled[i].revents);
    }

    const picos_t wall = wall_time(loop);

    if (wall >= loop->next_glance) {
        loop->next_glance = wall + LOOP_GLANCE;
        sched_stop(loop->sched);
    }
}

struct loop *loop_create(struct sched *sched)
{
    struct loop *loop = must_calloc(1, sizeof *loop);

    *loop = (struct loop){.pacer = {grant, serve}, .sched = sched, .offset = sched->now, .next_glance = LOOP_GLANCE};
    clock_gettime(CLOCK_MONOTONIC, &loop->started);
    sched->pacer = &loop->pacer;
    return loop;
}

void loop_destroy(struct loop *loop)
{
    if (!loop)
        return;
    loop->sched->pacer = NULL;
    free(loop->watches);
    free(loop->polled);
    free(loop);
}

void loop_add(struct loop *loop, struct watch *watch)
{
    loop->watches = must_resize(loop->watches, loop->count + 1, sizeof(struct watch *));
    loop->polled = must_resize(loop->polled, loop->count + 1, sizeof *loop->polled);
    loop->watches[loop->count] = watch;
    loop->polled[loop->count++] = (struct pollfd){.fd = -1};
}

void loop_remove(struct loop *loop, struct watch *watch)
{
    for (uint32_t i = 0; i < loop->count; i++) {
        if (loop->watches[i] == watch)
            loop->watches[i] = NULL;
    }
}
