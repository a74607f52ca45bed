#include "pci/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/fifo.h"
#include "base/util.h"

/* A read ends with the bytes that brought descriptors, so they belong to the message that holds its last byte. */
struct passed {
    int descriptor;
    uint64_t position; /* of that byte in the stream */
};

struct channel {
    struct watch socket, timer;
    struct loop *loop;
    const struct channel_reader *reader;
    void *owner;
    picos_t patience;
    bool timing;
    uint8_t *input; /* CHANNEL_MAX_MESSAGE bytes */
    size_t input_length;
    uint64_t position;  /* of `input` in the stream */
    struct fifo passed; /* of struct passed */
    uint8_t *unsent;    /* CHANNEL_MAX_UNSENT bytes */
    size_t unsent_length;
};

__attribute__((format(printf, 2, 3))) static void end_with_fault(struct channel *channel, const char *format, ...)
{
    char fault[160];
    va_list values;

    va_start(values, format);
    vsnprintf(fault, sizeof fault, format, values);
    va_end(values);
    channel_close(channel);
    channel->reader->ended(channel->owner, fault);
}

/* Called after any progress. The timer runs only while something is unfinished, so it costs most messages nothing. */
static void restart_timer(struct channel *channel)
{
    const bool unfinished = channel->input_length || channel->unsent_length;
    const picos_t wait = unfinished ? channel->patience : 0;
    const struct itimerspec setting = {.it_value = {wait / PICOS_PER_S, wait % PICOS_PER_S / PICOS_PER_NS}};

    if (unfinished || channel->timing)
        timerfd_settime(channel->timer.fd, 0, &setting, NULL);
    channel->timing = unfinished;
    channel->timer.events = unfinished ? POLLIN : 0;
    channel->socket.events = channel->unsent_length ? POLLIN | POLLOUT : POLLIN;
}

static void lose_patience(struct watch *watch, short revents)
{
    struct channel *channel = CONTAINER_OF(watch, struct channel, timer);
    const double seconds = (double)channel->patience / (double)PICOS_PER_S;
    uint64_t expiries;

    (void)revents;
    if (read(watch->fd, &expiries, sizeof expiries) < 0)
        return; /* the socket has made progress since the loop looked */
    if (channel->unsent_length)
        end_with_fault(channel, "has read nothing for %g s, and %zu bytes wait for it", seconds,
                       channel->unsent_length);
    else
        end_with_fault(channel, "sent %zu bytes of a message, and then nothing for %g s", channel->input_length,
                       seconds);
}

/* Returns how many bytes are dealt with. Those for a peer that has left are dropped: the next read tells of its end. */
static size_t transmit(struct channel *channel, struct iovec *parts, size_t count)
{
    const struct msghdr header = {.msg_iov = parts, .msg_iovlen = count};
    const ssize_t sent = sendmsg(channel->socket.fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent >= 0)
        return (size_t)sent;
    return errno == EPIPE || errno == ECONNRESET ? SIZE_MAX : 0;
}

static void flush(struct channel *channel)
{
    const size_t sent = transmit(channel, &(struct iovec){channel->unsent, channel->unsent_length}, 1);
    const size_t done = MIN(sent, channel->unsent_length);

    if (!done)
        return;
    channel->unsent_length -= done;
    memmove(channel->unsent, channel->unsent + done, channel->unsent_length);
    restart_timer(channel);
}

void channel_send(struct channel *channel, const void *head, size_t head_length, const void *body, size_t body_length)
{
    struct iovec parts[] = {{(void *)head, head_length}, {(void *)body, body_length}};

    if (!channel_is_open(channel))
        return;

    const bool waiting = channel->unsent_length;
    size_t sent = waiting ? 0 : transmit(channel, parts, ARRAY_SIZE(parts));

    if (sent >= head_length + body_length)
        return;
    if (channel->unsent_length + head_length + body_length - sent > CHANNEL_MAX_UNSENT) {
        end_with_fault(channel, "has left more than %u MiB unread", CHANNEL_MAX_UNSENT >> 20);
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        const size_t skipped = MIN(sent, parts[i].iov_len), rest = parts[i].iov_len - skipped;

        if (rest)
            memcpy(channel->unsent + channel->unsent_length, (const uint8_t *)parts[i].iov_base + skipped, rest);
        channel->unsent_length += rest;
        sent -= skipped;
    }
    if (!waiting)
        restart_timer(channel);
}

static void keep_descriptors(struct channel *channel, struct msghdr *header)
{
    for (struct cmsghdr *control = CMSG_FIRSTHDR(header); control; control = CMSG_NXTHDR(header, control)) {
        if (control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; at < control->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
            struct passed *passed = fifo_push(&channel->passed);

            memcpy(&passed->descriptor, CMSG_DATA(control) + at, sizeof(int));
            passed->position = channel->position + channel->input_length - 1;
        }
    }
}

