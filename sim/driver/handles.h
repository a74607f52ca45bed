/* What every verb checks first: that its handle is neither NULL nor destroyed, and that verbs may be called now.
 * Under the library a destroyed object is zeroed and kept for a while, so that it leads to no device. */
#pragma once

#include <errno.h>

#include "driver/objects.h"

/* Ends an object's life, in place of free(). */
#define HANDLE_FREE(host, object) host_free_handle((host), (object), sizeof *(object))

/* Each gives NULL for a handle that is NULL or destroyed. */
static inline const struct rnicsim_device *device_of_pd(const struct rnicsim_pd *pd)
{
    return pd ? pd->device : NULL;
}

static inline const struct rnicsim_device *device_of_mr(const struct rnicsim_mr *mr)
{
    return mr ? device_of_pd(mr->pd) : NULL;
}

static inline const struct rnicsim_device *device_of_cq(const struct rnicsim_cq *cq)
{
    return cq ? cq->device : NULL;
}

static inline const struct rnicsim_device *device_of_srq(const struct rnicsim_srq *srq)
{
    return srq ? device_of_pd(srq->pd) : NULL;
}

static inline const struct rnicsim_device *device_of_qp(const struct rnicsim_qp *qp)
{
    return qp ? qp->device : NULL;
}

static inline int verb_refusal(const struct rnicsim_device *device, bool arguments_are_valid)
{
    if (!device || !device->host || !arguments_are_valid)
        return -EINVAL;

    struct program *program = device->host->program;

    return program ? program->may_call(program) : 0;
}

/* Returns from a verb that cannot go on. */
#define REFUSE_UNLESS(device, arguments_are_valid)                                                                     \
    do {                                                                                                               \
        const int refusal = verb_refusal((device), (arguments_are_valid));                                             \
                                                                                                                       \
        if (refusal)                                                                                                   \
            return refusal;                                                                                            \
    } while (0)

static inline bool segments_are_valid(const struct rnicsim_sge *list, int count, uint32_t most)
{
    return (uint32_t)count <= most && (list || !count);
}
