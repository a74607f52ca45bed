/* Objects whose memory is a program's, in a window of the host (host/windows.h), as qedr's kernel driver serves them.
 * The program posts and polls by itself: the post, poll, notify and resize verbs are not for these queues, and nothing
 * is purged from their CQs. All other verbs are. Addresses are bus addresses, from window_address().
 * Each create blocks, and gives -EFAULT unless its memory lies in an open window. Whether the program has mapped that
 * memory is the caller's to check. A program counts from 0, so a queue whose counter a fault starts short of its wrap
 * gives -EOPNOTSUPP. */
#pragma once

#include "driver/driver.h"

/* `iova` is what work requests call the first byte, and has the same offset in its page as `address`. */
int driver_reg_user_mr(struct rnicsim_pd *pd, uint64_t address, uint64_t length, uint64_t iova, unsigned access,
                       struct rnicsim_mr **mr);

/* Whole pages. */
struct user_ring {
    uint64_t address, length;
};

/* The ring has room for more than `attr->cqe` entries, and all of it is used. */
int driver_create_user_cq(struct rnicsim_device *device, const struct rnicsim_cq_init_attr *attr, struct user_ring ring,
                          struct rnicsim_cq **cq);

/* `producers` is the address of the producer pair. An XRC SRQ's CQ must be a program's too. */
int driver_create_user_srq(struct rnicsim_pd *pd, const struct rnicsim_srq_init_attr *attr, struct user_ring ring,
                           uint64_t producers, struct rnicsim_srq **srq);

struct user_qp {
    struct user_ring sq, rq; /* not looked at for a queue that the QP lacks */
    uint64_t cqe_handle;     /* what its CQEs carry. Those of an XRC receive QP carry its number */
};

/* RC or XRC. Its CQs and its SRQ must be a program's too. */
int driver_create_user_qp(struct rnicsim_pd *pd, const struct rnicsim_qp_init_attr *attr, const struct user_qp *user,
                          struct rnicsim_qp **qp);

/* Call at most once. A destroyed QP's number then waits for `count` more to be destroyed, unless no other is free. */
void driver_delay_qp_number_reuse(struct rnicsim_device *device, uint32_t count);

/* What the program puts in its doorbells. */
uint16_t driver_cq_icid(const struct rnicsim_cq *cq);
uint16_t driver_queue_icid(const struct rnicsim_qp *qp, bool receive);

/* The program's doorbells. They do not block, and cost the CPU what posting those requests would have. One whose
 * `value` names another queue is reported as a mistake and dropped. */
void driver_ring_user_queue(struct rnicsim_qp *qp, bool receive, uint64_t value);
void driver_ring_user_cq(struct rnicsim_cq *cq, uint64_t value);

/* Whether the ring holds a CQE after the first `consumed`. Exact for the CQ's first 2^32 entries. */
bool driver_user_cq_has_entry(const struct rnicsim_cq *cq, uint32_t consumed);
