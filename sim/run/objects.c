/* The life of the named objects. */
#include "run/control.h"

uint32_t object_key(const struct object *object)
{
    return object->named->kind == SCENARIO_MW ? rnicsim_mw_rkey(object->mw) : rnicsim_mr_rkey(object->mr);
}

/* Reports what the driver knows without asking the device, after a verb that succeeded. */
static int describe(struct control *control, int error)
{
    const struct object *object = step_object(control, ROLE_SUBJECT);
    struct control_result *answer = control->answer;
    struct rnicsim_srq_attr srq;

    if (error)
        return error;
    answer->described = true;
    answer->id = object->id;
    if (object->named->kind == SCENARIO_CQ) {
        answer->capacity = rnicsim_cq_capacity(object->cq);
    } else if (object->named->kind == SCENARIO_SRQ) {
        rnicsim_query_srq(object->srq, &srq);
        answer->capacity = srq.max_wr;
        answer->limit = srq.srq_limit;
    } else if (object->named->kind != SCENARIO_QP) {
        answer->key = object_key(object);
    }
    return 0;
}

static int create_cq(const struct control *control, struct object *object)
{
    const struct scenario_control *asked = control->asked;
    struct rnicsim_cq_init_attr attr = {.cqe = asked->entries,
                                        .cq_context = object,
                                        .comp_vector = asked->vector,
                                        .cq_period = (uint16_t)(asked->moderation / PICOS_PER_US),
                                        .create_flags = asked->exact ? RNICSIM_CQ_CREATE_EXACT_SIZE : 0};

    return rnicsim_create_cq(object->app->device, &attr, &object->cq);
}

static int create_srq(const struct control *control, struct object *object)
{
    struct rnicsim_srq_init_attr attr = {.srq_context = object,
                                         .attr = {.max_wr = control->asked->entries, .max_sge = DRIVER_MAX_SGES}};

    return rnicsim_create_srq(object->app->pd, &attr, &object->srq);
}

static int create_mr(const struct control *control, struct object *object)
{
    const struct scenario_control *asked = control->asked;
    struct app *app = object->app;
    int error = rnicsim_alloc_buffer(app->device, asked->length, &object->buffer);

    if (error)
        return error;
    object->address = asked->access & RNICSIM_ACCESS_ZERO_BASED ? 0 : object->buffer.addr;
    error = asked->fast ? rnicsim_alloc_mr(app->pd, (uint32_t)DIV_ROUND_UP(asked->length, HOST_PAGE_SIZE), &object->mr)
                        : rnicsim_reg_mr(app->pd, object->buffer.addr, asked->length, asked->access, &object->mr);
    if (error)
        (void)rnicsim_free_buffer(app->device, &object->buffer);
    return error;
}

static int create_mw(const struct control *control, struct object *object)
{
    (void)control;
    return rnicsim_alloc_mw(object->app->pd, &object->mw);
}

static int create_qp(const struct control *control, struct object *object)
{
    const struct scenario_control *asked = control->asked;
    const struct object *srq = step_object(control, ROLE_SRQ);
    struct rnicsim_qp_init_attr attr = {
        .qp_context = object,
        .send_cq = step_object(control, ROLE_SEND_CQ)->cq,
        .recv_cq = step_object(control, ROLE_RECV_CQ)->cq,
        .srq = srq ? srq->srq : NULL,
        .cap = {asked->entries, asked->recv_entries, DRIVER_MAX_SGES, DRIVER_MAX_SGES, DRIVER_MAX_INLINE},
        .qp_type = RNICSIM_QPT_RC,
        .create_flags = qp_create_flags(asked->control_block, asked->push) | RNICSIM_QP_CREATE_PRIVILEGED,
    };

    return rnicsim_create_qp(object->app->pd, &attr, &object->qp);
}

int step_create(struct control *control)
{
    static int (*const creators[])(const struct control *, struct object *) = {
        [SCENARIO_QP] = create_qp,   [SCENARIO_MW] = create_mw, [SCENARIO_MR] = create_mr,
        [SCENARIO_SRQ] = create_srq, [SCENARIO_CQ] = create_cq,
    };
    struct object *object = step_object(control, ROLE_SUBJECT);
    int error = creators[object->named->kind](control, object);

    if (!error)
        object->id = object->named->kind == SCENARIO_QP ? rnicsim_qp_num(object->qp) : control->created_id;
    return describe(control, error);
}

int step_resize_cq(struct control *control)
{
    return describe(control, rnicsim_resize_cq(step_object(control, ROLE_SUBJECT)->cq, control->asked->entries));
}

int step_modify_srq(struct control *control)
{
    struct rnicsim_srq_attr attr = {.srq_limit = control->asked->limit};

    return describe(control, rnicsim_modify_srq(step_object(control, ROLE_SUBJECT)->srq, &attr, RNICSIM_SRQ_LIMIT));
}

/* The answer is that of the last copy. */
static int query_ends(struct control *control)
{
    const struct side *side = step_side(control);
    int error = 0;

    for (const struct end *end = side->ends; !error && end < side->ends + side->connection->count; end++) {
        if (!end->qp)
            continue;
        error = rnicsim_query_qp(end->qp, &control->answer->attr);
        control->answer->id = end->qpn;
        control->answer->described = !error;
    }
    return error;
}

int step_query(struct control *control)
{
    const struct object *object = step_object(control, ROLE_SUBJECT);

    if (!object)
        return query_ends(control);
    return describe(control,
                    object->named->kind == SCENARIO_QP ? rnicsim_query_qp(object->qp, &control->answer->attr) : 0);
}

static int destroy_mr(struct object *object)
{
    int error = rnicsim_dereg_mr(object->mr);

    return error ? error : rnicsim_free_buffer(object->app->device, &object->buffer);
}

static int destroy_handle(struct object *object)
{
    switch (object->named->kind) {
    case SCENARIO_QP:
        return rnicsim_destroy_qp(object->qp);
    case SCENARIO_MW:
        return rnicsim_dealloc_mw(object->mw);
    case SCENARIO_MR:
        return destroy_mr(object);
    case SCENARIO_SRQ:
        return rnicsim_destroy_srq(object->srq);
    default:
        return rnicsim_destroy_cq(object->cq);
    }
}

int object_destroy(struct object *object)
{
    int error = object->handle ? destroy_handle(object) : 0;

    if (!error)
        object->handle = NULL;
    return error;
}

int step_destroy(struct control *control)
{
    if (!control->asked->on_connection)
        return object_destroy(step_object(control, ROLE_SUBJECT));

    const struct side *side = step_side(control);
    int error = 0;

    for (struct end *end = side->ends; !error && end < side->ends + side->connection->count; end++)
        error = destroy_end(end);
    return error;
}
