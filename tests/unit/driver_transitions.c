/* The driver's transition table against the one that Linux 6.1's ib_modify_qp_is_ok() applies. */
#include "driver/transitions.h"
#include "rig.h"

#define STATES (RNICSIM_QPS_ERR + 1)

/* Values of enum ib_qp_attr_mask, for RC, UC and UD. */
static const struct rule {
    bool legal;
    unsigned required[3], optional[3];
} linux_rules[STATES][STATES] = {
    [RNICSIM_QPS_RESET][RNICSIM_QPS_RESET] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_RESET][RNICSIM_QPS_INIT] = {true, {0x38, 0x38, 0x70}, {0, 0, 0}},
    [RNICSIM_QPS_INIT][RNICSIM_QPS_RESET] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_INIT][RNICSIM_QPS_ERR] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_INIT][RNICSIM_QPS_INIT] = {true, {0, 0, 0}, {0x38, 0x38, 0x70}},
    [RNICSIM_QPS_INIT][RNICSIM_QPS_RTR] = {true, {0x129180, 0x101180, 0}, {0x4018, 0x4018, 0x50}},
    [RNICSIM_QPS_RTR][RNICSIM_QPS_RESET] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_RTR][RNICSIM_QPS_ERR] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_RTR][RNICSIM_QPS_RTS] = {true, {0x12e00, 0x10000, 0x10000}, {0x4c00a, 0x4400a, 0x42}},
    [RNICSIM_QPS_RTS][RNICSIM_QPS_RESET] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_RTS][RNICSIM_QPS_ERR] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_RTS][RNICSIM_QPS_RTS] = {true, {0, 0, 0}, {0x4c00a, 0x4400a, 0x42}},
    [RNICSIM_QPS_RTS][RNICSIM_QPS_SQD] = {true, {0, 0, 0}, {0x4, 0x4, 0x4}},
    [RNICSIM_QPS_SQD][RNICSIM_QPS_RESET] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_SQD][RNICSIM_QPS_ERR] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_SQD][RNICSIM_QPS_RTS] = {true, {0, 0, 0}, {0x4c00a, 0x4400a, 0x42}},
    [RNICSIM_QPS_SQD][RNICSIM_QPS_SQD] = {true, {0, 0, 0}, {0x6eeb8, 0x44098, 0x50}},
    [RNICSIM_QPS_SQE][RNICSIM_QPS_RESET] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_SQE][RNICSIM_QPS_ERR] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_SQE][RNICSIM_QPS_RTS] = {true, {0, 0, 0}, {0, 0xa, 0x42}},
    [RNICSIM_QPS_ERR][RNICSIM_QPS_RESET] = {true, {0, 0, 0}, {0, 0, 0}},
    [RNICSIM_QPS_ERR][RNICSIM_QPS_ERR] = {true, {0, 0, 0}, {0, 0, 0}},
};

static void check_transition(enum rnicsim_qp_type type, enum rnicsim_qp_state from, enum rnicsim_qp_state to)
{
    const struct rule *rule = &linux_rules[from][to];
    const unsigned required = rule->required[type - RNICSIM_QPT_RC], optional = rule->optional[type - RNICSIM_QPT_RC];
    const unsigned least = required | RNICSIM_QP_STATE;
    struct rnicsim_qp_attr attr = rig_defaults().attr;

    attr.cur_qp_state = from;
    attr.qp_state = to;
    attr.alt_port_num = 1;
    CHECK_EQ(transition_allows(type, from, &attr, least), rule->legal);
    CHECK_EQ(transition_allows(type, from, &attr, least | optional), rule->legal);
    for (unsigned bit = 1; bit < 32; bit++)
        CHECK_MSG(transition_allows(type, from, &attr, least ^ 1U << bit) == (rule->legal && optional & 1U << bit),
                  "type %d, from %d to %d, attribute bit %u", type, from, to, bit);
}

TEST(driver_transitions, every_transition_requires_and_allows_what_linux_does)
{
    for (enum rnicsim_qp_type type = RNICSIM_QPT_RC; type <= RNICSIM_QPT_UD; type++)
        for (unsigned pair = 0; pair < STATES * STATES; pair++)
            check_transition(type, pair / STATES, pair % STATES);
}
