#include "record/recorder.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/util.h"
#include "io/output_file.h"
#include "record/settings.h"
#include "record/tap.h"
#include "record/writer.h"

#define FLUSH_INTERVAL_MS 100

struct recorder {
    struct record_sink sink;
    struct output_file file;
    struct trace_writer *writer;
    const char *version;
    const struct sched *sched; /* NULL unless attached */
    struct taps *taps;
    picos_t ended_at;
    int64_t flushed_ms;
    bool published;
    bool awaits_use, used; /* see recorder_publish_once_used() */
    int publishing_error;
};

static void take(struct record_sink *sink, const struct record *record)
{
    struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);

    recorder->used |= recorder->awaits_use && record_is_output(record->kind);
    trace_write(recorder->writer, record);
}

/* `text` may be NULL. */
static void note(struct recorder *recorder, struct record record, const char *text)
{
    record.time = recorder->sched ? recorder->sched->now : recorder->ended_at;
    record.data = (const uint8_t *)text;
    record.length = text ? (uint32_t)strlen(text) : 0;
    trace_write(recorder->writer, &record);
}

int recorder_open(struct recorder **recorder, const char *path, const char *version)
{
    struct output_file file;
    const int error = output_file_open(&file, path);

    if (error)
        return error;
    *recorder = must_calloc(1, sizeof **recorder);
    **recorder =
        (struct recorder){.sink = {take}, .file = file, .writer = trace_writer_create(file.stream), .version = version};
    return 0;
}

static void note_configuration(struct recorder *recorder, const struct scenario *scenario, enum payload_mode payload)
{
    static const enum record_payload payloads[] = {[PAYLOAD_MOVED] = RECORD_PAYLOAD_MOVED,
                                                   [PAYLOAD_TRUSTED] = RECORD_PAYLOAD_MOVED,
                                                   [PAYLOAD_ZEROS] = RECORD_PAYLOAD_ZEROS,
                                                   [PAYLOAD_HOLLOW] = RECORD_PAYLOAD_HOLLOW};
    struct settings settings;

    settings_list(&settings);
    note(recorder,
         (struct record){.kind = RECORD_START,
                         .count = scenario->host_count,
                         .payload = payloads[payload],
                         .link = scenario->link.layer,
                         .digests_crcs = scenario->payload != SCENARIO_PAYLOAD_NONE},
         recorder->version);
    for (uint32_t host = 0; host < scenario->host_count; host++) {
        note(recorder, (struct record){.kind = RECORD_HOST, .host = host}, scenario->hosts[host].name);
        for (const struct setting *setting = settings.all; setting < settings.all + settings.count; setting++) {
            const uint64_t value = setting_load(setting, &scenario->hosts[host].profile->nic);

            note(recorder, (struct record){.kind = RECORD_SETTING, .host = host, .value = value}, setting->name);
        }
    }
}

void recorder_attach(struct recorder *recorder, struct world *world, const struct scenario *scenario,
                     enum payload_mode payload)
{
    recorder->sched = &world->sched;
    note_configuration(recorder, scenario, payload);
    recorder->taps = taps_create(&world->sched, &world->observer, world->host_count, &recorder->sink);
    for (uint32_t number = 0; number < world->host_count; number++) {
        struct host *host = world->hosts[number];

        for (unsigned port = 0; port <= scenario->link.second_port; port++)
            note(recorder, (struct record){.kind = RECORD_PLUG, .host = number, .port = port, .value = host->link_rate},
                 NULL);
        taps_attach(recorder->taps, number, host->nic, &host->faults);
    }
}

void recorder_detach(struct recorder *recorder)
{
    if (!recorder->sched)
        return;
    taps_destroy(recorder->taps);
    recorder->ended_at = recorder->sched->now;
    recorder->sched = NULL;
}

void recorder_set_origin(struct recorder *recorder, picos_t origin)
{
    note(recorder, (struct record){.kind = RECORD_ORIGIN, .at = (uint64_t)origin}, NULL);
}

void recorder_publish(struct recorder *recorder)
{
    if (recorder->published || trace_flush(recorder->writer))
        return;
    recorder->publishing_error = output_file_publish(&recorder->file);
    recorder->published = !recorder->publishing_error;
}

void recorder_publish_once_used(struct recorder *recorder)
{
    recorder->awaits_use = true;
}

static int first_error(const struct recorder *recorder)
{
    return recorder->publishing_error ? recorder->publishing_error : trace_writer_error(recorder->writer);
}

bool recorder_keep_up(struct recorder *recorder)
{
    struct timespec wall;

    (void)clock_gettime(CLOCK_MONOTONIC_COARSE, &wall);

    const int64_t ms = wall.tv_sec * 1000 + wall.tv_nsec / 1000000;

    if (recorder->used)
        recorder_publish(recorder);
    if (ms - recorder->flushed_ms >= FLUSH_INTERVAL_MS) {
        recorder->flushed_ms = ms;
        (void)trace_flush(recorder->writer);
    }
    return !first_error(recorder);
}

void recorder_note_digest(struct recorder *recorder, uint64_t digest)
{
    note(recorder, (struct record){.kind = RECORD_DIGEST, .value = digest}, NULL);
}

void recorder_note_failure(struct recorder *recorder, const char *text)
{
    note(recorder, (struct record){.kind = RECORD_FAILURE}, text);
}

void recorder_end(struct recorder *recorder, enum record_verdict verdict, bool halted)
{
    note(recorder, (struct record){.kind = RECORD_END, .verdict = verdict, .halted = halted}, NULL);
    if (recorder->used || verdict == RECORD_PASSED || (verdict == RECORD_FAILED && !recorder->awaits_use))
        recorder_publish(recorder);
}

int recorder_close(struct recorder *recorder)
{
    (void)trace_flush(recorder->writer);

    int error = first_error(recorder);

    if (recorder->published && !error)
        error = output_file_commit(&recorder->file);
    output_file_discard(&recorder->file);
    trace_writer_destroy(recorder->writer);
    free(recorder);
    return error;
}
