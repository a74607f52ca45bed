/* Turns the losses that were inferred into aimed faults, by running the scenario once with a gate in front of each NIC.
 * The gates follow the model's passes and take what the capture lost in each, and so learn which copy of which PSN that
 * is at the model's speed. The run is the one that the finished scenario gives, so it also shows what is not
 * reproduced. */
#pragma once

#include "import/stage.h"

/* Release the texts with free(). */
struct rehearsal {
    char *faults;      /* items of the list */
    char *differences; /* comment lines; NULL if there is none */
    uint32_t mismatches;
    uint64_t distance; /* between the numbers of request packets */
};

/* `text` is the scenario without those faults. It corrects each flow's `rnr_period`. False after filling in the error.
 */
bool rehearse(struct recording *recording, const char *text, struct rehearsal *rehearsal, struct run_error *error);
