/* The state machines, as tables: one for an id, and one for the exchange of LAP and APR while it is established. */
#pragma once

#include "cm/cm.h"

enum cm_input {
    /* The consumer's calls */
    CALL_LISTEN,
    CALL_CONNECT,
    CALL_ACCEPT,
    CALL_CONFIRM,
    CALL_ASK_FOR_TIME,
    CALL_REJECT,
    CALL_ESTABLISHED,
    CALL_DISCONNECT,
    CALL_CONFIRM_DISCONNECT,
    CALL_PROPOSE_PATH,
    CALL_ANSWER_PATH,
    CALL_LOOK_UP,
    CALL_ANSWER_LOOKUP,
    /* Messages */
    GOT_REQ,
    GOT_REP,
    GOT_RTU,
    GOT_MRA_FOR_REQ,
    GOT_MRA_FOR_REP,
    GOT_MRA_FOR_LAP,
    GOT_REJ,
    GOT_STALE_REJ,
    GOT_DREQ,
    GOT_DREP,
    GOT_LAP,
    GOT_APR,
    GOT_SIDR_REQ,
    GOT_SIDR_REP,
    /* The last wait for an answer, or timewait, is over */
    TIME_IS_UP,
    CM_INPUT_COUNT
};

enum cm_lap_state {
    LAP_NEVER,
    LAP_IDLE,
    LAP_SENT,
    LAP_MRA_RCVD,
    LAP_RCVD,
    LAP_MRA_SENT,
    LAP_STATE_COUNT
};

enum cm_verdict {
    RULE_UNEXPECTED,
    RULE_MOVE,
    RULE_MOVE_AND_TELL,
    RULE_DUPLICATE,
};

struct cm_rule {
    uint8_t verdict; /* enum cm_verdict */
    uint8_t next;    /* enum cm_state, or enum cm_lap_state */
    uint8_t event;   /* enum cm_event_kind: what the consumer is told */
    uint8_t repeat;  /* enum cm_kind: the answer that a duplicate gets again, if any */
    bool of_lap;
};

/* In ESTABLISHED the LAP table is asked first. */
struct cm_rule cm_rule_for(enum cm_state state, enum cm_lap_state lap, enum cm_input input);

static inline bool cm_rule_moves(struct cm_rule rule)
{
    return rule.verdict == RULE_MOVE || rule.verdict == RULE_MOVE_AND_TELL;
}
