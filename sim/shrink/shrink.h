/* Cuts a failing scenario down to a small one that fails in the same way. The same input always gives the same output.
 *
 *   tree.h     edits and prints YAML            symptom.h  says what "the same way" is
 *   search.h   runs and judges candidates       passes.c   proposes them
 *   aim.h      turns faults into aimed ones     follow.h   keeps those on their packets as steps change */
#pragma once

#include "run/run.h"

struct shrink_size {
    uint32_t steps, faults, connections, hosts;
};

struct shrink_progress {
    struct shrink_size best;
    uint64_t runs;
};

struct shrink_options {
    struct run_options run; /* without files and callbacks */
    const char *profile_folder;
    /* Called often. False ends the search with the best so far. */
    bool (*keep_going)(void *context, const struct shrink_progress *progress);
    void *context;
};

enum shrink_ending {
    SHRINK_FINISHED, /* no further cut was found */
    SHRINK_OUT_OF_EFFORT,
    SHRINK_INTERRUPTED,
    SHRINK_PASSES, /* the scenario does not fail */
    SHRINK_ERROR,
};

/* Release the texts with free(). They are NULL if no failure was seen. */
struct shrink_outcome {
    enum shrink_ending ending;
    char *yaml;
    char *failure; /* of `yaml`, with its causes, in lines that each end with a newline */
    bool needs_until;
    struct shrink_progress progress;
    struct run_error error; /* with SHRINK_ERROR */
};

/* The scenario must have been loaded with `keep_tree`, have valid expectations and no real hosts. */
struct shrink_outcome shrink(const struct scenario *scenario, const struct shrink_options *options);

static inline struct shrink_size shrink_size_of(const struct scenario *scenario)
{
    return (struct shrink_size){scenario->step_count, scenario->fault_count, scenario->connection_count,
                                scenario->host_count};
}
