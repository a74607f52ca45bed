/* A program that has connected to the server: one image of one process. A forked child is another, and so is what a
 * process becomes by exec(). Addresses are the program's virtual ones, and any value is safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct clock_client;

struct process {
    pid_t pid;
    bool gone;                  /* it has died or left, and every access fails */
    struct clock_client *clock; /* NULL once it is gone */
    /* The rest is private. */
    uint32_t holders;
    int memory_fd, maps_fd; /* its own /proc/self/mem and maps */
    bool untraceable;       /* process_vm_readv() has been refused */
};

/* Takes the descriptors over. The caller is the first holder. */
struct process *process_create(pid_t pid, int memory_fd, int maps_fd);
void process_mark_gone(struct process *process);

/* Whoever keeps the pointer beyond a call holds it. Dropping accepts NULL. */
struct process *process_hold(struct process *process);
void process_drop(struct process *process);

/* Each is false unless all of it was copied, and costs a system call. */

/* For commands and for the device. */
bool process_read(struct process *process, uint64_t address, void *bytes, size_t length);

/* For a reply, while the program waits in its call. Read-only memory fails, as it does for the kernel. */
bool process_write(struct process *process, uint64_t address, const void *bytes, size_t length);

/* For the device, at any time: it cannot reach another image, even before `gone` is set. As with pinned pages, it does
 * not mind protection, so check the range when it is registered. */
bool process_dma_write(struct process *process, uint64_t address, const void *bytes, size_t length);

/* Whether the kernel could pin it: all of it is mapped and readable, and writable if that is asked. */
bool process_has_range(const struct process *process, uint64_t address, uint64_t length, bool writable);

/* False once the process has ended or become another image, which may be some time before `gone` is set. */
bool process_has_memory(const struct process *process);
