/* The changes that faults make to a frame's bytes. Each takes the frame, and returns it or, if someone else holds it
 * too, a changed copy. */
#pragma once

#include "base/rng.h"
#include "wire/parser.h"

/* `parsed` is NULL if the frame is not an RDMA packet. */
struct frame *damage_flip_bit(struct frame *frame, const struct pkt_parsed *parsed, struct rng *rng);

struct frame *damage_mark_congestion(struct frame *frame, const struct pkt_parsed *parsed);
