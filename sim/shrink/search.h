/* The state of one shrinking: the best scenario so far, and the judge of those proposed in its place. A candidate is
 * printed and loaded again before it runs, so the text that is kept is what has failed. */
#pragma once

#include "scenario/names.h"
#include "shrink/aim.h"
#include "shrink/shrink.h"
#include "shrink/symptom.h"

/* A scenario that fails in the same way. It owns all that it points to. */
struct candidate {
    struct scenario *scenario;
    char *yaml, *failure;
    uint32_t pinned_step;
};

struct search {
    struct shrink_options options;
    struct shrink_outcome outcome; /* its ending is SHRINK_FINISHED while the search may go on */
    struct symptom symptom;        /* of the original */
    struct candidate best;
    struct documents scratch; /* for building a candidate; each attempt empties it */

    bool needs_faults; /* the original does not fail so without its faults, and no candidate may */
    bool bound_moves;  /* the expectation is on a count, and stays `margin` from what a run without faults counts */
    long double margin;

    /* Work is frames, the runner's slices and steps loaded, and so is the same on every machine. */
    uint64_t run_limit, work_left;
    struct names tried; /* hashes of candidates */
    struct pool hashes;
};

/* False, with the outcome's ending set, if there is no failure to shrink. */
bool search_start(struct search *search, const struct scenario *original, const struct shrink_options *options);
void search_release(struct search *search);

static inline bool search_goes_on(const struct search *search)
{
    return search->outcome.ending == SHRINK_FINISHED;
}

/* Proposes the best's tree with changes. In its `steps` and `faults`, those that go are NULL, so that the rest can be
 * renumbered. Returns whether it is the best now. Either way, no node of the old best or of `scratch` may be used
 * again.
 */
bool search_attempt(struct search *search, const struct node *root);

/* Proposes the best with faults aimed, by each aiming up to `last`. */
bool search_aim(struct search *search, bool (*takes)(const struct scenario_fault *fault), enum aiming last);

/* Goes back to an earlier best, whose texts it takes. Its `scenario` is not used. */
void search_restore(struct search *search, struct candidate earlier);

/* Whether the best also fails so with the present options. */
bool search_confirm(struct search *search);
