/* The verbs rules for modifying a QP, apart from any device: the transition table and the attributes' ranges. */
#pragma once

#include <stdbool.h>

#include <rnicsim/verbs.h>

/* The attributes that a legal transition cannot do without, apart from RNICSIM_QP_STATE. */
unsigned transition_requires(enum rnicsim_qp_type type, enum rnicsim_qp_state from, enum rnicsim_qp_state to);

/* Whether a QP in state `from` may be modified so. */
bool transition_allows(enum rnicsim_qp_type type, enum rnicsim_qp_state from, const struct rnicsim_qp_attr *attr,
                       unsigned mask);

bool port_exists(uint8_t port);
bool address_is_valid(const struct rnicsim_ah_attr *address);

/* Copies the attributes that `mask` names. */
void qp_attr_merge(struct rnicsim_qp_attr *to, const struct rnicsim_qp_attr *from, unsigned mask);
