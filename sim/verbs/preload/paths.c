/* Calls that name a path or an address. The kernel's RDMA folders are found in the simulator's private one. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "verbs/preload/preload.h"

_Static_assert(sizeof(struct stat) == sizeof(struct stat64) && sizeof(off_t) == 8, "each *64 function is an alias");

/* Where the machine's own address resolver would be found. It knows nothing of simulated hosts. */
#define IBACM "/run/ibacm"

/* The rest of the text after that start; else NULL. */
static const char *after(const char *text, const char *start)
{
    /* libc declares paths non-null, but gives EFAULT. */
    const char *volatile checked = text;

    return checked && strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static bool is_ibacm(const char *path)
{
    return after(path, IBACM) || after(path, "/var" IBACM);
}

struct redirection {
    char path[512];
};

static const char *redirect(const char *path, struct redirection *to)
{
    const bool ours = after(path, PROTOCOL_SYSFS "/class/infiniband") || after(path, PROTOCOL_NODES) ||
                      after(path, PROTOCOL_SYSFS "/class/misc/rdma_cm") || is_ibacm(path);

    if (!ours || !*preload_folder() || strlen(path) >= sizeof to->path - PROTOCOL_MAX_FOLDER)
        return path;
    stpcpy(stpcpy(to->path, preload_folder()), path);
    return to->path;
}

static bool names_node(const char *path, uint32_t *node)
{
    const char *name = after(path, PROTOCOL_NODES "/"), *number = after(name, "uverbs");
    char *end;

    if (!name || !*preload_folder())
        return false;
    *node = PROTOCOL_CM_NODE;
    if (!number || *number < '0' || *number > '9')
        return strcmp(name, "rdma_cm") == 0;

    const unsigned long value = strtoul(number, &end, 10);

    *node = (uint32_t)value;
    return !*end && value < PROTOCOL_CM_NODE;
}

/* ---- open ---- */

static mode_t mode_of(int flags, va_list arguments)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

static bool opens_device(const char *path, int flags, uint32_t *node)
{
    return !(flags & (O_PATH | O_DIRECTORY)) && names_node(path, node);
}

EXPORT int open(const char *path, int flags, ...)
{
    struct redirection to;
    va_list arguments;
    uint32_t node;

    va_start(arguments, flags);

    const mode_t mode = mode_of(flags, arguments);

    va_end(arguments);
    return opens_device(path, flags, &node) ? preload_open_device(node, flags)
                                            : NEXT(open)(redirect(path, &to), flags, mode);
}
EXPORT_ALIAS(open, open64);

EXPORT int openat(int folder, const char *path, int flags, ...)
{
    struct redirection to;
    va_list arguments;
    uint32_t node;

    va_start(arguments, flags);

    const mode_t mode = mode_of(flags, arguments);

    va_end(arguments);
    return opens_device(path, flags, &node) ? preload_open_device(node, flags)
                                            : NEXT(openat)(folder, redirect(path, &to), flags, mode);
}
EXPORT_ALIAS(openat, openat64);

/* What _FORTIFY_SOURCE calls. */
EXPORT int fortified_open(const char *path, int flags) __asm__("__open_2");
EXPORT int fortified_openat(int folder, const char *path, int flags) __asm__("__openat_2");
EXPORT int fortified_open64(const char *path, int flags) __asm__("__open64_2") __attribute__((alias("__open_2")));
EXPORT int fortified_openat64(int folder, const char *path, int flags) __asm__("__openat64_2")
    __attribute__((alias("__openat_2")));

int fortified_open(const char *path, int flags)
{
    return open(path, flags, 0);
}

int fortified_openat(int folder, const char *path, int flags)
{
    return openat(folder, path, flags, 0);
}

EXPORT FILE *fopen(const char *path, const char *mode)
{
    struct redirection to;

    return NEXT(fopen)(redirect(path, &to), mode);
}
EXPORT_ALIAS(fopen, fopen64);

EXPORT DIR *opendir(const char *path)
{
    struct redirection to;

    return NEXT(opendir)(redirect(path, &to));
}

/* ---- stat and access ---- */

static int described(int result, const char *path, struct stat *status)
{
    uint32_t node;

    if (result == 0 && names_node(path, &node))
        preload_describe_node(node, status);
    return result;
}

EXPORT int stat(const char *path, struct stat *status)
{
    struct redirection to;

    return described(NEXT(stat)(redirect(path, &to), status), path, status);
}
EXPORT_ALIAS(stat, stat64);

EXPORT int lstat(const char *path, struct stat *status)
{
    struct redirection to;

    return described(NEXT(lstat)(redirect(path, &to), status), path, status);
}
EXPORT_ALIAS(lstat, lstat64);

EXPORT int fstatat(int folder, const char *path, struct stat *status, int flags)
{
    struct redirection to;

    return described(NEXT(fstatat)(folder, redirect(path, &to), status, flags), path, status);
}
EXPORT_ALIAS(fstatat, fstatat64);

EXPORT int statx(int folder, const char *path, int flags, unsigned mask, struct statx *extended)
{
    struct redirection to;
    struct stat status = {0};
    const int result = NEXT(statx)(folder, redirect(path, &to), flags, mask, extended);

    if (described(result, path, &status) == 0 && status.st_mode) {
        extended->stx_mode = (uint16_t)status.st_mode;
        extended->stx_rdev_major = major(status.st_rdev);
        extended->stx_rdev_minor = minor(status.st_rdev);
    }
    return result;
}

/* What programs built against glibc before 2.33 call. */
EXPORT int old_stat(int version, const char *path, struct stat *status) __asm__("__xstat");
EXPORT int old_fstat(int version, int fd, struct stat *status) __asm__("__fxstat");
EXPORT int old_stat64(int version, const char *path, struct stat *status) __asm__("__xstat64")
    __attribute__((alias("__xstat")));
EXPORT int old_fstat64(int version, int fd, struct stat *status) __asm__("__fxstat64")
    __attribute__((alias("__fxstat")));

int old_stat(int version, const char *path, struct stat *status)
{
    (void)version;
    return stat(path, status);
}

int old_fstat(int version, int fd, struct stat *status)
{
    (void)version;
    return fstat(fd, status);
}

EXPORT int access(const char *path, int mode)
{
    struct redirection to;

    return NEXT(access)(redirect(path, &to), mode);
}

EXPORT int faccessat(int folder, const char *path, int mode, int flags)
{
    struct redirection to;

    return NEXT(faccessat)(folder, redirect(path, &to), mode, flags);
}

/* `ls -l` complains without these. */
EXPORT ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
    struct redirection to;

    return NEXT(getxattr)(redirect(path, &to), name, value, size);
}

EXPORT ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size)
{
    struct redirection to;

    return NEXT(lgetxattr)(redirect(path, &to), name, value, size);
}

/* ---- Sockets ---- */

/* If the kernel's RDMA netlink answered, the libraries would list its devices and never look at sysfs. */
EXPORT int socket(int domain, int type, int protocol)
{
    if (domain != AF_NETLINK || protocol != NETLINK_RDMA || !*preload_folder())
        return NEXT(socket)(domain, type, protocol);
    errno = EPROTONOSUPPORT;
    return -1;
}

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t length)
{
    const struct sockaddr_un *local = address.__sockaddr_un__;

    if (!local || length < sizeof *local || local->sun_family != AF_UNIX || !is_ibacm(local->sun_path))
        return NEXT(connect)(fd, address, length);
    errno = ECONNREFUSED;
    return -1;
}
