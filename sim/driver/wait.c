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

/* A chore may send commands, and so sleep, on the waiter's own device. */
static void run_chore(struct waiter *waiter, struct chores *chores)
{
    waiter->asleep = false;
    chores_run_one(chores);
    waiter->asleep = true;
}

static int run_until(struct waiter *waiter, struct chores *chores, bool (*done)(void *subject), void *subject,
                     picos_t deadline)
{
    struct sched *sched = waiter->host->site.sched;
    const picos_t limit = waiter->host->program ? waiter->host->program->time_limit : TIME_NEVER;

    for (bool idle = false;;) {
        const bool has_chore = chores && chores_pending(chores) && sched->now < deadline && !sched->halted;

        if (has_chore) {
            run_chore(waiter, chores);
            idle = false;
            continue;
        }
        if (done && done(subject))
            return 0;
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
}

static int sleep_with(struct waiter *waiter, struct chores *chores, bool (*done)(void *subject), void *subject,
                      picos_t deadline)
{
    struct program *program = waiter->host->program;
    int error = waiter_refusal(waiter);

    if (error)
        return error;
    assert(!waiter->asleep);
    waiter->asleep = true;
    error = run_until(waiter, chores, done, subject, deadline);
    waiter->asleep = false;
    nic_catch_up(waiter->host->nic);
    if (program)
        program->waited(program, error);
    return error;
}

int waiter_sleep(struct waiter *waiter, bool (*done)(void *subject), void *subject, picos_t deadline)
{
    return sleep_with(waiter, NULL, done, subject, deadline);
}

int waiter_idle(struct waiter *waiter, bool (*done)(void *subject), void *subject, picos_t deadline)
{
    return sleep_with(waiter, waiter->host->chores, done, subject, deadline);
}

int waiter_await(struct waiter *waiter, bool (*done)(void *subject), void *subject, picos_t timeout)
{
    if (done(subject))
        return 0;

    const int error = timeout > 0 ? waiter_idle(waiter, done, subject, waiter_deadline(waiter, timeout))
                                  : waiter_found_nothing(waiter);

    return error || done(subject) ? error : -ETIMEDOUT;
}
