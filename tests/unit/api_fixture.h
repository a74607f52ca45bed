/* Fixtures that use only the public library. A step that goes wrong fails the test. */
#pragma once

#include <rnicsim.h>

#include "base/bytes.h"
#include "base/util.h"
#include "hostif/qed/command_layout.h"
#include "hostif/qed/extension_layout.h"
#include "hostif/qed/register_layout.h"
#include "hostif/qed/ring_layout.h"
#include "support/test.h"

/* A polling driver on host 0, from the command ring up. */
struct bare {
    struct rnicsim *sim;
    struct rnicsim_raw *raw;
    struct rnicsim_function function;
    struct rnicsim_buffer data; /* for the next command; zeroed after each */
};

struct bare_ring {
    struct rnicsim_buffer page, list;
};

/* Maps the first icids. */
void bare_attach(struct bare *bare, struct rnicsim *sim);
void bare_detach(struct bare *bare);

/* Likewise, on a simulation of its own; `override` may be NULL. End it with rnicsim_destroy(). */
void bare_open(struct bare *bare, const char *override);

void bare_post(struct bare *bare, uint8_t protocol, uint8_t opcode, uint32_t icid, uint64_t data_address);

/* The return code of the next command to complete, or -ETIMEDOUT after a millisecond. */
int bare_answer(struct bare *bare);

/* Each returns as bare_answer(). Where a command has a result, the last three point it behind the data. */
int bare_command(struct bare *bare, uint8_t protocol, uint8_t opcode, uint32_t icid);
int bare_create_cq(struct bare *bare, uint32_t icid, bool toggle, const struct bare_ring *ring);
int bare_create_half(struct bare *bare, uint32_t icid, const struct bare_ring *ring); /* on CQ 0 */
int bare_destroy(struct bare *bare, uint8_t opcode, uint32_t icid);

struct bare_ring bare_ring(struct bare *bare);
void bare_doorbell(struct bare *bare, uint32_t doorbell, uint32_t icid, uint32_t count);

/* Two reference drivers with an RC connection between them. */
struct pair_end {
    struct rnicsim_device *device;
    struct rnicsim_pd *pd;
    struct rnicsim_cq *cq;
    struct rnicsim_qp *qp;
    struct rnicsim_mr *mr;
    struct rnicsim_buffer buffer;
};

struct pair {
    struct rnicsim *sim;
    struct pair_end ends[2];
};

#define PAIR_BUFFER_BYTES 65536

/* End it with rnicsim_destroy(). */
void pair_open(struct pair *pair, const struct rnicsim_config *config);

/* A signalled WRITE from host 0 to host 1, from the start of one buffer to that of the other. */
void pair_write(struct pair *pair, uint32_t length);

/* Spins on host 0's CQ until it has a completion, and returns how many polls that took. */
unsigned pair_spin(struct pair *pair, enum rnicsim_wc_status expected);

uint64_t counter_of(const struct rnicsim *sim, uint32_t host, const char *name);
