/* A sparse memory of 32-bit words, by aligned byte address. It is backed only where written, up to a fixed limit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WORD_STORE_LIMIT 65536U /* twice what Linux writes with a full ILT; 1 MiB of our memory */

/* A zeroed store is empty. */
struct word_store {
    struct stored_word *slots;
    uint32_t capacity, count;
};

void word_store_release(struct word_store *store);

/* `unwritten` is the value of a word that was never set. */
uint32_t word_store_get(const struct word_store *store, uint32_t address, uint32_t unwritten);

/* Makes the words in [start, end) unwritten again. */
void word_store_forget(struct word_store *store, uint32_t start, uint32_t end);

/* False if the word is a new one and the store is full. */
bool word_store_set(struct word_store *store, uint32_t address, uint32_t value);
