/* Listeners: which one gets a request, and how many of its requests may wait. */
#include "base/util.h"
#include "cm/endpoint.h"

static bool takes(const struct cm_listen_params *listener, const uint8_t *private_data)
{
    for (size_t i = 0; i < CM_MATCH_SIZE; i++) {
        if ((listener->match[i] ^ private_data[i]) & listener->mask[i])
            return false;
    }
    return true;
}

static bool overlap(const struct cm_listen_params *a, const struct cm_listen_params *b)
{
    for (size_t i = 0; i < CM_MATCH_SIZE; i++) {
        if ((a->match[i] ^ b->match[i]) & a->mask[i] & b->mask[i])
            return false;
    }
    return true;
}

enum cm_status cm_listen(struct cm_id *id, const struct cm_listen_params *params)
{
    struct cm_rule rule = cm_rule_of(id, CALL_LISTEN);
    struct cm_table *listeners = &id->cm->listeners;

    if (!cm_rule_moves(rule))
        return CM_WRONG_STATE;
    for (struct cm_entry *at = cm_table_find(listeners, 0, params->service_id); at; at = cm_table_find_next(at)) {
        if (overlap(&CONTAINER_OF(at, struct cm_id, by_name)->listening, params))
            return CM_IN_USE;
    }
    id->listening = *params;
    cm_table_add(listeners, &id->by_name, 0, params->service_id);
    cm_apply(id, rule, NULL);
    return CM_OK;
}

struct cm_id *cm_find_listener(const struct cm *cm, uint64_t service_id, const uint8_t *private_data,
                               bool *service_known)
{
    struct cm_entry *first = cm_table_find(&cm->listeners, 0, service_id);

    *service_known = first != NULL;
    for (struct cm_entry *at = first; at; at = cm_table_find_next(at)) {
        struct cm_id *listener = CONTAINER_OF(at, struct cm_id, by_name);

        if (takes(&listener->listening, private_data))
            return listener;
    }
    return NULL;
}

bool cm_backlog_is_full(const struct cm_id *listener)
{
    return listener->waiting >= (listener->listening.backlog ? listener->listening.backlog : CM_DEFAULT_BACKLOG);
}

struct cm_id *cm_spawn_id(struct cm_id *listener)
{
    struct cm_id *id = cm_id_create(listener->cm, listener->context);

    id->backlog_of = listener->local_id;
    listener->waiting++;
    return id;
}

void cm_leave_backlog(struct cm_id *id)
{
    struct cm_id *listener = cm_find_id(id->cm, id->backlog_of);

    if (listener)
        listener->waiting--;
    id->backlog_of = 0;
}
