#pragma once

#include "cli/options.h"
#include "scenario/scenario.h"

/* Whether the output files are fit to be written: none is an input, standard output or another of them. False after
 * writing an error. `plugin` may be NULL. */
bool outputs_are_safe(const struct arguments *arguments, const struct scenario *scenario, const char *plugin);
