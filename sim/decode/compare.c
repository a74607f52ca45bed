#include "decode/compare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "decode/state.h"

#define HISTORY          512U
#define HISTORY_BYTES    (64U << 20)
#define MAX_NOTES        10
#define STREAMS_PER_HOST (RECORD_KIND_LIMIT + 2 * DMA_PURPOSE_COUNT)

struct kept_record {
    struct kept_record *next;
    struct record record;
    uint64_t number; /* from 1, in its trace */
    picos_t origin;
    bool chosen;
    uint8_t data[];
};

struct queue {
    struct kept_record *first, *last;
};

/* The latest records are decoded only if they turn out to be context, so a second decoder stays behind them. */
struct side {
    struct trace_reader *reader;
    struct decoder *decoder, *behind;
    const struct record *next; /* NULL at the end */
    struct queue history;
    uint64_t history_count, history_bytes;
};

/* Records of one side that wait for those of the other. */
struct stream {
    struct queue waiting;
    unsigned side;
};

struct comparer {
    const struct comparison *asked;
    FILE *out;
    struct side sides[2];
    struct stream *streams;
    uint32_t stream_count;
    uint64_t lead, paired;
};

static struct kept_record *keep(struct queue *queue, const struct side *side)
{
    const struct record *record = side->next;
    struct kept_record *kept = must_resize(NULL, 1, sizeof *kept + record->length);

    *kept =
        (struct kept_record){.record = *record, .number = trace_records(side->reader), .origin = side->decoder->origin};
    kept->record.data = memcpy(kept->data, record->data, record->length);
    *(queue->first ? &queue->last->next : &queue->first) = kept;
    queue->last = kept;
    return kept;
}

static void drop_first(struct queue *queue)
{
    struct kept_record *first = queue->first;

    queue->first = first->next;
    free(first);
}

static void empty(struct queue *queue)
{
    while (queue->first)
        drop_first(queue);
}

static void forget_oldest(struct side *side)
{
    side->history_count--;
    side->history_bytes -= side->history.first->record.length;
    decoder_follow(side->behind, &side->history.first->record);
    drop_first(&side->history);
}

static void advance(const struct comparer *comparer, struct side *side, bool chosen)
{
    keep(&side->history, side)->chosen = chosen;
    side->history_count++;
    side->history_bytes += side->next->length;
    while (side->history.first && (side->history_count > HISTORY || side->history_bytes > HISTORY_BYTES))
        forget_oldest(side);
    decoder_follow(side->decoder, side->next);
    side->next = trace_next(side->reader);
    if (side->next && filter_is_past(&comparer->asked->filter, side->decoder, side->next))
        side->next = NULL;
}

static bool is_configuration(const struct record *record)
{
    return record && record->kind <= RECORD_SETTING;
}

static void note_configuration(struct comparer *comparer, unsigned *notes)
{
    struct side *sides = comparer->sides;
    const struct record *left = sides[0].next, *right = sides[1].next;
    struct difference difference;

    if (!decoder_differ(sides[0].decoder, left, right, true, &difference) || ++*notes > MAX_NOTES)
        return;

    char *key = record_text(left);

    if (left->kind == RECORD_SETTING && strcmp(difference.field, "value") == 0)
        fprintf(comparer->out, "note: %s of host %s", key, decoder_host_name(sides[0].decoder, left->host));
    else
        fprintf(comparer->out, "note: %s.%s", record_layout(left->kind)->name, difference.field);
    fprintf(comparer->out, " is %s in A and %s in B\n", difference.left, difference.right);
    free(key);
}

static void pass_configuration(struct comparer *comparer)
{
    struct side *sides = comparer->sides;
    unsigned notes = 0;

    while (is_configuration(sides[0].next) || is_configuration(sides[1].next)) {
        if (is_configuration(sides[0].next) && is_configuration(sides[1].next))
            note_configuration(comparer, &notes);
        for (unsigned i = 0; i < 2; i++) {
            if (is_configuration(sides[i].next))
                advance(comparer, &sides[i], false);
        }
    }
    if (notes > MAX_NOTES)
        fprintf(comparer->out, "note: %u more settings differ\n", notes - MAX_NOTES);
}

