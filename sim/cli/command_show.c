/* `show` and `diff`: traces for people and scripts to read. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/util.h"
#include "cli/cli.h"
#include "decode/compare.h"
#include "decode/overview.h"
#include "io/output_file.h"
#include "scenario/suggest.h"

#define DEFAULT_CONTEXT 5U

struct showing {
    const struct arguments *arguments;
    struct filter filter;
    struct trace_reader *reader;
    struct decoder *decoder;
    struct overview overview;
    FILE *out;
};

static bool refuse_kind(const char *word)
{
    struct suggestion suggestion = {.typed = word};

    for (size_t i = 0; filter_kind_word(i); i++)
        suggestion_offer(&suggestion, filter_kind_word(i));
    cli_error("--kind: '%s' is not a kind of record", word);
    if (suggestion.best)
        cli_note("did you mean %s?", suggestion.best);
    else
        cli_note("the usual ones are frame, doorbell, wqe, cqe, command, event, interrupt, dma, bar and config");
    return false;
}

/* False after writing an error. */
static bool read_filter(const struct arguments *arguments, struct filter *filter)
{
    *filter = FILTER_OF_ALL;
    filter->host = arguments->values[OPTION_HOST];
    filter->by_qp = arguments->given[OPTION_QP];
    filter->qp = arguments->qp;
    if (arguments->given[OPTION_FROM])
        filter->from = arguments->from;
    if (arguments->given[OPTION_UNTIL])
        filter->until = arguments->until;
    if (filter->from > filter->until)
        return cli_error("--from is later than --until");
    for (const char *at = arguments->values[OPTION_KIND]; at && *at; at += strspn(at, ", ")) {
        char word[32];

        (void)snprintf(word, sizeof word, "%.*s", (int)strcspn(at, ", "), at);
        if (!filter_add_kind(filter, word))
            return refuse_kind(word);
        at += strcspn(at, ", ");
    }
    return true;
}

static const char *file_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* True after writing an error. A trace that is cut off only gets a note. */
static bool complain_about(const struct trace_reader *reader, const char *path)
{
    if (trace_is_bad(reader))
        cli_error("%s %s", file_name(path), trace_problem(reader));
    else if (trace_state(reader) == TRACE_CUT_OFF)
        cli_note("%s %s", file_name(path), trace_problem(reader));
    return trace_is_bad(reader);
}

static void show_record(struct showing *showing, const struct record *record)
{
    const bool *given = showing->arguments->given;
    const bool chosen = filter_takes(&showing->filter, showing->decoder, record);
    const bool wanted = record->kind > RECORD_SETTING || given[OPTION_FULL] || given[OPTION_KIND];

    overview_take(&showing->overview, record, chosen);
    if (chosen && !given[OPTION_SUMMARY] && given[OPTION_JSON])
        decoder_print_json(showing->decoder, record, showing->out);
    else if (chosen && !given[OPTION_SUMMARY] && wanted)
        decoder_print(showing->decoder, record, given[OPTION_FULL], showing->out);
    decoder_follow(showing->decoder, record);
}

static enum exit_status show_records(struct showing *showing)
{
    const bool json = showing->arguments->given[OPTION_JSON], summary = showing->arguments->given[OPTION_SUMMARY];
    const struct record *record = trace_next(showing->reader);

    for (; record && record->kind <= RECORD_SETTING; record = trace_next(showing->reader))
        show_record(showing, record);
    if (record && !filter_has_its_host(&showing->filter, showing->decoder)) {
        cli_error("--host: the trace has no host '%s'", showing->filter.host);
        cli_note("its first host is '%s'; --kind host lists them", decoder_host_name(showing->decoder, 0));
        return EXIT_BAD_INPUT;
    }
    if (!json)
        overview_print_start(&showing->overview, showing->decoder, showing->out);
    for (; record; record = trace_next(showing->reader)) {
        if (ferror(showing->out) || (!summary && filter_is_past(&showing->filter, showing->decoder, record)))
            return EXIT_PASSED;
        show_record(showing, record);
    }
    if (trace_records(showing->reader) && summary && json)
        overview_print_json(&showing->overview, showing->decoder, showing->reader, showing->out);
    if (trace_records(showing->reader) && summary && !json)
        overview_print_counts(&showing->overview, showing->out);
    if (trace_records(showing->reader) && !json)
        overview_print_end(&showing->overview, showing->decoder, showing->reader, showing->out);
    (void)fflush(showing->out);
    return complain_about(showing->reader, showing->arguments->operand) ? EXIT_BAD_INPUT : EXIT_PASSED;
}

