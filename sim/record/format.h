/* The bytes of a trace, for its writer and reader. Integers are little-endian.
 *   file    magic (8), version (4), the version's complement (4), chunks
 *   chunk   length (4), the length's complement (4), CRC-32 of the bytes (4), that many bytes
 * The chunks' bytes together are one zstd stream, flushed at the end of each chunk. It holds the records:
 *   record  length of the rest, kind, host, time since the previous record, count of fields, the fields, data
 * all but the data as unsigned LEB128. A field that is a time holds its distance from the record's, modulo 2^64. */
#pragma once

#include "record/record.h"

#define TRACE_MAGIC        "\x89RNT\r\n\x1a\n"
#define TRACE_MAGIC_BYTES  8
#define TRACE_VERSION      1U /* changes only if an older reader could not make sense of the file */
#define TRACE_HEADER_BYTES 16
#define CHUNK_HEADER_BYTES 12
#define CHUNK_MAX_BYTES    (1U << 25)
#define TRACE_WINDOW_LOG   21 /* zstd's; payload appears up to four times within it */
#define VARINT_MAX_BYTES   10
#define RECORD_MAX_BYTES   (RECORD_MAX_DATA + 4096)
#define TRACE_LAST_TIME    (TIME_NEVER / 2)
