/* Writes the parts of a scenario as YAML. Nothing from a capture goes in but numbers. */
#pragma once

#include "import/infer.h"

/* How operations are folded into steps. The wire shows only a lower bound of the depth at which they were posted. */
struct folding {
    bool deep;       /* where requests overlap at all, the depth is at least the default */
    bool keep_waits; /* a burst ends wherever nothing was outstanding */
};

/* `hosts`, `link`, `payload` and `connections`. With a `scripted` host, connections are direct, and those that it has
 * no part in are left out. */
void write_network(const struct recording *recording, uint32_t scripted, FILE *out);

/* The faults that do not depend on timing: those on UC and on the CM's messages. Returns how many. */
uint32_t write_fixed_faults(const struct recording *recording, FILE *out);

/* The items of `steps`. It sets each flow's `written_psns`, and comments on what it leaves out. */
void write_steps(struct recording *recording, struct folding folding, FILE *out);

/* Opens a step or a fault up to its `from` or `at`, and leaves the brace open. */
void write_item(const struct recording *recording, const char *kind, const struct connection *connection,
                const char *place, unsigned end, FILE *out);

/* A whole step but for its closing brace and newline. */
void write_operation(const struct recording *recording, const struct flow *flow, const struct operation *operation,
                     FILE *out);

/* For a flow with manual receives: those from this late one, or with NO_INDEX from the start, up to the next
 * late one. */
void write_receives(const struct recording *recording, const struct flow *flow, uint32_t first, FILE *out);

#define BAD_KEY "0xbad"

static inline bool is_played(const struct connection *connection, uint32_t host)
{
    return (connection->hosts[0] == host || connection->hosts[1] == host) &&
           (connection->flows[0].requests || connection->flows[1].requests);
}

/* False if the connection manager was refused or got no answer. */
static inline bool is_connected(const struct connection *connection)
{
    const struct handshake *handshake = &connection->handshake;

    return !handshake->unanswered && !(handshake->first[CM_REJ] && !handshake->first[CM_REP]);
}
