/* The steps that inject and expect packets, and the ends that a scenario plays itself.
 *
 *   packets.c  follows what the ends send, and takes the steps    inject.c    fills in a packet and sends it
 *   scripted.c keeps frames from the NICs of scripted ends        mismatch.c  compares packets, and says how they
 * differ */
#pragma once

#include "run/runner.h"
#include "wire/opcode.h"

/* The most packets of one end that wait for a step to look at them. Older ones are forgotten. */
#define PACKETS_KEPT 16384

struct seen_packet {
    struct pkt_desc desc;
    picos_t time; /* of its first bit */
    uint32_t icrc;
    uint8_t pad;
    uint8_t *payload; /* owned; NULL unless some step compares this end's */
};

/* One end of a connection that has packet steps. */
struct speaker {
    struct end *end;
    struct speaker *peer;
    uint32_t next_psn;      /* of its requests: after the last that was sent or injected */
    uint32_t answered_psn;  /* of the peer's last request that a step expected */
    uint32_t next_response; /* the PSN after its last injected response */
    uint32_t last_step;     /* one more than the last that expects something of it, or 0 */
    bool keeps_payloads;
    bool overflowed;     /* packets were forgotten before any step had looked at them */
    struct fifo waiting; /* of struct seen_packet */
};

static inline bool packet_is_response(const struct pkt_desc *desc)
{
    return opcode_table[desc->opcode].flags & OPCODE_RESPONSE;
}

/* ---- packets.c ---- */

/* At time 0. NULL if the scenario has neither packet steps nor scripted ends. */
struct packets *packets_create(struct runner *runner);
void packets_destroy(struct packets *packets); /* accepts NULL */

void packets_begin_step(struct packets *packets, uint32_t index);

/* Does what the step can do now; `idle` says that nothing is left to happen. Returns when to ask again, unless the
 * scheduler is stopped sooner; or TIME_NEVER once the step has finished or failed. */
picos_t packets_continue_step(struct packets *packets, bool idle);

/* The PSN that a step has written, for its packet `number`. */
uint32_t written_psn(const struct speaker *speaker, const struct scenario_packet *packet, bool response,
                     uint32_t number);

/* Moves `next_psn` or `next_response` behind the packet. */
void speaker_note_sent(struct speaker *speaker, const struct pkt_desc *desc);

/* ---- inject.c ---- */

/* Makes room, before the queues are planned, for what injected packets may use. */
void plan_injections(struct runner *runner);

/* Sends packet `number` of the step with its first bit now. Returns how long it takes on the wire. */
picos_t inject_packet(struct speaker *speaker, const struct scenario_packet *packet, uint32_t number,
                      struct pkt_desc *sent);

/* ---- scripted.c ---- */

/* Returns what is to be released with free() after the last step of the scheduler. */
struct gate *gates_create(struct runner *runner);

/* ---- mismatch.c ---- */

/* The name of the first field in which the packet is not as expected, or NULL. `payload` may be NULL for any. */
const char *packet_difference(const struct packet_fields *expected, const uint8_t *payload,
                              const struct seen_packet *actual, char **words);

/* Adds both packets to the failure. Either may be NULL, for none. */
void show_packets(struct failure *failure, const char *field, const struct packet_fields *expected,
                  const struct seen_packet *actual);
