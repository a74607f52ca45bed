/* The exact replay: an instant at a time, in which every output must be the recorded one. */
#include <stdlib.h>
#include <string.h>

#include "replay/rig.h"

/* Payload lands when someone looks, or else at the PCIe block's next step, which in every-cycle mode comes sooner than
 * it did. So it may wait for its record, though not without bound. */
#define MAX_UNCLAIMED 65536

static enum record_refusal read_in_turn(struct rig *rig, const struct record *wanted, uint8_t *data)
{
    const struct kept *next = kept_at(agenda_lane(&rig->agenda, wanted->host, LANE_READ), 0);

    if (!next) {
        agenda_look_past(&rig->agenda, rig->agenda.taken);
        next = kept_at(agenda_lane(&rig->agenda, wanted->host, LANE_READ), 0);
    }
    if (!next || next->record.address != wanted->address)
        return RECORD_REFUSED;
    if (next->record.refusal || next->record.length != wanted->size)
        return next->record.refusal == RECORD_PROGRAM_GONE ? RECORD_PROGRAM_GONE : RECORD_REFUSED;
    memcpy(data, next->data, next->record.length);
    return RECORD_ACCEPTED;
}

/* The recording's next output of the kind is shown beside it, unless that is another one, at another time. */
static void report_stray(struct rig *rig, const struct record *output)
{
    agenda_look_past(&rig->agenda, rig->agenda.taken);

    const struct kept *next = kept_at(agenda_lane(&rig->agenda, output->host, lane_of(output)), 0);
    struct record shown = *output;

    if (next && output->kind == RECORD_DMA_READ && output->refusal) {
        shown.refusal = next->record.refusal;
        shown.data = next->data;
        shown.length = next->record.length;
    }

    const bool is_its_match =
        next && (next->record.time <= output->time || records_agree(&next->record, &shown, false));

    rig_differ(rig, is_its_match ? &next->record : NULL, is_its_match ? &shown : output);
}

/* A checker may ask for payload between two of the NIC's steps, which is neither early nor late. The replay then asks
 * again after them, and gets some payload ahead of its record. */
static bool payload_may_wait(const struct rig *rig, const struct bay *bay)
{
    return (rig->sched.every_cycle || bay->unclaimed.count || bay->hastened_at == rig->sched.now) &&
           bay->unclaimed.count < MAX_UNCLAIMED;
}

static void check(struct rig *rig, const struct record *output)
{
    const enum lane lane = lane_of(output);
    struct fifo *unclaimed = &rig->bays[output->host].unclaimed;
    struct kept *next = kept_at(agenda_lane(&rig->agenda, output->host, lane), 0);

    if (next && records_agree(&next->record, output, true) && (lane != LANE_PAYLOAD || !unclaimed->count)) {
        next->done = true;
        rig->result->outputs++;
    } else if (lane == LANE_PAYLOAD && payload_may_wait(rig, &rig->bays[output->host])) {
        *(struct kept **)fifo_push(unclaimed) = keep_record(output);
    } else if (next || !rig->open_ended) {
        report_stray(rig, output);
    }
}

static bool claim_payload(struct rig *rig, const struct record *recorded)
{
    struct fifo *unclaimed = &rig->bays[recorded->host].unclaimed;

    for (uint32_t i = 0; i < unclaimed->count; i++) {
        struct kept *kept = kept_at(unclaimed, i);

        if (kept->done || !records_agree(recorded, &kept->record, false))
            continue;
        kept->done = true;
        for (; unclaimed->count && kept_at(unclaimed, 0)->done; fifo_pop(unclaimed))
            free(kept_at(unclaimed, 0));
        rig->result->outputs++;
        return true;
    }
    return false;
}

/* Its instant is over, so it must have happened. */
static void settle(struct rig *rig, struct kept *kept)
{
    const struct bay *bay = &rig->bays[kept->record.host];
    const bool is_payload = lane_of(&kept->record) == LANE_PAYLOAD;

    if (is_payload && !kept->done)
        nic_catch_up(bay->nic);
    if (is_payload && !kept->done && bay->hastened_at == rig->sched.now)
        nic_hasten_payload(bay->nic);
    if (kept->done || (is_payload && claim_payload(rig, &kept->record)))
        return;
    rig_differ(rig, &kept->record, is_payload && bay->unclaimed.count ? &kept_at(&bay->unclaimed, 0)->record : NULL);
}

/* Reads all records of the oldest instant, and returns how many they are. */
static uint32_t gather_instant(struct rig *rig)
{
    struct agenda *agenda = &rig->agenda;
    const picos_t time = kept_at(&agenda->all, 0)->record.time;
    uint32_t count = 1;

    while ((count < agenda->all.count || agenda_extend(agenda)) && kept_at(&agenda->all, count)->record.time == time)
        count++;
    if (count == agenda->all.count && trace_state(agenda->reader) == TRACE_READING)
        rig_damaged(rig, "has more than %zu MiB of records in one instant", AGENDA_MAX_BYTES >> 20);
    return count;
}

static void apply_inputs(struct rig *rig, uint32_t count, bool early)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct record *record = &kept_at(&rig->agenda.all, i)->record;

        if (lane_of(record) == LANE_NONE && !!record->early == early)
            rig_apply(rig, record, record->time);
    }
}

static void replay_instant(struct rig *rig)
{
    const uint32_t count = gather_instant(rig);
    const struct record *last = &kept_at(&rig->agenda.all, count - 1)->record;

    if (!rig_advance(rig, last->time > rig->limit ? last->time : last->time - 1))
        return;
    rig->open_ended = count == rig->agenda.all.count && (last->kind != RECORD_END || last->halted);
    apply_inputs(rig, count, true);
    if (!rig_advance(rig, last->time))
        return;
    apply_inputs(rig, count, false);
    for (uint32_t i = 0; i < count && !rig->over; i++) {
        struct kept *kept = kept_at(&rig->agenda.all, 0);

        if (record_is_output(kept->record.kind))
            settle(rig, kept);
        rig_retire(rig);
    }
}

static void run(struct rig *rig)
{
    while (rig->agenda.all.count && !rig->over)
        replay_instant(rig);
}

const struct method exact_method = {run, read_in_turn, check};
