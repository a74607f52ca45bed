#include "verbs/clock/activity.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"

#define SHORTEST_TURN_NS 100000

static enum activity activity_of_thread(int folder, const char *thread)
{
    char path[sizeof(((struct dirent *)0)->d_name) + sizeof "/stat"], text[64] = "";

    snprintf(path, sizeof path, "%s/stat", thread);

    const int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return ACTIVITY_ASLEEP;

    /* "PID (NAME) STATE ...", where the name may hold anything. */
    const char *end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;

    close(fd);
    if (!end || !end[1])
        return ACTIVITY_ASLEEP;
    if (end[2] == 'T' || end[2] == 't')
        return ACTIVITY_STOPPED;
    return end[2] == 'R' || end[2] == 'D' ? ACTIVITY_RUNNING : ACTIVITY_ASLEEP;
}

enum activity activity_of(pid_t pid)
{
    enum activity most = ACTIVITY_ASLEEP;
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/task", pid);

    DIR *threads = opendir(path);

    if (!threads)
        return most;
    for (const struct dirent *entry; most != ACTIVITY_STOPPED && (entry = readdir(threads));) {
        const enum activity activity =
            entry->d_name[0] == '.' ? ACTIVITY_ASLEEP : activity_of_thread(dirfd(threads), entry->d_name);

        most = MAX(most, activity);
    }
    closedir(threads);
    return most;
}

picos_t cpu_time_of(pid_t pid)
{
    struct timespec used;
    clockid_t id;

    if (clock_getcpuclockid(pid, &id) || clock_gettime(id, &used))
        return 0;
    return used.tv_sec % (TIME_NEVER / PICOS_PER_S) * PICOS_PER_S + used.tv_nsec * PICOS_PER_NS;
}

void ask_for_short_turns(void)
{
    /* The kernel's sched_attr, whose header clashes with libc's. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attr = {0};

    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) || attr.policy != SCHED_NORMAL || attr.nice < 0)
        return;
    attr.flags = SCHED_FLAG_RESET_ON_FORK;
    attr.runtime_ns = SHORTEST_TURN_NS;
    syscall(SYS_sched_setattr, 0, &attr, 0);
}
