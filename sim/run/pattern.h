/* The payload of `payload: verify`: bytes that depend on a message's key and on their offset in it, so that a byte
 * from another message, or from another place in the same one, is wrong. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The key of a step's nth request. */
uint64_t pattern_key(uint64_t seed, uint32_t step, uint64_t request);

uint8_t pattern_byte(uint64_t key, uint64_t offset);

/* `bytes` stands for the part of the message that starts at `offset`. */
void pattern_fill(uint8_t *bytes, size_t length, uint64_t key, uint64_t offset);

/* How many of the bytes are right before the first wrong one: `length` if all are. */
size_t pattern_match(const uint8_t *bytes, size_t length, uint64_t key, uint64_t offset);
