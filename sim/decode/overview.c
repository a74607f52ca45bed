#include "decode/overview.h"

#include <inttypes.h>

#include "decode/state.h"
#include "io/json_builder.h"

#define LISTED_HOSTS 8U

void overview_release(struct overview *overview)
{
    free(overview->version);
    for (size_t i = 0; i < OVERVIEW_FAILURES; i++)
        free(overview->failures[i]);
}

void overview_take(struct overview *overview, const struct record *record, bool chosen)
{
    overview->last_time = record->time;
    overview->counts[record->kind] += chosen;
    overview->bytes[record->kind] += chosen && !text_name_of(record->kind) ? record->length : 0;
    if (record->kind == RECORD_START && !overview->version) {
        overview->version = record_text(record);
        overview->link = record->link;
    } else if (record->kind == RECORD_DIGEST) {
        overview->digest = record->value;
        overview->has_digest = true;
    } else if (record->kind == RECORD_FAILURE && overview->failure_count++ < OVERVIEW_FAILURES) {
        overview->failures[overview->failure_count - 1] = record_text(record);
    } else if (record->kind == RECORD_END) {
        overview->verdict = record->verdict;
        overview->halted = record->halted;
    }
}

void overview_print_start(const struct overview *overview, const struct decoder *decoder, FILE *out)
{
    if (!overview->version)
        return;
    fprintf(out, "# recorded by rnicsim %s on %s, with host%s", overview->version,
            overview->link == LINK_INFINIBAND ? "InfiniBand" : "Ethernet", decoder->host_count == 1 ? "" : "s");
    for (uint32_t host = 0; host < MIN(decoder->host_count, LISTED_HOSTS); host++)
        fprintf(out, "%s %s", host ? "," : "", decoder->hosts[host].name);
    if (decoder->host_count > LISTED_HOSTS)
        fprintf(out, " and %u more", decoder->host_count - LISTED_HOSTS);
    fputc('\n', out);
}

void overview_print_counts(const struct overview *overview, FILE *out)
{
    fprintf(out, "%-14s%12s%16s\n", "kind", "records", "bytes of data");
    for (enum record_kind kind = RECORD_START; kind < RECORD_KIND_LIMIT; kind++) {
        if (overview->counts[kind])
            fprintf(out, "%-14s%12" PRIu64 "%16" PRIu64 "\n", record_layout(kind)->name, overview->counts[kind],
                    overview->bytes[kind]);
    }
}

static const char *ending_of(const struct overview *overview, const struct trace_reader *reader)
{
    if (trace_state(reader) != TRACE_COMPLETE)
        return trace_is_bad(reader) ? "damaged" : "cut_off";
    if (overview->verdict == RECORD_PASSED)
        return "passed";
    return overview->verdict == RECORD_FAILED ? "failed" : "ended";
}

void overview_print_end(const struct overview *overview, const struct decoder *decoder,
                        const struct trace_reader *reader, FILE *out)
{
    for (size_t i = 0; i < MIN(overview->failure_count, OVERVIEW_FAILURES); i++)
        fprintf(out, "# failure: %s\n", overview->failures[i]);
    if (overview->failure_count > OVERVIEW_FAILURES)
        fprintf(out, "# and %" PRIu64 " more failures\n", overview->failure_count - OVERVIEW_FAILURES);
    if (trace_skipped(reader))
        fprintf(out, "# %" PRIu64 " records of a later version were skipped\n", trace_skipped(reader));
    if (trace_state(reader) == TRACE_COMPLETE)
        fprintf(out, "# the run %s%s", ending_of(overview, reader), overview->halted ? ", halted by the RTL," : "");
    else
        fprintf(out, "# the trace is %s", trace_is_bad(reader) ? "unreadable from here," : "cut off");
    if (overview->last_time < decoder->origin)
        fputs(" in the set-up", out);
    else
        fprintf(out, " at %s ns", time_text_of(decoder, overview->last_time).text);
    fprintf(out, ", after %" PRIu64 " records", trace_records(reader));
    if (overview->has_digest && trace_state(reader) == TRACE_COMPLETE)
        fprintf(out, "; digest %016" PRIx64, overview->digest);
    fputc('\n', out);
}

void overview_print_json(const struct overview *overview, const struct decoder *decoder,
                         const struct trace_reader *reader, FILE *out)
{
    struct json_object *json = made(json_object_new_object());
    char digest[24];

    (void)snprintf(digest, sizeof digest, "%016" PRIx64, overview->digest);
    put_text(json, "version", overview->version);
    put_text(json, "link", overview->link == LINK_INFINIBAND ? "infiniband" : "ethernet");

    struct json_object *hosts = put_array(json, "hosts"), *kinds = put_object(json, "kinds");
    struct json_object *failures = put_array(json, "failures");

    for (uint32_t host = 0; host < decoder->host_count; host++)
        append(hosts, json_object_new_string(decoder->hosts[host].name));
    for (enum record_kind kind = RECORD_START; kind < RECORD_KIND_LIMIT; kind++)
        put_count(kinds, record_layout(kind)->name, overview->counts[kind]);
    for (size_t i = 0; i < MIN(overview->failure_count, OVERVIEW_FAILURES); i++)
        append(failures, json_object_new_string(overview->failures[i]));
    put_count(json, "records", trace_records(reader));
    put_count_if(json, "time_ps", overview->last_time >= decoder->origin, overview->last_time - decoder->origin);
    put_text(json, "ending", ending_of(overview, reader));
    put_text(json, "digest", overview->has_digest && trace_state(reader) == TRACE_COMPLETE ? digest : NULL);
    print_json_line(json, out);
}
