/* Messages with descriptors on a SOCK_SEQPACKET socket, for both ends. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "verbs/protocol.h"

struct descriptors {
    int fds[PROTOCOL_MAX_DESCRIPTORS];
    uint32_t count;
    bool some_lost; /* too many were sent, or there was no room for them */
};

union descriptor_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PROTOCOL_MAX_DESCRIPTORS * sizeof(int))];
};

static inline void descriptors_close(struct descriptors *descriptors)
{
    while (descriptors->count)
        close(descriptors->fds[--descriptors->count]);
}

/* As sendmsg(). `descriptors` may be NULL. */
static inline ssize_t message_send(int fd, struct iovec *parts, size_t part_count,
                                   const struct descriptors *descriptors)
{
    union descriptor_control control = {0};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};

    if (descriptors && descriptors->count) {
        const size_t size = descriptors->count * sizeof(int);

        control.header = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), descriptors->fds, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
}

/* As recvmsg(). Returns the whole length, even if that is more than was kept. The descriptors are close-on-exec. */
static inline ssize_t message_receive(int fd, struct iovec *parts, size_t part_count, struct descriptors *descriptors)
{
    union descriptor_control control = {0};
    struct msghdr message = {
        .msg_iov = parts, .msg_iovlen = part_count, .msg_control = &control, .msg_controllen = sizeof control};
    const ssize_t length = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC));

    *descriptors = (struct descriptors){.some_lost = length >= 0 && message.msg_flags & MSG_CTRUNC};
    if (length >= 0 && control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS) {
        descriptors->count = (uint32_t)((control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
        memcpy(descriptors->fds, control.bytes + CMSG_LEN(0), descriptors->count * sizeof(int));
    }
    return length;
}
