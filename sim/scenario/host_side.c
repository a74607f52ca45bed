/* Reads the faults on the host's side, where the counters start, and which rules may be broken. */
#include "base/util.h"
#include "context/command.h"
#include "scenario/parts.h"
#include "scenario/value.h"

static bool read_point(struct reader *reader, const struct cursor *at, struct host_fault *fault)
{
    static const struct key vector = {.type = KEY_NUMBER, .size = sizeof(int), .max = MAX_NOTIFY_QUEUES};
    const char *names[MAX_NAMED_VALUES];

    if (fault->point == POINT_INTERRUPT && at->node->kind == NODE_SCALAR && !word_equal(at->node->text, "any"))
        return value_read(reader, at, &vector, &fault->kind);
    for (int kind = 0; kind < MAX_NAMED_VALUES; kind++)
        names[kind] = fault_kind_name(fault->point, kind);
    return value_read_named(reader, at, names, &fault->kind);
}

bool read_host_fault(struct reader *reader, const struct cursor *body, struct scenario_fault *fault)
{
    static const enum host_fault_action actions[] = {[SCENARIO_FAULT_LOSE] = HOST_FAULT_LOSE,
                                                     [SCENARIO_FAULT_DELAY] = HOST_FAULT_DELAY,
                                                     [SCENARIO_FAULT_FAIL] = HOST_FAULT_FAIL,
                                                     [SCENARIO_FAULT_BUSY] = HOST_FAULT_BUSY};
    const char *named = NULL;

    for (enum fault_point point = 0; point < POINT_COUNT; point++) {
        struct cursor at = cursor_key(body, fault_point_name(point));

        if (!node_given(at.node))
            continue;
        if (named)
            return reader_fail(reader, &at, "write one fault for each", "this fault already has the key %s", named);
        named = at.key;
        fault->on_host.point = point;
        if (!read_point(reader, &at, &fault->on_host))
            return false;
    }
    fault->on_host.action = actions[fault->kind];
    fault->on_host.times = fault->times;
    fault->on_host.nth = fault->nth;
    fault->on_host.delay = fault->delay;
    reader->has_control_path = true;
    return named || reader_fail(reader, body,
                                fault->kind == SCENARIO_FAULT_BUSY
                                    ? "add command, as in command: any"
                                    : "add command, allocation, dma, interrupt or event, as in command: any",
                                "the fault does not say what it hits");
}

bool read_allowed_mistakes(struct reader *reader, const struct cursor *rules)
{
    const char *names[REASON_COUNT + 1] = {0};
    const struct key rule_key = {.type = KEY_CHOICE, .size = sizeof(uint32_t), .words = names};

    if (!node_given(rules->node))
        return true;
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        names[reason] = reason_name(reason);
    bool listed = rules->node->kind == NODE_LIST;

    for (uint32_t i = 0; i < (listed ? rules->node->count : 1); i++) {
        struct cursor item = listed ? cursor_item(rules, i) : *rules;
        uint32_t rule = 0;

        if (!value_read(reader, &item, &rule_key, &rule))
            return false;
        reader->scenario->allowed_mistakes[rule] = true;
    }
    return true;
}

bool read_wrap(struct reader *reader, const struct cursor *wrap)
{
    uint32_t *distances = reader->scenario->short_of_wrap;

    if (!node_given(wrap->node) || wrap->node->kind == NODE_MAP)
        return section_read(reader, wrap, &wrap_keys, 0, distances);
    for (size_t i = 0; i < wrap_keys.key_count; i++)
        if (!value_read(reader, wrap, &wrap_keys.keys[i], distances))
            return false;
    return true;
}
