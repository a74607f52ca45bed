#include "host/windows.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "host/memory.h"
#include "hostif/qed/ring_layout.h"

#define OFFSET_MASK (WINDOW_BYTES - 1)

static struct window_slot *slot_of(const struct windows *windows, uint64_t address)
{
    const uint64_t number = address >> WINDOW_SHIFT;

    return number && number < windows->slot_count ? &windows->slots[number] : NULL;
}

/* Numbers go round, so that one which has just been freed rests for as long as can be. */
uint64_t window_open(struct windows *windows, struct window *window)
{
    for (uint32_t tried = 0; tried < MAX_WINDOWS; tried++) {
        const uint32_t number = (windows->newest + tried) % MAX_WINDOWS + 1;

        windows->slots = must_cover(windows->slots, &windows->slot_count, number, sizeof *windows->slots);
        if (windows->slots[number].window || windows->slots[number].holds)
            continue;
        windows->slots[number].window = window;
        windows->newest = number;
        return (uint64_t)number << WINDOW_SHIFT;
    }
    return 0;
}

void window_close(struct windows *windows, uint64_t base)
{
    slot_of(windows, base)->window = NULL;
}

void windows_release(struct windows *windows)
{
    free(windows->slots);
    free(windows->gathered.bytes);
    free(windows->fetched.bytes);
    *windows = (struct windows){0};
}

bool window_hold(struct windows *windows, uint64_t address, uint64_t length)
{
    struct window_slot *slot = slot_of(windows, address);

    if (!slot || !slot->window || length > WINDOW_BYTES - (address & OFFSET_MASK))
        return false;
    slot->holds++;
    return true;
}

void window_drop(struct windows *windows, uint64_t address)
{
    slot_of(windows, address)->holds--;
}

void windows_drop_all(struct windows *windows)
{
    for (uint32_t number = 0; number < windows->slot_count; number++)
        windows->slots[number].holds = 0;
    windows->gathered.length = 0;
}

/* NULL, with the reason in `refusal`, if there is nobody to ask. */
static struct window *window_at(const struct windows *windows, uint64_t address, enum window_result *refusal)
{
    const struct window_slot *slot = slot_of(windows, address);

    *refusal = slot && slot->holds ? WINDOW_GONE : WINDOW_UNMAPPED;
    return slot ? slot->window : NULL;
}

enum window_result window_read(const struct windows *windows, uint64_t address, void *data, uint32_t length)
{
    enum window_result refusal;
    struct window *window = window_at(windows, address, &refusal);

    return window ? window->read(window, address & OFFSET_MASK, data, length) : refusal;
}

/* On a page boundary: some CPUs copy several times slower to a few bytes past the source's place in its page. */
static uint8_t *bytes_of(struct window_batch *batch)
{
    if (!batch->bytes)
        batch->bytes = must_align(HOST_PAGE_SIZE, WINDOW_BATCH_BYTES);
    return batch->bytes;
}

static bool holds(const struct window_batch *batch, uint64_t address, uint32_t length)
{
    return address >= batch->address && address + length <= batch->address + batch->length;
}

/* It may fail where the exact read would not: the message's next segment can be anywhere. */
static void fetch_ahead(struct windows *windows, uint64_t address, uint32_t length)
{
    struct window_batch *fetched = &windows->fetched;

    fetched->address = address;
    fetched->length = window_read(windows, address, bytes_of(fetched), length) == WINDOW_MOVED ? length : 0;
}

enum window_result window_read_part(struct windows *windows, uint64_t address, void *data, uint32_t length,
                                    struct message_part part)
{
    struct window_batch *fetched = &windows->fetched;
    const uint32_t ahead = MIN(part.left, WINDOW_BATCH_BYTES);

    if (part.first)
        fetched->length = 0;
    /* Only behind the part before: messages of several QPs that take turns would each drive out the other's bytes. */
    else if (address == windows->next_part && !holds(fetched, address, length) &&
             !window_batch_overlaps(&windows->gathered, address, ahead))
        fetch_ahead(windows, address, ahead);
    windows->next_part = address + length;
    if (!holds(fetched, address, length))
        return window_read(windows, address, data, length);
    memcpy(data, bytes_of(fetched) + (address - fetched->address), length);
    return WINDOW_MOVED;
}

static void forget_fetched(struct windows *windows, uint64_t address, uint32_t length)
{
    if (window_batch_overlaps(&windows->fetched, address, length))
        windows->fetched.length = 0;
}

/* The status byte follows the toggle, so the whole CQE goes first with the toggle of the lap before. */
static enum window_result write_cqe(struct window *window, uint64_t address, const uint8_t *cqe)
{
    uint8_t early[QED_CQE_BYTES];
    const struct window_piece pieces[] = {{address, early, sizeof early},
                                          {address + QED_CQE_FLAGS, cqe + QED_CQE_FLAGS, 1}};

    memcpy(early, cqe, sizeof early);
    early[QED_CQE_FLAGS] ^= QED_CQE_PHASE;
    return window->write(window, pieces, ARRAY_SIZE(pieces));
}

static enum window_result write_bytes(const struct windows *windows, uint64_t address, const uint8_t *data,
                                      uint32_t length, bool splits)
{
    enum window_result refusal;
    struct window *window = window_at(windows, address, &refusal);
    const uint32_t body = splits ? length - 1 : length;
    const struct window_piece pieces[] = {{address & OFFSET_MASK, data, body},
                                          {(address & OFFSET_MASK) + body, data + body, 1}};

    return window ? window->write(window, pieces, splits ? 2 : 1) : refusal;
}

enum window_result window_write(struct windows *windows, uint64_t address, const void *data, uint32_t length,
                                enum dma_purpose purpose)
{
    enum window_result refusal;
    struct window *window = window_at(windows, address, &refusal);

    forget_fetched(windows, address, length);
    if (window && purpose == DMA_CQE && length == QED_CQE_BYTES)
        return write_cqe(window, address & OFFSET_MASK, data);
    /* An atomic's result, or a word that is watched as a whole, is never split. */
    return write_bytes(windows, address, data, length, length > sizeof(uint64_t));
}

bool window_gather(struct windows *windows, uint64_t address, const void *data, uint32_t length)
{
    const uint32_t have = windows->gathered.length;

    if ((have && address != windows->gathered.address + have) || length > WINDOW_BATCH_BYTES - have)
        return false;
    forget_fetched(windows, address, length);
    memcpy(bytes_of(&windows->gathered) + have, data, length);
    windows->gathered.address = address - have;
    windows->gathered.length += length;
    return true;
}

enum window_result window_write_gathered(struct windows *windows, bool ends)
{
    const uint32_t length = windows->gathered.length;

    windows->gathered.length = 0;
    return write_bytes(windows, windows->gathered.address, bytes_of(&windows->gathered), length, ends);
}
