#include "cli/rerun.h"

#include <inttypes.h>
#include <stdlib.h>

#include "report/fail_each.h"
#include "report/shell.h"
#include "run/text.h"
#include "scenario/units.h"

static void append_joined(char **command, const char *prefix, const char *value)
{
    char *word = NULL;

    text_append(&word, "%s%s", prefix, value);
    shell_append_word(command, word);
    free(word);
}

static char *same_run(const struct arguments *arguments, const struct scenario *scenario)
{
    const char *plugin = arguments->values[OPTION_RTL];
    char *command = NULL;

    shell_append_word(&command, arguments->program);
    shell_append_word(&command, "run");
    append_joined(&command, arguments->operand[0] == '-' && arguments->operand[1] ? "./" : "", arguments->operand);
    text_append(&command, " --seed %" PRIu64, scenario->seed);
    for (size_t i = 0; i < arguments->set_count; i++) {
        shell_append_word(&command, "--set");
        shell_append_word(&command, arguments->sets[i]);
    }
    if (arguments->given[OPTION_RTL] || arguments->given[OPTION_WAVES])
        append_joined(&command, plugin ? "--rtl=" : "--rtl", plugin ? plugin : "");
    if (arguments->given[OPTION_EVERY_CYCLE])
        text_append(&command, " --every-cycle");
    if (arguments->given[OPTION_FAIL_CASE])
        append_joined(&command, "--fail-case=", arguments->values[OPTION_FAIL_CASE]);
    return command;
}

char *rerun_mismatch(const struct arguments *arguments, const struct scenario *scenario, picos_t until)
{
    char *command = same_run(arguments, scenario);

    text_append(&command, " --until %s --waves mismatch.fst", units_format_exact(QUANTITY_TIME, (uint64_t)until).text);
    return command;
}

char *rerun_case(const struct arguments *arguments, const struct scenario *scenario, struct fail_case which)
{
    char *command = same_run(arguments, scenario), *name = fail_case_name(scenario, which);

    append_joined(&command, "--fail-case=", name);
    free(name);
    return command;
}
