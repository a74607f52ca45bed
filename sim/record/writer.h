/* Writes records to a stream in the trace format. */
#pragma once

#include <stdio.h>

#include "record/record.h"

struct trace_writer;

/* Writes the file's header. The stream is borrowed. */
struct trace_writer *trace_writer_create(FILE *stream);

/* Does not flush. Accepts NULL. */
void trace_writer_destroy(struct trace_writer *writer);

/* Times must not decrease. After an error nothing more is written, so that the file is only cut off. */
void trace_write(struct trace_writer *writer, const struct record *record);

/* Hands all records so far to the system. Returns the first error so far, as an errno value, or 0. */
int trace_flush(struct trace_writer *writer);
int trace_writer_error(const struct trace_writer *writer);
