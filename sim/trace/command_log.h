/* A text log of the commands that each host's firmware fetches, with their operands and how they end.
 * docs/commands.md has the format. Functions that can fail return 0 or an errno value. */
#pragma once

#include "base/observer.h"

struct command_log;

struct host_names {
    const char *(*of)(const void *context, uint32_t host);
    const void *context;
};

/* Starts listening. The observer and the names are borrowed until the log is committed or discarded. */
int command_log_open(struct command_log **log, const char *path, struct observer *observer, struct host_names names);

/* Ends the set-up, whose lines have no time. Later ones count from `origin`. */
void command_log_set_origin(struct command_log *log, picos_t origin);

/* Each frees the log. The file appears only if the commit succeeds. */
int command_log_commit(struct command_log *log);
void command_log_discard(struct command_log *log); /* accepts NULL */
