/* The inside of an endpoint and of its ids, for the files of this folder. */
#pragma once

#include "base/fifo.h"
#include "base/list.h"
#include "base/rng.h"
#include "base/timers.h"
#include "cm/paths.h"
#include "cm/rules.h"
#include "cm/table.h"

struct cm {
    struct cm_config config;
    struct sched *sched;
    const struct observer *observer;
    struct timers timers;
    struct rng rng;
    uint32_t id_operand, next_index, in_timewait;
    struct list ids;
    struct cm_table local_ids;     /* by (0, local id) */
    struct cm_table listeners;     /* by (0, service id) */
    struct cm_table remote_ids;    /* by (GUID, remote id) */
    struct cm_table remote_qps;    /* by (GUID, remote QPN) */
    struct cm_table sidr_requests; /* by (sender, request id) */
    struct fifo events;
    bool delivering;
};

/* What the two sides have told each other. It starts afresh each time that an id is used. */
struct cm_terms {
    uint64_t service_id, transaction;
    uint32_t remote_id;
    struct cm_timed_path primary, alternate, proposed; /* the last is that of an open LAP */
    struct cm_offer ours, theirs;                      /* the depths that count are in `ours` */
    picos_t wait;                                      /* for an answer */
    uint16_t pkey;
    uint8_t mtu_code, transport, extended_transport, retry_count;
    uint8_t cm_timeout, max_cm_retries, peer_ack_delay;
    enum cm_lap_state lap;
    uint8_t answer[MAD_SIZE]; /* our last MRA, RTU, DREP or APR, in case its question comes again */
};

struct cm_id {
    struct cm *cm;
    void *context;
    struct list link;
    struct cm_entry by_local_id, by_remote_qp;
    struct cm_entry by_name; /* in `listeners`, `remote_ids` or `sidr_requests` */
    uint32_t local_id;
    uint32_t backlog_of; /* the local id of the listener whose backlog holds it, or 0 */
    uint32_t laps_sent;
    enum cm_state state;
    struct cm_terms terms;
    /* The question that awaits an answer. The timer also runs timewait. */
    struct timer timer;
    picos_t next_wait;
    uint8_t retries_left;
    bool paused;
    uint8_t question[MAD_SIZE];
    /* A listener's */
    struct cm_listen_params listening;
    uint32_t waiting;
};

/* endpoint.c */

struct cm_id *cm_find_id(const struct cm *cm, uint32_t local_id); /* NULL if there is none */
void cm_free_id(struct cm_id *id);
picos_t cm_duration(const struct cm *cm, uint8_t code);

static inline struct cm_rule cm_rule_of(const struct cm_id *id, enum cm_input input)
{
    return cm_rule_for(id->state, id->terms.lap, input);
}

/* Makes the rule's move, with what entering a state entails, and queues its event. `message` may be NULL. */
void cm_apply(struct cm_id *id, struct cm_rule rule, const struct cm_message *message);
void cm_deliver_events(struct cm *cm);

/* sending.c */

/* A message to the id's peer, with its ids and transaction filled in. */
struct cm_message cm_message_to_peer(const struct cm_id *id, enum cm_kind kind);

void cm_send_once(struct cm_id *id, const struct cm_message *message);
bool cm_send_question(struct cm_id *id, const struct cm_message *message); /* and again, until the state moves on */
void cm_send_answer(struct cm_id *id, const struct cm_message *message);
void cm_repeat_answer(struct cm_id *id, const struct cm_address *from);
void cm_stretch_wait(struct cm_id *id, uint8_t service_timeout);
void cm_timer_fired(void *owner, struct timer *timer);

/* Answers a message without an id's help. Fills in the ids and the transaction of `reply`. */
void cm_send_reply(struct cm *cm, const struct cm_address *from, const struct cm_message *message,
                   struct cm_message *reply);

/* listeners.c */

/* NULL if none takes the request; `service_known` then says whether any listens for its service id. */
struct cm_id *cm_find_listener(const struct cm *cm, uint64_t service_id, const uint8_t *private_data,
                               bool *service_known);
bool cm_backlog_is_full(const struct cm_id *listener);
struct cm_id *cm_spawn_id(struct cm_id *listener);
void cm_leave_backlog(struct cm_id *id);

/* terms.c */

#define CM_MAX_MTU_CODE 5

uint16_t cm_mtu_of(uint8_t code);
bool cm_transport_is_known(uint8_t transport, uint8_t extended_transport);
struct cm_terms cm_terms_of_req(const struct cm_req *req); /* those that are the same for both sides */
void cm_take_offer(struct cm_terms *terms, const struct cm_offer *theirs);
