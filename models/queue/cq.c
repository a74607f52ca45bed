#include "queue/cq.h"

#include <stdlib.h>
#include <string.h>

#include "hostif/qed/rings.h"

struct cq_context {
    struct ring ring;
    uint64_t handle;
    uint32_t max_entries;
    uint32_t produced, consumed;
    uint32_t produced_at_solicited; /* just after the newest solicited CQE */
    uint16_t notifications;
    uint16_t moderation_us;
    uint8_t notify_queue;
    uint8_t arm; /* enum cq_arm */
    bool incarnation;
    bool phase, has_solicited, moderating, broken;
};

/* What is remembered of an icid between its CQs. */
struct cq_toggles {
    bool used;
    bool last;        /* as the driver sent it, in a create or a resize */
    bool incarnation; /* changes with each create that flips the toggle: a resize does not unbind the QPs */
};

/* A notification that moderation holds back. */
struct moderated_cq {
    struct list link;
    struct timer timer;
    struct cq_binding binding;
};

static struct cq_context *edit_cq(struct chip *chip, uint32_t icid, picos_t *ready)
{
    return context_edit(&chip->contexts, CONTEXT_CQ, icid, ready);
}

/* Work left over from the icid's previous CQ is told apart by the toggle alone. */
static struct cq_context *edit_bound_cq(struct chip *chip, struct cq_binding binding, picos_t *ready)
{
    struct cq_context *cq = edit_cq(chip, binding.icid, ready);

    return cq && cq->incarnation == binding.toggle ? cq : NULL;
}

static void check_toggle(struct chip *chip, uint32_t icid, bool toggle, const char *command)
{
    chip->cq_toggles = must_cover(chip->cq_toggles, &chip->cq_toggle_count, icid, sizeof *chip->cq_toggles);
    if (chip->cq_toggles[icid].used && chip->cq_toggles[icid].last == toggle)
        SITE_MISTAKE(&chip->site, REASON_REPEATED_TOGGLE, "%s of CQ 0x%x repeats toggle %d", command, icid, toggle);
}

static void take_ring(struct chip *chip, struct cq_context *cq, const struct cq_attrs *attrs)
{
    ring_init(&cq->ring, chip->pcie, &attrs->ring, chip_now(chip));
    cq->max_entries = attrs->max_entries;
    cq->phase = true;
}

enum reason cq_create(struct chip *chip, uint32_t icid, const struct cq_attrs *attrs, picos_t *ready)
{
    check_toggle(chip, icid, attrs->toggle, "CREATE_CQ");
    /* Linux ignores this command's return code, so a refusal would leave it with a CQ that does not exist. */
    if (context_exists(&chip->contexts, CONTEXT_CQ, icid)) {
        SITE_MISTAKE(&chip->site, REASON_OBJECT_EXISTS, "CREATE_CQ replaces the live CQ 0x%x", icid);
        context_erase(&chip->contexts, CONTEXT_CQ, icid);
    }

    struct cq_context *cq = context_create(&chip->contexts, CONTEXT_CQ, icid, sizeof *cq);

    if (!cq)
        return REASON_CONTEXT_UNMAPPED;
    take_ring(chip, cq, attrs);
    cq->handle = attrs->handle;
    cq->moderation_us = attrs->moderation_us;
    cq->notify_queue = attrs->notify_queue;
    cq->incarnation = chip->cq_toggles[icid].incarnation != (chip->cq_toggles[icid].last != attrs->toggle);
    cq->produced = cq->consumed = counter_start(chip->site.faults, WRAP_CQ);
    if (!context_write_back(&chip->contexts, CONTEXT_CQ, icid, ready)) {
        context_erase(&chip->contexts, CONTEXT_CQ, icid);
        return REASON_DMA_FAILED;
    }
    chip->cq_toggles[icid] = (struct cq_toggles){true, attrs->toggle, cq->incarnation};
    return REASON_NONE;
}

enum reason cq_resize(struct chip *chip, uint32_t icid, const struct cq_attrs *attrs, struct command_result *result,
                      picos_t *ready)
{
    struct cq_context *cq = edit_cq(chip, icid, ready);

    if (!cq)
        return REASON_OBJECT_MISSING;
    if (cq->broken || cq->produced - cq->consumed > attrs->max_entries)
        return REASON_CQ_OVERRUN;
    check_toggle(chip, icid, attrs->toggle, "RESIZE_CQ");
    chip->cq_toggles[icid].last = attrs->toggle;
    take_ring(chip, cq, attrs);
    result->cq_consumer = cq->consumed;
    result->cq_producer = cq->produced;
    return REASON_NONE;
}

enum reason cq_destroy(struct chip *chip, uint32_t icid, struct command_result *result, picos_t *ready)
{
    const struct cq_context *cq = context_read(&chip->contexts, CONTEXT_CQ, icid, ready);

    if (!cq)
        return REASON_OBJECT_MISSING;
    result->cq_notifications = cq->notifications;
    context_erase(&chip->contexts, CONTEXT_CQ, icid);
    return REASON_NONE;
}

static void free_moderated(struct chip *chip, struct moderated_cq *held)
{
    timer_stop(&chip->timers, &held->timer);
    list_remove(&held->link);
    free(held);
}

void cq_forget_all(struct chip *chip)
{
    for (struct list *node = chip->moderated_cqs.next, *next; node != &chip->moderated_cqs; node = next) {
        next = node->next;
        free_moderated(chip, CONTAINER_OF(node, struct moderated_cq, link));
    }
    free(chip->cq_toggles);
    chip->cq_toggles = NULL;
    chip->cq_toggle_count = 0;
}

