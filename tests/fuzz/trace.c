/* libFuzzer target for the trace reader and the decoder. Every input is a trace file as users have them: the mutator
 * changes records and writes them again, or changes bytes and mends the chunks' CRCs. Besides memory errors it finds a
 * record that differs from itself, and one that differs from the one before in no field that we can name. */
#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/util.h"
#include "decode/compare.h"
#include "record/format.h"
#include "record/reader.h"
#include "record/writer.h"

#define MAX_RECORDS    3000 /* a few bytes can hold millions */
#define MAX_DATA_BYTES 10000
#define MAX_TOTAL      (1U << 20)
#define PRINTED        24 /* one record in so many is printed, as that is slow */
#define COMPARED       8  /* likewise, of inputs */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

struct input {
    FILE *stream;
    struct trace_reader *reader;
    uint64_t total;
};

static struct input open_input(const uint8_t *data, size_t size)
{
    FILE *stream = size ? fmemopen((void *)data, size, "r") : fopen("/dev/null", "re");

    return (struct input){stream, trace_open_stream(stream), 0};
}

static const struct record *next_record(struct input *input)
{
    const bool has_room = trace_records(input->reader) < MAX_RECORDS && input->total < MAX_TOTAL;
    const struct record *record = has_room ? trace_next(input->reader) : NULL;

    input->total += record ? record->length : 0;
    return record;
}

static void close_input(struct input *input)
{
    trace_close(input->reader);
    (void)fclose(input->stream);
}

/* The reader's buffer would hide a stray read from the sanitizer. */
static struct record exact_copy(const struct record *record)
{
    struct record copy = *record;

    copy.data = memcpy(must_resize(NULL, MAX(record->length, 1U), 1), record->data, record->length);
    return copy;
}

static void exercise(struct decoder *decoder, const struct record *record, const struct record *before, FILE *out)
{
    struct difference difference = {0};

    decoder_print(decoder, record, false, out);
    decoder_print_json(decoder, record, out);
    decoder_print_place(decoder, record, out);
    if (decoder_differ(decoder, record, record, false, &difference) ||
        (decoder_differ(decoder, record, before, false, &difference) && !difference.field[0]))
        abort();
}

static void compare_with_its_start(const uint8_t *data, size_t size, FILE *out)
{
    struct input whole = open_input(data, size), start = open_input(data, size - size / 4);
    const struct comparison comparison = {.readers = {whole.reader, start.reader},
                                          .names = {"whole", "start"},
                                          .filter = FILTER_OF_ALL,
                                          .ignore_time = size / COMPARED % 2,
                                          .context = 2};

    (void)traces_compare(&comparison, out);
    close_input(&whole);
    close_input(&start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    struct record last[RECORD_KIND_LIMIT] = {0};
    uint32_t seen[RECORD_KIND_LIMIT] = {0};
    struct input input = open_input(data, size);
    struct decoder *decoder = decoder_create();

    if (!nowhere)
        nowhere = fopen("/dev/null", "we");
    for (const struct record *read; (read = next_record(&input));) {
        const struct record record = exact_copy(read);
        struct record *before = &last[record.kind];

        if (seen[record.kind]++ < 2 || (trace_records(input.reader) + size) % PRINTED == 0)
            exercise(decoder, &record, before->kind ? before : NULL, nowhere);
        else if (record.kind != RECORD_SETTING && (record.kind != RECORD_BAR_WRITE || record.bar))
            (void)decoder_decode(decoder, &record);
        decoder_follow(decoder, &record);
        free((void *)before->data);
        *before = record;
    }
    if (size % COMPARED == 0 && trace_state(input.reader) != TRACE_READING)
        compare_with_its_start(data, size, nowhere);
    for (size_t i = 0; i < ARRAY_SIZE(last); i++)
        free((void *)last[i].data);
    decoder_destroy(decoder);
    close_input(&input);
    return 0;
}

static void mend_chunks(uint8_t *data, size_t size)
{
    for (size_t at = TRACE_HEADER_BYTES; at + CHUNK_HEADER_BYTES <= size;) {
        const uint32_t length = (uint32_t)MIN(load_le32(data + at), size - at - CHUNK_HEADER_BYTES);

        store_le32(data + at, length);
        store_le32(data + at + 4, ~length);
        store_le32(data + at + 8, crc32_gzip_refl(0, data + at + CHUNK_HEADER_BYTES, length));
        at += CHUNK_HEADER_BYTES + length;
    }
}

static uint32_t below(uint64_t *state, uint64_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)((*state >> 33) % bound);
}

static void write_changed(struct trace_writer *writer, struct record record, uint64_t *state)
{
    static uint8_t bytes[MAX_DATA_BYTES];
    const struct record_field *field = &record_layout(record.kind)->fields[below(state, RECORD_MAX_FIELDS)];

    record.length = MIN(record.length, MAX_DATA_BYTES);
    record.data = memcpy(bytes, record.data, record.length);
    switch (below(state, 8)) {
    case 0:
        return;
    case 1:
        trace_write(writer, &record);
        record.kind = (enum record_kind)(RECORD_ORIGIN + below(state, RECORD_END - RECORD_ORIGIN));
        break;
    case 2:
        record.length = (uint32_t)LLVMFuzzerMutate(bytes, record.length, sizeof bytes);
        break;
    default:
        if (field->name)
            (void)LLVMFuzzerMutate((uint8_t *)&record + field->offset, sizeof(uint64_t), sizeof(uint64_t));
        else if (record.length)
            (void)LLVMFuzzerMutate(bytes, record.length, record.length);
        break;
    }
    trace_write(writer, &record);
}

/* 0 if the input has no records, or the result is too long. */
static size_t mutate_records(uint8_t *data, size_t size, size_t max_size, uint64_t *state)
{
    char *written = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&written, &length);
    struct trace_writer *writer = trace_writer_create(stream);
    struct input input = open_input(data, size);
    const uint32_t one_in = 4U << below(state, 7);

    for (const struct record *record; (record = next_record(&input));) {
        if (record->kind == RECORD_SETTING && below(state, 4) == 0)
            continue;
        if (below(state, record->kind <= RECORD_SETTING ? 1000 : one_in))
            trace_write(writer, record);
        else
            write_changed(writer, *record, state);
    }
    (void)trace_flush(writer);
    trace_writer_destroy(writer);
    (void)fclose(stream);
    if (!trace_records(input.reader) || length > max_size)
        length = 0;
    close_input(&input);
    memcpy(data, written, length);
    free(written);
    return length;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint64_t state = seed;
    const uint32_t way = below(&state, 16);
    const size_t length = way >= 4 ? mutate_records(data, size, max_size, &state) : 0;

    if (length)
        return length;
    size = LLVMFuzzerMutate(data, size, max_size);
    if (way)
        mend_chunks(data, size);
    return size;
}
