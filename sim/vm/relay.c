#include "vm/relay.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/util.h"

#define HEADER_BYTES sizeof(struct message_header)

static bool may_retry(ssize_t count)
{
    return count < 0 && (errno == EAGAIN || errno == EINTR);
}

static void choose_events(struct relay *relay)
{
    const bool open = relay->port.fd >= 0, sending = relay->sent < relay->to_send;
    const bool receiving = !relay->output.events && !relay->output_error;

    relay->port.events = (short)((open && receiving ? POLLIN : 0) | (open && sending ? POLLOUT : 0));
    relay->input.events = open && relay->started && !relay->input_ended && !sending ? POLLIN : 0;
}

static void close_port(struct relay *relay)
{
    close(relay->port.fd);
    relay->port.fd = -1;
}

static void queue(struct relay *relay, enum message_kind kind, size_t length)
{
    relay->outgoing.header = (struct message_header){(uint16_t)kind, (uint16_t)length};
    relay->sent = 0;
    relay->to_send = HEADER_BYTES + length;
}

static void send_some(struct relay *relay)
{
    const ssize_t count = send(relay->port.fd, (uint8_t *)&relay->outgoing + relay->sent, relay->to_send - relay->sent,
                               MSG_DONTWAIT | MSG_NOSIGNAL);

    if (!may_retry(count))
        relay->sent = count < 0 ? relay->to_send : relay->sent + (size_t)count;
    if (relay->sent == relay->to_send && *relay->prefix && !relay->input_ended) {
        relay->input_ended = true;
        queue(relay, MESSAGE_INPUT, 0);
    }
}

static void print_line(struct relay *relay)
{
    fprintf(stderr, "%s%.*s\n", relay->prefix, (int)relay->line_length, relay->line);
    relay->line_length = 0;
}

static void print_prefixed(struct relay *relay, const struct message *message)
{
    for (size_t i = 0; i < message->header.length; i++) {
        if (message->bytes[i] != '\n')
            relay->line[relay->line_length++] = (char)message->bytes[i];
        if (message->bytes[i] == '\n' || relay->line_length == sizeof relay->line)
            print_line(relay);
    }
}

static void take_output(struct relay *relay, int fd)
{
    if (*relay->prefix) {
        print_prefixed(relay, &relay->incoming);
    } else if (!relay->ended) {
        relay->output.fd = fd;
        relay->output.events = POLLOUT;
        relay->written = 0;
    }
}

static void take_message(struct relay *relay)
{
    switch (relay->incoming.header.kind) {
    case MESSAGE_UP:
        relay->up = true;
        break;
    case MESSAGE_SETTLED:
        relay->settled = true;
        break;
    case MESSAGE_OUTPUT:
        take_output(relay, STDOUT_FILENO);
        break;
    case MESSAGE_ERROR_OUTPUT:
        take_output(relay, STDERR_FILENO);
        break;
    case MESSAGE_ENDED:
        relay->ended = true;
        relay->status = relay->incoming.bytes[0];
        break;
    default:
        relay->garbled = true;
    }
}

static size_t bytes_missing(const struct relay *relay)
{
    return HEADER_BYTES + (relay->received < HEADER_BYTES ? 0 : relay->incoming.header.length) - relay->received;
}

static void receive_some(struct relay *relay)
{
    const ssize_t count =
        recv(relay->port.fd, (uint8_t *)&relay->incoming + relay->received, bytes_missing(relay), MSG_DONTWAIT);

    if (may_retry(count))
        return;
    relay->received += (size_t)MAX(count, 0);
    relay->garbled = bytes_missing(relay) > MESSAGE_MAX_BYTES;
    if (!bytes_missing(relay)) {
        relay->received = 0;
        take_message(relay);
    }
    if (count <= 0 || relay->garbled)
        close_port(relay);
}

static void on_port(struct watch *watch, short revents)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, port);

    if (watch->events & POLLOUT && revents & ~POLLIN)
        send_some(relay);
    if (watch->events & POLLIN && revents & ~POLLOUT)
        receive_some(relay);
    choose_events(relay);
}

static void on_input(struct watch *watch, short revents)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, input);
    const ssize_t count = read(watch->fd, relay->outgoing.bytes, sizeof relay->outgoing.bytes);

    (void)revents;
    if (may_retry(count))
        return;
    relay->input_ended = count <= 0;
    queue(relay, MESSAGE_INPUT, (size_t)MAX(count, 0));
    choose_events(relay);
}

static void on_output(struct watch *watch, short revents)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, output);
    const size_t length = relay->incoming.header.length;
    const ssize_t count = write(watch->fd, relay->incoming.bytes + relay->written, length - relay->written);

    (void)revents;
    if (may_retry(count))
        return;
    if (count < 0)
        relay->output_error = errno;
    if (count < 0 || (relay->written += (size_t)count) == length)
        watch->events = 0;
    choose_events(relay);
}

void relay_open(struct relay *relay, struct loop *loop, int socket, const char *prefix)
{
    *relay = (struct relay){
        .loop = loop,
        .prefix = prefix,
        .port = {.fd = socket, .ready = on_port},
        .input = {.fd = STDIN_FILENO, .ready = on_input},
        .output = {.ready = on_output},
    };
    choose_events(relay);
    loop_add(loop, &relay->port);
    loop_add(loop, &relay->input);
    loop_add(loop, &relay->output);
}

void relay_close(struct relay *relay)
{
    if (relay->line_length)
        print_line(relay);
    loop_remove(relay->loop, &relay->port);
    loop_remove(relay->loop, &relay->input);
    loop_remove(relay->loop, &relay->output);
    close_port(relay);
}

void relay_start(struct relay *relay)
{
    relay->started = true;
    queue(relay, MESSAGE_START, 0);
    choose_events(relay);
}

bool relay_exhausted(const struct relay *relay)
{
    return relay->port.fd < 0 || relay->output_error;
}
