#include "live/unix_socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define BACKLOG 4

bool unix_socket_address(const char *path, struct sockaddr_un *address, char *error, size_t error_size)
{
    const size_t length = strlen(path);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!length || length >= sizeof address->sun_path) {
        (void)snprintf(error, error_size, "a socket's path has 1 to %zu bytes, not %zu: '%s'",
                       sizeof address->sun_path - 1, length, path);
        return false;
    }
    memcpy(address->sun_path, path, length);
    return true;
}

/* A datagram socket finds out without a listener seeing a connection. */
static bool is_abandoned(const struct sockaddr_un *address)
{
    const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (probe < 0)
        return false;

    const bool refused = connect(probe, (const struct sockaddr *)address, sizeof *address) && errno == ECONNREFUSED;

    close(probe);
    return refused;
}

/* NULL if the path is now free. */
static const char *clear_path(const struct sockaddr_un *address)
{
    struct stat status;

    if (lstat(address->sun_path, &status))
        return NULL;
    if (!S_ISSOCK(status.st_mode))
        return "something that is not a socket is there";
    if (!is_abandoned(address))
        return "another program is using it";
    return unlink(address->sun_path) ? strerror(errno) : NULL;
}

/* On Linux the file takes its mode from the socket, so it is never open to others. */
static const char *take_path(int fd, int type, const struct sockaddr_un *address)
{
    const char *cause = clear_path(address);

    if (cause)
        return cause;
    if (fchmod(fd, S_IRUSR | S_IWUSR) || bind(fd, (const struct sockaddr *)address, sizeof *address))
        return strerror(errno);
    if (type != SOCK_DGRAM && listen(fd, type == SOCK_STREAM ? BACKLOG : SOMAXCONN)) {
        cause = strerror(errno);
        unlink(address->sun_path);
    }
    return cause;
}

int unix_socket_serve(const char *path, int type, char *error, size_t error_size)
{
    struct sockaddr_un address;

    if (!unix_socket_address(path, &address, error, error_size))
        return -1;

    const int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const char *cause = fd < 0 ? strerror(errno) : take_path(fd, type, &address);

    if (!cause)
        return fd;
    (void)snprintf(error, error_size, "cannot make the socket '%s': %s", path, cause);
    if (fd >= 0)
        close(fd);
    return -1;
}
