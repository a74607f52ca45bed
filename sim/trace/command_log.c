#include "trace/command_log.h"

#include <inttypes.h>
#include <stdlib.h>

#include "fields/command.h"
#include "firmware/commands.h"
#include "io/output_file.h"

#define FIRST_LINE "# rnicsim commands 1: nanoseconds, host, what happened, command, fields\n"

struct command_log {
    struct listener listener;
    struct observer *observer;
    struct host_names names;
    struct output_file file;
    picos_t origin; /* TIME_NEVER during the set-up */
    struct fields fields;
};

static void start_line(const struct command_log *log, const struct event *event, const char *happening,
                       const char *name)
{
    FILE *out = log->file.stream;
    const picos_t time = event->time - log->origin;

    if (event->time < log->origin)
        fputs("setup", out);
    else
        fprintf(out, "%" PRId64 ".%03" PRId64, time / PICOS_PER_NS, time % PICOS_PER_NS);
    fprintf(out, " %s %s %s", log->names.of(log->names.context, event->host), happening, name);
}

static void log_fetch(struct command_log *log, const struct event *event)
{
    start_line(log, event, "fetched", event->text);
    fields_clear(&log->fields);
    fields_of_command_element(&log->fields, event->bytes);
    if (event->command)
        fields_of_operands(&log->fields, event->command);
    fields_print(&log->fields, false, log->file.stream);
}

static void log_end(const struct command_log *log, const struct event *event)
{
    static const char *const endings[] = {
        [COMMAND_OK] = "done",       [COMMAND_BAD_STATE] = "bad_state", [COMMAND_BAD_PARAMETER] = "bad_parameter",
        [COMMAND_FAILED] = "failed", [COMMAND_BUSY] = "busy",           [COMMAND_LOST] = "lost",
    };

    start_line(log, event, endings[event->count], command_name(event->command->op));
    fprintf(log->file.stream, " echo=%u", event->command->echo);
}

static void notify(struct listener *listener, const struct event *event)
{
    struct command_log *log = CONTAINER_OF(listener, struct command_log, listener);

    if (event->kind == EVENT_COMMAND)
        log_fetch(log, event);
    else
        log_end(log, event);
    fputc('\n', log->file.stream);
}

int command_log_open(struct command_log **log, const char *path, struct observer *observer, struct host_names names)
{
    struct output_file file = {0};
    const int error = output_file_open(&file, path);

    if (error)
        return error;
    fputs(FIRST_LINE, file.stream);
    *log = must_calloc(1, sizeof **log);
    **log = (struct command_log){
        .listener = {.notify = notify, .kinds = EVENT_BIT(EVENT_COMMAND) | EVENT_BIT(EVENT_COMMAND_ENDED)},
        .observer = observer,
        .names = names,
        .file = file,
        .origin = TIME_NEVER,
    };
    observer_add(observer, &(*log)->listener);
    return 0;
}

void command_log_set_origin(struct command_log *log, picos_t origin)
{
    log->origin = origin;
}

int command_log_commit(struct command_log *log)
{
    const int error = output_file_commit(&log->file);

    command_log_discard(log);
    return error;
}

void command_log_discard(struct command_log *log)
{
    if (!log)
        return;
    observer_remove(log->observer, &log->listener);
    output_file_discard(&log->file);
    fields_release(&log->fields);
    free(log);
}
