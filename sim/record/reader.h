/* Reads a trace as a stream, in memory that does not grow with its length. Records of unknown kinds are skipped, and so
 * are unknown fields at the end of known ones. No record is handed out before its chunk's CRC has been checked. */
#pragma once

#include <stdio.h>

#include "record/record.h"

enum trace_state {
    TRACE_READING,
    TRACE_COMPLETE, /* RECORD_END has been read */
    TRACE_CUT_OFF,  /* the file ends before that; all records so far are good */
    TRACE_DAMAGED,  /* all records so far are good */
    TRACE_EMPTY,
    TRACE_FOREIGN,
    TRACE_NEWER,
    TRACE_UNREADABLE, /* the system refused */
};

struct trace_reader;

/* Neither fails: a file that is no trace yields no record, and its state says why. "-" is standard input. The stream
 * is borrowed. */
struct trace_reader *trace_open(const char *path);
struct trace_reader *trace_open_stream(FILE *stream);
void trace_close(struct trace_reader *reader); /* accepts NULL */

/* NULL once the state is not TRACE_READING. The record and its data last until the next call. */
const struct record *trace_next(struct trace_reader *reader);

enum trace_state trace_state(const struct trace_reader *reader);

/* What is wrong, to follow the file's name, as in "is empty". Empty while reading and when complete. */
const char *trace_problem(const struct trace_reader *reader);

/* Whether the state is one for which a command should fail: any but reading, complete and cut off. */
bool trace_is_bad(const struct trace_reader *reader);

/* Records handed out so far, and those skipped because a later version wrote them. */
uint64_t trace_records(const struct trace_reader *reader);
uint64_t trace_skipped(const struct trace_reader *reader);
