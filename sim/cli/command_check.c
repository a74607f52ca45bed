/* rnicsim check */
#include <string.h>

#include "capture/account.h"
#include "capture/reader.h"
#include "cli/cli.h"
#include "cli/outputs.h"
#include "io/output_file.h"
#include "report/check.h"

#define FRAMES_AFTER_INTERRUPT 10000 /* more than the reader's buffer holds, so that all that has come is judged */

struct checking {
    struct account *account;
    struct check_json json; /* with no stream unless it is asked for */
};

static void on_finding(void *context, const struct finding *finding)
{
    struct checking *checking = context;

    account_add_finding(checking->account, finding);
    if (checking->json.out)
        check_json_add(&checking->json, finding);
}

static void on_close(void *context, const struct judge_connection *connection)
{
    const struct checking *checking = context;

    account_add_connection(checking->account, connection);
}

/* Says what was wrong with the file, if anything. A capture that is merely cut off is good as far as it goes. */
static enum exit_status report_problem(const char *name, const struct capture_status *status)
{
    if (status->end == CAPTURE_WHOLE)
        return EXIT_PASSED;
    if (status->end == CAPTURE_CUT_OFF) {
        cli_note("%s: %s, and was judged up to there", name, status->problem);
        return EXIT_PASSED;
    }
    cli_error("%s: %s", name, status->problem);
    return status->end == CAPTURE_READ_ERROR ? EXIT_ENVIRONMENT : EXIT_BAD_INPUT;
}

static void feed(struct judge *judge, struct capture_reader *reader, FILE *json)
{
    struct judge_frame frame;

    for (unsigned late = 0; late < FRAMES_AFTER_INTERRUPT; late += cli_interrupt() != 0) {
        if ((json && ferror(json)) || !capture_reader_next(reader, &frame))
            return;
        judge_feed(judge, &frame);
    }
}

static enum exit_status check(const char *name, struct capture_reader *reader, FILE *json)
{
    const struct capture_status *status = capture_reader_status(reader);
    struct checking checking = {account_create(), {.out = json}};
    struct judge *judge =
        judge_create(&(struct judge_config){.context = &checking, .on_finding = on_finding, .on_close = on_close});

    feed(judge, reader, json);
    judge_finish(judge);
    if (cli_interrupt() && status->end == CAPTURE_WHOLE)
        cli_note("interrupted: this report may not cover the whole capture");

    const struct checked_capture checked = {judge_verdict(judge), judge_totals(judge), checking.account, status};
    const enum exit_status problem = report_problem(name, status);

    if (status->end != CAPTURE_REFUSED && json)
        check_json_end(&checking.json, &checked);
    if (status->end != CAPTURE_REFUSED && json != stdout)
        report_check(&checked, stdout);
    judge_destroy(judge);
    account_destroy(checking.account);
    return !problem && checked.verdict == VERDICT_VIOLATIONS ? EXIT_FOUND_FAILURE : problem;
}

static enum exit_status check_into_file(const char *name, struct capture_reader *reader, const char *path)
{
    struct output_file file;
    enum exit_status status = EXIT_PASSED;
    int error = output_file_open(&file, path);

    if (!error) {
        status = check(name, reader, file.stream);
        if (capture_reader_status(reader)->end != CAPTURE_REFUSED)
            error = output_file_commit(&file);
    }
    output_file_discard(&file);
    if (error)
        cli_error("cannot write %s: %s", path, strerror(error));
    return error ? EXIT_ENVIRONMENT : status;
}

enum exit_status command_check(const struct arguments *arguments)
{
    const bool piped = strcmp(arguments->operand, "-") == 0;
    const char *name = piped ? "standard input" : arguments->operand, *json = arguments->values[OPTION_JSON];

    if (same_file(json, piped ? "/dev/stdin" : name)) {
        cli_error("--json %s would overwrite the capture; name another file", json);
        return EXIT_BAD_INPUT;
    }
    if (json && (strcmp(json, "-") == 0 || same_file(json, "/dev/stdout")))
        json = NULL;
    /* Ctrl-C is how a live capture ends, and what came before it is still worth a report. */
    cli_catch_interrupts();

    struct capture_reader *reader = capture_reader_open(arguments->operand);
    const enum exit_status status =
        json ? check_into_file(name, reader, json) : check(name, reader, arguments->given[OPTION_JSON] ? stdout : NULL);

    capture_reader_close(reader);
    return status;
}
