/* The records that have been read from a trace and are not yet done with. Outputs also stand in lanes: on one lane of
 * one host they keep their order, while the order between lanes means nothing. */
#pragma once

#include "base/fifo.h"
#include "record/reader.h"

#define AGENDA_MAX_BYTES ((size_t)512 << 20)
#define AGENDA_LOOKAHEAD 4096 /* records */

enum lane {
    LANE_READ,
    LANE_PAYLOAD, /* writes of it, which land whenever someone looks */
    LANE_WRITE,
    LANE_INTERRUPT,
    LANE_FRAME,
    LANE_EXCUSE,
    LANE_COUNT,
    LANE_NONE = LANE_COUNT
};

/* A record with its own copy of the data. */
struct kept {
    struct record record;
    uint64_t number; /* in the trace */
    bool done;
    uint8_t data[];
};

struct agenda {
    struct trace_reader *reader;
    struct fifo all;    /* of struct kept * */
    struct fifo *lanes; /* likewise; LANE_COUNT for each host */
    uint32_t host_count;
    size_t bytes;
    uint64_t taken, refused_writes;
};

struct kept *keep_record(const struct record *record); /* release it with free() */
enum lane lane_of(const struct record *record);

void agenda_init(struct agenda *agenda, struct trace_reader *reader, uint32_t host_count);
void agenda_release(struct agenda *agenda);

void agenda_add(struct agenda *agenda, const struct record *record);

/* Reads one more. False at the trace's end, or if the agenda is full. */
bool agenda_extend(struct agenda *agenda);

/* Reads until it has AGENDA_LOOKAHEAD records beyond that one, if it can. */
void agenda_look_past(struct agenda *agenda, uint64_t number);

/* Frees the oldest. */
void agenda_pop(struct agenda *agenda);

/* The lane, with none that is done at its front. */
const struct fifo *agenda_lane(struct agenda *agenda, uint32_t host, enum lane lane);

static inline struct kept *kept_at(const struct fifo *fifo, uint32_t index)
{
    return index < fifo->count ? *(struct kept **)fifo_at(fifo, index) : NULL;
}
