/* Child processes that never outlive this one. Each leads a session of its own, so the terminal's Ctrl-C reaches only
 * this process, which then ends them in order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct child_plan {
    const char *const *words; /* up to a NULL */
    int output, error_output; /* its input is empty */
    const int *inherited;     /* close-on-exec descriptors that it gets all the same */
    size_t inherited_count;
    int orphan_signal; /* what it gets if this process dies */
};

/* -1, with errno set, if it cannot be run. */
pid_t child_start(const struct child_plan *plan);

/* Runs a program to its end, or until a signal is caught here. Its errors go to standard error. Returns its output
 * without the last newline, to be released with free(), or NULL if it failed; errno is then 0 if it did run. */
char *child_ask(const char *const *words);
