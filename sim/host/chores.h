/* Work that host software puts off from an interrupt or a timer because it must block, as a kernel's work queue does.
 * A simulation has one list, run from outside the scheduler by whoever is waiting with nothing else to do. */
#pragma once

#include "base/list.h"
#include "base/sched.h"

/* Set `run` and zero the rest. Take it out of its list before freeing it. */
struct chore {
    struct list link;
    void (*run)(struct chore *chore);
};

struct chores {
    struct list due;
    struct sched *sched;
    bool running;
};

static inline void chores_init(struct chores *chores, struct sched *sched)
{
    *chores = (struct chores){.sched = sched};
    list_init(&chores->due);
}

/* Stops the scheduler's run, so that its caller can look. A chore that is due already keeps its place. */
static inline void chores_add(struct chores *chores, struct chore *chore)
{
    if (!list_linked(&chore->link))
        list_append(&chores->due, &chore->link);
    sched_stop(chores->sched);
}

/* Chores do not nest: inside one, none is pending. */
static inline bool chores_pending(const struct chores *chores)
{
    return !chores->running && !list_empty(&chores->due);
}

/* Blocks. One must be pending. */
void chores_run_one(struct chores *chores);
