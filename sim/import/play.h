/* Plays one host's recorded packets at the model, which takes the place of its peers, and compares what the model sends
 * with what they sent. */
#pragma once

#include "import/stage.h"

#define PLAY_MAX_PACKETS 100000
#define PLAY_MAX_LISTED  1000

/* Differences of the legal kinds are only counted. */
enum variation {
    VARIATION_COALESCED_ACKS,
    VARIATION_CREDITS,
    VARIATION_ACK_REQUEST,
    VARIATION_MSN,
    VARIATION_WINDOW,
    VARIATION_COUNT
};

struct difference {
    const struct connection *connection;
    uint64_t frame; /* the recorded packet's; for one that only the model sent, the nearest that has to do with it */
    uint32_t psn;
    const char *field; /* a key of `expect_packet`; "packet" if one side has none; "repeat" for where it went back */
    char recorded[64], model[64];
};

struct comparison {
    struct fifo differences; /* the first PLAY_MAX_LISTED of each flow, by frame */
    uint64_t difference_count;
    uint64_t played, compared;
    uint64_t unseen; /* packets of the model's that the capture may have lost, or ends before */
    struct {
        uint64_t count, first_frame;
    } variations[VARIATION_COUNT];
    char *failure; /* of the run itself, such as the RTL's; or NULL */
};

/* `options` gives the files and the RTL. False after filling in the error. Release the comparison either way. */
bool play_host(struct recording *recording, uint32_t host, struct run_options options, bool (*interrupted)(void),
               struct comparison *comparison, struct run_error *error);
void comparison_release(struct comparison *comparison);

/* Compares the role's packets with the recorded ones of their kind: responses, or else requests. */
void compare_role(struct comparison *comparison, const struct role *role, bool responses);

void comparison_print(const struct comparison *comparison, const struct recorded_host *host, FILE *out);
void comparison_print_json(const struct comparison *comparison, const struct recorded_host *host, FILE *out);
