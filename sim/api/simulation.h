/* What stands behind the public handles. A simulation owns all that it points to. */
#pragma once

#include <rnicsim.h>

#include "base/util.h"
#include "check/findings.h"
#include "world/world.h"

/* How the user's loop of empty polls has gone so far. */
struct spin {
    struct listener listener;
    picos_t since; /* when it began; TIME_NEVER after anything that could end it */
    bool running;
};

/* Whoever runs the user's code as a case, and takes control back when it hangs. */
struct supervisor {
    /* The user's code is about to run on. */
    void (*resumes)(struct supervisor *supervisor);
    /* A call has failed because it could never end, or because time is up. Need not return. */
    void (*stuck)(struct supervisor *supervisor, int error);
};

struct added_fault {
    struct host *host; /* NULL for one on the wire */
    uint32_t index;
};

struct rnicsim {
    struct world *world;
    struct program program;
    struct spin spin;
    struct supervisor *supervisor; /* borrowed; or NULL */
    struct counters *counters;
    struct digest *digest;
    struct capture *capture;
    struct leaks *leaks;
    struct ring_checker *ring_checker;
    struct findings findings;
    struct rnicsim_raw **raws; /* by host; NULL until first opened */
    struct fifo used_hosts;    /* of uint32_t: those that have ever been opened */
    struct fifo faults;        /* of struct added_fault */
    void *nouns;               /* a search tree of what allocations are called */
    const char *faulted_noun;  /* of the last raw allocation that a fault hit */
    bool in_interrupt;
};

/* Always returns `code`. `error` may be NULL. */
int api_fail(struct rnicsim_error *error, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* 0 if the host exists and no handler is running. */
int api_check_host(const struct rnicsim *sim, uint32_t host);

bool api_host_is_open(const struct rnicsim *sim, uint32_t host);

/* 0 if the host can be opened, which it then is about to be. */
int api_claim_host(struct rnicsim *sim, uint32_t host);

static inline bool api_in_handler(const struct rnicsim *sim)
{
    return sim->in_interrupt || sim->findings.in_handler;
}

static inline bool api_unused(const uint64_t reserved[8])
{
    for (unsigned i = 0; i < 8; i++) {
        if (reserved[i])
            return false;
    }
    return true;
}
