/* The control path in a scenario: named objects, what steps ask of them, and faults on the host's side. */
#pragma once

#include "base/host_faults.h"
#include "rnicsim/verbs.h"

#define NO_OBJECT UINT32_MAX

/* Beside the values of enum rnicsim_event_type. */
#define SCENARIO_EVENT_COMPLETION 31
#define SCENARIO_EVENT_COUNT      32
#define SCENARIO_ANY_EVENT        (-1)

enum scenario_object_kind {
    SCENARIO_QP,
    SCENARIO_MW,
    SCENARIO_MR,
    SCENARIO_SRQ,
    SCENARIO_CQ, /* last: each kind may use only those after it */
    SCENARIO_OBJECT_KINDS
};

/* One for each create step. A name may be given again once its object has been destroyed. */
struct scenario_object {
    const char *name;
    enum scenario_object_kind kind;
    uint32_t host;
    uint32_t step; /* that creates it */
};

/* The objects that a step names. */
enum object_role {
    ROLE_SUBJECT, /* what it creates, changes, polls or posts on */
    ROLE_SEND_CQ,
    ROLE_RECV_CQ,
    ROLE_SRQ,
    ROLE_PEER,
    ROLE_MR,
    ROLE_MW,
    ROLE_REMOTE,
    ROLE_COUNT
};

/* The rest of a step that the script carries out itself. A key that the step does not take is 0. */
struct scenario_control {
    uint32_t objects[ROLE_COUNT]; /* or NO_OBJECT */
    bool on_connection;           /* the subject is one end of the step's `conn`, in all its copies */
    bool exact, fast, control_block, push;
    uint8_t result; /* see scenario_result_name() */
    uint32_t entries, recv_entries, limit, vector;
    uint64_t moderation, within; /* times */
    uint64_t length;             /* of a region or a window */
    uint32_t access;
    int event;
    uint64_t wr_id;
    const uint64_t *order; /* the `count` wr_ids that a poll expects, or NULL */
    /* Has a value for every attribute but the addresses and the peer's number. `mask` says which were written. */
    struct rnicsim_qp_attr attr;
    unsigned mask;
};

/* "SUCCESS" for 0, or an errno's name. */
const char *scenario_result_name(uint8_t result);

/* Each is NULL for a value that names nothing. */
const char *scenario_event_name(int event);
const char *scenario_qp_state_name(enum rnicsim_qp_state state);
const char *scenario_mig_state_name(enum rnicsim_mig_state state);
const char *scenario_access_name(unsigned bit);
const char *fault_point_name(enum fault_point point);

/* The name by which a fault is narrowed to this kind; NULL past the last, and for vectors, which are numbers. */
const char *fault_kind_name(enum fault_point point, int kind);

/* As its key: "cq". */
const char *scenario_object_kind_name(enum scenario_object_kind kind);
