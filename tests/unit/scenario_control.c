/* Loading the control path's steps and faults. */
#include "scenario_load.h"

#define CQ_AND_QP "{create_cq: {name: c}}, {create_qp: {name: A, cq: c}}, "

static void check_refused(const char *text, const char *message, const char *note)
{
    const char *errors = error_of(text, NULL);

    CHECK_CONTAINS(errors, message);
    CHECK_CONTAINS(errors, note);
}

TEST(scenario_control, a_name_is_refused_where_it_is_used_after_its_destroy)
{
    CHECK_STR(error_of("steps:\n- create_cq: {name: c}\n- destroy: {cq: c}\n- arm: {cq: c}\n", NULL),
              "s.yaml:4:13: error: steps[2].arm.cq: \"c\" was destroyed by steps[1]\n"
              "    4 | - arm: {cq: c}\n"
              "      |             ^\n"
              "note: create it again, or move this step\n");
}

TEST(scenario_control, bad_steps)
{
    static const char *const cases[][3] = {
        {"{create_srq: {name: pool}}, {query: {srq: pol}}", "no object is named \"pol\"", "did you mean pool?"},
        {"{query: {mw: w}}", "no object is named", "an earlier step must create it"},
        {"{query: {qp: q}}", "no object is named", "write conn: q"},
        {"{poll: {cq: A}}", "\"A\" is a QP, not a CQ", "steps[1] creates it"},
        {"{write: {qp: A, size: 1, remote: c}}", "is a CQ, not a window or a region", ""},
        {"{create_mw: {name: c}}", "another object is named", "the first is at s.yaml:2"},
        {"{create_cq: {name: d, result: EBUSY}}, {arm: {cq: d}}", "steps[2] is expected to fail", "create it again"},
        {"{create_cq: {name: d, at: b}}, {create_qp: {name: B, cq: c, recv_cq: d}}", "is at b, not at a", ""},
        {"{query: {qp: A, at: b}}", "is at a, not at b", ""},
        {"{destroy: {qp: A, cq: c}}", "already has the key qp", "keep one"},
        {"{arm: {}}", "names no object", "add cq"},
        {"{create_cq: {}}", "the key name is missing", ""},
        {"{create_cq: {name: d, moderation: 1.5us}}", "not a whole number of us", ""},
        {"{create_cq: {name: d, result: EBUSSY}}", "not one of the choices", "did you mean EBUSY?"},
        {"{create_mr: {name: m, size: 1, access: [remote_wirte]}}", "access[0]", "did you mean remote_write?"},
        {"{create_mr: {name: m, size: 1, fast: true, access: []}}", "no access until", "fast_register"},
        {"{create_mr: {name: m, size: 1}}, {fast_register: {qp: A, mr: m}}", "not a fast region", "fast: true"},
        {"{invalidate: {qp: A}}", "must name one key", "mr or mw"},
        {"{modify_qp: {qp: A, state: RTR}}", "has no peer yet", "add peer"},
        {"{modify_qp: {conn: q, peer: A}}", "its other end", ""},
        {"{send: {qp: A, size: 1, status: SUCCESS}}", "only a poll sees", "poll step"},
        {"{send: {qp: A, size: 1, depth: 2}}", "at once", ""},
        {"{send: {size: 1, wr_id: 2}}", "on a connection does not take", "add qp"},
        {"{poll: {cq: c, order: [1, 2], count: 3}}", "lists 2 wr_ids, but count is 3", ""},
        {"{poll: {cq: c, order: 1}}", "expected a list of wr_ids", ""},
        {"{expect_event: {type: CQ_ERR, qp: A}}", "CQ_ERR is not an event of a qp", ""},
        {"{expect_event: {type: SQ_DRAIN}}", "not one of the choices", "did you mean SQ_DRAINED?"},
        {"{destroy: {conn: q, at: b}}, {recv: {size: 1}}", "the end of \"q\" at b was destroyed by steps[2]", ""},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        check_refused(test_format(ONE_CONNECTION "steps: [" CQ_AND_QP "%s]", cases[i][0]), cases[i][1], cases[i][2]);
}

TEST(scenario_control, bad_faults_and_settings)
{
    static const char *const cases[][3] = {
        {"faults: [lose: {at: a}]", "does not say what it hits", "command: any"},
        {"faults: [lose: {command: any, dma: any}]", "already has the key command", "one fault for each"},
        {"faults: [fail: {command: CREATE_QC}]", "not one of the choices", "did you mean CREATE_CQ?"},
        {"faults: [busy: {dma: any}]", "busy does not take this key", "lose, delay or fail"},
        {"faults: [delay: {event: any}]", "the key by is missing", ""},
        {"faults: [lose: {psn: 1}]", "lose does not take this key", "drop"},
        {"faults: [lose: {dma: cqe, nth: 0}]", "out of range", ""},
        {"short_of_wrap: {sq: 1}", "unknown key", ""},
        {"short_of_wrap: 65536", "out of range", ""},
        {"allow_mistakes: [repeated_togle]", "not one of the choices", "did you mean repeated_toggle?"},
        {"connections: [{from: a, to: b, srq: true, receives: manual}]", "kept full", "create_srq"},
        {"connections: [{from: a, to: b, srq: true, count: 32768}]", "cannot hold", "32767"},
        {"{connections: [{from: a, to: b, srq: true}], steps: [recv: {size: 1}]}", "kept full", "create_srq"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        check_refused(cases[i][0], cases[i][1], cases[i][2]);
}

TEST(scenario_control, names_follow_the_expected_results)
{
    struct scenario *s = load_good("steps: [" CQ_AND_QP "{destroy: {cq: c, result: EBUSY}}, {arm: {cq: c}},"
                                   "{destroy: {qp: A}}, {create_mw: {name: A, at: b}}, {query: {mw: A}}]",
                                   NULL);

    REQUIRE(s);
    CHECK_EQ(s->object_count, 3);
    CHECK_EQ(s->steps[3].control->objects[ROLE_SUBJECT], 0);
    CHECK_EQ(s->steps[6].control->objects[ROLE_SUBJECT], 2);
    CHECK_EQ(s->steps[6].host, 1);
    scenario_destroy(s);
}

TEST(scenario_control, counters_start_together_or_apart)
{
    struct scenario *all = load_good("short_of_wrap: 3", NULL), *one = load_good("{}", SETS("short_of_wrap.cq=5"));

    REQUIRE(all && one);
    for (unsigned counter = 0; counter < WRAP_COUNTER_COUNT; counter++) {
        CHECK_EQ(all->short_of_wrap[counter], 3);
        CHECK_EQ(one->short_of_wrap[counter], counter == WRAP_CQ ? 5 : 0);
    }
    scenario_destroy(all);
    scenario_destroy(one);
}

TEST(scenario_control, rings_are_checked_with_the_control_path_or_on_request)
{
    static const struct {
        const char *text;
        bool checked;
    } cases[] = {
        {ONE_CONNECTION "steps: [send: {size: 1}]", false},
        {"check_rings: true", true},
        {"faults: [lose: {interrupt: any}]", true},
        {"steps: [create_cq: {name: c}]", true},
        {"{steps: [create_cq: {name: c}], check_rings: false}", false},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct scenario *s = load_good(cases[i].text, NULL);

        CHECK_MSG(s && s->check_rings == cases[i].checked, "%s", cases[i].text);
        scenario_destroy(s);
    }
}
