#include "replay/agenda.h"

#include <stdlib.h>
#include <string.h>

#include "base/host_port.h"
#include "base/util.h"

struct kept *keep_record(const struct record *record)
{
    struct kept *kept = must_resize(NULL, 1, sizeof *kept + record->length);

    *kept = (struct kept){.record = *record};
    kept->record.data = kept->data;
    if (record->length)
        memcpy(kept->data, record->data, record->length);
    return kept;
}

enum lane lane_of(const struct record *record)
{
    switch (record->kind) {
    case RECORD_DMA_READ:
        return LANE_READ;
    case RECORD_DMA_WRITE:
        return record->purpose == DMA_PAYLOAD ? LANE_PAYLOAD : LANE_WRITE;
    case RECORD_INTERRUPT:
        return LANE_INTERRUPT;
    case RECORD_FRAME_OUT:
        return LANE_FRAME;
    case RECORD_EXCUSE:
        return LANE_EXCUSE;
    default:
        return LANE_NONE;
    }
}

static bool is_refused_write(const struct record *record)
{
    return record->kind == RECORD_DMA_WRITE && record->refusal;
}

void agenda_init(struct agenda *agenda, struct trace_reader *reader, uint32_t host_count)
{
    *agenda = (struct agenda){.reader = reader,
                              .all = FIFO_OF(struct kept *),
                              .lanes = must_calloc(host_count, LANE_COUNT * sizeof(struct fifo)),
                              .host_count = host_count};
    for (uint32_t i = 0; i < host_count * LANE_COUNT; i++)
        agenda->lanes[i] = FIFO_OF(struct kept *);
}

void agenda_release(struct agenda *agenda)
{
    while (agenda->all.count)
        agenda_pop(agenda);
    fifo_release(&agenda->all);
    for (uint32_t i = 0; i < agenda->host_count * LANE_COUNT; i++)
        fifo_release(&agenda->lanes[i]);
    free(agenda->lanes);
}

void agenda_add(struct agenda *agenda, const struct record *record)
{
    struct kept *kept = keep_record(record);
    const enum lane lane = lane_of(record);

    kept->number = agenda->taken++;
    agenda->bytes += sizeof *kept + record->length;
    agenda->refused_writes += is_refused_write(record);
    *(struct kept **)fifo_push(&agenda->all) = kept;
    if (lane != LANE_NONE)
        *(struct kept **)fifo_push(&agenda->lanes[record->host * LANE_COUNT + lane]) = kept;
}

bool agenda_extend(struct agenda *agenda)
{
    const struct record *record = agenda->bytes < AGENDA_MAX_BYTES ? trace_next(agenda->reader) : NULL;

    if (record)
        agenda_add(agenda, record);
    return record != NULL;
}

void agenda_look_past(struct agenda *agenda, uint64_t number)
{
    while (agenda->taken <= number + AGENDA_LOOKAHEAD && agenda_extend(agenda))
        continue;
}

const struct fifo *agenda_lane(struct agenda *agenda, uint32_t host, enum lane lane)
{
    struct fifo *fifo = &agenda->lanes[host * LANE_COUNT + lane];

    while (fifo->count && kept_at(fifo, 0)->done)
        fifo_pop(fifo);
    return fifo;
}

void agenda_pop(struct agenda *agenda)
{
    struct kept *kept = kept_at(&agenda->all, 0);
    const enum lane lane = lane_of(&kept->record);

    kept->done = true;
    if (lane != LANE_NONE)
        (void)agenda_lane(agenda, kept->record.host, lane);
    agenda->bytes -= sizeof *kept + kept->record.length;
    agenda->refused_writes -= is_refused_write(&kept->record);
    fifo_pop(&agenda->all);
    free(kept);
}
