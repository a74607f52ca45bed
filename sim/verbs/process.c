#include "verbs/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/util.h"
#include "verbs/clock/clock.h"

struct process *process_create(pid_t pid, int memory_fd, int maps_fd)
{
    struct process *process = must_calloc(1, sizeof *process);

    *process = (struct process){.pid = pid, .holders = 1, .memory_fd = memory_fd, .maps_fd = maps_fd};
    return process;
}

void process_mark_gone(struct process *process)
{
    if (process->gone)
        return;
    process->gone = true;
    close(process->memory_fd);
    close(process->maps_fd);
}

struct process *process_hold(struct process *process)
{
    process->holders++;
    return process;
}

void process_drop(struct process *process)
{
    if (!process || --process->holders)
        return;
    process_mark_gone(process);
    free(process);
}

/* ---- Memory ---- */

static bool is_reachable(const struct process *process, uint64_t address, size_t length)
{
    return !process->gone && address <= INT64_MAX && length <= INT64_MAX - address;
}

static struct iovec remote(uint64_t address, size_t length)
{
    return (struct iovec){(void *)(uintptr_t)address, length}; // NOLINT(performance-no-int-to-ptr)
}

/* Yama, a seccomp filter or the program itself may forbid process_vm_*(). The descriptor is slower, but always works.
 */
static bool was_answered(struct process *process, ssize_t count)
{
    process->untraceable = count < 0 && errno != EFAULT;
    return !process->untraceable;
}

bool process_read(struct process *process, uint64_t address, void *bytes, size_t length)
{
    const struct iovec here = {bytes, length}, there = remote(address, length);

    if (!is_reachable(process, address, length))
        return false;
    if (!process->untraceable) {
        const ssize_t count = process_vm_readv(process->pid, &here, 1, &there, 1, 0);

        if (was_answered(process, count))
            return count == (ssize_t)length;
    }
    return pread(process->memory_fd, bytes, length, (off_t)address) == (ssize_t)length;
}

bool process_write(struct process *process, uint64_t address, const void *bytes, size_t length)
{
    const struct iovec here = {(void *)bytes, length}, there = remote(address, length);

    if (!is_reachable(process, address, length))
        return false;
    if (!process->untraceable) {
        const ssize_t count = process_vm_writev(process->pid, &here, 1, &there, 1, 0);

        if (was_answered(process, count))
            return count == (ssize_t)length;
    }
    return process_has_range(process, address, length, true) &&
           pwrite(process->memory_fd, bytes, length, (off_t)address) == (ssize_t)length;
}

bool process_dma_write(struct process *process, uint64_t address, const void *bytes, size_t length)
{
    if (!is_reachable(process, address, length))
        return false;

    const bool written = pwrite(process->memory_fd, bytes, length, (off_t)address) == (ssize_t)length;

    clock_memory_changed(process->clock);
    return written;
}

/* With no memory behind it the file is at its end everywhere; otherwise an unmapped address is an error. */
bool process_has_memory(const struct process *process)
{
    uint8_t byte;

    return !process->gone && pread(process->memory_fd, &byte, 1, 0) != 0;
}

/* ---- Mappings ---- */

struct maps_reader {
    int fd;
    size_t next, length;
    char text[4096];
};

/* The start of the next line, such as "7f00-7f40 rw-p". False at the end. */
static bool read_line_start(struct maps_reader *reader, char *line, size_t size)
{
    for (size_t kept = 0;;) {
        if (reader->next == reader->length) {
            const ssize_t count = read(reader->fd, reader->text, sizeof reader->text);

            if (count <= 0)
                return false;
            reader->next = 0;
            reader->length = (size_t)count;
        }

        const char letter = reader->text[reader->next++];

        if (letter == '\n') {
            memset(line + kept, 0, size - kept);
            return true;
        }
        if (kept < size - 4)
            line[kept++] = letter;
    }
}

bool process_has_range(const struct process *process, uint64_t address, uint64_t length, bool writable)
{
    struct maps_reader reader = {.fd = process->maps_fd};
    const uint64_t end = address + length;
    char line[48], *rest;

    if (!is_reachable(process, address, length) || lseek(reader.fd, 0, SEEK_SET))
        return false;
    while (address < end && read_line_start(&reader, line, sizeof line)) {
        const uint64_t from = strtoull(line, &rest, 16), to = strtoull(rest + 1, &rest, 16);

        if (to <= address)
            continue;
        if (from > address || rest[1] != 'r' || (writable && rest[2] != 'w'))
            return false;
        address = to;
    }
    return address >= end;
}