bool cq_bind(struct chip *chip, uint32_t icid, struct cq_binding *binding, picos_t *ready)
{
    const struct cq_context *cq = context_read(&chip->contexts, CONTEXT_CQ, icid, ready);

    binding->icid = icid;
    binding->toggle = cq && cq->incarnation;
    return cq != NULL;
}

uint32_t cq_produced(struct chip *chip, struct cq_binding binding, picos_t *ready)
{
    const struct cq_context *cq = edit_bound_cq(chip, binding, ready);

    return cq ? cq->produced : 0;
}

static void send_notification(struct chip *chip, uint32_t icid, struct cq_context *cq, picos_t ready)
{
    cq->arm = CQ_ARM_NONE;
    cq->moderating = false;
    if (notify_completion(&chip->notifier, cq->notify_queue, cq->handle, ready))
        cq->notifications++;
    else
        SITE_MISTAKE(&chip->site, REASON_OBJECT_MISSING, "CQ 0x%x is armed, but its CNQ %u was never set up", icid,
                     cq->notify_queue);
}

static void end_moderation(void *owner, struct timer *timer)
{
    struct chip *chip = owner;
    struct moderated_cq *held = CONTAINER_OF(timer, struct moderated_cq, timer);
    picos_t ready = chip_now(chip);
    struct cq_context *cq = edit_bound_cq(chip, held->binding, &ready);

    if (cq && cq->moderating)
        send_notification(chip, held->binding.icid, cq, ready);
    free_moderated(chip, held);
}

static void notify_if_due(struct chip *chip, uint32_t icid, struct cq_context *cq, picos_t ready)
{
    bool due = cq->arm == CQ_ARM_ANY ? cq->produced != cq->consumed : cq->arm == CQ_ARM_SOLICITED && cq->has_solicited;

    if (!due || cq->moderating)
        return;
    if (!cq->moderation_us) {
        send_notification(chip, icid, cq, ready);
        return;
    }

    struct moderated_cq *held = must_calloc(1, sizeof *held);

    held->binding = (struct cq_binding){icid, cq->incarnation};
    held->timer.fire = end_moderation;
    list_append(&chip->moderated_cqs, &held->link);
    timer_start(&chip->timers, &held->timer, ready + cq->moderation_us * PICOS_PER_US);
    cq->moderating = true;
}

void cq_ring_doorbell(struct chip *chip, const struct doorbell *doorbell)
{
    picos_t ready = chip_now(chip);
    struct cq_context *cq = edit_cq(chip, doorbell->id, &ready);

    if (!cq) {
        SITE_MISTAKE(&chip->site, REASON_DOORBELL_DEAD_QUEUE, "doorbell for CQ 0x%x", doorbell->id);
        return;
    }
    if ((int32_t)(doorbell->count - cq->produced) > 0) {
        SITE_MISTAKE(&chip->site, REASON_DOORBELL_PAST_END, "doorbell for CQ 0x%x consumes %u CQEs of %u written",
                     doorbell->id, doorbell->count, cq->produced);
        return;
    }
    /* The doorbell aggregates by maximum, so a replayed one cannot move the consumer back. */
    if (cq->produced - doorbell->count < cq->produced - cq->consumed)
        cq->consumed = doorbell->count;
    if ((int32_t)(cq->consumed - cq->produced_at_solicited) >= 0)
        cq->has_solicited = false;
    cq->arm = (uint8_t)MAX(cq->arm, doorbell->arm);
    notify_if_due(chip, doorbell->id, cq, ready);
}

static enum reason break_cq(struct chip *chip, struct cq_context *cq, enum async_event event, enum reason reason,
                            picos_t ready)
{
    cq->broken = true;
    notify_async(&chip->notifier, event, cq->handle, ready);
    return reason;
}

enum reason cq_complete(struct chip *chip, struct cq_binding binding, const struct completion *completion, uint32_t qpn,
                        picos_t ready)
{
    struct cq_context *cq = edit_bound_cq(chip, binding, &ready);
    uint8_t cqe[QED_CQE_BYTES];
    uint64_t address;

    if (!cq)
        return REASON_CQ_GONE;
    if (cq->broken)
        return REASON_CQ_OVERRUN;
    ready += chip_cycles(chip, chip->receive.cqe_cycles);
    if (cq->produced - cq->consumed >= cq->max_entries)
        return break_cq(chip, cq, ASYNC_CQ_OVERFLOW, REASON_CQ_OVERRUN, ready);
    if (!ring_address(&cq->ring, chip->pcie, &address, &ready))
        return break_cq(chip, cq, ASYNC_CQ_ERROR, REASON_DMA_FAILED, ready);
    qed_encode_cqe(completion, cq->phase, cqe);

    picos_t lands = pcie_write(chip->pcie, address, cqe, sizeof cqe, DMA_CQE, &ready);
    uint64_t position = cq->ring.position + sizeof cqe;

    OBSERVE(chip->site.observer, EVENT_CQE_WRITTEN, .host = chip->site.host, .time = lands, .qpn = qpn, .bytes = cqe,
            .length = sizeof cqe);
    if (position / sizeof cqe > cq->max_entries) {
        position = 0;
        cq->phase = !cq->phase;
    }
    ring_seek(&cq->ring, chip->pcie, position, chip_now(chip));
    cq->produced++;
    if (completion->solicited || completion->status != STATUS_SUCCESS) {
        cq->has_solicited = true;
        cq->produced_at_solicited = cq->produced;
    }
    if (cq->arm)
        notify_if_due(chip, binding.icid, cq, ready);
    return REASON_NONE;
}
