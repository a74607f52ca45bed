/* The replay that ignores time, for NICs whose timing is not the recorded one. The records are taken in order: an input
 * waits for the outputs that came before it, and all later ones are put off by as much. DMA reads are answered by
 * address. What must agree is the work that gets done, not how often the NIC fetched, acknowledged or repeated it. */
#include <string.h>

#include "base/util.h"
#include "replay/rig.h"
#include "wire/opcode.h"

#define PATIENCE       PICOS_PER_S
#define OPERATION_BITS 0x1f

static bool must_agree(const struct record *record)
{
    uint32_t headers;
    uint8_t opcode;

    if (record->kind == RECORD_DMA_WRITE)
        return record->purpose == DMA_PAYLOAD || record->purpose == DMA_CQE;
    return record->kind == RECORD_FRAME_OUT && !record->repeat &&
           !(frame_record_parse(record, &opcode, &headers) && (opcode & OPERATION_BITS) == IB_ACK);
}

static void mark_done(struct rig *rig, struct kept *kept)
{
    kept->done = true;
    agenda_look_past(&rig->agenda, kept->number);
}

/* ---- DMA reads ---- */

static struct kept *first_read_of(struct rig *rig, const struct record *wanted, uint64_t address)
{
    const struct fifo *lane = agenda_lane(&rig->agenda, wanted->host, LANE_READ);

    for (uint32_t i = 0; i < lane->count; i++) {
        struct kept *kept = kept_at(lane, i);

        if (!kept->done && address - kept->record.address < kept->record.size)
            return kept;
    }
    return NULL;
}

static void remember(struct image *image, const struct record *record)
{
    image_store(image, record->host, record->address, record->data, record->length);
}

/* Each byte is as the next recorded read of it found it, or else as it was last seen. Contexts are the NIC's own, and
 * another version lays them out differently, so those that it has written are given back. */
static enum record_refusal read_by_address(struct rig *rig, const struct record *wanted, uint8_t *data)
{
    const uint32_t length = (uint32_t)wanted->size;
    struct kept *kept;

    if (wanted->purpose == DMA_CONTEXT && image_load(&rig->contexts, wanted->host, wanted->address, data, length))
        return RECORD_ACCEPTED;
    for (uint64_t done = 0; done < length && (kept = first_read_of(rig, wanted, wanted->address + done));) {
        const uint64_t rest = kept->record.size - (wanted->address + done - kept->record.address);

        remember(&rig->memory, &kept->record);
        if (rest <= length - done || kept->record.refusal)
            mark_done(rig, kept);
        if (kept->record.refusal)
            return kept->record.refusal == RECORD_PROGRAM_GONE ? RECORD_PROGRAM_GONE : RECORD_REFUSED;
        done += MIN(rest, length);
    }
    memset(data, 0, length);
    (void)image_load(&rig->memory, wanted->host, wanted->address, data, length);
    return RECORD_ACCEPTED;
}

/* ---- Outputs ---- */

static void check(struct rig *rig, const struct record *output)
{
    const struct fifo *lane = agenda_lane(&rig->agenda, output->host, lane_of(output));
    const bool matters = must_agree(output);
    struct kept *nearest = NULL;

    if (output->kind == RECORD_DMA_WRITE && output->purpose == DMA_CONTEXT)
        remember(&rig->contexts, output);
    if (!matters && !(output->kind == RECORD_DMA_WRITE && output->purpose == DMA_EVENT))
        return;
    for (uint32_t i = 0; i < lane->count; i++) {
        struct kept *kept = kept_at(lane, i);

        if (kept->done)
            continue;
        if (matters ? records_agree(&kept->record, output, false) : kept->record.address == output->address) {
            rig->result->outputs += matters;
            mark_done(rig, kept);
            return;
        }
        if (matters && !nearest && kept->record.address == output->address && must_agree(&kept->record))
            nearest = kept;
    }
    /* Past the recording's end, a quicker NIC does things that the recorded one had no time for. */
    if (!matters || (!nearest && trace_state(rig->agenda.reader) != TRACE_READING && !lane->count))
        return;
    rig_differ(rig, nearest ? &nearest->record : NULL, output);
    if (nearest)
        mark_done(rig, nearest);
}

/* Software acts on events, and may change what has been read. */
static bool holds_inputs_back(const struct record *record)
{
    return record->kind == RECORD_DMA_READ ? record->purpose != DMA_CONTEXT && record->purpose != DMA_PAGE_LIST
                                           : record->kind == RECORD_DMA_WRITE && record->purpose == DMA_EVENT;
}

/* Timers run on only for what must come, and only while all is well, or they would end every connection. */
static void await(struct rig *rig, const struct kept *kept)
{
    const struct record *record = &kept->record;
    struct nic *nic = rig->bays[record->host].nic;
    const bool matters = must_agree(record);
    const picos_t due = time_max(record->time + rig->lag, rig->sched.now);

    if ((!matters && !holds_inputs_back(record)) || !rig_advance(rig, due))
        return;
    for (nic_catch_up(nic); !kept->done && (nic_is_busy(nic) || (matters && !rig->result->differences));
         nic_catch_up(nic)) {
        if (nic_next_step(nic) > due + PATIENCE || !rig_advance(rig, nic_next_step(nic)))
            break;
    }
    rig->lag = rig->sched.now - record->time;
    if (matters && !kept->done)
        rig_differ(rig, record, NULL);
}

static void give_input(struct rig *rig, const struct record *record)
{
    const picos_t time = time_max(record->time + rig->lag, rig->sched.now);

    rig->lag = time - record->time;
    if (rig_advance(rig, record->early && time <= rig->limit ? time - 1 : time))
        rig_apply(rig, record, time);
}

static void run(struct rig *rig)
{
    for (const struct kept *kept; !rig->over && (kept = kept_at(&rig->agenda.all, 0)); rig_retire(rig)) {
        agenda_look_past(&rig->agenda, kept->number);
        if (lane_of(&kept->record) == LANE_NONE)
            give_input(rig, &kept->record);
        else if (!kept->done)
            await(rig, kept);
        if (kept->record.kind == RECORD_DMA_READ && !kept->done)
            remember(&rig->memory, &kept->record);
    }
}

const struct method timeless_method = {run, read_by_address, check};
