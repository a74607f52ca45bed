/* Edits of a scenario's YAML. Each returns a new tree in `documents`, which shares nodes with the old one. */
#pragma once

#include "scenario/document.h"
#include "scenario/scenario.h"

const struct node *tree_text(struct documents *documents, const char *text);
const struct node *tree_number(struct documents *documents, uint64_t number);

/* Replaces or appends a key. A NULL `value` removes it, and a NULL `map` is empty. */
const struct node *tree_set(struct documents *documents, const struct node *map, const char *key,
                            const struct node *value);

/* Likewise in the body of a step or fault, which is a map of one pair. */
const struct node *tree_set_inside(struct documents *documents, const struct node *item, const char *key,
                                   const struct node *value);

/* An entry is a list's item or a map's value. */
const struct node *tree_entry(const struct node *collection, uint32_t index);
void tree_put(struct node *collection, uint32_t index, const struct node *value);
struct node *tree_copy(struct documents *documents, const struct node *collection);

/* Leaves out the entries that are NULL. */
const struct node *tree_compact(struct node *collection);

/* Sets a key to the compacted collection, or removes the key if nothing is left. */
const struct node *tree_set_part(struct documents *documents, const struct node *map, const char *key,
                                 struct node *collection);

/* The scenario's tree with its seed, its hosts by name and its profile files written out, and without `x-` keys. */
const struct node *tree_standalone(struct documents *documents, const struct scenario *scenario);

/* One line for each connection, fault, step and expectation. Release it with free(). */
char *tree_print(const struct node *root);