/* Failures, digests and contexts have times in them. */
static bool depends_on_time(const struct record *record)
{
    return record->kind == RECORD_DIGEST || record->kind == RECORD_HASTEN || record->kind == RECORD_FAILURE ||
           record->purpose == DMA_CONTEXT;
}

static bool is_compared(const struct comparer *comparer, struct side *side)
{
    if (side->next->kind == RECORD_ORIGIN || (comparer->asked->ignore_time && depends_on_time(side->next)))
        return false;
    return filter_takes(&comparer->asked->filter, side->decoder, side->next);
}

static struct stream *stream_of(struct comparer *comparer, const struct record *record)
{
    uint32_t index = record->kind;

    if ((record->kind == RECORD_DMA_READ || record->kind == RECORD_DMA_WRITE) && record->purpose < DMA_PURPOSE_COUNT)
        index = RECORD_KIND_LIMIT + 2 * (uint32_t)record->purpose + (record->kind == RECORD_DMA_WRITE);
    index = comparer->asked->ignore_time ? record->host * STREAMS_PER_HOST + index : 0;
    comparer->streams = must_cover(comparer->streams, &comparer->stream_count, index, sizeof *comparer->streams);
    return &comparer->streams[index];
}

/* The record as it would stand in a trace whose time 0 is the decoder's. */
static struct record moved_to(const struct decoder *decoder, const struct kept_record *kept)
{
    struct record record = kept->record;

    if (decoder->origin == TIME_NEVER || kept->origin == TIME_NEVER)
        return record;

    const picos_t shift = decoder->origin - kept->origin;

    record.time = time_max(record.time + shift, 0);
    for (const struct record_field *field = record_layout(record.kind)->fields; field->name; field++) {
        const uint64_t time = record_get(&record, field) + (uint64_t)shift;

        if (field->from_now && record_get(&record, field) < TIME_NEVER)
            memcpy((char *)&record + field->offset, &time, sizeof time);
    }
    return record;
}

/* Prints the side's last chosen records before the one with that number. */
static void print_context(const struct comparer *comparer, struct side *side, uint64_t number)
{
    uint64_t left = 0;

    for (const struct kept_record *kept = side->history.first; kept && kept->number < number; kept = kept->next)
        left += kept->chosen;
    for (; side->history.first && side->history.first->number < number; forget_oldest(side)) {
        if (side->history.first->chosen && left-- <= comparer->asked->context) {
            fputs("    ", comparer->out);
            decoder_print(side->behind, &side->history.first->record, comparer->asked->details, comparer->out);
        }
    }
}

static void print_line(const struct comparer *comparer, unsigned side, struct decoder *decoder,
                       const struct record *record)
{
    fprintf(comparer->out, "  %c ", "AB"[side]);
    decoder_print(decoder, record, comparer->asked->details, comparer->out);
}

static void print_heading(const struct comparer *comparer, const struct decoder *decoder, const struct record *record)
{
    fprintf(comparer->out, "A (%s) and B (%s) first differ in ", comparer->asked->names[0], comparer->asked->names[1]);
    decoder_print_place(decoder, record, comparer->out);
    fputc('\n', comparer->out);
}

/* Holds the side's next record against the one that waited for it. True after reporting a difference. */
static bool pair_differs(struct comparer *comparer, unsigned index, const struct kept_record *kept)
{
    struct side *side = &comparer->sides[index];
    const struct record waited = moved_to(side->decoder, kept);
    const struct record *records[] = {index ? &waited : side->next, index ? side->next : &waited};
    struct difference difference;

    if (!decoder_differ(side->decoder, records[0], records[1], comparer->asked->ignore_time, &difference))
        return false;
    print_heading(comparer, side->decoder, records[records[1]->time < records[0]->time]);
    fprintf(comparer->out, "  %s is %s in A and %s in B\n", difference.field, difference.left, difference.right);
    print_context(comparer, side, trace_records(side->reader));
    for (unsigned i = 0; i < 2; i++)
        print_line(comparer, i, side->decoder, records[i]);
    return true;
}

