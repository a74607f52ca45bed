/* Keeps faults with a `relative_psn` on their packets when steps go or change. A PSN is traced to a step, a request and
 * a packet by arithmetic, which a reset or a local error can put out; the candidate then merely does not fail. */
#pragma once

#include "shrink/tree.h"

enum following {
    FOLLOW_PACKETS,   /* a fault moves with its packet, and goes with its step */
    FOLLOW_ADOPT,     /* the fault of a step that goes moves to a neighbour */
    FOLLOW_FIRST_PSN, /* as the first, and each connection starts later, so that its last packet keeps its PSN */
    FOLLOW_NOTHING,
    FOLLOWING_COUNT
};

/* How many PSNs each of the step's requests takes; 0 if it posts none on a connection. */
uint64_t psns_per_request(const struct scenario *scenario, const struct scenario_step *step);

/* `after` is `before` with steps changed, and its faults still count PSNs as before. `new_step` gives each old step's
 * place, or NO_STEP. Returns the tree of `after`, changed if need be. */
const struct node *follow_steps(struct documents *documents, const struct scenario *before,
                                const struct scenario *after, const uint32_t *new_step, enum following following);

/* As a scenario writes it: without its service, which is then that of the connection. */
const struct node *opcode_node(struct documents *documents, uint8_t opcode);
