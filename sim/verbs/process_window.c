#include "verbs/process_window.h"

#include <errno.h>

#include "base/util.h"

/* A dying process loses its memory some time before its descriptors close and the server hears of it. */
static enum window_result refusal(struct process *process)
{
    return process_has_memory(process) ? WINDOW_UNMAPPED : WINDOW_GONE;
}

static enum window_result read_memory(struct window *window, uint64_t address, void *data, uint32_t length)
{
    struct process *process = CONTAINER_OF(window, struct process_window, window)->process;

    return process_read(process, address, data, length) ? WINDOW_MOVED : refusal(process);
}

static enum window_result write_memory(struct window *window, const struct window_piece *pieces, unsigned count)
{
    struct process *process = CONTAINER_OF(window, struct process_window, window)->process;

    for (const struct window_piece *piece = pieces; piece < pieces + count; piece++) {
        if (!process_dma_write(process, piece->address, piece->data, piece->length))
            return refusal(process);
    }
    return WINDOW_MOVED;
}

int process_window_open(struct process_window *window, struct process *process, struct host *host)
{
    *window = (struct process_window){.window = {read_memory, write_memory}, .process = process, .host = host};
    window->base = window_open(&host->windows, &window->window);
    return window->base ? 0 : -ENOMEM;
}

void process_window_close(struct process_window *window)
{
    if (window->base)
        window_close(&window->host->windows, window->base);
    window->base = 0;
}

uint64_t process_window_pin(const struct process_window *window, uint64_t address, uint64_t length, bool writable)
{
    const uint64_t bus_address = window_address(window->base, address, length);

    return bus_address && process_has_range(window->process, address, length, writable) ? bus_address : 0;
}
