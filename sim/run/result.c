#include "run/result.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/util.h"
#include "run/text.h"

struct run_result *result_create(uint32_t step_count, uint32_t host_count)
{
    struct run_result *result = must_calloc(1, sizeof *result);

    result->steps = must_calloc(step_count, sizeof *result->steps);
    result->hosts = must_calloc(host_count, sizeof *result->hosts);
    return result;
}

void result_destroy(struct run_result *result)
{
    if (!result)
        return;
    for (uint32_t i = 0; i < result->failure_count; i++) {
        free(result->failures[i].text);
        free(result->failures[i].cause);
    }
    for (uint32_t i = 0; i < result->note_count; i++)
        free(result->notes[i]);
    free(result->rerun);
    free(result->steps);
    free(result->hosts);
    free(result);
}

struct failure *result_fail(struct run_result *result, enum failure_kind kind, uint32_t step, picos_t time,
                            const char *format, ...)
{
    if (result->failure_count == RESULT_MAX_REMARKS) {
        result->failures_omitted++;
        return NULL;
    }

    struct failure *failure = &result->failures[result->failure_count++];
    va_list arguments;

    *failure = (struct failure){.kind = kind, .step = step, .time = time};
    va_start(arguments, format);
    text_append_list(&failure->text, format, arguments);
    va_end(arguments);
    return failure;
}

void result_note(struct run_result *result, const char *format, ...)
{
    va_list arguments;

    if (result->note_count == RESULT_MAX_REMARKS) {
        result->notes_omitted++;
        return;
    }
    va_start(arguments, format);
    text_append_list(&result->notes[result->note_count++], format, arguments);
    va_end(arguments);
}

const char *result_verdict(const struct run_result *result)
{
    if (result->failure_count)
        return "fail";
    return result->ending == RUN_INTERRUPTED ? "interrupted" : "pass";
}

const char *run_ending_name(enum run_ending ending)
{
    static const char *const names[] = {
        [RUN_FINISHED] = "finished",   [RUN_REACHED_UNTIL] = "until",     [RUN_STALLED] = "stalled",
        [RUN_MISMATCHED] = "mismatch", [RUN_INTERRUPTED] = "interrupted",
    };

    return names[ending];
}

const char *failure_kind_name(enum failure_kind kind)
{
    static const char *const names[] = {
        [FAILURE_STATUS] = "status",
        [FAILURE_PAYLOAD] = "payload",
        [FAILURE_COMPLETION] = "completion",
        [FAILURE_STALL] = "stall",
        [FAILURE_HOST_MISTAKE] = "host_mistake",
        [FAILURE_LOCKSTEP] = "lockstep",
        [FAILURE_EXPECTATION] = "expectation",
    };

    return names[kind];
}

double step_gbps(const struct step_result *step)
{
    if (!step->completed || step->end <= step->start)
        return 0;
    return 8.0 * (double)step->bytes * (double)PICOS_PER_NS / (double)(step->end - step->start);
}
