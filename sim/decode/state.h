/* The inside of a decoder, for the files of this folder. */
#pragma once

#include "decode/decoder.h"
#include "decode/view.h"

struct decoded_host {
    char *name;
    uint64_t period; /* ps; 0 until it is known */
    struct nic_view view;
};

struct decoder {
    struct decoded_host *hosts;
    uint32_t host_count, host_room;
    picos_t origin;
    struct owners owners;
    struct fields fields, other_fields;
};

void decode_into(struct fields *fields, const struct decoder *decoder, const struct record *record);

/* What its data is called where that is a text; otherwise NULL. */
static inline const char *text_name_of(enum record_kind kind)
{
    static const char *const names[] = {
        [RECORD_START] = "version", [RECORD_HOST] = "name", [RECORD_SETTING] = "key", [RECORD_FAILURE] = "text"};

    return NAME_IN(names, kind);
}

/* False for records of the whole run. */
static inline bool has_host(enum record_kind kind)
{
    return kind != RECORD_START && kind != RECORD_ORIGIN && kind != RECORD_INJECTED && kind != RECORD_DIGEST &&
           kind != RECORD_FAILURE && kind != RECORD_END;
}

/* Nanoseconds from time 0 with three decimals, or "setup". */
struct time_text {
    char text[32];
};

struct time_text time_text_of(const struct decoder *decoder, picos_t time);

struct json_object;

/* Releases the object. */
void print_json_line(struct json_object *json, FILE *out);
