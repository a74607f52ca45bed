#include "cosim/lane.h"

#include <assert.h>

#include "base/util.h"
#include "wire/layout.h"

#define RESET_CYCLES 4

bool lane_reset(struct lane *lane)
{
    bool well = lane->rtl;

    lane->in = (struct pktb_in){.reset = true, .tx_ready = true};
    for (unsigned cycle = 0; well && cycle < RESET_CYCLES; cycle++)
        well = lane->plugin->drive(lane->rtl, &lane->in, &lane->rtl_out) && lane->plugin->clock(lane->rtl);
    lane->in.reset = false;
    lane->resting = true;
    return well && lane->plugin->drive(lane->rtl, &lane->in, &lane->rtl_out);
}

void lane_start(struct lane *lane, cycle_t cycle, const struct pkt_desc *desc, struct frame *frame)
{
    struct pkt_layout layout = pkt_layout_of(desc);
    struct lane_job *job = fifo_push(&lane->jobs);

    assert(cycle >= lane->cycle && !frame->hollow);
    job->start = cycle;
    job->done = cycle + pkt_build_cycles(desc).done;
    job->desc = *desc;
    job->frame = frame;
    job->bytes = frame_payload_room(frame) - layout.payload_offset;
    job->length = layout.length;
    job->beats_sent = 0;
}

static struct lane_job *waiting_job(const struct lane *lane)
{
    return lane->accepted < lane->jobs.count ? fifo_at(&lane->jobs, lane->accepted) : NULL;
}

cycle_t lane_next_cycle(const struct lane *lane)
{
    if (!lane->resting)
        return lane->cycle;

    const struct lane_job *job = waiting_job(lane);

    return job ? job->start : CYCLE_NEVER;
}

static bool drive_and_compare(struct lane *lane, enum lockstep_failure *failure)
{
    if (!lane->plugin->drive(lane->rtl, &lane->in, &lane->rtl_out)) {
        *failure = LOCKSTEP_ASSERTION;
        return false;
    }
    pktb_step(lane->model, &lane->in, &lane->model_out);
    *failure = LOCKSTEP_DIFFERENCE;
    return pins_agree(&lane->model_out, &lane->rtl_out);
}

bool lane_compare(struct lane *lane, cycle_t cycle, enum lockstep_failure *failure)
{
    const struct lane_job *job = waiting_job(lane);

    lane->cycle = cycle;
    lane->in.desc_valid = job && job->start <= cycle;
    if (lane->in.desc_valid)
        pktb_pack_desc(&job->desc, &lane->in.desc);
    if (lane->payload_left)
        pktb_offer_payload(&lane->in.payload, lane->payload, lane->payload_left);
    else
        lane->in.payload.valid = false;
    return drive_and_compare(lane, failure);
}

bool lane_check_rest(struct lane *lane, enum lockstep_failure *failure)
{
    if (lane->resting || !pktb_is_idle(lane->model))
        return true;
    lane->in.desc_valid = false;
    lane->in.payload.valid = false;
    return drive_and_compare(lane, failure);
}

/* The RTL's bytes replace payload that it has already taken, so a frame needs no second buffer. */
static void collect_beat(struct lane *lane, struct lane_event *event)
{
    const struct pktb_beat *beat = &lane->rtl_out.tx;
    struct lane_job *job = fifo_at(&lane->jobs, lane->sent);
    uint32_t offset = job->beats_sent * PKTB_BEAT_BYTES;

    event->beat = (int32_t)job->beats_sent++;
    event->last = beat->last;
    if (!beat->last) {
        memcpy(job->bytes + offset, beat->data, PKTB_BEAT_BYTES);
        return;
    }
    memcpy(job->bytes + offset, beat->data, job->length - offset);
    job->busy_cycles = lane->busy_cycles;
    lane->frames_matched++;
    lane->sent++;
}

static void take_inputs(struct lane *lane, struct lane_event *event)
{
    event->payload = lane->in.payload.valid && lane->model_out.payload_ready;
    if (event->payload) {
        uint32_t taken = MIN(lane->payload_left, PKTB_BEAT_BYTES);

        lane->payload += taken;
        lane->payload_left -= taken;
    }
    event->desc = lane->in.desc_valid;
    if (event->desc) {
        struct lane_job *job = fifo_at(&lane->jobs, lane->accepted++);

        assert(lane->model_out.desc_ready); /* or the NIC has not kept to pkt_build_cycles() */
        lane->payload = frame_payload_room(job->frame);
        lane->payload_left = job->desc.payload_length;
    }
}

bool lane_clock(struct lane *lane, enum lockstep_failure *failure)
{
    if (!lane->plugin->clock(lane->rtl)) {
        *failure = LOCKSTEP_ASSERTION;
        return false;
    }
    lane->resting = lane->model_out.idle && !lane->in.desc_valid;
    if (!lane->resting) {
        struct lane_event *event = &lane->history[lane->events++ % LANE_HISTORY];

        *event = (struct lane_event){.cycle = lane->cycle, .beat = -1};
        lane->busy_cycles++;
        if (lane->rtl_out.tx.valid)
            collect_beat(lane, event);
        take_inputs(lane, event);
    }
    lane->cycle++;
    return true;
}

void lane_finish(struct lane *lane)
{
    const struct lane_job *job = fifo_front(&lane->jobs);

    assert(lane->sent > 0);
    job->frame->bytes = job->bytes;
    job->frame->length = job->length;
    job->frame->link = encap_is_infiniband(job->desc.route.encap) ? LINK_INFINIBAND : LINK_ETHERNET;
    lane->finished_cycles = job->busy_cycles;
    fifo_pop(&lane->jobs);
    lane->accepted--;
    lane->sent--;
}
