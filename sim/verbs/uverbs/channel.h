/* A completion channel or a context's asynchronous events: a pipe, which the program reads and polls as it would the
 * kernel's descriptor. What the pipe has no room for waits here. */
#pragma once

#include <sys/stat.h>

#include "base/fifo.h"
#include "base/list.h"
#include "live/loop.h"
#include "verbs/uverbs/provider.h"

/* Past this many waiting events, new ones are dropped. */
#define CHANNEL_MAX_BACKLOG (1U << 20)

struct uverbs_channel {
    struct list link;
    struct loop *loop;  /* or NULL */
    struct watch watch; /* of the pipe's write end; in the loop while there is a backlog */
    int reader;         /* ours, to take events back; open only while there are users, so that a close can be seen */
    uint32_t users;
    uint32_t record_size;
    dev_t device;
    ino_t inode;
    struct fifo backlog;
};

/* Each of these gives 0 or a negative errno. The caller closes `*program_end`. */
int uverbs_channel_create(struct loop *loop, uint32_t record_size, struct uverbs_channel **channel, int *program_end);
int uverbs_channel_hold(struct uverbs_channel *channel);

void uverbs_channel_put(struct uverbs_channel *channel);
void uverbs_channel_destroy(struct uverbs_channel *channel); /* accepts NULL */

/* Whether it has no user, and the program has closed its end. */
bool uverbs_channel_is_abandoned(const struct uverbs_channel *channel);

/* Its channel must be held. A completion channel ignores `type`. */
void event_source_raise(struct event_source *source, uint32_t type);

/* Takes back the events that the program has not read, so that `raised` is the number that it has. */
void event_source_withdraw(struct event_source *source);
