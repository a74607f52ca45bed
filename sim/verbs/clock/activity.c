#include "verbs/clock/activity.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/util.h"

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
