#include "record/writer.h"

#include <assert.h>
#include <errno.h>
#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/bytes.h"
#include "base/util.h"
#include "record/format.h"

/* A chunk that is cut is lost whole, so they start small. They grow with the trace, as larger ones are quicker. */
#define SMALLEST_CHUNK   512
#define LARGEST_CHUNK    65536
#define CHUNK_GROWTH     64
#define RECORD_MAX_START ((RECORD_MAX_FIELDS + 5) * VARINT_MAX_BYTES)

struct trace_writer {
    FILE *stream;
    ZSTD_CCtx *zstd;
    uint8_t *plain, *packed;
    uint32_t plain_room, packed_room, length;
    uint64_t total;
    picos_t time;
    int error;
};

static void put_bytes(struct trace_writer *writer, const void *bytes, size_t length)
{
    if (!writer->error && fwrite(bytes, 1, length, writer->stream) != length)
        writer->error = errno ? errno : EIO;
}

struct trace_writer *trace_writer_create(FILE *stream)
{
    struct trace_writer *writer = must_calloc(1, sizeof *writer);
    uint8_t header[TRACE_HEADER_BYTES] = TRACE_MAGIC;

    writer->stream = stream;
    writer->zstd = ZSTD_createCCtx();
    if (!writer->zstd)
        out_of_memory();
    (void)ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, 1);
    (void)ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_windowLog, TRACE_WINDOW_LOG);
    (void)ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_hashLog, 17);
    store_le32(header + TRACE_MAGIC_BYTES, TRACE_VERSION);
    store_le32(header + TRACE_MAGIC_BYTES + 4, ~TRACE_VERSION);
    put_bytes(writer, header, sizeof header);
    return writer;
}

void trace_writer_destroy(struct trace_writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->zstd);
    free(writer->plain);
    free(writer->packed);
    free(writer);
}

static void write_chunk(struct trace_writer *writer)
{
    const uint32_t bound = (uint32_t)ZSTD_compressBound(writer->length) + ZSTD_BLOCKSIZE_MAX;

    writer->packed = must_cover(writer->packed, &writer->packed_room, CHUNK_HEADER_BYTES + bound, 1);

    ZSTD_inBuffer in = {writer->plain, writer->length, 0};
    ZSTD_outBuffer out = {writer->packed + CHUNK_HEADER_BYTES, bound, 0};

    /* With that much room, only a lack of memory leaves anything behind. */
    if (ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush))
        out_of_memory();
    store_le32(writer->packed, (uint32_t)out.pos);
    store_le32(writer->packed + 4, ~(uint32_t)out.pos);
    store_le32(writer->packed + 8, crc32_gzip_refl(0, out.dst, out.pos));
    put_bytes(writer, writer->packed, CHUNK_HEADER_BYTES + out.pos);
    writer->total += writer->length;
    writer->length = 0;
}

static uint8_t *put_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

/* All between the record's length and its data. Returns how many bytes that is. */
static uint32_t encode_numbers(uint8_t *start, const struct record *record, picos_t previous)
{
    uint8_t *count =
        put_varint(put_varint(put_varint(start, record->kind), record->host), (uint64_t)(record->time - previous));
    uint8_t *end = count + 1;

    *count = 0;
    for (const struct record_field *field = record_layout(record->kind)->fields; field->name; field++, ++*count)
        end = put_varint(end, record_get(record, field) - (field->from_now ? (uint64_t)record->time : 0));
    return (uint32_t)(end - start);
}

void trace_write(struct trace_writer *writer, const struct record *record)
{
    assert(record->time >= writer->time);
    if (!writer->error && (record->length > RECORD_MAX_DATA || record->time > TRACE_LAST_TIME))
        writer->error = EOVERFLOW;
    if (writer->error)
        return;

    uint8_t numbers[RECORD_MAX_START];
    const uint32_t size = encode_numbers(numbers, record, writer->time);

    writer->plain =
        must_cover(writer->plain, &writer->plain_room, writer->length + RECORD_MAX_START + record->length, 1);

    uint8_t *end = mempcpy(put_varint(writer->plain + writer->length, size + record->length), numbers, size);

    if (record->length)
        end = mempcpy(end, record->data, record->length);
    writer->length = (uint32_t)(end - writer->plain);
    writer->time = record->time;
    if (writer->length >= MIN(SMALLEST_CHUNK + writer->total / CHUNK_GROWTH, LARGEST_CHUNK))
        write_chunk(writer);
}

int trace_flush(struct trace_writer *writer)
{
    if (writer->length)
        write_chunk(writer);
    if (!writer->error && fflush(writer->stream))
        writer->error = errno;
    return writer->error;
}

int trace_writer_error(const struct trace_writer *writer)
{
    return writer->error;
}
