/* What goes in front of a payload and behind it: the two steps that pkt_build() and the pin-level model share.
 * `frame` is the frame's first byte. */
#pragma once

#include "wire/layout.h"

/* Writes everything before the payload. A raw frame must hold its first 38 bytes, if it has so many. */
void pkt_write_headers(const struct pkt_desc *desc, const struct pkt_layout *layout, uint8_t *frame);

/* Writes the pad and the CRCs. Headers and payload must be in place. */
void pkt_write_trailer(const struct pkt_desc *desc, const struct pkt_layout *layout, uint8_t *frame);
