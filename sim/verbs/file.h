/* The kernel's side of a device file that a program has open: /dev/infiniband/uverbsN or rdma_cm. The server brings
 * each write() here as a call. Calls and releases run one at a time as chores, so they may use verbs that block. They
 * never wait for a program: rdma_cm's GET_EVENT gives -EAGAIN, and the preloaded library does the waiting. A file that
 * was closed before a call was made is released before that call runs. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "verbs/process.h"

struct call;

/* How a call reaches its process's descriptors: see the functions below. */
struct caller {
    int (*pass_descriptor)(struct call *call, int fd, uint64_t address);
    int (*descriptor)(struct call *call, int fd);
};

/* One write(). */
struct call {
    struct process *process; /* replies go to its memory */
    const uint8_t *bytes;    /* aligned for any type */
    size_t length;           /* at most PROTOCOL_MAX_COMMAND */
    const struct caller *caller;
};

/* Gives the program a copy of `fd`, close-on-exec, if the call succeeds; once in a call. Its number there is stored as
 * 32 bits at `address` in the program's memory, over what the reply put there, so that must have been written. The
 * copy is made at once, and the caller keeps its own descriptor. 0 or a negative errno. */
static inline int call_pass_descriptor(struct call *call, int fd, uint64_t address)
{
    return call->caller->pass_descriptor(call, fd, address);
}

struct device_file {
    /* 0 or a negative errno. */
    int (*command)(struct device_file *file, struct call *call);
    /* The last descriptor has been closed, or its last holder has died. Frees the file and all its objects. */
    void (*release)(struct device_file *file);
    /* The same at the end of the run, when the scheduler will not run again: no verb may be called. */
    void (*discard)(struct device_file *file);
    int memory_fd;                /* what the program's mmap() of the file maps; -1 for none. The file owns it */
    struct file_opening *opening; /* the server's; NULL at first */
};

/* Says whether poll() finds the program's descriptor readable. May be called inside a step, and during a release. */
void device_file_set_readable(struct device_file *file, bool readable);

/* These look at a descriptor number of the calling process; one number in a call. The first time that one is asked
 * for, the answer is "none"; if the command then fails, it is run again with the descriptor fetched. So ask before
 * changing anything. */

/* Our own descriptor of the same open file, valid during the call; -1 if none. */
static inline int call_descriptor(struct call *call, int fd)
{
    return call->caller->descriptor(call, fd);
}

/* As fstat(); false if none. */
bool call_stat(struct call *call, int fd, struct stat *status);
/* The device file that it stands for; NULL if none. Compare its `command` to learn its kind. */
struct device_file *call_find_file(struct call *call, int fd);
