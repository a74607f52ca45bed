/* Records a run in a trace file.
 * Order: open; attach; set the origin; publish; note the digest; detach; note the failures; end; close. A run that
 * breaks off may skip to close. Functions that can fail return 0 or an errno value. */
#pragma once

#include "record/record.h"
#include "scenario/scenario.h"
#include "world/world.h"

struct recorder;

/* `version` is the program's, and is borrowed. */
int recorder_open(struct recorder **recorder, const char *path, const char *version);

/* Before any time has passed. The world is borrowed until recorder_detach(), which does nothing if there is none. */
void recorder_attach(struct recorder *recorder, struct world *world, const struct scenario *scenario,
                     enum payload_mode payload);
void recorder_detach(struct recorder *recorder);

void recorder_set_origin(struct recorder *recorder, picos_t origin);

/* The run has started: the file now takes the place of any older one, and stays whatever becomes of the run. */
void recorder_publish(struct recorder *recorder);

/* The same, but only once a NIC has done something or the run has passed: real software may still fail to start. */
void recorder_publish_once_used(struct recorder *recorder);

/* To be called often, also while the run is idle: writes out what has waited for a while. False after a write error. */
bool recorder_keep_up(struct recorder *recorder);

void recorder_note_digest(struct recorder *recorder, uint64_t digest);
void recorder_note_failure(struct recorder *recorder, const char *text);
void recorder_end(struct recorder *recorder, enum record_verdict verdict, bool halted);

/* Frees the recorder. The file of a run that never started is thrown away. */
int recorder_close(struct recorder *recorder);
