/* The steps that the script carries out itself, with the verbs that block. Each returns 0 or a negative errno.
 *
 *   control.c   takes one step, and keeps watch while it blocks    objects.c   creates, queries and destroys
 *   qp_steps.c  modifies named QPs and connections' ends           work.c      posts on named queues, arms and polls
 *   events.c    collects and awaits events */
#pragma once

#include "driver/wait.h"
#include "run/runner.h"

/* What there is of one of the scenario's named objects. */
struct object {
    const struct scenario_object *named;
    struct app *app;
    union {
        void *handle; /* NULL unless it is alive */
        struct rnicsim_qp *qp;
        struct rnicsim_cq *cq;
        struct rnicsim_srq *srq;
        struct rnicsim_mr *mr;
        struct rnicsim_mw *mw;
    };
    uint32_t id; /* a QP's number, or what the device calls a CQ or an SRQ */
    /* Regions and windows */
    struct rnicsim_buffer buffer;
    uint64_t address; /* by which requests name the first byte */
    /* QPs */
    enum rnicsim_qp_state state; /* as last set */
    const struct object *peer;
    uint8_t rnr_retry;
    struct clue error, rnr_naks;
    struct culprit culprit;
};

/* An event that no step has taken yet. */
struct pending_event {
    struct raised_event event;
    const void *subject; /* an object, the side of a connection, or NULL */
    bool taken;
};

struct control {
    struct runner *runner;
    struct object *objects;
    struct block watchdog;
    picos_t limit, next_look;
    struct listener listener;
    struct waiter waiter;
    const struct object *starved; /* a QP that will draw RNR NAKs for ever */
    /* Of the step that is being taken */
    const struct scenario_step *step; /* NULL between steps */
    const struct scenario_control *asked;
    uint32_t index, command_count, created_id;
    struct app *app;
    struct step_result *result;
    struct control_result *answer;
};

/* NULL if the step names none in that role. */
static inline struct object *step_object(const struct control *control, enum object_role role)
{
    uint32_t index = control->asked->objects[role];

    return index == NO_OBJECT ? NULL : &control->objects[index];
}

static inline struct side *step_side(const struct control *control)
{
    return side_of_step(control->runner, control->step);
}

/* ---- control.c ---- */

struct control *control_create(struct runner *runner);
void control_destroy(struct control *control); /* accepts NULL */

/* Runs the scheduler until the step is done. It halts the scheduler, and sets the result's ending, once the time is
 * `limit` or the caller wants no more. */
void control_take_step(struct control *control, uint32_t index, picos_t limit);

/* Fails the run in the name of the present step. Returns what result_fail() does. */
struct failure *control_fail(struct control *control, enum failure_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* NULL if no named QP that is alive has this number. */
struct object *control_find_qp(const struct control *control, uint32_t host, uint32_t qpn);

/* For a retry or an error of a QP that belongs to no connection. */
void control_note_qp_event(struct control *control, const struct event *event);

/* False if no named QP is starved. */
bool control_fail_stall(struct control *control);

/* ---- objects.c ---- */

int step_create(struct control *control);
int step_resize_cq(struct control *control);
int step_modify_srq(struct control *control);
int step_query(struct control *control);
int step_destroy(struct control *control);

/* Accepts one that is not alive. */
int object_destroy(struct object *object);
uint32_t object_key(const struct object *object);

/* ---- qp_steps.c ---- */

int step_modify_qp(struct control *control);
int step_connect_qps(struct control *control);
int destroy_end(struct end *end);

/* For the connection manager. The first keeps what the steps from `first_kept` on have yet to post; the second follows
 * a move to INIT, and the third the loss of the QP. */
int end_reset(struct end *end, uint32_t first_kept);
void end_leave_reset(struct end *end);
void end_forget_work(struct end *end);

/* ---- work.c ---- */

int step_post(struct control *control);
int step_arm(struct control *control);
int step_poll(struct control *control);

/* ---- events.c ---- */

/* From now on, the events of the host's device are listed in its result. */
void events_watch(struct app *app);
int step_expect_event(struct control *control);
int step_expect_no_event(struct control *control);
