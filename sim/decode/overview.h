/* What a trace is, what it holds and how its run ended. */
#pragma once

#include "decode/decoder.h"
#include "record/reader.h"

#define OVERVIEW_FAILURES 20

/* Zeroed, it has seen nothing. */
struct overview {
    char *version;
    uint64_t link, verdict, digest;
    bool has_digest, halted;
    picos_t last_time;
    uint64_t counts[RECORD_KIND_LIMIT], bytes[RECORD_KIND_LIMIT]; /* of the records that were chosen */
    char *failures[OVERVIEW_FAILURES];                            /* the first ones */
    uint64_t failure_count;
};

void overview_release(struct overview *overview);
void overview_take(struct overview *overview, const struct record *record, bool chosen);

/* Lines that begin with "# ". The first needs the hosts, and the last the whole trace. */
void overview_print_start(const struct overview *overview, const struct decoder *decoder, FILE *out);
void overview_print_counts(const struct overview *overview, FILE *out);
void overview_print_end(const struct overview *overview, const struct decoder *decoder,
                        const struct trace_reader *reader, FILE *out);

/* All three, as one line. */
void overview_print_json(const struct overview *overview, const struct decoder *decoder,
                         const struct trace_reader *reader, FILE *out);
