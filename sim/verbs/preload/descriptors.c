/* Calls on open device files. Each lets libc go first, so that ordinary descriptors pay nothing. */
#include <fcntl.h>
#include <pthread.h>
#include <rdma/rdma_user_cm.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "verbs/preload/preload.h"

static int fail(int error)
{
    errno = error;
    return -1;
}

static bool has_mark(const struct stat *status)
{
    return S_ISFIFO(status->st_mode) && status->st_mode & PROTOCOL_FILE_MARK;
}

bool preload_is_device(int fd)
{
    const int error = errno;
    struct stat status;
    const bool marked = NEXT(fstat)(fd, &status) == 0 && has_mark(&status);

    errno = error;
    return marked;
}

static struct answer ask_about(int fd, enum request_kind kind, int *taken)
{
    return preload_ask((struct request_header){kind, 0}, NULL, 0, &(struct descriptors){{fd}, .count = 1}, taken);
}

int preload_open_device(uint32_t node, int flags)
{
    int fd;
    const struct answer answer = preload_ask((struct request_header){REQUEST_OPEN, node}, NULL, 0, NULL, &fd);

    if (answer.error)
        return fail(answer.error);
    fcntl(fd, F_SETFD, flags & O_CLOEXEC ? FD_CLOEXEC : 0);
    fcntl(fd, F_SETFL, flags & O_NONBLOCK);
    return fd;
}

/* ---- write ---- */

static struct answer ask_to_write(int fd, const void *bytes, size_t length, int *taken)
{
    struct descriptors brought = {{fd}, .count = 1};
    const struct answer answer = preload_ask((struct request_header){REQUEST_WRITE, 0}, bytes, length, &brought, taken);

    if (answer.kind != ANSWER_FETCH)
        return answer;
    if (fcntl((int)answer.value, F_GETFD) >= 0)
        brought.fds[brought.count++] = (int)answer.value;
    return preload_ask((struct request_header){REQUEST_WRITE_FETCHED, (uint32_t)answer.value}, bytes, length, &brought,
                       taken);
}

static ssize_t write_command(int fd, const void *bytes, size_t length)
{
    struct answer answer;
    int taken;

    if (length > PROTOCOL_MAX_COMMAND)
        return fail(EINVAL);
    /* read() waits just as the kernel's command does: O_NONBLOCK, SA_RESTART and cancellation all apply. */
    while ((answer = ask_to_write(fd, bytes, length, &taken)).kind == ANSWER_WAIT) {
        char byte;
        const ssize_t count = read(fd, &byte, 1);

        if (count <= 0)
            return count ? -1 : fail(EIO);
    }
    if (answer.error)
        return fail(answer.error);
    if (taken >= 0)
        memcpy((void *)(uintptr_t)answer.value, &taken, sizeof taken); // NOLINT(performance-no-int-to-ptr)
    return (ssize_t)length;
}

static void close_copy(void *fd)
{
    const int error = errno;

    close(*(const int *)fd);
    errno = error;
}

/* The kernel holds a file for as long as a call lasts. rping relies on it: one thread closes the channel on which
 * another waits for events. */
static ssize_t write_holding(int fd, const void *bytes, size_t length)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    ssize_t count;

    if (copy < 0)
        return write_command(fd, bytes, length);
    pthread_cleanup_push(close_copy, &copy);
    count = write_command(copy, bytes, length);
    pthread_cleanup_pop(true);
    return count;
}

/* By its size, as the pointer may be wild. Holding the file for another command does no harm. */
static bool may_wait(size_t length)
{
    return length == sizeof(struct rdma_ucm_cmd_hdr) + sizeof(struct rdma_ucm_get_event);
}

EXPORT ssize_t write(int fd, const void *bytes, size_t length)
{
    const int earlier_error = errno;
    ssize_t count = NEXT(write)(fd, bytes, length);

    if (count >= 0 || errno != EBADF || !preload_is_device(fd))
        return count;
    count = may_wait(length) ? write_holding(fd, bytes, length) : write_command(fd, bytes, length);
    /* Providers undo a half-made object with another command, and leave errno to say why they failed. */
    if (count >= 0)
        errno = earlier_error;
    return count;
}

/* The first write() may be in a signal handler, where dlsym() is not safe. */
__attribute__((constructor)) static void find_write(void)
{
    const int error = errno;
    const ssize_t ignored = write(-1, "", 0);

    (void)ignored;
    errno = error;
}

/* ---- mmap ---- */

static void *map_with(__typeof__(mmap) *map, void *address, size_t length, int protection, int flags, int fd,
                      off_t offset)
{
    void *mapped = map(address, length, protection, flags, fd, offset);
    int memory;

    if (mapped != MAP_FAILED || flags & MAP_ANONYMOUS || !preload_is_device(fd))
        return mapped;

    int error = ask_about(fd, REQUEST_MAP, &memory).error;

    if (!error) {
        mapped = map(address, length, protection, flags, memory, offset);
        error = errno;
        close(memory);
    }
    errno = error;
    return mapped;
}

EXPORT void *mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    return map_with(NEXT(mmap), address, length, protection, flags, fd, offset);
}
EXPORT_ALIAS(mmap, mmap64);

/* NOLINTBEGIN(performance-no-int-to-ptr): a system call's addresses are integers */
static void *map_directly(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    return (void *)NEXT(syscall)(SYS_mmap, address, length, (long)protection, (long)flags, (long)fd, offset);
}

/* To watch memory, UCX overwrites the code of mmap(), ours included, with a jump to its own. That ends
 * here. */
EXPORT long syscall(long number, ...)
{
    long word[6];
    va_list words;

    va_start(words, number);
    for (size_t i = 0; i < sizeof word / sizeof *word; i++)
        word[i] = va_arg(words, long);
    va_end(words);
    if (number != SYS_mmap)
        return NEXT(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
    return (long)map_with(map_directly, (void *)word[0], (size_t)word[1], (int)word[2], (int)word[3], (int)word[4],
                          word[5]);
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* ---- fstat ---- */

void preload_describe_node(uint32_t node, struct stat *status)
{
    status->st_mode = S_IFCHR | S_IRUSR | S_IWUSR;
    status->st_rdev = node == PROTOCOL_CM_NODE ? makedev(PROTOCOL_CM_MAJOR, PROTOCOL_CM_MINOR)
                                               : makedev(PROTOCOL_UVERBS_MAJOR, PROTOCOL_UVERBS_MINOR + node);
}

EXPORT int fstat(int fd, struct stat *status)
{
    const int result = NEXT(fstat)(fd, status);
    int taken;

    if (result || !has_mark(status))
        return result;

    const struct answer answer = ask_about(fd, REQUEST_DESCRIBE, &taken);

    if (!answer.error)
        preload_describe_node((uint32_t)answer.value, status);
    return 0;
}
EXPORT_ALIAS(fstat, fstat64);
