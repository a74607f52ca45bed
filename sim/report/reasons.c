#include "report/reasons.h"

static bool occurs(const struct run_result *result, enum reason reason)
{
    for (const struct host_result *host = result->hosts; host < result->hosts + result->host_count; host++) {
        const struct host_counters *counters = &host->counters;

        if (counters->drops[reason] || counters->retries[reason] || counters->naks_sent[reason] ||
            counters->qp_errors[reason] || counters->failed_requests[reason] || host->mistakes[reason] ||
            counters->cm_ignored[reason])
            return true;
    }
    return false;
}

void put_reasons(struct json_object *json, const struct run_result *result)
{
    struct json_object *reasons = put_object(json, "reasons");

    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        if (occurs(result, reason))
            put_text(reasons, reason_name(reason), reason_words(reason));
    }
}

void print_drop_reasons(const struct host_counters *counters, FILE *out)
{
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        if (counters->drops[reason])
            fprintf(out, "  %s: %s\n", reason_name(reason), reason_words(reason));
    }
}

void report_reasons_page(FILE *out)
{
    fputs(
        "# Reasons\n\n"
        "`rnicsim reasons` prints this page from the list that the models use. Each name is a counter under a host's\n"
        "`drops`, `retries`, `naks_sent`, `qp_errors`, `failed_requests`, `mistakes` or `cm.ignored`. "
        "[Faults](faults.md#why-it-failed)\n"
        "shows how a run explains itself with them.\n\n"
        "| Name | Words |\n|---|---|\n",
        out);
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        fprintf(out, "| `%s` | %s |\n", reason_name(reason), reason_words(reason));
}
