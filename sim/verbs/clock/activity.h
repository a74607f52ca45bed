/* What the kernel says that another process is doing. */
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
