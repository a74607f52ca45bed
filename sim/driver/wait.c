#include "driver/wait.h"

#include <assert.h>
#include <errno.h>

picos_t waiter_deadline(const struct waiter *waiter, picos_t timeout)
{
    picos_t start = host_time(waiter->host);

    return timeout < TIME_NEVER - start ? start + time_max(timeout, 0) : TIME_NEVER;
}

/* No block has work, so even every-cycle mode has nothing to prove in the seconds that a timeout may take. */
static void skip_to(struct sched *sched, picos_t time)
{
    bool every_cycle = sched->every_cycle;

    sched->every_cycle = false;
    sched_advance(sched, time);
    sched->every_cycle = every_cycle;
}

static int run_until(struct sched *sched, bool (*done)(void *subject), void *subject, picos_t deadline, picos_t limit)
{
    for (bool idle = false; !done || !done(subject);) {
        if (sched->halted)
            return -ECANCELED;
        if (sched->now >= deadline)
            return -ETIMEDOUT;
        if (idle && deadline == TIME_NEVER)
            return -EDEADLK;
        if (sched->now >= limit)
            sched_halt(sched);
        else if (idle)
            skip_to(sched, time_min(deadline, limit));
        else
            idle = sched_run(sched, time_min(deadline, limit)) == SCHED_IDLE;
    }
    return 0;
}

int waiter_sleep(struct waiter *waiter, bool (*done)(void *subject), void *subject, picos_t deadline)
{
    struct program *program = waiter->host->program;
    int error = waiter_refusal(waiter);

    if (error)
        return error;
    assert(!waiter->asleep);
    waiter->asleep = true;
    error = run_until(waiter->host->site.sched, done, subject, deadline, program ? program->time_limit : TIME_NEVER);
    waiter->asleep = false;
    nic_catch_up(waiter->host->nic);
    if (program)
        program->waited(program, error);
    return error;
}
