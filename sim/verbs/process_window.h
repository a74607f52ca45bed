/* A program's memory, shown to one host's NIC. */
#pragma once

#include "host/host.h"
#include "verbs/process.h"

/* A zeroed one is closed. */
struct process_window {
    struct window window;
    struct process *process;
    struct host *host;
    uint64_t base;
};

/* The process is borrowed until the window is closed. 0, or -ENOMEM if the host has no window left. */
int process_window_open(struct process_window *window, struct process *process, struct host *host);
void process_window_close(struct process_window *window);

/* The bus address of a range that the kernel could pin; 0 for any other. */
uint64_t process_window_pin(const struct process_window *window, uint64_t address, uint64_t length, bool writable);
