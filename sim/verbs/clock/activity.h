/* The kernel's scheduler: what it says that another process is doing, and how it treats this one. */
#pragma once

#include <sys/types.h>

#include "base/time.h"

enum activity {
    ACTIVITY_ASLEEP,  /* in every thread; also if it is gone or cannot be seen */
    ACTIVITY_RUNNING, /* or waiting for a CPU or a disk, in some thread */
    ACTIVITY_STOPPED, /* by a signal or a debugger, in some thread */
};

enum activity activity_of(pid_t pid);

/* It moves in scheduler ticks while the process runs. 0 if it is gone. */
picos_t cpu_time_of(pid_t pid);

/* Lets this thread, when it wakes, go ahead of processes that spin. Its share of the CPU stays the same, and children
 * inherit nothing. Linux before 6.12 ignores it. */
void ask_for_short_turns(void);
