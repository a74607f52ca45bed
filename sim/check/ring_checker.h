/* The part of the driver checker that hardware could not do. It looks at each work request as its doorbell is written,
 * and again when the device fetches it and when it finishes, and reports one that has changed or has overrun its ring.
 * The device reports the other rules itself. Both report through EVENT_HOST_MISTAKE. */
#pragma once

#include "world/world.h"

struct ring_checker;

/* Watches the queues that are set up from now on. The world is borrowed: destroy the checker first. */
struct ring_checker *ring_checker_create(struct world *world);
void ring_checker_destroy(struct ring_checker *checker); /* accepts NULL */