/* Whether the descriptors that came before `end` are more than one message may have. */
static bool too_many_before(const struct channel *channel, uint64_t end)
{
    return channel->passed.count > CHANNEL_MAX_DESCRIPTORS &&
           ((const struct passed *)fifo_at(&channel->passed, CHANNEL_MAX_DESCRIPTORS))->position < end;
}

static void deliver(struct channel *channel, size_t start, size_t length)
{
    struct message message = {.bytes = channel->input + start, .length = length};

    for (const struct passed *passed;
         (passed = fifo_front(&channel->passed)) && passed->position < channel->position + start + length;
         fifo_pop(&channel->passed))
        message.descriptors[message.descriptor_count++] = passed->descriptor;
    channel->reader->receive(channel->owner, &message);
    for (uint32_t i = 0; i < message.descriptor_count; i++) {
        if (message.descriptors[i] >= 0)
            close(message.descriptors[i]);
    }
}

static void deliver_whole_messages(struct channel *channel)
{
    size_t start = 0;

    while (start < channel->input_length) {
        const size_t rest = channel->input_length - start;
        const size_t length = channel->reader->measure(channel->owner, channel->input + start, rest);
        const bool whole = length && length <= rest;

        if (too_many_before(channel, whole ? channel->position + start + length : UINT64_MAX))
            end_with_fault(channel, "sent more than %u descriptors with one message", CHANNEL_MAX_DESCRIPTORS);
        if (!whole || !channel_is_open(channel))
            break;
        deliver(channel, start, length);
        start += length;
    }
    if (!channel_is_open(channel))
        return;
    channel->position += start;
    channel->input_length -= start;
    if (start)
        memmove(channel->input, channel->input + start, channel->input_length);
    restart_timer(channel);
}

static void take_end_of_input(struct channel *channel)
{
    if (channel->input_length) {
        end_with_fault(channel, "closed the connection after %zu bytes of a message", channel->input_length);
        return;
    }
    channel_close(channel);
    channel->reader->ended(channel->owner, NULL);
}

void channel_read(struct channel *channel)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(CHANNEL_MAX_DESCRIPTORS * sizeof(int))];
    struct iovec room = {channel->input + channel->input_length, CHANNEL_MAX_MESSAGE - channel->input_length};
    struct msghdr header = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};

    if (!channel_is_open(channel))
        return;

    const ssize_t length = recvmsg(channel->socket.fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (length > 0) {
        channel->input_length += (size_t)length;
        keep_descriptors(channel, &header);
        if (header.msg_flags & MSG_CTRUNC)
            end_with_fault(channel,
                           "sent more than %u descriptors with one message, or more than this process may open",
                           CHANNEL_MAX_DESCRIPTORS);
        else
            deliver_whole_messages(channel);
    } else if (!length || errno == ECONNRESET) {
        take_end_of_input(channel);
    } else if (errno != EAGAIN && errno != EINTR) {
        end_with_fault(channel, "cannot be heard: %s", strerror(errno));
    }
}

static void serve_socket(struct watch *watch, short revents)
{
    struct channel *channel = CONTAINER_OF(watch, struct channel, socket);

    if (revents & POLLOUT)
        flush(channel);
    if (revents & ~POLLOUT)
        channel_read(channel);
}

struct channel *channel_create(struct loop *loop, picos_t patience, const struct channel_reader *reader, void *owner)
{
    const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);

    if (timer < 0)
        return NULL;

    struct channel *channel = must_calloc(1, sizeof *channel);

    /* The buffers cost only the pages that come to be used. */
    *channel = (struct channel){.socket = {.fd = -1, .ready = serve_socket},
                                .timer = {.fd = timer, .ready = lose_patience},
                                .loop = loop,
                                .reader = reader,
                                .owner = owner,
                                .patience = patience,
                                .input = must_resize(NULL, CHANNEL_MAX_MESSAGE, 1),
                                .passed = FIFO_OF(struct passed),
                                .unsent = must_resize(NULL, CHANNEL_MAX_UNSENT, 1)};
    return channel;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    channel_close(channel);
    close(channel->timer.fd);
    fifo_release(&channel->passed);
    free(channel->input);
    free(channel->unsent);
    free(channel);
}

void channel_open(struct channel *channel, int socket)
{
    channel->socket.fd = socket;
    restart_timer(channel);
    /* In this order, so that input that came in time counts even if this process has been stopped meanwhile. */
    loop_add(channel->loop, &channel->socket);
    loop_add(channel->loop, &channel->timer);
}

void channel_close(struct channel *channel)
{
    if (!channel_is_open(channel))
        return;
    loop_remove(channel->loop, &channel->socket);
    loop_remove(channel->loop, &channel->timer);
    close(channel->socket.fd);
    channel->socket.fd = -1;
    channel->input_length = channel->unsent_length = 0;
    for (const struct passed *passed; (passed = fifo_front(&channel->passed)); fifo_pop(&channel->passed))
        close(passed->descriptor);
}

bool channel_is_open(const struct channel *channel)
{
    return channel->socket.fd >= 0;
}
