#include "base/sched.h"

#include <assert.h>
#include <stdlib.h>

#include "base/util.h"

void sched_add(struct sched *sched, struct block *block, picos_t period, picos_t (*step)(struct block *, picos_t))
{
    const uint32_t rank = sched->block_count ? sched->blocks[sched->block_count - 1]->node.rank + 1 : 0;

    *block = (struct block){.node.rank = rank, .step = step, .period = period, .wake = TIME_NEVER, .sched = sched};
    sched->blocks = must_resize(sched->blocks, sched->block_count + 1, sizeof(struct block *));
    sched->blocks[sched->block_count++] = block;
}

void sched_remove(struct block *block)
{
    struct sched *sched = block->sched;
    uint32_t kept = 0;

    block_sleep(block);
    for (uint32_t i = 0; i < sched->block_count; i++) {
        if (sched->blocks[i] != block)
            sched->blocks[kept++] = sched->blocks[i];
    }
    sched->block_count = kept;
}

void sched_release(struct sched *sched)
{
    heap_release(&sched->due);
    free(sched->blocks);
}

void sched_stop(struct sched *sched)
{
    sched->stopping = true;
}

void sched_halt(struct sched *sched)
{
    sched->stopping = sched->halted = true;
}

void block_wake_sooner(struct block *block, picos_t time)
{
    assert(time > block->sched->now);
    time = time_edge(time, block->period);
    if (time < block->wake) {
        block->wake = time;
        heap_set(&block->sched->due, &block->node, time);
    }
}

void block_sleep(struct block *block)
{
    block->wake = TIME_NEVER;
    heap_remove(&block->sched->due, &block->node);
}

static void step_block(struct sched *sched, struct block *block)
{
    /* A block stays in the heap through its step: moving it afterwards is cheaper than taking it out first. */
    if (block->wake == sched->now)
        block->wake = TIME_NEVER;
    sched->steps++;

    picos_t next = block->step(block, sched->now);

    if (next < block->wake)
        block->wake =
            time_min(block->wake, next <= sched->now ? sched->now + block->period : time_edge(next, block->period));
    if (block->wake == TIME_NEVER)
        heap_remove(&sched->due, &block->node);
    else if (!block->node.position || block->node.time != block->wake)
        heap_set(&sched->due, &block->node, block->wake);
}

static picos_t next_edge_of_any_clock(const struct sched *sched)
{
    picos_t next = TIME_NEVER, period = 0;

    for (uint32_t i = 0; i < sched->block_count; i++) {
        if (sched->blocks[i]->period != period) {
            period = sched->blocks[i]->period;
            next = time_min(next, time_edge(sched->now + 1, period));
        }
    }
    return next;
}

static void step_every_block_on_its_edge(struct sched *sched)
{
    picos_t period = 0;
    bool on_edge = false;

    for (uint32_t i = 0; i < sched->block_count; i++) {
        struct block *block = sched->blocks[i];

        if (block->period != period) {
            period = block->period;
            on_edge = sched->now % period == 0;
        }
        if (on_edge)
            step_block(sched, block);
    }
}

/* Takes every edge up to `limit`. With `while_busy`, only for as long as some block says that it has work. */
static void run_every_cycle(struct sched *sched, picos_t limit, bool while_busy)
{
    while (!sched->stopping && (sched->due.count || !while_busy)) {
        picos_t next = next_edge_of_any_clock(sched);

        if (next > limit)
            return;
        sched->now = next;
        step_every_block_on_its_edge(sched);
    }
}

static void run_skipping(struct sched *sched, picos_t limit)
{
    for (struct heap_node *top; (top = heap_top(&sched->due)) && top->time <= limit;) {
        if (sched->stopping && top->time > sched->now)
            return;
        sched->now = top->time;
        step_block(sched, CONTAINER_OF(top, struct block, node));
    }
}

static void run_steps(struct sched *sched, picos_t limit, bool while_busy)
{
    if (sched->every_cycle)
        run_every_cycle(sched, limit, while_busy);
    else
        run_skipping(sched, limit);
}

static void run_paced(struct sched *sched, picos_t limit)
{
    while (!sched->stopping && sched->now < limit) {
        const struct heap_node *top = heap_top(&sched->due);
        picos_t granted = time_min(limit, sched->pacer->grant(sched->pacer, top ? time_min(top->time, limit) : limit));

        run_steps(sched, granted, true);
        if (!sched->stopping)
            sched->now = time_max(sched->now, granted);
        sched->pacer->serve(sched->pacer);
    }
}

static enum sched_outcome run(struct sched *sched, picos_t limit, bool while_busy)
{
    sched->stopping = sched->halted;
    if (sched->pacer)
        run_paced(sched, limit);
    else
        run_steps(sched, limit, while_busy);
    if (sched->stopping)
        return sched->halted ? SCHED_HALTED : SCHED_STOPPED;
    if (!sched->due.count && while_busy && !sched->pacer)
        return SCHED_IDLE;
    sched->now = time_max(sched->now, limit);
    return SCHED_LIMIT;
}

enum sched_outcome sched_run(struct sched *sched, picos_t limit)
{
    return run(sched, limit, true);
}

enum sched_outcome sched_advance(struct sched *sched, picos_t limit)
{
    enum sched_outcome outcome;

    do
        outcome = run(sched, limit, false);
    while (outcome == SCHED_STOPPED);
    return outcome;
}