/* Takes the side's next record that counts, if there is one. True after reporting a difference. */
static bool step_differs(struct comparer *comparer, unsigned index)
{
    struct side *side = &comparer->sides[index];

    while (side->next && !is_compared(comparer, side))
        advance(comparer, side, false);
    if (!side->next)
        return false;

    struct stream *stream = stream_of(comparer, side->next);

    if (stream->waiting.first && stream->side != index) {
        if (pair_differs(comparer, index, stream->waiting.first))
            return true;
        comparer->lead -= sizeof(struct kept_record) + stream->waiting.first->record.length;
        comparer->paired++;
        drop_first(&stream->waiting);
    } else {
        stream->side = index;
        comparer->lead += sizeof(struct kept_record) + keep(&stream->waiting, side)->record.length;
    }
    advance(comparer, side, true);
    return false;
}

static const struct stream *longest_waiting(const struct comparer *comparer)
{
    const struct stream *found = NULL;

    for (uint32_t i = 0; i < comparer->stream_count; i++) {
        const struct stream *stream = &comparer->streams[i];

        if (stream->waiting.first && (!found || stream->waiting.first->number < found->waiting.first->number))
            found = stream;
    }
    return found;
}

static void report_unpaired(struct comparer *comparer, const struct stream *stream)
{
    const struct kept_record *kept = stream->waiting.first;
    struct side *side = &comparer->sides[stream->side];
    const struct side *other = &comparer->sides[!stream->side];

    print_heading(comparer, side->decoder, &kept->record);
    fprintf(comparer->out, "  only %c has this record", "AB"[stream->side]);
    if (trace_state(other->reader) == TRACE_CUT_OFF)
        fprintf(comparer->out, ": %c %s", "BA"[stream->side], trace_problem(other->reader));
    else if (other->next)
        fprintf(comparer->out, ", as far as %u MiB of records can tell", COMPARE_MAX_LEAD >> 20);
    fputc('\n', comparer->out);
    print_context(comparer, side, kept->number);
    print_line(comparer, stream->side, side->behind, &kept->record);
}

static bool has_bad_reader(const struct comparer *comparer)
{
    return trace_is_bad(comparer->sides[0].reader) || trace_is_bad(comparer->sides[1].reader);
}

/* In exact order, a record that waits for a side that has ended will never be paired. */
static bool can_go_on(const struct comparer *comparer)
{
    const struct side *sides = comparer->sides;

    if (comparer->lead > COMPARE_MAX_LEAD || (!sides[0].next && !sides[1].next))
        return false;
    return comparer->asked->ignore_time || !comparer->lead || sides[!comparer->streams->side].next;
}

static enum compare_result compare_records(struct comparer *comparer)
{
    const struct filter *filter = &comparer->asked->filter;

    if (has_bad_reader(comparer))
        return TRACES_UNREADABLE;
    pass_configuration(comparer);
    if (!filter_has_its_host(filter, comparer->sides[0].decoder) &&
        !filter_has_its_host(filter, comparer->sides[1].decoder))
        return has_bad_reader(comparer) ? TRACES_UNREADABLE : TRACES_LACK_A_HOST;
    for (unsigned index = 0; can_go_on(comparer); index = !index) {
        if (step_differs(comparer, index))
            return TRACES_DIFFER;
    }
    if (has_bad_reader(comparer))
        return TRACES_UNREADABLE;
    if (comparer->lead) {
        report_unpaired(comparer, longest_waiting(comparer));
        return TRACES_DIFFER;
    }
    fprintf(comparer->out, "no difference in %" PRIu64 " records%s\n", comparer->paired,
            comparer->asked->ignore_time ? ", time aside" : "");
    return TRACES_SAME;
}

enum compare_result traces_compare(const struct comparison *comparison, FILE *out)
{
    struct comparer comparer = {.asked = comparison, .out = out};

    for (unsigned i = 0; i < 2; i++)
        comparer.sides[i] = (struct side){.reader = comparison->readers[i],
                                          .decoder = decoder_create(),
                                          .behind = decoder_create(),
                                          .next = trace_next(comparison->readers[i])};

    const enum compare_result result = compare_records(&comparer);

    for (unsigned i = 0; i < 2; i++) {
        decoder_destroy(comparer.sides[i].decoder);
        decoder_destroy(comparer.sides[i].behind);
        empty(&comparer.sides[i].history);
    }
    for (uint32_t i = 0; i < comparer.stream_count; i++)
        empty(&comparer.streams[i].waiting);
    free(comparer.streams);
    return result;
}