static enum exit_status show_into(struct showing *showing, FILE *out)
{
    showing->out = out;
    showing->reader = trace_open(showing->arguments->operand);
    showing->decoder = decoder_create();

    const enum exit_status status = show_records(showing);

    overview_release(&showing->overview);
    decoder_destroy(showing->decoder);
    trace_close(showing->reader);
    return status;
}

static enum exit_status show_into_file(struct showing *showing, const char *path)
{
    struct output_file file = {0};
    int error = output_file_open(&file, path);
    const enum exit_status status = error ? EXIT_ENVIRONMENT : show_into(showing, file.stream);

    if (status == EXIT_PASSED)
        error = output_file_commit(&file);
    output_file_discard(&file);
    if (error)
        cli_error("cannot write %s: %s", path, strerror(error));
    return error ? EXIT_ENVIRONMENT : status;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat first, second;

    return stat(path, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

enum exit_status command_show(const struct arguments *arguments)
{
    struct showing showing = {.arguments = arguments};
    const char *path = arguments->values[OPTION_JSON];

    if (!read_filter(arguments, &showing.filter))
        return EXIT_BAD_INPUT;
    if (path && is_same_file(path, arguments->operand)) {
        cli_error("--json=%s would overwrite the trace", path);
        return EXIT_BAD_INPUT;
    }
    if (path)
        return show_into_file(&showing, path);
    /* With nothing to clean up, a reader that has seen enough ends us quietly. */
    signal(SIGPIPE, SIG_DFL);
    return show_into(&showing, stdout);
}

static enum exit_status compare(const struct comparison *comparison, const char *const paths[2])
{
    const enum compare_result result = traces_compare(comparison, stdout);

    (void)fflush(stdout);
    if (result == TRACES_DIFFER)
        return EXIT_FOUND_FAILURE;
    if (result == TRACES_LACK_A_HOST)
        cli_error("--host: neither trace has a host '%s'", comparison->filter.host);
    for (unsigned i = 0; i < 2; i++)
        (void)complain_about(comparison->readers[i], paths[i]);
    return result == TRACES_SAME ? EXIT_PASSED : EXIT_BAD_INPUT;
}

enum exit_status command_diff(const struct arguments *arguments)
{
    const char *const paths[] = {arguments->operand, arguments->second_operand};
    struct comparison comparison = {
        .names = {file_name(paths[0]), file_name(paths[1])},
        .ignore_time = arguments->given[OPTION_IGNORE_TIME],
        .details = arguments->given[OPTION_FULL],
        .context = arguments->given[OPTION_CONTEXT] ? (uint32_t)arguments->context : DEFAULT_CONTEXT,
    };

    if (!read_filter(arguments, &comparison.filter))
        return EXIT_BAD_INPUT;
    if (arguments->context > COMPARE_MAX_CONTEXT) {
        cli_error("--context is at most %u", COMPARE_MAX_CONTEXT);
        return EXIT_BAD_INPUT;
    }
    if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0) {
        cli_error("only one of the traces can be standard input");
        return EXIT_BAD_INPUT;
    }
    signal(SIGPIPE, SIG_DFL);
    for (unsigned i = 0; i < 2; i++)
        comparison.readers[i] = trace_open(paths[i]);

    const enum exit_status status = compare(&comparison, paths);

    for (unsigned i = 0; i < 2; i++)
        trace_close(comparison.readers[i]);
    return status;
}
