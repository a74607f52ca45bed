/* Whether output files are fit to be written: none is an input, standard output or another of them. Each function is
 * false after writing an error. */
#pragma once

#include "cli/options.h"
#include "scenario/scenario.h"

struct run_inputs {
    const char *path;                /* of the scenario, or NULL */
    const struct scenario *scenario; /* NULL if the path is a trace's */
    const char *plugin;              /* or NULL */
};

/* Those of --pcap, --waves, --commands, --json and --record. */
bool outputs_are_safe(const struct arguments *arguments, struct run_inputs inputs);

/* One of those, or another. `path` may be NULL. */
bool output_is_safe(const char *option, const char *path, const struct arguments *arguments, struct run_inputs inputs);

/* Whether two paths mean one file, which need not exist yet. Either may be NULL. */
bool same_file(const char *first, const char *second);
