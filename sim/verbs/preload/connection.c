/* This process's connection to the simulator. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#include "verbs/preload/clock_link.h"
#include "verbs/preload/preload.h"

/* Above what programs choose for dup2(), and below the usual limit. */
#define HIGH_DESCRIPTOR 900

static struct {
    pthread_mutex_t lock;
    int fd;
    ino_t inode; /* a program may close every descriptor, and use the number again */
    pid_t owner;
} connection = {.lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};

const char *preload_folder(void)
{
    static char folder[PROTOCOL_MAX_FOLDER + 1];
    const char *value = folder[0] ? NULL : getenv(PROTOCOL_FOLDER_VARIABLE);

    if (value && strlen(value) < sizeof folder)
        memcpy(folder, value, strlen(value) + 1);
    return folder;
}

int preload_tuck_away(int fd)
{
    const int high = fcntl(fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);

    if (high < 0)
        return fd;
    close(fd);
    return high;
}

static bool is_still_ours(void)
{
    struct stat status;

    return connection.fd >= 0 && NEXT(fstat)(connection.fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == connection.inode;
}

static void disconnect(void)
{
    if (is_still_ours())
        close(connection.fd);
    connection.fd = -1;
}

/* The parent's connection must end with the parent. */
static void start_afresh(void)
{
    pthread_mutex_init(&connection.lock, NULL);
    disconnect();
    clock_link_forget();
}

/* The variable is read now, in case the program clears its environment. */
__attribute__((constructor)) static void start(void)
{
    (void)preload_folder();
    pthread_atfork(NULL, NULL, start_afresh);
}

static struct answer exchange(struct request_header header, const void *body, size_t length,
                              const struct descriptors *brought, struct descriptors *taken)
{
    struct answer answer;

    *taken = (struct descriptors){0};
    if (message_send(connection.fd, (struct iovec[]){{&header, sizeof header}, {(void *)body, length}}, 2, brought) < 0)
        return (struct answer){.error = errno == EPIPE || errno == ECONNRESET || errno == ENOTCONN ? EIO : errno};
    if (message_receive(connection.fd, &(struct iovec){&answer, sizeof answer}, 1, taken) != sizeof answer)
        answer = (struct answer){.error = EIO};
    else if (taken->some_lost)
        answer = (struct answer){.error = EMFILE};
    if (answer.error)
        descriptors_close(taken);
    return answer;
}

static int say_hello(void)
{
    static const char *const paths[] = {"/proc/self/mem", "/proc/self/maps"};
    struct descriptors own = {0}, taken;
    int error = 0;

    while (own.count < 2 && !error) {
        const int fd = NEXT(open)(paths[own.count], (own.count ? O_RDONLY : O_RDWR) | O_CLOEXEC);

        if (fd < 0)
            error = errno;
        else
            own.fds[own.count++] = fd;
    }
    if (!error)
        error = exchange((struct request_header){REQUEST_HELLO, PROTOCOL_VERSION}, NULL, 0, &own, &taken).error;
    descriptors_close(&own);
    if (!error)
        clock_link_open(taken.fds);
    return error;
}

static int ensure_connected(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;

    if (connection.owner == getpid() && is_still_ours())
        return 0;
    disconnect();
    if (!*preload_folder())
        return EIO;
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s" PROTOCOL_SOCKET, preload_folder());

    const int fd = NEXT(socket)(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    connection.fd = preload_tuck_away(fd);
    connection.owner = getpid();
    connection.inode = NEXT(fstat)(connection.fd, &status) ? 0 : status.st_ino;

    const int error = NEXT(connect)(connection.fd, (__CONST_SOCKADDR_ARG){(struct sockaddr *)&address}, sizeof address)
                          ? EIO
                          : say_hello();

    if (error)
        disconnect();
    return error;
}

/* As in a system call, nothing else happens in this thread meanwhile: a handler may itself use a device, or jump. */
struct turn {
    sigset_t signals;
    int cancel_state;
};

static void begin_turn(struct turn *turn)
{
    sigset_t all;

    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &turn->cancel_state);
    pthread_sigmask(SIG_BLOCK, &all, &turn->signals);
    pthread_mutex_lock(&connection.lock);
}

static void end_turn(const struct turn *turn)
{
    pthread_mutex_unlock(&connection.lock);
    pthread_sigmask(SIG_SETMASK, &turn->signals, NULL);
    pthread_setcancelstate(turn->cancel_state, NULL);
}

int preload_connect(void)
{
    struct turn turn;

    begin_turn(&turn);

    const int error = ensure_connected();

    end_turn(&turn);
    return error;
}

struct answer preload_ask(struct request_header header, const void *body, size_t length,
                          const struct descriptors *brought, int *taken)
{
    struct descriptors received = {0};
    struct turn turn;

    begin_turn(&turn);

    struct answer answer = {.error = ensure_connected()};

    if (!answer.error)
        answer = exchange(header, body, length, brought, &received);
    *taken = received.count ? received.fds[0] : -1;
    end_turn(&turn);
    return answer;
}
