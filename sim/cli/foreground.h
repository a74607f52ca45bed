/* The one COMMAND that runs in this program's place: it has the same streams, terminal and process group, and gets the
 * signals that are sent here. Statuses are as a shell gives them. */
#pragma once

#include <stdbool.h>

#include "live/loop.h"

struct foreground {
    bool ended;
    int status; /* once it has ended, or could not be run */
    /* The rest is private. */
    struct watch watch;
    struct loop *loop;
    struct sched *sched;
};

/* It has this process's environment, with `settings` (NAME=VALUE, up to a NULL) on top. Its end stops the scheduler's
 * run. False with errno set. */
bool foreground_start(struct foreground *foreground, char *const *words, char *const *settings, struct loop *loop,
                      struct sched *sched);

/* After a successful start. One that is still running is asked to end, and soon made to; `ended` stays false. */
void foreground_stop(struct foreground *foreground);
