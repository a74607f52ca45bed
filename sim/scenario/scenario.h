/* A scenario: loaded from YAML, checked, and with every default filled in and every name resolved to an index.
 * Units: sizes are bytes, times picoseconds. docs/keys.md gives the meaning and range of each field.
 * Ownership: a scenario owns all that it points to, and does not change after loading. */
#pragma once

#include "fabric/fabric.h"
#include "host/host.h"
#include "nic/config.h"
#include "scenario/position.h"

#include <stdio.h>

#define SCENARIO_UNSET  (-1)       /* in an int64_t field: the key was not given */
#define SCENARIO_ALL    UINT64_MAX /* the word `all` */
#define SCENARIO_FORMAT 1

struct profile {
    const char *name;      /* as the scenario spelled it: a shipped name or a path */
    struct nic_config nic; /* `payload` is left for the runner to set */
    struct host_config host;
    struct link_config link; /* only a default: use the scenario's */
};

/* Names are case-sensitive UTF-8 without control characters. They may hold spaces, quotes and dots. */
struct scenario_host {
    const char *name;
    const struct profile *profile;
};

enum scenario_payload {
    SCENARIO_PAYLOAD_VERIFY,
    SCENARIO_PAYLOAD_MOVE,
    SCENARIO_PAYLOAD_NONE,
};

enum scenario_transport {
    SCENARIO_TRANSPORT_RC,
};

enum scenario_setup {
    SCENARIO_SETUP_DIRECT,
};

enum scenario_receives {
    SCENARIO_RECEIVES_AUTO,
    SCENARIO_RECEIVES_MANUAL,
};

/* `count` like connections under one name. A step or fault that names it applies to each. */
struct scenario_connection {
    struct position position;
    const char *name;
    uint32_t from, to; /* hosts; the same for loopback */
    uint32_t count;
    enum scenario_transport transport;
    enum scenario_setup setup;
    enum scenario_receives receives;
    uint32_t mtu;
    uint32_t psn, reverse_psn; /* the first that `from` sends, and the first that `to` sends */
    uint8_t timeout, retry_cnt, rnr_retry, min_rnr_timer;
    uint8_t read_depth;
};

enum scenario_fault_kind {
    SCENARIO_FAULT_DROP,
    SCENARIO_FAULT_CORRUPT,
    SCENARIO_FAULT_LOSS,
};

struct scenario_fault {
    struct position position;
    enum scenario_fault_kind kind;
    int64_t conn, from, psn, opcode; /* SCENARIO_UNSET matches any; `from` is the host that sends the frame */
    uint64_t times;                  /* or SCENARIO_ALL, which is the default of a loss */
    double rate;                     /* the chance that a matching frame is hit: 1 except for a loss */
};

enum scenario_op {
    SCENARIO_OP_WRITE,
    SCENARIO_OP_SEND,
    SCENARIO_OP_READ,
    SCENARIO_OP_FETCH_ADD,
    SCENARIO_OP_CMP_SWAP,
    SCENARIO_OP_RECV,
    SCENARIO_OP_WAIT,
};

/* A field that the step has no key for is 0, except: `imm` and `rkey` are SCENARIO_UNSET; an atomic has `size` 8 and
 * `sges` 1; a recv has `signal_every` 1 and `depth` min(count, 16384). A wait uses only `wait`. */
struct scenario_step {
    struct position position;
    enum scenario_op op;
    uint32_t conn;
    uint32_t host;  /* that posts: the step's `from`, or a recv's `at` */
    bool at_to_end; /* it posts on the QP at the connection's `to` end */
    bool is_inline, fence, solicited;
    uint32_t size;
    uint32_t sges;         /* 1 to 4; it may exceed `size` */
    uint32_t offset;       /* of the buffers from a page boundary: 0 to 4095 */
    uint32_t depth;        /* 1 to 16384 */
    uint32_t signal_every; /* 1 to `depth` */
    uint32_t statuses;     /* those allowed: bit n stands for the rnicsim_wc_status of value n */
    uint64_t count;        /* on each of the connection's copies */
    int64_t imm, rkey;     /* 32 bits, or SCENARIO_UNSET */
    uint64_t add, compare, swap;
    uint64_t wait; /* a time, or SCENARIO_ALL */
};

struct scenario_expectation {
    struct position position;       /* of the path */
    struct position value_position; /* of what is expected */
    const char *path;               /* dotted, with `steps[0]` rewritten as `steps.0` */
    const char *text;               /* a single value as written, to compare with a string; NULL for {min, max} */
    bool numeric;                   /* `min` and `max` hold; false if `text` is no number */
    /* Inclusive, equal for a single value, infinite where left out. Already in the unit that the path implies (_ps,
     * _ns, gbps, bytes): `5us` on a latency_ns is 5000. Exact for 64-bit integers; otherwise a double's value. */
    long double min, max;
};

struct scenario {
    const char *name; /* the path as given, or "<stdin>" */
    uint64_t seed;
    enum scenario_payload payload;
    struct link_config link;
    struct scenario_host *hosts;
    struct scenario_connection *connections;
    struct scenario_fault *faults;
    struct scenario_step *steps;
    struct scenario_expectation *expectations;
    uint32_t host_count, connection_count, fault_count, step_count, expectation_count;
    struct sources *sources; /* the texts that positions refer to, and the memory of all of the above */
};

struct scenario_input {
    const char *path;           /* "-" is standard input; NULL is an empty scenario */
    const char *profile_folder; /* holds the shipped NAME.yaml files; roce-100g works without it */
    const char *const *sets;    /* each "KEY=VALUE", applied in order; pass --seed N as "seed=N" or override after */
    size_t set_count;
};

/* NULL on bad input, after writing one error to `errors`. */
struct scenario *scenario_load(const struct scenario_input *input, FILE *errors);
void scenario_destroy(struct scenario *scenario); /* accepts NULL */

/* Writes "FILE:LINE:COLUMN: error: MESSAGE", the source line with a marker, and "note: NOTE" unless that is NULL.
 * By custom the message starts with the key's path: "steps[2].write: ...". Control characters are escaped. */
void scenario_report(const struct scenario *scenario, FILE *out, struct position position, const char *note,
                     const char *format, ...) __attribute__((format(printf, 5, 6)));

/* The file that a position lies in, or "--set" (its line and column then mean little). */
const char *scenario_source_name(const struct scenario *scenario, struct position position);

/* The words that scenarios use. */
const char *scenario_op_name(enum scenario_op op);
const char *scenario_fault_name(enum scenario_fault_kind kind);

/* Writes the reference page, docs/keys.md. */
void scenario_print_keys(FILE *out);
