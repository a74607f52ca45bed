/* Usage: bad_client CASE. Speaks to the socket of the `rnicsim exec` that started it, without the preloaded library,
 * and prints what came of it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#include "verbs/message.h"

#define DISCONNECTED (-1)

static int connect_to_server(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s" PROTOCOL_SOCKET, getenv(PROTOCOL_FOLDER_VARIABLE));
    if (connect(fd, (struct sockaddr *)&address, sizeof address)) {
        puts(strerrorname_np(errno));
        exit(0);
    }
    return fd;
}

/* The answer's error, or DISCONNECTED. What comes with it is added to `kept`, if that is not NULL. */
static int send_bytes(int fd, void *bytes, size_t length, const struct descriptors *brought, struct descriptors *kept)
{
    struct descriptors taken;
    struct answer answer;

    if (message_send(fd, &(struct iovec){bytes, length}, 1, brought) < 0 ||
        message_receive(fd, &(struct iovec){&answer, sizeof answer}, 1, &taken) <= 0)
        return DISCONNECTED;
    if (kept && taken.count)
        kept->fds[kept->count++] = taken.fds[--taken.count];
    descriptors_close(&taken);
    return answer.error;
}

static int ask(int fd, uint32_t kind, uint32_t argument, const struct descriptors *brought)
{
    return send_bytes(fd, &(struct request_header){kind, argument}, sizeof(struct request_header), brought, NULL);
}

static int say_hello(int fd, uint32_t version)
{
    struct descriptors own = {{open("/proc/self/mem", O_RDWR), open("/proc/self/maps", O_RDONLY)}, .count = 2};
    const int error = ask(fd, REQUEST_HELLO, version, &own);

    descriptors_close(&own);
    return error;
}

static void show(const char *what, int error)
{
    printf("%s: %s\n", what, error == DISCONNECTED ? "disconnected" : error ? strerrorname_np(error) : "done");
}

static void send_malformed(int fd)
{
    static char large[2 * PROTOCOL_MAX_COMMAND];
    struct descriptors plain = {.count = 2};

    if (pipe(plain.fds))
        return;
    show("before hello", ask(fd, REQUEST_OPEN, 0, NULL));
    show("other version", say_hello(fd, PROTOCOL_VERSION + 1));
    show("pipes for memory", ask(fd, REQUEST_HELLO, PROTOCOL_VERSION, &plain));
    show("hello", say_hello(fd, PROTOCOL_VERSION));
    show("hello again", say_hello(fd, PROTOCOL_VERSION));
    show("unknown kind", ask(fd, 99, 0, NULL));
    show("unknown node", ask(fd, REQUEST_OPEN, 77, NULL));
    show("no file", ask(fd, REQUEST_WRITE, 0, NULL));
    show("other file", ask(fd, REQUEST_WRITE, 0, &plain));
    show("too short", send_bytes(fd, large, 3, NULL, NULL));
    show("too long", send_bytes(connect_to_server(), large, sizeof large, NULL, NULL));
}

static void send_noise(int fd)
{
    struct descriptors files = {0};
    unsigned short seed[3] = {1, 2, 3};
    int error = say_hello(fd, PROTOCOL_VERSION);

    for (uint32_t node = PROTOCOL_CM_NODE; node != 1; node++)
        send_bytes(fd, &(struct request_header){REQUEST_OPEN, node}, sizeof(struct request_header), NULL, &files);
    for (int i = 0; i < 3000 && error != DISCONNECTED && files.count == 2; i++) {
        uint32_t words[32];

        for (size_t word = 0; word < 32; word++)
            words[word] = (uint32_t)nrand48(seed) % (word == 0 ? 7 : i & 2 ? 64 : UINT32_MAX);
        error = send_bytes(fd, words, 8 + (size_t)nrand48(seed) % 120,
                           &(struct descriptors){{files.fds[i & 1]}, .count = 1}, NULL);
    }
    show("noise", error == DISCONNECTED || files.count != 2 ? DISCONNECTED : 0);
}

static void never_read(int fd)
{
    struct request_header header = {REQUEST_DESCRIBE, 0};

    while (message_send(fd, &(struct iovec){&header, sizeof header}, 1, NULL) > 0)
        continue;
    show("deaf", DISCONNECTED);
}

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    const int fd = connect_to_server();

    if (strcmp(name, "malformed") == 0)
        send_malformed(fd);
    else if (strcmp(name, "noise") == 0)
        send_noise(fd);
    else if (strcmp(name, "deaf") == 0)
        never_read(fd);
    else
        show("hello", say_hello(fd, PROTOCOL_VERSION));
    return 0;
}
