/* Tells a capture from other files by its first bytes, and says what those others are. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FOREIGN_HEAD 512

/* NULL for pcap and pcapng. `length` is FOREIGN_HEAD or more, unless the file is shorter. */
const char *why_no_capture(const uint8_t *head, size_t length);
