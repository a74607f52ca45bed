/* Short texts for messages, passed by value so that `phrase(...).text` can be an argument. Overlong ones are cut. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct phrase {
    char text[1024];
};

struct phrase phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));
void phrase_add(struct phrase *phrase, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds item number `index` of `count` to a list that reads "a, b or c". */
void phrase_add_choice(struct phrase *phrase, const char *item, size_t index, size_t count);

/* The user's text as a message shows it: clipped, and in quotes unless it looks like a number. */
struct phrase phrase_quote(const char *text);

/* Keys and enumerated names are compared without regard to letter case, and `-`, `_` and a space are alike. */
char word_fold(char letter);
bool word_equal(const char *a, const char *b);
const char *word_after(const char *text, const char *prefix); /* the rest of `text`, or NULL if it starts otherwise */
