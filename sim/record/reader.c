#include "record/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/bytes.h"
#include "base/util.h"
#include "record/format.h"

#define MAX_WINDOW_LOG 27
#define UNPACK_BYTES   (1U << 17)

struct trace_reader {
    FILE *stream;
    bool owns_stream;
    enum trace_state state;
    char problem[192];
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer chunk;
    bool zstd_holds_more;
    uint8_t *packed, *plain;
    uint32_t packed_room, plain_room;
    uint32_t start, end;           /* of what is unread in `plain` */
    uint64_t offset, chunk_offset; /* in the file */
    uint64_t records, skipped;
    uint32_t host_count, hosts_named;
    bool past_configuration;
    picos_t time;
    struct record record;
};

struct span {
    const uint8_t *at, *end;
};

__attribute__((format(printf, 3, 4))) static bool stop(struct trace_reader *reader, enum trace_state state,
                                                       const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reader->problem, sizeof reader->problem, format, arguments);
    va_end(arguments);
    reader->state = state;
    return false;
}

static bool damaged(struct trace_reader *reader, const char *how)
{
    return stop(reader, TRACE_DAMAGED, "is damaged near byte %" PRIu64 ", after %" PRIu64 " good records: %s",
                reader->chunk_offset, reader->records, how);
}

static bool unreadable(struct trace_reader *reader)
{
    return stop(reader, TRACE_UNREADABLE, "cannot be read: %s", strerror(errno));
}

static bool ran_out(struct trace_reader *reader)
{
    if (ferror(reader->stream))
        return unreadable(reader);
    return stop(reader, TRACE_CUT_OFF, "is cut off after %" PRIu64 " whole records", reader->records);
}

static bool read_bytes(struct trace_reader *reader, void *bytes, size_t length)
{
    const size_t got = fread(bytes, 1, length, reader->stream);

    reader->offset += got;
    return got == length || ran_out(reader);
}

static bool is_capture(const uint8_t *header)
{
    const uint32_t magics[] = {0xa1b2c3d4, 0xd4c3b2a1, 0xa1b23c4d, 0x4d3cb2a1, 0x0a0d0d0a};

    for (size_t i = 0; i < ARRAY_SIZE(magics); i++) {
        if (load_le32(header) == magics[i])
            return true;
    }
    return false;
}

static bool read_header(struct trace_reader *reader)
{
    uint8_t header[TRACE_HEADER_BYTES] = {0};
    const bool whole = read_bytes(reader, header, sizeof header);
    const uint32_t version = load_le32(header + TRACE_MAGIC_BYTES);

    if (reader->state == TRACE_UNREADABLE)
        return false;
    if (!reader->offset)
        return stop(reader, TRACE_EMPTY, "is empty");
    if (memcmp(header, TRACE_MAGIC, MIN(reader->offset, TRACE_MAGIC_BYTES)) != 0)
        return stop(reader, TRACE_FOREIGN, "is not an rnicsim trace%s",
                    is_capture(header) ? " but a packet capture, which 'rnicsim check' reads" : "");
    if (!whole)
        return false;
    if (!version || version != ~load_le32(header + TRACE_MAGIC_BYTES + 4))
        return damaged(reader, "its version is unreadable");
    return version <= TRACE_VERSION ||
           stop(reader, TRACE_NEWER, "is from a newer rnicsim: it has format %" PRIu32 ", and this one reads up to %u",
                version, TRACE_VERSION);
}

struct trace_reader *trace_open_stream(FILE *stream)
{
    struct trace_reader *reader = must_calloc(1, sizeof *reader);

    reader->stream = stream;
    if (!(stream ? read_header(reader) : unreadable(reader)))
        return reader;
    reader->zstd = ZSTD_createDCtx();
    if (!reader->zstd)
        out_of_memory();
    (void)ZSTD_DCtx_setParameter(reader->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    reader->plain = must_cover(NULL, &reader->plain_room, UNPACK_BYTES, 1);
    return reader;
}

struct trace_reader *trace_open(const char *path)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    struct trace_reader *reader = trace_open_stream(stream);

    reader->owns_stream = stream && stream != stdin;
    return reader;
}

void trace_close(struct trace_reader *reader)
{
    if (!reader)
        return;
    if (reader->owns_stream)
        (void)fclose(reader->stream);
    ZSTD_freeDCtx(reader->zstd);
    free(reader->packed);
    free(reader->plain);
    free(reader);
}

static bool read_chunk(struct trace_reader *reader)
{
    uint8_t header[CHUNK_HEADER_BYTES];

    reader->chunk_offset = reader->offset;
    if (!read_bytes(reader, header, sizeof header))
        return false;

    const uint32_t length = load_le32(header);

    if (length != ~load_le32(header + 4) || length > CHUNK_MAX_BYTES)
        return damaged(reader, "a chunk's length is wrong");
    reader->packed = must_cover(reader->packed, &reader->packed_room, length, 1);
    if (!read_bytes(reader, reader->packed, length))
        return false;
    reader->chunk = (ZSTD_inBuffer){reader->packed, length, 0};
    return crc32_gzip_refl(0, reader->packed, length) == load_le32(header + 8) ||
           damaged(reader, "a chunk's CRC is wrong");
}

