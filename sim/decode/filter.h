/* Chooses among a trace's records. */
#pragma once

#include "decode/decoder.h"

/* A record must meet every condition. */
struct filter {
    const char *host; /* borrowed; NULL is any */
    uint64_t kinds;   /* made by filter_add_kind(); 0 is any */
    uint64_t qp;
    bool by_qp;
    picos_t from;  /* from time 0; negative takes in the set-up */
    picos_t until; /* likewise, and included; may be TIME_NEVER */
};

#define FILTER_OF_ALL ((struct filter){.from = -1, .until = TIME_NEVER})

/* The words for kinds, from index 0 until NULL: those of records, of DMA purposes and of groups. */
const char *filter_kind_word(size_t index);

/* In any letter case. False if there is no such word. */
bool filter_add_kind(struct filter *filter, const char *word);

/* Both before the decoder has followed the record. */
bool filter_takes(const struct filter *filter, struct decoder *decoder, const struct record *record);
bool filter_is_past(const struct filter *filter, const struct decoder *decoder, const struct record *record);

/* False if the filter names a host, and the decoder has met none of that name. */
bool filter_has_its_host(const struct filter *filter, const struct decoder *decoder);
