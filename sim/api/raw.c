#include "api/raw.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "api/blocking.h"
#include "driver/registers.h"

struct rnicsim_raw *raw_create(struct rnicsim *sim, struct host *host)
{
    struct rnicsim_raw *raw = must_calloc(1, sizeof *raw);

    raw->sim = sim;
    raw->host = raw->waiter.host = host;
    return raw;
}

int raw_check(const struct rnicsim_raw *raw)
{
    if (!raw || !raw->open)
        return -EINVAL;
    return raw->sim->findings.in_handler ? -EPERM : 0;
}

/* ---- Interrupts ---- */

static void note_fired(struct rnicsim_raw *raw, uint32_t vector)
{
    for (uint32_t i = 0; i < raw->fired_count; i++) {
        if (raw->fired[i] == vector)
            return;
    }
    if (raw->fired_count < ARRAY_SIZE(raw->fired))
        raw->fired[raw->fired_count++] = vector;
}

static void deliver_interrupt(void *driver, uint32_t vector)
{
    struct rnicsim_raw *raw = driver;

    note_fired(raw, vector);
    waiter_wake(&raw->waiter);
    if (!raw->handler)
        return;
    blocking_resume(raw->sim);
    raw->sim->in_interrupt = true;
    raw->handler(raw->context, vector);
    raw->sim->in_interrupt = false;
}

void raw_take_interrupts(struct rnicsim_raw *raw)
{
    raw->host->interrupt_handler = deliver_interrupt;
    raw->host->driver = raw;
    raw->fired_count = 0;
}

int rnicsim_on_interrupt(struct rnicsim_raw *raw, void (*handler)(void *context, uint32_t vector), void *context)
{
    const int error = raw_check(raw);

    if (error)
        return error;
    raw->handler = handler;
    raw->context = context;
    return 0;
}

static bool has_fired(void *raw)
{
    return ((const struct rnicsim_raw *)raw)->fired_count;
}

int rnicsim_wait_interrupt(struct rnicsim_raw *raw, int64_t timeout_ps, uint32_t *vector)
{
    int error = timeout_ps < 0 ? -EINVAL : raw_check(raw);

    if (!error && !timeout_ps && !raw->fired_count)
        error = waiter_found_nothing(&raw->waiter);
    if (!error)
        error = waiter_idle(&raw->waiter, has_fired, raw, waiter_deadline(&raw->waiter, timeout_ps));
    if (error)
        return error;
    if (vector)
        *vector = raw->fired[0];
    memmove(raw->fired, raw->fired + 1, --raw->fired_count * sizeof raw->fired[0]);
    return 0;
}

int rnicsim_delay(struct rnicsim_raw *raw, int64_t duration_ps)
{
    const int error = duration_ps < 0 ? -EINVAL : raw_check(raw);

    /* Even no delay takes a moment, so that a loop of them gets somewhere. */
    return error ? error : blocking_sleep(raw->host, time_max(duration_ps, PICOS_PER_NS));
}

/* ---- Opening and closing ---- */

int rnicsim_open_raw(struct rnicsim *sim, uint32_t host, struct rnicsim_raw **raw)
{
    const int error = raw ? api_claim_host(sim, host) : -EINVAL;

    if (error)
        return error;
    *raw = sim->raws[host];
    (*raw)->open = true;
    raw_take_interrupts(*raw);
    return 0;
}

int rnicsim_close_raw(struct rnicsim_raw *raw)
{
    const int error = raw_check(raw);

    if (error)
        return error;
    if (raw->sim->in_interrupt)
        return -EPERM;
    if (raw->helper)
        return -EBUSY;
    raw->open = false;
    raw->handler = raw->host->interrupt_handler = NULL;
    raw->host->driver = NULL;
    return 0;
}

/* ---- Registers ---- */

/* The CPU stalls while the simulation runs on, which also delivers the writes that it has posted. A handler is inside
 * the scheduler, and can only be charged for the time. */
