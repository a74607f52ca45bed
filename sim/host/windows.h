/* Another process's memory as a window of a host's bus addresses, as an IOMMU would map it. A bus address is the
 * window's base plus the process's own address, so page lists name such memory like any other and the device knows no
 * difference. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/host_port.h"

/* The host's own memory lies below the first window. */
#define WINDOW_SHIFT 52
#define WINDOW_BYTES (UINT64_C(1) << WINDOW_SHIFT)
#define MAX_WINDOWS  4095

enum window_result {
    WINDOW_MOVED,
    WINDOW_UNMAPPED, /* the process has no memory there: a mistake of the program's */
    WINDOW_GONE,     /* the process has ended: nobody's mistake */
};

/* Addresses here are the process's own. */
struct window_piece {
    uint64_t address;
    const void *data;
    uint32_t length;
};

/* Whoever can reach the process's memory. Both are called from inside the device, and call no verb. */
struct window {
    enum window_result (*read)(struct window *window, uint64_t address, void *data, uint32_t length);
    /* The process sees no byte of a piece before all those of the pieces before it. There are at most two. */
    enum window_result (*write)(struct window *window, const struct window_piece *pieces, unsigned count);
};

#define WINDOW_BATCH_BYTES (128 * 1024)

struct window_batch {
    uint64_t address;
    uint32_t length;
    uint8_t *bytes;
};

/* One process may have several windows, so only the processes' own addresses are compared. */
static inline bool window_batch_overlaps(const struct window_batch *batch, uint64_t address, uint32_t length)
{
    const uint64_t start = address % WINDOW_BYTES, held = batch->address % WINDOW_BYTES;

    return batch->length && start < held + batch->length && held < start + length;
}

/* A zeroed one has none. */
struct windows {
    struct window_slot {
        struct window *window; /* NULL once closed */
        uint32_t holds;
    } * slots;
    uint32_t slot_count;
    uint32_t newest;
    /* Each crossing to a process is a system call, so the packets of a message cross together. */
    struct window_batch gathered; /* not written yet */
    struct window_batch fetched;  /* read since the newest message began */
    uint64_t next_part;           /* after the last part that was read */
};

/* Returns the window's base, or 0 if all are in use. The window is borrowed until it is closed. */
uint64_t window_open(struct windows *windows, struct window *window);

/* Later accesses find it gone. Its number is not given out again while anything holds it. */
void window_close(struct windows *windows, uint64_t base);

void windows_release(struct windows *windows);

static inline bool is_window_address(uint64_t address)
{
    return address >= WINDOW_BYTES;
}

/* The bus address of a range of the process's memory; 0 if the range lies beyond any window's end. */
static inline uint64_t window_address(uint64_t base, uint64_t address, uint64_t length)
{
    return base && address < WINDOW_BYTES && length <= WINDOW_BYTES - address ? base + address : 0;
}

/* The rest take bus addresses. A driver holds a window for as long as the device may name it. False, with nothing
 * held, unless the range lies in one open window. */
bool window_hold(struct windows *windows, uint64_t address, uint64_t length);
void window_drop(struct windows *windows, uint64_t address);
void windows_drop_all(struct windows *windows);

enum window_result window_read(const struct windows *windows, uint64_t address, void *data, uint32_t length);

/* As window_read(), for a message of several packets. */
enum window_result window_read_part(struct windows *windows, uint64_t address, void *data, uint32_t length,
                                    struct message_part part);

/* The byte that a spinning program watches arrives last: a CQE's toggle, or else the last one. */
enum window_result window_write(struct windows *windows, uint64_t address, const void *data, uint32_t length,
                                enum dma_purpose purpose);

/* False, with nothing done, if the bytes do not follow those gathered so far, or there is no room. */
bool window_gather(struct windows *windows, uint64_t address, const void *data, uint32_t length);

/* Writes what has been gathered, which must be something. With `ends`, as window_write() does. */
enum window_result window_write_gathered(struct windows *windows, bool ends);
