#include "verbs/uverbs/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/util.h"

/* Both sorts of record begin with the object's user handle. */
typedef struct ib_uverbs_async_event_desc record_t;

static void flush(struct uverbs_channel *channel)
{
    struct fifo *backlog = &channel->backlog;

    while (backlog->count) {
        uint8_t batch[PIPE_BUF]; /* which is written whole or not at all */
        const uint32_t count = MIN(backlog->count, PIPE_BUF / channel->record_size);

        for (uint32_t i = 0; i < count; i++)
            memcpy(batch + (size_t)i * channel->record_size, fifo_at(backlog, i), channel->record_size);
        if (write(channel->watch.fd, batch, (size_t)count * channel->record_size) < 0)
            break;
        for (uint32_t i = 0; i < count; i++)
            fifo_pop(backlog);
    }

    const short wanted = backlog->count ? POLLOUT : 0;

    if (channel->loop && wanted != channel->watch.events)
        (wanted ? loop_add : loop_remove)(channel->loop, &channel->watch);
    channel->watch.events = wanted;
}

static void has_room(struct watch *watch, short revents)
{
    (void)revents;
    flush(CONTAINER_OF(watch, struct uverbs_channel, watch));
}

int uverbs_channel_create(struct loop *loop, uint32_t record_size, struct uverbs_channel **channel, int *program_end)
{
    struct stat status;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC))
        return -errno;
    if (fcntl(ends[1], F_SETFL, O_NONBLOCK) || fstat(ends[1], &status)) {
        const int error = -errno;

        close(ends[0]);
        close(ends[1]);
        return error;
    }
    *channel = must_calloc(1, sizeof **channel);
    **channel = (struct uverbs_channel){.loop = loop,
                                        .watch = {.fd = ends[1], .ready = has_room},
                                        .reader = -1,
                                        .record_size = record_size,
                                        .device = status.st_dev,
                                        .inode = status.st_ino,
                                        .backlog = FIFO_OF(record_t)};
    *program_end = ends[0];
    return 0;
}

/* A copy of the program's end would share its O_NONBLOCK. Having a reader also keeps SIGPIPE away. */
int uverbs_channel_hold(struct uverbs_channel *channel)
{
    if (!channel->users) {
        char path[32];

        snprintf(path, sizeof path, "/proc/self/fd/%d", channel->watch.fd);
        channel->reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (channel->reader < 0)
            return -errno;
    }
    channel->users++;
    return 0;
}

void uverbs_channel_put(struct uverbs_channel *channel)
{
    if (--channel->users)
        return;
    fifo_release(&channel->backlog);
    flush(channel);
    close(channel->reader);
    channel->reader = -1;
}

void uverbs_channel_destroy(struct uverbs_channel *channel)
{
    if (!channel)
        return;
    while (channel->users)
        uverbs_channel_put(channel);
    list_remove(&channel->link);
    close(channel->watch.fd);
    free(channel);
}

bool uverbs_channel_is_abandoned(const struct uverbs_channel *channel)
{
    struct pollfd writer = {.fd = channel->watch.fd};

    return !channel->users && poll(&writer, 1, 0) > 0;
}

void event_source_raise(struct event_source *source, uint32_t type)
{
    struct uverbs_channel *channel = source->channel;

    if (channel->backlog.count < CHANNEL_MAX_BACKLOG) {
        *(record_t *)fifo_push(&channel->backlog) = (record_t){.element = source->user_handle, .event_type = type};
        source->raised++;
    }
    flush(channel);
}

static void keep_unless_from(struct event_source *source, const record_t *record, struct fifo *kept)
{
    if (record->element == source->user_handle && source->raised)
        source->raised--;
    else
        *(record_t *)fifo_push(kept) = *record;
}

/* With one read, so that the program's threads cannot take events out of order meanwhile. */
static void empty_pipe(struct event_source *source, struct fifo *kept)
{
    const struct uverbs_channel *channel = source->channel;
    int waiting = 0;

    if (ioctl(channel->reader, FIONREAD, &waiting) || waiting <= 0)
        return;

    uint8_t *bytes = must_calloc((size_t)waiting, 1);
    const ssize_t got = read(channel->reader, bytes, (size_t)waiting);
    const size_t length = got > 0 ? (size_t)got : 0;

    /* The program may have read a part of the first. */
    for (size_t at = length % channel->record_size; at < length; at += channel->record_size) {
        record_t record = {0};

        memcpy(&record, bytes + at, channel->record_size);
        keep_unless_from(source, &record, kept);
    }
    free(bytes);
}

void event_source_withdraw(struct event_source *source)
{
    struct uverbs_channel *channel = source->channel;
    struct fifo kept = FIFO_OF(record_t);

    if (!source->raised)
        return;
    empty_pipe(source, &kept);
    for (uint32_t i = 0; i < channel->backlog.count; i++)
        keep_unless_from(source, fifo_at(&channel->backlog, i), &kept);
    fifo_release(&channel->backlog);
    channel->backlog = kept;
    flush(channel);
}