static bool unpack_more(struct trace_reader *reader)
{
    if (reader->chunk.pos == reader->chunk.size && !reader->zstd_holds_more && !read_chunk(reader))
        return false;
    if (reader->start)
        memmove(reader->plain, reader->plain + reader->start, reader->end - reader->start);
    reader->end -= reader->start;
    reader->start = 0;
    reader->plain = must_cover(reader->plain, &reader->plain_room, reader->end + UNPACK_BYTES, 1);

    ZSTD_outBuffer out = {reader->plain + reader->end, UNPACK_BYTES, 0};

    if (ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &reader->chunk)))
        return damaged(reader, "a chunk does not decompress");
    reader->zstd_holds_more = out.pos == out.size;
    reader->end += (uint32_t)out.pos;
    return true;
}

static bool take_varint(struct span *span, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; span->at < span->end && shift < 64; shift += 7) {
        const uint8_t byte = *span->at++;

        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool next_body(struct trace_reader *reader, struct span *body)
{
    do {
        uint64_t length;

        *body = (struct span){reader->plain + reader->start, reader->plain + reader->end};

        const bool has_length = take_varint(body, &length);

        if (has_length ? length > RECORD_MAX_BYTES : reader->end - reader->start >= VARINT_MAX_BYTES)
            return damaged(reader, "a record is too long");
        if (has_length && length <= (uint64_t)(body->end - body->at)) {
            body->end = body->at + length;
            reader->start = (uint32_t)(body->end - reader->plain);
            return true;
        }
    } while (unpack_more(reader));
    return false;
}

static bool take_fields(struct span *body, struct record *record)
{
    const struct record_field *field = record_layout(record->kind)->fields;
    uint64_t count, value;

    if (!take_varint(body, &count))
        return false;
    for (; count; count--) {
        if (!take_varint(body, &value))
            return false;
        if (!field->name)
            continue;
        value += field->from_now ? (uint64_t)record->time : 0;
        memcpy((char *)record + field++->offset, &value, sizeof value);
    }
    record->data = body->at;
    record->length = (uint32_t)(body->end - body->at);
    return record->length <= RECORD_MAX_DATA;
}

static bool is_in_its_place(struct trace_reader *reader, const struct record *record)
{
    if ((record->kind == RECORD_START) != !reader->records)
        return false;
    switch (record->kind) {
    case RECORD_START:
        reader->host_count = (uint32_t)record->count;
        return record->count && record->count <= RECORD_MAX_HOSTS && !record->host;
    case RECORD_HOST:
        return record->host == reader->hosts_named++ && record->host < reader->host_count;
    case RECORD_SETTING:
        return !reader->past_configuration && record->host + 1 == reader->hosts_named;
    default:
        reader->past_configuration = true;
        return reader->hosts_named == reader->host_count && record->host < reader->host_count;
    }
}

/* False also for a record that is skipped. */
static bool decode(struct trace_reader *reader, struct span body)
{
    uint64_t kind, host, elapsed;

    if (!take_varint(&body, &kind) || !take_varint(&body, &host) || !take_varint(&body, &elapsed) ||
        host >= RECORD_MAX_HOSTS || elapsed > (uint64_t)(TRACE_LAST_TIME - reader->time))
        return damaged(reader, "a record's kind, host or time is wrong");
    reader->time += (picos_t)elapsed;
    if (!kind || kind >= RECORD_KIND_LIMIT) {
        reader->skipped++;
        return false;
    }
    reader->record = (struct record){.kind = (enum record_kind)kind, .host = (uint32_t)host, .time = reader->time};
    if (!take_fields(&body, &reader->record))
        return damaged(reader, "a record's fields do not fit it");
    return is_in_its_place(reader, &reader->record) || damaged(reader, "a record is out of place");
}

const struct record *trace_next(struct trace_reader *reader)
{
    for (struct span body; reader->state == TRACE_READING && next_body(reader, &body);) {
        if (!decode(reader, body))
            continue;
        reader->records++;
        if (reader->record.kind == RECORD_END)
            reader->state = TRACE_COMPLETE;
        return &reader->record;
    }
    return NULL;
}

enum trace_state trace_state(const struct trace_reader *reader)
{
    return reader->state;
}

const char *trace_problem(const struct trace_reader *reader)
{
    return reader->problem;
}

bool trace_is_bad(const struct trace_reader *reader)
{
    return reader->state > TRACE_CUT_OFF;
}

uint64_t trace_records(const struct trace_reader *reader)
{
    return reader->records;
}

uint64_t trace_skipped(const struct trace_reader *reader)
{
    return reader->skipped;
}