static int round_trip(struct rnicsim_raw *raw)
{
    const int error = raw_check(raw);

    if (error)
        return error;
    host_spend(raw->host, time_max(raw->host->config.register_read, PICOS_PER_NS));
    return raw->sim->in_interrupt ? blocking_check_time(raw->sim, raw->host) : blocking_sleep(raw->host, 0);
}

int rnicsim_config_read(struct rnicsim_raw *raw, uint32_t offset, unsigned size, uint32_t *value)
{
    if (!value)
        return -EINVAL;

    const int error = round_trip(raw);

    *value = error ? UINT32_MAX : nic_config_read(raw->host->nic, offset, size);
    return error;
}

int rnicsim_config_write(struct rnicsim_raw *raw, uint32_t offset, unsigned size, uint32_t value)
{
    const int error = round_trip(raw);

    if (!error)
        nic_config_write(raw->host->nic, offset, size, value);
    return error;
}

int rnicsim_bar_read(struct rnicsim_raw *raw, unsigned bar, uint64_t offset, unsigned size, uint64_t *value)
{
    if (!value)
        return -EINVAL;

    const int error = round_trip(raw);

    *value = error ? UINT64_MAX : nic_bar_read(raw->host->nic, bar, offset, size);
    return error;
}

int rnicsim_bar_write(struct rnicsim_raw *raw, unsigned bar, uint64_t offset, unsigned size, uint64_t value)
{
    int error = raw_check(raw);

    if (!error)
        error = blocking_check_time(raw->sim, raw->host);
    if (error)
        return error;
    if (bar == QED_DOORBELL_BAR && offset == (uint32_t)QED_COMMAND_DOORBELL(COMMAND_RING_CID) && size == 4)
        raw->commands_posted = (uint16_t)field_get((uint32_t)value, QED_DOORBELL_PRODUCER);
    host_bar_write(raw->host, bar, offset, size, value);
    blocking_resume(raw->sim);
    return 0;
}

/* ---- DMA memory ---- */

static int compare_nouns(const void *first, const void *second)
{
    return strcmp(first, second);
}

/* A copy that lasts as long as the simulation. */
static const char *keep_noun(struct rnicsim *sim, const char *noun)
{
    const char *const *kept = tfind(noun, &sim->nouns, compare_nouns);

    if (!kept) {
        const size_t size = strlen(noun) + 1;

        kept = tsearch(memcpy(must_calloc(1, size), noun, size), &sim->nouns, compare_nouns);
    }
    if (!kept)
        out_of_memory();
    return *kept;
}

int rnicsim_dma_alloc(struct rnicsim_raw *raw, uint64_t length, const char *what, struct rnicsim_buffer *buffer)
{
    if (!buffer)
        return -EINVAL;
    *buffer = (struct rnicsim_buffer){0};

    int error = length ? raw_check(raw) : -EINVAL;
    struct dma dma;

    if (error)
        return error;
    what = keep_noun(raw->sim, what ? what : "buffer");
    error = dma_alloc(raw->host, length, what, &dma);
    if (error)
        raw->sim->faulted_noun = what;
    else
        *buffer = (struct rnicsim_buffer){.bytes = dma.bytes, .addr = dma.address, .length = length};
    blocking_resume(raw->sim);
    return error;
}

int rnicsim_dma_free(struct rnicsim_raw *raw, uint64_t addr)
{
    const int error = raw_check(raw);
    char cause[128] = "no allocation starts there";

    if (error || !addr || host_free(raw->host, addr))
        return error;
    if (!memory_bytes(&raw->host->memory, addr, 1))
        memory_explain(&raw->host->memory, addr, 1, cause, sizeof cause);
    SITE_MISTAKE(&raw->host->site, REASON_BAD_FREE, "free of 0x%" PRIx64 ": %s", addr, cause);
    return -EINVAL;
}

void *rnicsim_dma_bytes(struct rnicsim_raw *raw, uint64_t addr, uint64_t length)
{
    return raw_check(raw) ? NULL : host_bytes(raw->host, addr, length);
}
