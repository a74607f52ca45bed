/* The texts that a scenario was read from, and errors that point into them. Start from a zeroed set. */
#pragma once

#include "scenario/pool.h"
#include "scenario/position.h"

#include <stdbool.h>
#include <stdio.h>

struct source {
    const char *name;
    const char *path; /* NULL unless it is a named file */
    char *text;       /* without a byte order mark; UTF-8 unless it is faulty */
    size_t length;
};

struct sources {
    struct source *all;
    uint32_t count;
    struct pool pool; /* for whatever must live as long as the texts */
};

/* Each adds a text and returns its number. A file that cannot be read is added too, empty, so that an error can name
 * it; `*problem` then says why, and is NULL otherwise. The path "-" is standard input. */
uint32_t sources_add_file(struct sources *sources, const char *path, const char **problem);
uint32_t sources_add_text(struct sources *sources, const char *name, const char *text);
void sources_release(struct sources *sources);

/* The position of `length` bytes, `offset` bytes into a text. */
struct position sources_locate(const struct sources *sources, uint32_t source, size_t offset, size_t length);

/* `note` may be NULL or empty. */
void sources_report(const struct sources *sources, FILE *out, struct position position, const char *message,
                    const char *note);
