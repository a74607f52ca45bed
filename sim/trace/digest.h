/* A run's fingerprint, taken at the devices' two ports: the time, length, headers and CRCs of each frame sent, and the
 * time and bytes of each CQE written. Each host's frames and CQEs are summed apart, so the order in which blocks
 * report within an instant cannot matter. It detects accidents; it is not cryptographic. */
#pragma once

#include "base/observer.h"

struct digest;

/* Starts listening; the observer is borrowed until digest_destroy(). Leave the CRCs out when payloads are not moved:
 * RTL then computes them over undefined bytes, and the model leaves them zero. */
struct digest *digest_create(struct observer *observer, uint32_t host_count, bool with_crcs);
void digest_destroy(struct digest *digest); /* accepts NULL */

/* Later events' times count from `origin`, 0 unless set. */
void digest_set_origin(struct digest *digest, picos_t origin);

/* Of all events so far. Shown as 16 hexadecimal digits. */
uint64_t digest_value(const struct digest *digest);
