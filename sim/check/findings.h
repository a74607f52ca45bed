/* Collects the rules that drivers break, as the public library shows them. */
#pragma once

#include <rnicsim.h>

#include "check/leaks.h"

#define RULE_MEMORY_LEFT "memory_left"

struct finding_reader {
    rnicsim_finding_handler *read; /* or NULL */
    void *context;
};

/* A zeroed one has no findings, and never gets any. */
struct findings {
    struct listener listener;
    const struct leaks *leaks;
    struct fifo kept; /* of pointers to the first RNICSIM_FINDINGS_KEPT */
    uint64_t count;
    struct finding_reader witness; /* the library's own */
    struct finding_reader handler; /* the user's */
    bool in_handler;
};

/* The observer and the leaks are borrowed. Release the findings after the observer's last event. */
void findings_start(struct findings *findings, struct observer *observer, const struct leaks *leaks);
void findings_release(struct findings *findings);

const struct rnicsim_finding *findings_at(const struct findings *findings, uint64_t index);

/* Borrows the leak's text. */
struct rnicsim_finding finding_of_leak(const struct leak *leak, picos_t time);
