/* UNIX sockets at paths that a user has named. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

/* False, with the cause in `error`, if the path is empty or too long. */
bool unix_socket_address(const char *path, struct sockaddr_un *address, char *error, size_t error_size);

/* A non-blocking, close-on-exec socket that listens, or SOCK_DGRAM that is bound, at a path that only this user
 * may use. It replaces a socket that nobody has open, and nothing else. The caller unlinks the path when done.
 * -1, with the cause in `error`. */
int unix_socket_serve(const char *path, int type, char *error, size_t error_size);
