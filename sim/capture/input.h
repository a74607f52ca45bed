/* A file's bytes, decompressed if they start as gzip, xz or zstd do. It never seeks, so a pipe will do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define INPUT_MAX_PEEK 4096

enum input_fault {
    INPUT_FINE,
    INPUT_CUT_OFF, /* the compressed stream stops before its end */
    INPUT_DAMAGED,
    INPUT_FAILED, /* see input_errno() */
};

struct input;

struct input *input_create(FILE *stream); /* closes the stream in the end */
void input_destroy(struct input *input);

/* The next bytes, which the caller may change, until the next call. `*length` is at least `wanted` unless they end. */
uint8_t *input_peek(struct input *input, size_t wanted, size_t *length);
void input_skip(struct input *input, size_t length); /* no more than were just shown */

const char *input_compression(const struct input *input); /* or NULL */
/* Why the bytes ended, once a peek has come short. */
enum input_fault input_fault(const struct input *input);
int input_errno(const struct input *input);
