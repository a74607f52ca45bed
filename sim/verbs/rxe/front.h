/* What the rxe front end keeps beside each uverbs object, and what its files ask of each other. */
#pragma once

#include "driver/objects.h"
#include "verbs/clock/clock.h"
#include "verbs/rxe/ring.h"
#include "verbs/rxe/rxe.h"
#include "verbs/uverbs/provider.h"

/* Requests that go to the device with one doorbell. */
#define RXE_BATCH 32

#define RXE_ATOMIC_BYTES 8U

struct rxe {
    struct list receive_queues;
    struct list due_cqs; /* whose completions have landed, and are still to be forwarded */
    struct block forwarder;
    picos_t receives_announced; /* when the last receive's doorbell is rung, by its host's CPU clock */
};

struct rxe_context {
    struct rxe *rxe;
    struct uverbs_context *uverbs;
    struct ring_file file;
    struct dma inline_data; /* the driver takes it from host memory: room for one batch */
    struct list doomed_qps; /* that have lost a completion, and are still to be moved to ERR */
    struct chore dooming;
    bool stopped;
};

struct rxe_cq {
    struct list due;
    struct uverbs_cq *uverbs;
    struct shared_ring ring;
    bool overrun;
};

/* Of a QP or of an SRQ. */
struct rxe_rq {
    struct list link;
    struct rxe_context *context;
    struct bell bell;
    struct shared_ring ring;
    struct uverbs_qp *qp; /* one of these two */
    struct uverbs_srq *srq;
    uint32_t max_sge;
};

struct rxe_qp {
    struct list doomed;
    struct uverbs_qp *uverbs;
    struct shared_ring sends;
    struct rxe_rq receives; /* its ring is closed if the QP has an SRQ */
    bool emptying;          /* being reset or destroyed: what that flushes is not reported */
};

static inline struct rxe_context *rxe_context_of(const struct uverbs_object *object)
{
    return object->context->front;
}

/* cq.c */
int rxe_create_cq(struct uverbs_cq *cq, const struct rnicsim_cq_init_attr *attr, const struct udata *udata);
int rxe_resize_cq(struct uverbs_cq *cq, uint32_t cqe, const struct udata *udata);
int rxe_req_notify_cq(struct uverbs_cq *cq, bool solicited_only);
void rxe_cq_notified(struct uverbs_cq *cq);
void rxe_free_cq(struct uverbs_cq *cq);
void rxe_forward_due(struct rxe *rxe);

/* qp.c */
int rxe_create_qp(struct uverbs_qp *qp, const struct rnicsim_qp_init_attr *attr, const struct udata *udata);
int rxe_modify_qp(struct uverbs_qp *qp, const struct rnicsim_qp_attr *attr, unsigned mask);
int rxe_destroy_qp(struct uverbs_qp *qp);
void rxe_free_qp(struct uverbs_qp *qp);
/* Lets the program use the places of the requests that have completed. */
void rxe_offer_room(struct rxe_qp *qp);
/* Soon moves it to ERR, with a fatal event. */
void rxe_doom_qp(struct rxe_qp *qp);
void rxe_fail_doomed_qps(struct chore *dooming);

/* send.c */
size_t rxe_send_entry_size(const struct rnicsim_qp_cap *cap);
int rxe_ring_send(struct uverbs_qp *qp);

/* receive.c */
int rxe_rq_open(struct rxe_rq *queue, uint32_t capacity);
/* Once the driver's object exists. */
void rxe_rq_start(struct rxe_rq *queue, const struct uverbs_object *owner);
void rxe_rq_close(struct rxe_rq *queue);
void rxe_rq_take(struct rxe_rq *queue);
uint32_t rxe_rq_in_use(const struct rxe_rq *queue);
void rxe_rq_offer_room(struct rxe_rq *queue);
/* Takes every receive that any program has posted so far. */
void rxe_take_all_receives(struct rxe *rxe);

/* srq.c */
int rxe_create_srq(struct uverbs_srq *srq, struct rnicsim_pd *pd, struct rnicsim_srq_init_attr *attr,
                   const struct udata *udata);
int rxe_modify_srq(struct uverbs_srq *srq, const struct rnicsim_srq_attr *attr, unsigned mask,
                   const struct udata *udata);
void rxe_free_srq(struct uverbs_srq *srq);
