/* The waveform file of a lockstep run. A zeroed one is off. A failure is kept until the close, so the run goes on. */
#pragma once

#include "cosim/lockstep.h"
#include "cosim/plugin.h"
#include "io/output_file.h"

struct waves {
    const struct rtl_plugin *plugin;
    struct rtl_session *session;
    char *path;
    struct output_file file;
    picos_t next_time; /* the earliest that the next sample may have */
    bool begun, failed;
    struct lockstep_error error;
};

bool waves_open(struct waves *waves, const char *path, const struct rtl_plugin *plugin, struct rtl_session *session,
                struct lockstep_error *error);

/* Records every signal of the builders that existed at the first call. Times that have passed are ignored. */
void waves_sample(struct waves *waves, picos_t time);

/* Puts the file in place. It must have had a sample. */
bool waves_commit(struct waves *waves, struct lockstep_error *error);

void waves_release(struct waves *waves);
